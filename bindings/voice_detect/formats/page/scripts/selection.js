// What is selected, and the bar that edits it. A selection has the fields of a `give` edit, or is
// `everything` that one speaker said.
const correction = $("textarea");
const MOST_WORDS = 400; // that can be corrected at once
let selected = null;

// A turn whose first or last word is selected is taken to its edge, so that no sliver stays behind.
function wordsSelection(first, last) {
  const from = [...new Set(result.words.slice(first.index, last.index + 1).map((word) => word.speaker))];
  const start = Math.min(first.start, duration, first.turn?.first === first.index ? first.turn.start : Infinity);
  const end = Math.max(last.end, last.turn?.stop === last.index + 1 ? last.turn.end : 0);
  return { start, end: Math.min(end, duration), first: first.index, stop: last.index + 1, from };
}

function deselect() {
  selected = null;
  $("#editor").hidden = $("#chosen").hidden = true;
  CSS.highlights.delete("chosen");
  if (transcript.contains(getSelection().anchorNode)) getSelection().removeAllRanges();
}

function select(selection) {
  selected = selection;
  const { start, end, first = 0, stop = 0, from, everything } = selection;
  const words = result.words.slice(first, stop), own = words.filter((word) => from.includes(word.speaker));
  const lit = runs(own, (word, [other]) => word.paragraph === other.paragraph);
  CSS.highlights.set("chosen", new Highlight(...lit.map((run) => rangeOf(run[0], run.at(-1)))));
  $("#editor").hidden = false;
  $("#chosen").hidden = $("#again").hidden = $("#newcomer").hidden = Boolean(everything);
  $("#chosen").style = `left:${percent(start)};width:${percent(end - start)}`;
  $("#subject").textContent = everything ? `Merge ${from[0]} into` : `Give ${(end - start).toFixed(1)} s at ${clock(start)} to`;
  correction.hidden = !words.length || words.length > MOST_WORDS || words.some((word) => word.speaker !== from[0]);
  correction.value = correction.hidden ? "" : textOf(words);
  const takers = lanes.map(({ speaker }, at) => ({ speaker, at }));
  showEach($("#takers"), takers, (taker) => [taker, hue(taker.speaker)], ({ speaker }) => element("button", { style: hue(speaker), onclick: () => giveTo(speaker) }));
  for (const { node, speaker, at } of takers) {
    node.textContent = from.length === 1 && from[0] === speaker ? `${speaker} ✓` : speaker;
    node.hidden = everything && from[0] === speaker;
    if (at < 9) node.dataset.key = at + 1;
  }
}

// Selects a turn and plays it.
function visit({ start, end, first = 0, stop = 0, speaker }) {
  deselect();
  select({ start, end, first, stop, from: [speaker] });
  play(start, end);
}

// Visits the next of these turns, or with `back` the previous one, and goes round at the ends.
function step(candidates, back) {
  const near = selected && shared(selected, { start: media.currentTime, end: media.currentTime }) > -0.5;
  const here = near ? { ...selected, speaker: selected.from[0] } : { start: media.currentTime, speaker: "" };
  const order = (a, b) => (a.start - b.start || a.speaker.localeCompare(b.speaker)) * (back ? -1 : 1);
  const sorted = candidates.toSorted(order);
  if (sorted.length) visit(sorted.find((turn) => order(turn, here) > 0) ?? sorted[0]);
}

function rename(from, to) {
  if (lanes.some((lane) => lane.speaker === to)) say(`Merged ${from} into ${to}.`);
  deselect();
  edit("rename", { from, to });
}

function giveTo(to) {
  if (selected.everything) return to !== selected.from[0] && rename(selected.from[0], to);
  const given = { ...selected, to };
  deselect();
  edit("give", given);
  select({ ...given, from: [to] });
}

$("#newcomer").onclick = () => {
  const numbered = (number) => `SPEAKER_${String(number).padStart(2, "0")}`;
  let number = lanes.length;
  while (result.speakers.has(numbered(number))) number++;
  giveTo(numbered(number));
  $("#people li:last-child input").focus();
};

$("#again").onclick = () => selected?.end && play(selected.start, selected.end);
correction.onfocus = () => excerpt ?? media.pause(); // Space will not, while one types
correction.onchange = () => {
  const { first, stop } = selected, before = result.words.length;
  const text = correction.value.trim().replace(/\s+/g, " ");
  if (text !== textOf(result.words.slice(first, stop))) edit("correct", { first, stop, text });
  select({ ...selected, stop: stop + result.words.length - before });
};
