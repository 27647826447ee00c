// The list of edits. The browser keeps it, and the result is always the record with them applied.
const STORE = `voice-detect edits 1 ${page.id}`;
let edits = [], undone = [], result;

function edit(kind, details) {
  EDITS[kind](result, details);
  edits.push([kind, details]);
  undone = [];
  keep();
}

// Undoes or redoes, by the direction in which it moves the latest edit.
function moveEdit(from, to) {
  if (!from.length) return;
  to.push(from.pop());
  replay();
  keep();
}

function replay() {
  result = fromRecord(page.record);
  for (const [kind, details] of edits) EDITS[kind](result, details);
  deselect();
}

function keep() {
  try {
    localStorage.setItem(STORE, JSON.stringify(edits));
  } catch {
    say("This browser cannot keep your edits. Save them before you leave.");
    window.onbeforeunload = (event) => event.preventDefault();
  }
  draw();
}

function restore() {
  try {
    [edits, undone] = [JSON.parse(localStorage.getItem(STORE)) ?? [], []];
  } catch {} // `keep` reports a browser without storage
  replay();
  draw();
}

addEventListener("storage", ({ key }) => key === STORE && restore()); // from another tab
