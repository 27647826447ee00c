// Playing the recording, and asking for it if it is missing or does not fit.
const media = $("video");
let excerpt = null; // the turn being played, at whose end the player stops

function seek(time) {
  excerpt = null;
  media.currentTime = Math.max(0, Math.min(time, duration));
  showTime(true);
}

function play(start, end) {
  seek(start);
  if (end) excerpt = { start, end };
  media.play().catch(() => {}); // a missing recording is reported below
}

function playOrPause() {
  if (media.paused) media.play().catch(() => {});
  else media.pause();
}

function showTime(jumped = false) {
  if (excerpt && media.currentTime >= excerpt.end) {
    excerpt = null;
    media.pause();
  }
  const now = media.currentTime + 0.001; // browsers round the time that they seek to
  $("#now").textContent = clock(now);
  $("#play").classList.toggle("playing", !media.paused && media.readyState > 0);
  followOnTimeline(now, jumped);
  followInTranscript(now, jumped);
}

$("#play").onclick = media.onclick = playOrPause;
$("#speed").onchange = ({ target }) => (media.playbackRate = media.defaultPlaybackRate = target.value);
media.ontimeupdate = media.onpause = () => showTime();
media.onplay = function everyFrame() {
  showTime();
  cancelAnimationFrame(everyFrame.request);
  if (!media.paused) everyFrame.request = requestAnimationFrame(everyFrame);
};
media.onseeking = () => { // also by the keyboard's media keys
  if (excerpt && Math.abs(media.currentTime - excerpt.start) > 0.1) excerpt = null;
  showTime(true);
};

const warn = (message) => ($("#missing span").textContent = message);
const warnMissing = () => warn("The recording was not found, or this browser cannot play it.");
media.onerror = $("source:last-child").onerror = warnMissing;
// A long page is still being read when its sources fail.
addEventListener("load", () => media.networkState === media.NETWORK_NO_SOURCE && warnMissing());
media.onloadedmetadata = () => {
  media.hidden = !media.videoWidth;
  const excess = media.duration - duration, slack = 1 + duration / 1000; // decoders differ a little
  const differs = excess < -slack || (excess > slack && excess < Infinity && page.record.duration_known !== false);
  warn(differs ? `This recording lasts ${clock(media.duration)}, but the turns are of one that lasts ${clock(duration)}. Is it the right one?` : "");
};
$("#open").onclick = () => $("#missing input").click();
$("#missing input").onchange = ({ target }) => {
  if (target.files.length) media.src = URL.createObjectURL(target.files[0]);
};
