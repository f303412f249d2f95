// The clip on the labelling page: its name, sound and waveform, and its place in its recording.
import { byId, call, clock, colour, percent, playFrom, request, showProblem, spanOf, speakerName, svg } from "./common.js";

const WAV_HEADER = 44;
const RATE = 16000;
const PIXELS_A_BAR = 5;
const FRAME_MILLISECONDS = 50;
const player = byId("player");
let samples = new Int16Array();
let bars = [];
let animation;
let loaded = null;

function drawWave() {
  const count = Math.floor(byId("wave").clientWidth / PIXELS_A_BAR);
  const peaks = new Float32Array(samples.length ? count : 0);
  for (let at = 0; at < samples.length; at++) {
    const bar = Math.floor((at * count) / samples.length);
    peaks[bar] = Math.max(peaks[bar], Math.abs(samples[at]));
  }
  const scale = 48 / Math.max(1, ...peaks);
  bars = [...peaks].map((peak, bar) => `M${((bar + 0.5) * 1000) / count} ${50 - peak * scale}v${2 * peak * scale}`);
  byId("whole").setAttribute("d", bars.join(""));
  drawProgress();
}

function drawProgress() {
  const seconds = samples.length / RATE;
  byId("heard").setAttribute("d", bars.slice(0, Math.round((bars.length * player.currentTime) / seconds)).join(""));
  byId("time").textContent = `${clock(player.currentTime)} / ${clock(seconds)}`;
  byId("play-word").textContent = player.paused ? "Play" : "Pause";
}

function animate() {
  clearTimeout(animation);
  drawProgress();
  if (!player.paused) animation = setTimeout(animate, FRAME_MILLISECONDS);
}

// Browsers refuse to play before the first click or key press.
const play = () => player.play().catch(() => {});

export const holds = (clip) => clip.id === loaded;

export function restart() {
  player.currentTime = 0;
  if (samples.length) play();
}

/** Show a clip or none, and play it unless it is the one in hand. */
export async function present(clip, { classes, played_seconds: most }) {
  if (clip?.id !== loaded) {
    [loaded, samples] = [null, new Int16Array()];
    player.pause();
    drawWave();
    byId("recording").replaceChildren();
  }
  if (!clip) return;
  const { id, name, speaker, label, guess } = clip;
  byId("name").textContent = name;
  byId("around").hidden = !spanOf(clip);
  try {
    if (!loaded) await load(id, false);
    loaded = id;
    if (spanOf(clip)) drawRecording(await call("GET", `clips/${id}/recording`), id, classes);
  } catch (error) {
    showProblem(`This clip did not load. ${error.message}`);
  }
  const verdict = label ? `Labelled ${label}` : guess && `Predicted ${guess.label} (${percent(guess.confidence)})`;
  const about = [verdict, spanOf(clip), speaker && `Speaker ${speakerName(speaker)}`, samples.length >= most * RATE && `only the first ${most} s play`];
  byId("about").textContent = about.filter(Boolean).join(" · ");
}

async function load(id, around) {
  const wav = await (await request(`clips/${id}/audio${around ? "?around=true" : ""}`)).arrayBuffer();
  if (around && id !== loaded) return;
  samples = new Int16Array(wav, WAV_HEADER);
  byId("around").ariaPressed = `${around}`;
  playFrom(player, new Blob([wav], { type: "audio/wav" }));
  drawWave();
  play();
}

function drawRecording(segments, current, classes) {
  const length = segments.reduce((most, { start, end }) => Math.max(most, end ?? start + 1), 0);
  const marks = segments.map(({ id, start, end, label }) => {
    const style = label ? { fill: colour(label, classes.find(({ name }) => name === label)?.key) } : {};
    const width = Math.max((1000 * ((end ?? length) - start)) / length, 3);
    return svg("rect", { x: (1000 * start) / length, width, ...(id === current ? { height: 10, class: "current" } : { y: 3, height: 4, style }) });
  });
  byId("recording").replaceChildren(...marks);
}

byId("around").onclick = () => loaded && load(loaded, byId("around").ariaPressed !== "true").catch((error) => showProblem(error.message));
byId("play").onclick = () => (player.paused && samples.length ? play() : player.pause());
byId("wave").onclick = (event) => {
  if (!samples.length) return;
  const box = byId("wave").getBoundingClientRect();
  player.currentTime = ((event.clientX - box.left) / box.width) * (samples.length / RATE);
  play();
};
player.onplay = animate;
addEventListener("resize", drawWave);
