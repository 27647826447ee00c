// The kinds of edit. Each changes a result as its second argument, which is plain JSON, says.
const EDITS = {
  // Speakers who are given one name become one speaker.
  rename(result, { from, to }) {
    const renamed = (turn) => (turn.speaker === from ? { ...turn, speaker: to } : turn);
    result.turns = result.turns.map(renamed);
    result.exclusive = result.exclusive.map(renamed);
    for (const word of result.words) if (word.speaker === from) word.speaker = to;
    const gone = result.speakers.get(from), { colour, channel } = result.speakers.get(to) ?? {};
    const merged = { colour, channel: channel === gone.channel ? channel : undefined };
    result.speakers.set(to, result.speakers.has(to) ? merged : gone).delete(from);
  },

  // Moves the speech from `start` to `end`, and the words from `first` up to `stop`, of the
  // speakers in `from`. Whoever else talks at the same time keeps their turn.
  give(result, { start, end, first, stop, from, to }) {
    const taken = (turn) => from.includes(turn.speaker) && shared(turn, { start, end }) > 0;
    const given = { start, end, speaker: to, confidence: 1 };
    const cut = (turn) => [
      { ...turn, end: start },
      { ...given, start: Math.max(start, turn.start), end: Math.min(end, turn.end) },
      { ...turn, start: end },
    ].filter((part) => length(part) > 0);
    for (const view of ["turns", "exclusive"]) {
      const parts = result[view].filter(taken).flatMap(cut);
      const inSilence = !parts.length && start < end && view === "turns";
      result[view] = result[view].filter((turn) => !taken(turn)).concat(inSilence ? given : parts);
    }
    for (const word of result.words.slice(first, stop)) if (from.includes(word.speaker)) word.speaker = to;
    const colour = 1 + Math.max(-1, ...[...result.speakers.values()].map((speaker) => speaker.colour));
    if (!result.speakers.has(to)) result.speakers.set(to, { colour });
    for (const name of [...from, to]) delete result.speakers.get(name)?.talk_time;
  },

  correct({ words }, { first, stop, text }) {
    words.splice(first, stop - first, ...retimed(words.slice(first, stop), words[first].lead + text));
  },
};

// The words of `text`, which replaces the words `old`. Those that were left alone keep their times,
// and the others share the time of what they replace. `gap` stands in if they replace nothing.
function retimed(old, text, gap) {
  const pattern = (at) => old[at].lead + old[at].text + (old[at + 1]?.lead ?? "");
  const once = (whole, part) => whole.split(part).length === 2;
  const was = old.map((word) => word.lead + word.text).join("");
  if (text === was) return old;
  const isAnchor = (at) => once(was, pattern(at)) && once(text, pattern(at)) && (old[at + 1] || text.endsWith(pattern(at)));
  const at = old.findIndex((_, at) => isAnchor(at));
  if (at >= 0) {
    const kept = old[at], from = text.indexOf(pattern(at)), to = from + (kept.lead + kept.text).length;
    const before = retimed(old.slice(0, at), text.slice(0, from), { ...kept, end: kept.start });
    return [...before, kept, ...retimed(old.slice(at + 1), text.slice(to))];
  }
  const typed = [...text.matchAll(/(\s*)(\S+)/g)], slots = old.length ? old : [gap];
  const timeAt = (slot, place) => rounded(slots[slot].start + (place - slot) * length(slots[slot]));
  return typed.map(([, lead, text], at) => {
    const [from, to] = [at, at + 1].map((edge) => (edge * slots.length) / typed.length);
    const slot = slots[Math.floor(from)], start = timeAt(Math.floor(from), from);
    const end = Math.max(start, timeAt(Math.ceil(to) - 1, to));
    return { ...slot, lead, text, start, end, fields: text === slot.text ? slot.fields : {} };
  });
}
