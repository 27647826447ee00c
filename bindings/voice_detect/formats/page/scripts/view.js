// What is shown of a result: turns joined for reading, lanes and paragraphs.
let turns, lanes, paragraphs;
const isDoubtful = (turn) => turn.confidence < page.doubtful_below;
const hue = (speaker) => `--hue:${HUES[result.speakers.get(speaker)?.colour % HUES.length] ?? "none"}`;

function deriveView() {
  // A doubtful turn stays apart from a sure one, so that it can be heard and given on its own.
  const bridge = (last, turn, previous) => rounded(turn.start - last.end) < page.min_gap
    && isDoubtful(last) === isDoubtful(turn) && (!page.exclusive || last === previous);
  const measured = joinTurns(result.turns), bySpeaker = (turn) => turn.speaker;
  turns = joinTurns(page.exclusive ? joinTurns(result.exclusive) : measured, bridge);
  const cues = cuesOf(result.words), own = Map.groupBy(turns, bySpeaker);
  const heard = new Set([...measured, ...cues].map(bySpeaker));
  lanes = [...result.speakers].filter(([speaker]) => heard.has(speaker)).map(([speaker, { colour }]) => (
    { speaker, colour, seconds: talkTime(result, speaker, measured), turns: own.get(speaker) ?? [] }
  )).sort((a, b) => a.colour - b.colour);

  // Each word belongs to its speaker's nearest turn, whose words run from `first` up to `stop`.
  result.words.forEach((word, index) => {
    const turn = nearestTurn(own.get(word.speaker) ?? [], (word.start + word.end) / 2);
    word.index = index;
    word.turn = turn;
    if (turn) turn.first ??= index;
    if (turn) turn.stop = index + 1;
  });
  for (const cue of cues) { // in doubt if more of it lies in doubtful turns than in sure ones
    const touched = [...new Set(cue.words.map((word) => word.turn))].filter(Boolean);
    cue.doubtful = sum(touched, (turn) => Math.max(0, shared(cue, turn)) * (isDoubtful(turn) ? 1 : -1)) > 0;
  }
  const belongs = (cue, run) => cue.speaker === run[0].speaker && cue.doubtful === run[0].doubtful
    && cue.start - run.at(-1).end <= page.paragraph_pause && cue.start - run[0].start <= page.paragraph_seconds;
  paragraphs = runs(cues, belongs).map((run) => {
    const words = [].concat(...run.map((cue) => cue.words)); // flatMap is several times slower
    return { ...run[0], end: Math.max(...run.map((cue) => cue.end)), words, text: textOf(words) };
  });
}

// Of one speaker's turns, which are in order.
function nearestTurn(turns, time) {
  let low = 0, high = turns.length - 1;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (time - turns[middle].end < turns[middle + 1].start - time) high = middle;
    else low = middle + 1;
  }
  return turns[low];
}

// Sure, free of other voices, and long enough to tell who it is.
function clearestTurn(lane) {
  return best(lane.turns, (turn) => {
    const overlap = sum(result.turns, (other) => other.speaker !== turn.speaker && Math.max(0, shared(turn, other)));
    return (turn.confidence * Math.max(0, 1 - overlap / length(turn))) ** 4 * Math.min(length(turn), 5);
  });
}
