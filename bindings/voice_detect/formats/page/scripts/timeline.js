// The speakers with their lanes, the ruler and the zoom.
const viewport = $("#window"), track = $("#track");
const REACH = 14; // pixels by which a click may miss a turn
let playheadTime = 0;

function drawTimeline() {
  const total = sum(lanes, (lane) => lane.seconds) || 1;
  $("#timeline").style.setProperty("--count", lanes.length || 1);
  showEach($("#people"), lanes, (lane) => lane.colour, () => fromTemplate("#person"));
  for (const { node, speaker, seconds } of lanes) {
    node.style = hue(speaker);
    $("input", node).value = speaker;
    $("span", node).textContent = `${clock(seconds + 0.5)} · ${Math.round((100 * seconds) / total)}%`;
    $(".merge", node).disabled = lanes.length < 2;
  }
  showEach($("#lanes"), lanes, (lane) => lane.colour, (lane) => element("div", { className: "lane", style: hue(lane.speaker) }));
  for (const lane of lanes) {
    showEach(lane.node, lane.turns, (turn) => [turn.start, turn.end, isDoubtful(turn)], (turn) => element("div", {
      className: isDoubtful(turn) ? "turn doubtful" : "turn",
      style: `left:${percent(turn.start)};width:${percent(length(turn))}`,
    }));
  }
}

$("#people").onclick = ({ target }) => {
  const lane = target.closest("li")?.item, turn = target.matches(".listen") && clearestTurn(lane);
  if (turn) play(turn.start, turn.end);
  if (target.matches(".merge")) select({ from: [lane.speaker], everything: true });
};
$("#people").onchange = ({ target }) => {
  const from = target.closest("li").item.speaker, to = target.value.trim();
  if (to && to !== from) rename(from, to);
  else target.value = from;
};
$("#people").addEventListener("focusin", ({ target }) => target.select?.());

// The time under the pointer, and the turn that is drawn there or is within reach in its lane.
function pointedAt({ target, clientX }) {
  const box = track.getBoundingClientRect(), perPixel = duration / box.width;
  const time = (clientX - box.left) * perPixel;
  if (target.matches(".turn")) return { time, turn: target.item };
  const turn = nearestTurn(target.closest(".lane")?.item.turns ?? [], time);
  return { time, turn: turn && -shared(turn, { start: time, end: time }) <= REACH * perPixel ? turn : null };
}

track.onclick = (event) => {
  const { time, turn } = pointedAt(event);
  if (turn) return visit(turn);
  deselect();
  play(time);
};
track.onmousemove = track.onmouseleave = (event) => {
  const { time, turn } = pointedAt(event);
  $(".near", track)?.classList.remove("near");
  turn?.node.classList.add("near");
  track.title = turn ? `${label(turn.speaker, isDoubtful(turn))}, ${clock(turn.start)} to ${clock(turn.end)}` : `Play from ${clock(time)}`;
};

// Turns the page when the playhead leaves the view, but not if the user has scrolled away from it.
function followOnTimeline(now, jumped) {
  const x = (time) => (time / duration) * track.offsetWidth - viewport.scrollLeft;
  const inView = (time) => x(time) >= 0 && x(time) <= viewport.clientWidth;
  if (!inView(now) && (jumped || inView(playheadTime))) viewport.scrollLeft += x(now) - 40;
  playheadTime = now;
  $("#playhead").style.left = percent(now);
}

function drawRuler() {
  const perPixel = duration / track.offsetWidth, perLabel = 80 * perPixel;
  const step = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800].find((s) => s >= perLabel)
    ?? 3600 * Math.ceil(perLabel / 3600);
  const from = viewport.scrollLeft * perPixel, to = from + viewport.clientWidth * perPixel;
  $("#ruler").replaceChildren();
  for (let time = from - (from % step); time < Math.min(to, duration - perLabel / 2); time += step) {
    $("#ruler").append(element("span", { textContent: clock(Math.round(time)), style: `left:${percent(time)}` }));
  }
}
new ResizeObserver(drawRuler).observe(track);
viewport.onscroll = drawRuler;

// Zooms around the playhead if it is in view, from the whole recording down to 20 seconds.
$("#zoom input").oninput = ({ target }) => {
  let x = $("#playhead").offsetLeft - viewport.scrollLeft;
  if (x < 0 || x > viewport.clientWidth) x = viewport.clientWidth / 2;
  const share = (viewport.scrollLeft + x) / track.offsetWidth;
  track.style.width = `${100 * Math.max(2, duration / 20) ** target.valueAsNumber}%`;
  viewport.scrollLeft = share * track.offsetWidth - x;
};
