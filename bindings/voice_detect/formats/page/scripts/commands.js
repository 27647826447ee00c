// The header's buttons and the keys. This script comes last, and starts the page.
function draw() {
  deriveView();
  drawTimeline();
  drawTranscript();
  const count = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;
  const facts = [clock(page.record.duration), lanes.length ? count(lanes.length, "speaker") : "no speech"];
  $("#summary").textContent = facts.concat(edits.length ? count(edits.length, "edit") : []).join(" · ");
  const doubts = turns.filter(isDoubtful).length;
  Object.assign($("#doubts"), { textContent: `${doubts} doubtful ›`, hidden: !doubts });
  $("#undo").disabled = !edits.length;
  $("#redo").disabled = !undone.length;
  showTime();
}

$("#doubts").onclick = ({ shiftKey }) => step(turns.filter(isDoubtful), shiftKey);
$("#undo").onclick = () => moveEdit(edits, undone);
$("#redo").onclick = () => moveEdit(undone, edits);
$("#save").onclick = () => {
  const file = new Blob([JSON.stringify(toRecord(result)), "\n"], { type: "application/json" });
  element("a", { href: URL.createObjectURL(file), download: `${page.name}.json` }).click();
};
$("#copy").onclick = async () => {
  const lines = paragraphs.length
    ? paragraphs.map(({ start, speaker, doubtful, text }) => `[${clock(start)}] ${label(speaker, doubtful)}: ${text}\n`).join("\n")
    : turns.map((turn) => `${clock(turn.start)}  ${clock(turn.end)}  ${label(turn.speaker, isDoubtful(turn))}\n`).join("");
  try {
    await navigator.clipboard.writeText(lines);
    say("Copied.");
  } catch {
    say("This browser does not let the page copy.");
  }
};

const KEYS = {
  " ": playOrPause,
  "arrowleft": () => seek(media.currentTime - 5),
  "arrowright": () => seek(media.currentTime + 5),
  "arrowup": () => step(turns, true),
  "arrowdown": () => step(turns, false),
  "n": $("#doubts").onclick,
  "shift+n": $("#doubts").onclick,
  "e": () => correction.focus(),
  "r": $("#again").onclick,
  "escape": deselect,
  "ctrl+z": $("#undo").onclick,
  "ctrl+shift+z": $("#redo").onclick,
  "ctrl+y": $("#redo").onclick,
  "ctrl+s": $("#save").onclick,
};
for (let key = 1; key <= 9; key++) { // some keyboards have their digits under Shift
  KEYS[key] = KEYS[`shift+${key}`] = () => selected && lanes[key - 1] && giveTo(lanes[key - 1].speaker);
}

document.onkeydown = (event) => {
  const { target, ctrlKey, metaKey, shiftKey } = event;
  const key = (ctrlKey || metaKey ? "ctrl+" : "") + (shiftKey ? "shift+" : "") + event.key.toLowerCase();
  const typing = target.matches("textarea, #people input");
  if (event.altKey || event.isComposing || (target.matches("select, input") && key.includes("arrow"))) return;
  if (typing && !["enter", "escape", "ctrl+s"].includes(key)) return;
  if (typing && key === "escape") target.value = target.closest("li")?.item.speaker ?? textOf(result.words.slice(selected.first, selected.stop));
  if (typing) target.blur(); // which makes the edit
  if (typing || KEYS[key]) event.preventDefault();
  KEYS[key]?.(event);
};

restore();
if (media.readyState) media.onloadedmetadata();
