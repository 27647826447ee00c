// From our JSON to a result that is easy to edit, and back.
const HUES = [255, 45, 160, 335, 90, 205, 300, 20, 130, 230, 70, 185]; // neighbours differ most

// A result has one flat list of words. Each knows its cue, and its `lead`: the space before it.
function fromRecord({ speakers, turns, exclusive_turns = turns, segments = [] }) {
  const words = segments.flatMap((segment, cue) => {
    let done = 0; // characters
    const { start, end, speaker, text } = segment;
    const timed = segment.words.length ? segment.words : [{ start, end, speaker, word: text }];
    return timed.map((fields, at) => {
      const found = Math.max(done, text.indexOf(fields.word, done));
      const lead = at ? text.slice(done, found) : page.leads[cue];
      done = found + fields.word.length;
      return { lead, text: fields.word, start: fields.start, end: fields.end, speaker: fields.speaker, cue, fields };
    });
  });
  const people = speakers.map((fields, colour) => [fields.speaker, { ...fields, colour }]);
  return { speakers: new Map(people), turns, exclusive: exclusive_turns, words };
}

function toRecord(result) {
  const turns = joinTurns(result.turns);
  const speakers = [...new Set(turns.map((turn) => turn.speaker))].map((speaker) => (
    { speaker, talk_time: talkTime(result, speaker, turns), channel: result.speakers.get(speaker).channel }
  ));
  const segments = cuesOf(result.words).map(({ start, end, speaker, words }) => ({
    start, end, speaker,
    text: textOf(words),
    words: words.map(({ start, end, text, fields }) => ({ ...fields, start, end, speaker, word: text })),
  }));
  const { record } = page;
  const exclusive_turns = record.exclusive_turns && joinTurns(result.exclusive);
  return { ...record, speakers, turns, exclusive_turns, segments: record.segments && segments };
}

// As measured, until an edit changes the speaker's turns.
const talkTime = ({ speakers }, speaker, turns) => speakers.get(speaker).talk_time
  ?? rounded(sum(turns.filter((turn) => turn.speaker === speaker), length));
const textOf = (words) => words.map((word) => word.lead + word.text).join("").slice(words[0]?.lead.length);

// Splits `items` wherever one does not belong to the run before it.
function runs(items, belongs) {
  const found = [];
  for (const item of items) {
    if (found.length && belongs(item, found.at(-1))) found.at(-1).push(item);
    else found.push([item]);
  }
  return found;
}

// The transcript's cues, split where the speaker changes.
function cuesOf(words) {
  const parts = runs(words, (word, [first]) => word.cue === first.cue && word.speaker === first.speaker);
  return parts.map((words, at) => {
    const { cue, speaker } = words[0];
    const { start } = parts[at - 1]?.[0].cue === cue ? words[0] : page.record.segments[cue];
    const { end } = parts[at + 1]?.[0].cue === cue ? words.at(-1) : page.record.segments[cue];
    return { start, end: Math.max(start, end), speaker, words };
  });
}

// Sorts turns, and joins each speaker's that touch, or that `bridge` accepts.
function joinTurns(turns, bridge = () => false) {
  const joined = [], latest = new Map();
  for (const turn of turns.toSorted((a, b) => a.start - b.start || a.end - b.end)) {
    const last = latest.get(turn.speaker);
    if (last && (turn.start <= last.end || bridge(last, turn, joined.at(-1)))) {
      const mean = sum([last, turn], (t) => t.confidence * length(t)) / sum([last, turn], length);
      Object.assign(last, { end: Math.max(last.end, turn.end), confidence: rounded(mean || last.confidence) });
    } else {
      joined.push({ ...turn });
      latest.set(turn.speaker, joined.at(-1));
    }
  }
  return joined;
}
