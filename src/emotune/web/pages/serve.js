// The serving page: files and the microphone in, and the summary and downloads out.
import { byId, call, clock, counted, html, percent, showProblem, speakerName } from "./common.js";
import { listen } from "./microphone.js";
import * as timeline from "./timeline.js";
import { droppedFiles, exported, jsonLines, upload } from "./uploads.js";

const LIVE_STEP = 10;
// A single file of up to this many seconds is a clip, and gets one answer.
const CLIP_SECONDS = 20;
const DRAW_EVERY = 700;
const DOUBLE_CLICK = 600;
const SUFFIXES = { csv: ".csv", textgrid: ".TextGrid", report: ".html" };
const health = await call("GET", "health").catch((error) => {
  showProblem(error.message);
  throw error;
});
// A recording has `path`, `seconds`, `segments`, a `status` in words and its `file`, or else an `error`.
let [recordings, shown, summaryRows, lastFiles] = [[], null, [], []];
let emotion = health.alert ?? health.classes.find((name) => name === "anger") ?? health.classes[0];
let job = new AbortController();
let stopListening = null;
let toggledAt = -DOUBLE_CLICK;

function show(recording = shown) {
  shown = recording;
  byId("emotions").hidden = !recordings.some(({ segments }) => segments?.length);
  for (const [number, button] of [...byId("legend").children].entries()) button.ariaPressed = `${health.classes[number] === emotion}`;
  while (byId("channels").length - 3 < shown.channels) {
    const number = byId("channels").length - 2;
    byId("channels").add(new Option(`Only channel ${number}`, `channel=${number}`));
  }
  timeline.show(shown, health.classes, emotion);
}

/** The earlier result stays on screen until there is something to put in its place. */
function begin(found) {
  [recordings, summaryRows] = [found, []];
  byId("summary").hidden = byId("result").hidden = byId("emotions").hidden = true;
}

function finished({ segments: [first, ...others], seconds }) {
  if (!first) return "No speech was found.";
  if (others.length) return `${others.length + 1} segments in ${clock(seconds)}`;
  return `${first.label}, ${percent(first.confidence)}${first.alert ? ", alert" : ""}, in ${clock(seconds)}`;
}

async function analyse(files) {
  if (!files.length || byId("choose").disabled) return;
  job.abort();
  const [{ signal }, found] = [(job = new AbortController()), []];
  const options = ["stream=true", byId("channels").value, files.length === 1 && `whole_up_to=${CLIP_SECONDS}`];
  lastFiles = files;
  showProblem(null);
  byId("work").hidden = false;
  byId("progress").removeAttribute("value");
  for (const [number, file] of files.entries()) {
    const recording = { ...file, segments: [], status: "Listening…" };
    if (found.some(({ path }) => path === file.path)) recording.path = `${number + 1}/${file.path}`;
    let drawnAt = -Infinity;
    byId("working").textContent = files.length > 1 ? `${number + 1} of ${files.length}: ${file.path}` : file.path;
    try {
      await follow(recording, options.filter(Boolean).join("&"), signal, (share) => {
        if (share) byId("progress").value = (number + share) / files.length;
        if (performance.now() - drawnAt < DRAW_EVERY) return;
        if (recordings !== found) begin(found);
        if (!found.includes(recording)) found.push(recording);
        show(recording);
        drawnAt = performance.now();
      });
    } catch (error) {
      if (job.signal !== signal) return;
      const cause = signal.aborted ? "Cancelled" : error.message;
      recording.seconds = recording.segments.reduce((last, { end }) => Math.max(last, end), 0);
      recording.status = `${signal.aborted ? cause : "Stopped"}. This is the result up to ${clock(recording.seconds)}.`;
      // A bad file costs only its own rows. Anything else ends the job.
      const own = files.length > 1 && [413, 422].includes(error.status);
      if (files.length > 1) recording.error = cause;
      if (own && !found.includes(recording)) found.push(recording);
      if (own) continue;
      if (files.length > 1) showProblem(`${signal.aborted ? "Cancelled." : cause} Only ${number} of ${files.length} files are done.`);
      else if (!signal.aborted) showProblem(cause);
      break;
    }
  }
  if (found.length && recordings !== found) begin(found);
  if (found.includes(shown)) show();
  if (found.length && files.length > 1) await summarise(found);
  if (job.signal === signal) byId("work").hidden = true;
}

/** Fill in a recording as its rows arrive. `onProgress` gets the share that is done. */
async function follow(recording, query, signal, onProgress) {
  const refusal = (message, status) => Object.assign(new Error(message), { status });
  if (recording.file.size > health.max_upload_bytes) {
    throw refusal(`${recording.path} is larger than the limit of ${health.max_upload_bytes / 1e6} MB. Run emotune timeline on it.`, 413);
  }
  await recording.file.slice(0, 1).arrayBuffer().catch(() => {
    throw refusal(`${recording.path} cannot be read. Check that it is a file, and still there.`, 422);
  });
  const answer = await upload(`timeline?${query}`, recording, signal);
  try {
    for await (const line of jsonLines(answer)) {
      signal.throwIfAborted();
      if (line.detail) throw refusal(line.detail, 422);
      if (line.status) recording.segments.push(line);
      else Object.assign(recording, line, { path: recording.path });
      onProgress(line.warnings ? 1 : (line.end ?? 0) / recording.seconds);
    }
  } catch (error) {
    if (error.status) throw error;
  }
  if (!recording.warnings) throw new Error("The connection to the server was lost.");
  recording.status = finished(recording);
}

async function summarise(found) {
  try {
    const rows = await (await exported(found, { summary: true, format: "json" })).json();
    if (recordings !== found) return;
    summaryRows = rows;
    drawSummary();
    const first = recordingOf(summaryRows[0]);
    if (!first.error) show(first);
  } catch (error) {
    showProblem(error.message);
  }
}

const recordingOf = (row) => recordings.find(({ path }) => path === row.path);

function drawSummary() {
  summaryRows.sort((a, b) => (b[`peak_${emotion}`] ?? -1) - (a[`peak_${emotion}`] ?? -1));
  byId("summary").hidden = !summaryRows.length;
  byId("ranked").textContent = `${counted(recordings.length, "recording")}, by their strongest ${emotion}`;
  byId("recordings").replaceChildren(...summaryRows.map(summaryRow));
}

function summaryRow(row) {
  const [recording, at] = [recordingOf(row), row[`peak_${emotion}_at`]];
  const name = html("td", {}, recording.error ? row.path : html("button", { class: "plain" }, html("bdi", {}, row.path)), row.alert ? html("b", {}, " alert") : "");
  const figures = () => [speakerName(row.speaker), percent(row[`share_${emotion}`]), `${percent(row[`peak_${emotion}`])} at ${clock(at, 0)}`];
  const cells = at === null ? [html("td", { colspan: 3 }, recording.error ?? recording.status)] : figures().map((cell) => html("td", {}, cell));
  const line = html("tr", {}, name, ...cells);
  line.onclick = () => {
    if (recording.error) return;
    show(recording);
    timeline.play(recording.segments.find(({ start, speaker }) => start === at && speaker === row.speaker));
    byId("result").scrollIntoView({ block: "nearest" });
  };
  return line;
}

async function download({ format, summary }) {
  const several = summary !== undefined;
  const content = await (await exported(several ? recordings : [shown], { format, summary: several, rank: emotion })).blob();
  const name = several ? "summary" : shown.path.split("/").at(-1).replace(/\.[^.]+$/, "");
  const link = html("a", { href: URL.createObjectURL(content), download: name + SUFFIXES[format] });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}

function showRecording(on) {
  byId("record").textContent = on ? "Stop" : "Use the microphone";
  byId("record").ariaPressed = `${on}`;
  byId("record").disabled = false;
  byId("choose").disabled = on;
  byId("level").hidden = !on;
}

async function record({ timeStamp, detail }) {
  if (detail > 1 || timeStamp - toggledAt < DOUBLE_CLICK) return;
  toggledAt = timeStamp;
  byId("record").disabled = byId("choose").disabled = true;
  if (stopListening) return stopListening();
  const recording = { path: "Microphone", seconds: LIVE_STEP, segments: [], status: "Speak. A result comes after each pause." };
  let heard = 0;
  showProblem(null);
  try {
    stopListening = await listen({
      onAudio(sent, peak) {
        heard = sent;
        byId("level").value = Math.sqrt(peak);
        if (sent <= recording.seconds) return;
        recording.seconds += LIVE_STEP;
        show();
      },
      onSegment(row) {
        recording.segments.push({ ...row, path: recording.path });
        show();
      },
      onEnd(file, problem) {
        stopListening = null;
        Object.assign(recording, { file, seconds: heard || LIVE_STEP });
        recording.status = finished(recording);
        showRecording(false);
        show();
        showProblem(problem);
      },
    });
    job.abort();
    [job, lastFiles, byId("work").hidden] = [new AbortController(), [], true];
    begin([recording]);
    show(recording);
  } catch (error) {
    showProblem(error.message);
  }
  showRecording(Boolean(stopListening));
}

for (const name of health.classes) {
  const button = byId("legend").appendChild(html("button", {}, ...timeline.named(name, health.classes)));
  button.onclick = () => {
    emotion = name;
    drawSummary();
    show(summaryRows.length ? recordingOf(summaryRows[0]) : shown);
    timeline.play(timeline.strongest()[0]);
  };
}
for (const button of document.querySelectorAll("[data-format]")) {
  button.onclick = () => download(button.dataset).catch((error) => showProblem(error.message));
}
byId("record").onclick = record;
byId("cancel").onclick = () => job.abort();
byId("choose").onclick = () => byId("file").click();
byId("channels").onchange = () => analyse(lastFiles);
byId("file").onchange = ({ target }) => {
  analyse([...target.files].map((file) => ({ file, path: file.name })));
  target.value = "";
};
for (const kind of ["dragover", "dragleave", "drop"]) {
  addEventListener(kind, (event) => {
    event.preventDefault();
    byId("drop").classList.toggle("over", kind === "dragover");
  });
}
addEventListener("drop", ({ dataTransfer }) =>
  droppedFiles(dataTransfer, health.audio_suffixes).then(
    (files) => (files.length ? analyse(files) : showProblem("What was dropped holds no audio or video files.")),
    (error) => showProblem(`What was dropped cannot be read (${error.message}). Use Choose files.`),
  ),
);
if (health.ratings) {
  byId("choose").disabled = byId("record").disabled = true;
  showProblem("This page shows classes, but the model gives ratings. Use the HTTP routes, or emotune timeline --plot.");
}
const alert = health.alert ? `, and an alert for ${health.alert}` : "";
byId("model").textContent = `The model is ${health.method} on ${health.features}, with ${health.classes.length} classes${alert}.`;
