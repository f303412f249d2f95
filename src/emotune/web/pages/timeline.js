// One recording on the serving page: its chart, its table, its strongest moments and its sound.
import { byId, clock, colour, html, percent, playFrom, showProblem, speakerName } from "./common.js";
import { upload } from "./uploads.js";

const TICK_STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 7200];
const MOMENTS = 5;
const MOST_PIXELS_A_SECOND = 40;
const [player, chart] = [byId("player"), byId("chart")];
let [recording, classes, emotion, zoom] = [null, [], null, 1];
// The segment that is playing, or that will once the sound has loaded.
let wanted = null;
let sound = null;

const tint = (name) => colour(name, classes.indexOf(name));
const across = (time) => `${(100 * time) / recording.seconds}%`;
const time = (seconds, decimals = 1) => clock(seconds, decimals, recording.seconds);
const chosenRows = () => recording.segments.filter((row) => row.label && ["", speakerName(row.speaker)].includes(byId("speaker").value));
export const named = (name, all = classes) => [html("span", { class: "swatch", style: { "--colour": colour(name, all.indexOf(name)) } }), html("bdi", {}, name)];
export const strongest = () => chosenRows().sort((a, b) => b[`p_${emotion}`] - a[`p_${emotion}`]).slice(0, MOMENTS);

export function show(next, allClasses, chosenEmotion) {
  if (next !== recording) [zoom, wanted, byId("speaker").value] = [1, null, ""];
  [recording, classes, emotion] = [next, allClasses, chosenEmotion];
  if (recording.file !== sound) loadSound();
  byId("result").hidden = false;
  byId("name").textContent = recording.path;
  byId("status").textContent = recording.status;
  byId("warnings").hidden = !recording.warnings?.length;
  byId("warnings").textContent = recording.warnings?.map((cause) => `Warning: ${cause}`).join(" ");
  byId("found").hidden = !recording.segments.length;
  const [speakers, chosen] = [speakersOf(recording.segments), byId("speaker").value];
  byId("speaker").replaceChildren(new Option("All speakers", ""), ...speakers.map((name) => new Option(name, name, false, name === chosen)));
  byId("speaker").hidden = speakers.length < 2;
  draw();
}

const speakersOf = (rows) => [...new Set(rows.map((row) => speakerName(row.speaker)))].sort();

function draw() {
  const [rows, speakers] = [chosenRows(), speakersOf(chosenRows())];
  byId("lanes").replaceChildren(
    ...speakers.flatMap((speaker) => [
      ...(speaker ? [html("bdi", { class: "note" }, speaker)] : []),
      html("div", { class: "lane" }, ...rows.filter((row) => speakerName(row.speaker) === speaker).map(block)),
    ]),
  );
  byId("who").hidden = !speakers.some(Boolean);
  byId("rows").replaceChildren(...rows.map(tableRow));
  byId("moments").hidden = rows.length < 2;
  const moments = strongest().map((row) => playing(row, html("button", {}, time(row.start), html("span", { class: "note" }, percent(row[`p_${emotion}`])))));
  byId("moments").replaceChildren(html("span", { class: "note" }, "Strongest ", html("bdi", {}, emotion)), ...moments);
  drawAxis();
}

function drawAxis() {
  const [{ seconds }, width] = [recording, zoom * chart.clientWidth];
  byId("zoomed").style.width = `${100 * zoom}%`;
  const step = TICK_STEPS.find((step) => seconds / step <= width / 70) ?? seconds;
  const ticks = Array.from({ length: Math.ceil((seconds * (1 - 25 / width)) / step) }, (_, number) => number * step);
  byId("ticks").replaceChildren(...ticks.map((tick) => html("span", { style: { left: across(tick) } }, time(tick, 0))));
  byId("zoom-out").disabled = zoom === 1;
  byId("zoom-in").disabled = width > MOST_PIXELS_A_SECOND * seconds;
}

function playing(row, element) {
  element.onclick = () => play(row);
  return element;
}

function block(row) {
  const title = `${time(row.start)} to ${time(row.end)}: ${row.label}, ${percent(row.confidence)}${row.alert ? ", alert" : ""}`;
  let sum = 0;
  const bands = classes.map((name) => `${tint(name)} 0 ${(sum += 100 * row[`p_${name}`]).toFixed(2)}%`);
  const style = { left: across(row.start), width: across(row.end - row.start), background: `linear-gradient(${bands})` };
  return playing(row, html("button", { class: row.alert ? "segment alert" : "segment", title, style }));
}

function tableRow(row) {
  const start = html("button", { class: "plain", "aria-label": `Play from ${time(row.start)}` }, `▸ ${time(row.start)}`);
  const label = [...named(row.label), ...(row.alert ? [" ", html("b", {}, "alert")] : [])];
  const cells = [[start], [time(row.end)], ...(row.speaker ? [[speakerName(row.speaker)]] : []), label, [percent(row.confidence)]];
  return playing(row, html("tr", {}, ...cells.map((cell) => html("td", {}, ...cell))));
}

function centreOn(share) {
  chart.scrollLeft = share * chart.scrollWidth - chart.clientWidth / 2;
}

function zoomBy(factor) {
  const middle = (chart.scrollLeft + chart.clientWidth / 2) / chart.scrollWidth;
  const centre = zoom === 1 && player.currentTime ? player.currentTime / recording.seconds : middle;
  zoom *= factor;
  drawAxis();
  centreOn(centre);
}

/** Play a segment from its start, and stop at its end. */
export function play(row) {
  if (!(wanted = row)) return;
  const place = (chart.scrollWidth * row.start) / recording.seconds - chart.scrollLeft;
  if (place < 0 || place > chart.clientWidth) centreOn(row.start / recording.seconds);
  if (!player.readyState) return;
  player.currentTime = row.start;
  player.play().catch(() => {});
}

function loadSound() {
  sound = recording.file;
  player.pause();
  player.hidden = !sound;
  byId("lanes").style.removeProperty("--played");
  if (sound) playFrom(player, recording.converted ?? sound);
  else {
    player.removeAttribute("src");
    player.load();
  }
}

// What the browser cannot play, the server converts.
player.onerror = async () => {
  const failed = recording;
  if (failed.converted) return showProblem("The recording cannot be played. Check that this device has a sound output.");
  failed.converted = await upload("audio", failed).then((answer) => answer.blob()).catch((error) => showProblem(error.message));
  if (failed === recording && failed.converted) loadSound();
};
player.onloadedmetadata = () => play(wanted);
player.onseeking = () => {
  if (wanted && Math.abs(player.currentTime - wanted.start) > 0.1) wanted = null;
};
player.ontimeupdate = () => {
  if (!player.readyState) return;
  byId("lanes").style.setProperty("--played", across(Math.min(player.currentTime, recording.seconds)));
  if (!wanted || player.currentTime < wanted.end) return;
  wanted = null;
  player.pause();
};
byId("speaker").onchange = draw;
byId("zoom-in").onclick = () => zoomBy(2);
byId("zoom-out").onclick = () => zoomBy(1 / 2);
addEventListener("resize", () => recording && drawAxis());
