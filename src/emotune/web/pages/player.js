// The clip's sound and waveform on the labelling page.
import { byId, clock, playFrom } from "./common.js";

const WAV_HEADER = 44;
const RATE = 16000;
const PIXELS_A_BAR = 5;
const FRAME_MILLISECONDS = 50;
const player = byId("player");
let samples = new Int16Array();
let bars = [];
let animation;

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

/** Show and play a 16 kHz WAV file. Returns its length in seconds. */
export function load(wav) {
  samples = new Int16Array(wav, WAV_HEADER);
  playFrom(player, new Blob([wav], { type: "audio/wav" }));
  drawWave();
  play();
  return samples.length / RATE;
}

export function clear() {
  player.pause();
  samples = new Int16Array();
  drawWave();
}

byId("play").onclick = () => (player.paused && samples.length ? play() : player.pause());
byId("wave").onclick = (event) => {
  if (!samples.length) return;
  const box = byId("wave").getBoundingClientRect();
  player.currentTime = ((event.clientX - box.left) / box.width) * (samples.length / RATE);
  play();
};
player.onplay = animate;
addEventListener("resize", drawWave);
