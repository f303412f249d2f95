// The lists on the labelling page: the labels so far, the model's predictions, and the clips that cannot be used.
import { byId, call, counted, html, percent, showProblem, spanOf } from "./common.js";

const PAGE = 30;
let [clips, total, count] = [[], 0, PAGE];
let current;
let pick;
let latestRequest = 0;

const predictions = () => byId("show").value !== "labelled";

/** Predictions stay as they were listed, so that no row moves while the user works through them. */
export function update({ classes, changed }, clip, onPick) {
  [current, pick] = [clip, onPick];
  const [names, only] = [classes.map(({ name }) => name), byId("only")];
  const renewed = JSON.stringify(names) !== only.dataset.names;
  if (renewed) only.replaceChildren(new Option("All classes", ""), ...names.map((name) => new Option(name, name, false, name === only.value)));
  only.dataset.names = JSON.stringify(names);
  for (const each of clips) if (each.id === changed?.id) each.label = changed.label;
  if (renewed || !predictions()) load();
  draw();
}

/** The next prediction without a label, if the user is going through those. */
export function after(clip) {
  const place = clips.findIndex(({ id }) => id === clip.id);
  return clip.guess && place >= 0 ? clips.slice(place + 1).find(({ label }) => !label) : undefined;
}

async function load() {
  const number = ++latestRequest;
  byId("list").ariaBusy = "true";
  const query = new URLSearchParams({ show: byId("show").value, only: byId("only").value, count });
  const answer = await call("GET", `clips?${query}`).catch((error) => showProblem(error.message));
  if (number !== latestRequest) return;
  ({ clips, total } = answer ?? { clips, total });
  draw();
  byId("list").ariaBusy = "false";
}

function draw() {
  const hint = predictions() ? "Pick one, then confirm or correct it." : "Pick one to hear it and change its label.";
  byId("listed").textContent = total ? `${clips.length} of ${counted(total, "clip")}. ${hint}` : "No clips yet.";
  byId("more").hidden = clips.length >= total;
  const focused = byId("list").querySelector(":focus")?.id;
  byId("list").replaceChildren(...clips.map(row));
  byId(focused)?.focus({ preventScroll: true });
}

function row(clip) {
  const { id, name, label, guess } = clip;
  const button = html(
    "button",
    { id: `row-${id}`, class: "plain", "aria-current": `${id === current?.id}` },
    html("span", {}, html("bdi", {}, name), " ", html("span", { class: "note" }, spanOf(clip))),
    html("bdi", { class: "note" }, guess ? `${guess.label} ${percent(guess.confidence)}` : ""),
    html("b", {}, html("bdi", {}, label ?? "")),
  );
  button.onclick = () => pick(clip);
  return button;
}

export async function listUnusable(number) {
  if (!number) return;
  const [summary, list] = byId("unusable").children;
  const named = await call("GET", "unusable");
  const causes = named.map((clip) => clip.error ?? `${[clip.name, spanOf(clip)].join(" ").trim()} holds no speech.`);
  if (number > named.length) causes.push("The command emotune predict gives the status of each.");
  summary.textContent = `Broken or without speech, and so left out: ${counted(number, "clip")}`;
  list.replaceChildren(...causes.map((cause) => html("li", {}, cause)));
  byId("unusable").hidden = false;
}

byId("show").onchange = byId("only").onchange = () => {
  count = PAGE;
  load();
};
byId("more").onclick = () => {
  count += PAGE;
  load();
};
