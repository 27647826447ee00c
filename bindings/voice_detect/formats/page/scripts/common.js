// What Python put into the page, and the helpers that every other script uses.
"use strict";
const $ = (selector, within = document) => within.querySelector(selector);
const page = JSON.parse($("#data").textContent);
const duration = page.record.duration || 1;

const rounded = (number) => Math.round(number * 1000) / 1000;
const length = (span) => span.end - span.start;
const shared = (a, b) => Math.min(a.end, b.end) - Math.max(a.start, b.start); // negative if apart
const sum = (items, measure) => items.reduce((total, item) => total + measure(item), 0);
const best = (items, score) => items.map((item) => [score(item), item]).sort((a, b) => b[0] - a[0])[0]?.[1];
const percent = (seconds) => `${(100 * seconds) / duration}%`;
const label = (speaker, doubtful) => (speaker ?? page.unknown) + (doubtful ? "?" : "");
const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
const fromTemplate = (id) => $(id).content.firstChild.cloneNode(true);

// 1:02, or 1:01:02.
function clock(seconds) {
  const [hours, minutes, rest] = [seconds / 3600, (seconds / 60) % 60, seconds % 60].map(Math.floor);
  const two = (number) => String(number).padStart(2, "0");
  return hours ? `${hours}:${two(minutes)}:${two(rest)}` : `${minutes}:${two(rest)}`;
}

// Gives `parent` a child for each item, as `item.node`. A child whose key is unchanged stays in
// place, with its layout and focus, so that an edit redraws only what it changed.
function showEach(parent, items, keyOf, create) {
  const old = Map.groupBy(parent.children, (node) => node.key);
  for (const item of items) {
    const key = JSON.stringify(keyOf(item));
    item.node = Object.assign(old.get(key)?.shift() ?? create(item), { key, item });
  }
  for (const node of [...old.values()].flat()) node.remove();
  let next = parent.firstChild;
  for (const { node } of items) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function say(message) {
  $("#status").textContent = message;
  clearTimeout(say.timer);
  say.timer = setTimeout(() => ($("#status").textContent = ""), 4000);
}
