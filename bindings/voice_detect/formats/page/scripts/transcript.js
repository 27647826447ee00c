// The paragraphs. Each is one text node, in which words are found by counting characters.
const transcript = $("#transcript");
const BLOCK_CUES = 50; // the browser lays out only the blocks that are in view
let shown = {}; // the paragraph being spoken, and the word being spoken or coming next

function drawTranscript() {
  const groups = Map.groupBy(paragraphs, ({ words }) => Math.floor(words[0].cue / BLOCK_CUES));
  const blocks = [...groups].map(([number, own]) => ({ number, own }));
  showEach(transcript, blocks, (block) => block.number, () => element("div"));
  const keyOf = ({ start, speaker, doubtful, text }) => [start, speaker, hue(speaker), doubtful, text];
  for (const block of blocks) {
    showEach(block.node, block.own, keyOf, ({ start, speaker, doubtful, text }) => {
      const node = Object.assign(fromTemplate("#paragraph"), { style: hue(speaker) });
      node.classList.toggle("doubtful", doubtful);
      [clock(start), label(speaker, doubtful), text].forEach((text, at) => node.children[at].append(text));
      return node;
    });
  }
  for (const paragraph of paragraphs) {
    let offset = -paragraph.words[0].lead.length;
    for (const word of paragraph.words) {
      word.paragraph = paragraph;
      word.offset = offset + word.lead.length;
      offset = word.offset + word.text.length;
    }
  }
}

function rangeOf(first, last = first) {
  const range = new Range(), textNode = (word) => $("p", word.paragraph.node).firstChild;
  range.setStart(textNode(first), first.offset);
  range.setEnd(textNode(last), last.offset + last.text.length);
  return range;
}

// Lights the spoken word, and scrolls after it unless the user has scrolled away or is selecting.
function followInTranscript(now, jumped) {
  const current = paragraphs.findLast(({ start, end }) => start <= now && now < end);
  const paragraph = current ?? paragraphs.find(({ start }) => start > now) ?? paragraphs.at(-1);
  const word = paragraph?.words.findLast(({ start }) => start <= now) ?? paragraph?.words[0];
  if (!word || (word === shown.word && current === shown.current && !jumped)) return;
  const box = transcript.getBoundingClientRect(), place = (word) => rangeOf(word).getBoundingClientRect();
  const inView = ({ top, bottom }) => bottom > box.top && top < box.bottom;
  const free = !media.paused && getSelection().isCollapsed;
  if (jumped || (free && inView(place(result.words[shown.word?.index] ?? word)))) {
    const margin = jumped && transcript.matches(":hover") ? 0 : box.height / 4; // a click moves nothing
    const { top, bottom } = place(word), behavior = jumped ? "instant" : "smooth";
    if (top < box.top || bottom > box.bottom - margin) transcript.scrollBy({ top: top - box.top - box.height / 4, behavior });
  }
  shown.current?.node.classList.remove("current");
  current?.node.classList.add("current");
  CSS.highlights.set("spoken", current ? new Highlight(rangeOf(word)) : new Highlight());
  shown = { word, current };
}

transcript.onclick = ({ target }) => {
  const paragraph = target.closest("article")?.item, { isCollapsed, focusNode, focusOffset } = getSelection();
  if (!paragraph || !(isCollapsed || target.matches("button"))) return;
  const onText = target.matches("p") && target.contains(focusNode);
  deselect();
  if (target.matches(".who")) select(wordsSelection(paragraph.words[0], paragraph.words.at(-1)));
  else play(onText ? paragraph.words.findLast((word) => word.offset <= focusOffset).start : paragraph.start);
};

document.onselectionchange = ({ target }) => {
  const selection = getSelection();
  if (target !== document || selection.isCollapsed || !transcript.contains(selection.anchorNode)) return;
  const range = selection.getRangeAt(0);
  const words = paragraphs.filter(({ node }) => range.intersectsNode(node)).flatMap(({ words }) => words);
  const first = words.find((word) => range.compareBoundaryPoints(Range.END_TO_START, rangeOf(word)) < 0);
  const last = words.findLast((word) => range.compareBoundaryPoints(Range.START_TO_END, rangeOf(word)) > 0);
  if (first?.index <= last?.index) select(wordsSelection(first, last));
};
