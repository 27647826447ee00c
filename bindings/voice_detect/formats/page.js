"use strict";
const $ = (selector) => document.querySelector(selector);
const audio = $("audio"), view = $("#window"), track = $("#track"), transcript = $("#transcript");
const duration = Number(track.dataset.duration) || 1;
const spans = [...document.querySelectorAll("[data-start]")].map((element) => ({
  element, start: Number(element.dataset.start), end: Number(element.dataset.end),
}));
let stopAt = Infinity; // the end of the turn being played

function play(start, end = Infinity) {
  audio.currentTime = start;
  stopAt = end;
  audio.play().catch(() => {}); // a missing recording is reported below
}

track.addEventListener("click", ({ target, clientX }) => {
  const box = track.getBoundingClientRect();
  if (target.matches(".turn")) play(Number(target.dataset.start), Number(target.dataset.end));
  else play(((clientX - box.left) / box.width) * duration);
});

transcript.addEventListener("click", ({ target }) => {
  const paragraph = target.closest("article");
  if (paragraph && getSelection().isCollapsed) play(Number(paragraph.dataset.start));
});

audio.addEventListener("seeking", () => {
  if (audio.currentTime >= stopAt) stopAt = Infinity;
});

audio.addEventListener("play", function everyFrame() {
  movePlayhead();
  if (!audio.paused) requestAnimationFrame(everyFrame);
});

audio.addEventListener("timeupdate", () => {
  movePlayhead();
  const x = (audio.currentTime / duration) * track.offsetWidth;
  if (x < view.scrollLeft || x > view.scrollLeft + view.clientWidth) view.scrollLeft = x - 40;
  const now = audio.currentTime + 0.001; // browsers round the time that they seek to
  for (const { element, start, end } of spans) {
    const current = start <= now && now < end;
    if (current === element.classList.contains("current")) continue;
    element.classList.toggle("current", current);
    if (current && element.matches("article") && !transcript.matches(":hover")) {
      transcript.scrollTo({ top: element.offsetTop - transcript.clientHeight / 3, behavior: "smooth" });
    }
  }
});

function movePlayhead() {
  if (audio.currentTime >= stopAt) {
    stopAt = Infinity;
    audio.pause();
  }
  $("#playhead").style.left = `${(100 * audio.currentTime) / duration}%`;
}

function drawRuler() {
  const perLabel = (80 * duration) / track.offsetWidth;
  const step = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800].find((s) => s >= perLabel)
    ?? 3600 * Math.ceil(perLabel / 3600);
  const two = (n) => String(Math.floor(n)).padStart(2, "0");
  $("#ruler").replaceChildren();
  for (let t = 0; t < duration - perLabel / 2; t += step) {
    const tick = $("#ruler").appendChild(document.createElement("span"));
    const lead = t < 3600 ? Math.floor(t / 60) : `${Math.floor(t / 3600)}:${two((t / 60) % 60)}`;
    tick.textContent = `${lead}:${two(t % 60)}`;
    tick.style.left = `${(100 * t) / duration}%`;
  }
}
new ResizeObserver(drawRuler).observe(track);

// Zooms around the playhead if it is in view, from the whole recording down to 20 seconds.
$("#zoom input").addEventListener("input", ({ target }) => {
  let x = $("#playhead").offsetLeft - view.scrollLeft;
  if (x < 0 || x > view.clientWidth) x = view.clientWidth / 2;
  const share = (view.scrollLeft + x) / track.offsetWidth;
  track.style.width = `${100 * Math.max(2, duration / 20) ** target.valueAsNumber}%`;
  view.scrollLeft = share * track.offsetWidth - x;
});

const showMissing = () => ($("#missing").hidden = false);
audio.addEventListener("error", showMissing, true); // of any source; the next one may still load
audio.addEventListener("loadedmetadata", () => ($("#missing").hidden = true));
if (audio.networkState === audio.NETWORK_NO_SOURCE) showMissing();
$("#missing input").addEventListener("change", ({ target }) => {
  if (target.files.length) audio.src = URL.createObjectURL(target.files[0]);
});
