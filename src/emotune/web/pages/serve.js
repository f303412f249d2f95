import { byId, clock, colour, counted, html, percent, playFrom, request, showProblem } from "./common.js";
import { listen } from "./microphone.js";

const TICK_STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 7200];
const LIVE_STEP = 10;
const player = byId("player");
const health = await request("health").then(
  (response) => response.json(),
  (error) => {
    showProblem(error.message);
    throw error;
  },
);
let segments = [];
let seconds = 0;
let upload = new AbortController();
let stopListening = null;

const tinted = (name, style) => ({ "--colour": colour(name, health.classes.indexOf(name)), ...style });
const named = (name) => [html("span", { class: "swatch", style: tinted(name) }), html("bdi", {}, name)];
const across = (time) => `${(100 * time) / seconds}%`;

function block(row) {
  const title = `${clock(row.start)} to ${clock(row.end)}: ${row.label}, ${percent(row.confidence)}`;
  const parts = health.classes.map((name) => html("div", { style: tinted(name, { flex: `${row[`p_${name}`]}` }) }));
  return html("div", { class: "segment", title, style: { left: across(row.start), width: across(row.end - row.start) } }, ...parts);
}

function draw() {
  const speakers = [...new Set(segments.map((row) => row.speaker))].sort();
  byId("found").hidden = !segments.length;
  byId("lanes").replaceChildren(
    ...speakers.flatMap((speaker) => [
      ...(speaker ? [html("bdi", { class: "note" }, speaker)] : []),
      html("div", { class: "lane" }, ...segments.filter((row) => row.speaker === speaker && row.label).map(block)),
    ]),
  );
  const step = TICK_STEPS.find((step) => seconds / step <= byId("result").clientWidth / 70) ?? seconds;
  const ticks = Array.from({ length: Math.ceil((0.96 * seconds) / step) }, (_, number) => number * step);
  byId("ticks").replaceChildren(...ticks.map((time) => html("span", { style: { left: across(time) } }, clock(time, 0))));
  byId("who").hidden = !speakers.some(Boolean);
  byId("rows").replaceChildren(
    ...segments.map((row) => {
      const result = row.label ? [named(row.label), [percent(row.confidence)]] : [[row.status], []];
      const cells = [[clock(row.start)], [clock(row.end)], ...(row.speaker ? [[row.speaker]] : []), ...result];
      return html("tr", {}, ...cells.map((cell) => html("td", {}, ...cell)));
    }),
  );
}

function begin(name, status) {
  upload.abort();
  upload = new AbortController();
  [segments, seconds] = [[], LIVE_STEP];
  showProblem(null);
  player.pause();
  player.hidden = true;
  byId("lanes").style.removeProperty("--played");
  byId("result").hidden = false;
  byId("name").textContent = name;
  byId("status").textContent = status;
  draw();
}

function finish() {
  byId("status").textContent = segments.length ? `${counted(segments.length, "segment")} in ${clock(seconds)}` : "No speech was found.";
  draw();
}

function fail(message) {
  showProblem(message);
  byId("result").hidden = !segments.length;
}

async function analyse(file) {
  if (!file || byId("choose").disabled) return;
  begin(file.name, "Listening to the file…");
  if (file.size > health.max_upload_bytes) {
    return fail(`${file.name} is larger than the limit of ${health.max_upload_bytes / 1e6} MB. Run emotune timeline on it.`);
  }
  const body = new FormData();
  body.append("file", file);
  try {
    ({ segments, seconds } = await (await request("timeline", { method: "POST", body, signal: upload.signal })).json());
    playFrom(player, file);
    finish();
  } catch (error) {
    if (error.name !== "AbortError") fail(error.message);
  }
}

function showRecording(on) {
  byId("record").textContent = on ? "Stop" : "Use the microphone";
  byId("record").ariaPressed = `${on}`;
  byId("record").disabled = false;
  byId("choose").disabled = on;
  byId("level").hidden = !on;
}

async function record() {
  byId("record").disabled = true;
  if (stopListening) return stopListening();
  begin("Microphone", "Speak. A result comes after each pause.");
  let heard = 0;
  try {
    stopListening = await listen({
      onAudio(sent, peak) {
        heard = sent;
        byId("level").value = Math.sqrt(peak);
        if (sent <= seconds) return;
        seconds += LIVE_STEP;
        draw();
      },
      onSegment(row) {
        segments.push(row);
        draw();
      },
      onEnd(problem) {
        [stopListening, seconds] = [null, heard || LIVE_STEP];
        showRecording(false);
        finish();
        if (problem) fail(problem);
      },
    });
  } catch (error) {
    fail(error.message);
  }
  showRecording(Boolean(stopListening));
}

byId("legend").replaceChildren(...health.classes.map((name) => html("span", {}, ...named(name))));
byId("record").onclick = record;
byId("choose").onclick = () => byId("file").click();
byId("file").onchange = ({ target }) => {
  analyse(target.files[0]);
  target.value = "";
};
byId("lanes").onclick = (event) => {
  if (player.hidden) return;
  const box = byId("lanes").getBoundingClientRect();
  player.currentTime = (seconds * (event.clientX - box.left)) / box.width;
  player.play();
};
// The player shows only if the browser can play the file.
player.onloadedmetadata = () => (player.hidden = false);
player.ontimeupdate = () => player.hidden || byId("lanes").style.setProperty("--played", across(player.currentTime));
for (const kind of ["dragover", "dragleave", "drop"]) {
  addEventListener(kind, (event) => {
    event.preventDefault();
    byId("drop").classList.toggle("over", kind === "dragover");
    if (kind === "drop") analyse(event.dataTransfer.files[0]);
  });
}
addEventListener("resize", draw);
byId("model").textContent = `The model is ${health.method} on ${health.features}, with ${health.classes.length} classes.`;
