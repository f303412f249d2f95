import { byId, clock, colour, counted, html, percent, request, showProblem } from "./common.js";
import { drawCurve } from "./curve.js";
import * as player from "./player.js";

const KEYS = "1234567890";
const SHORTCUTS = { s: "skip", u: "undo", z: "undo", a: "add", " ": "play" };
// The estimate costs six fits, so it waits until the next clip is playing.
const CURVE_DELAY = 300;

// What this tab did, for undo. It outlasts a reload.
const steps = JSON.parse(sessionStorage.getItem("steps") ?? "[]");
let state = { classes: [], clip: null };
let loaded = null;
let busy = false;
let curveTimer;
let curveRequests = Promise.resolve();
let curveWaiting = false;

const strong = (text) => html("b", {}, html("bdi", {}, text));
const say = (...parts) => byId("verdict").replaceChildren(...parts);

async function call(method, path, body) {
  const headers = { "Content-Type": "application/json" };
  return (await request(path, { method, headers, body: JSON.stringify(body) })).json();
}

/** One action at a time: a key pressed early must not label a clip that has not been heard. */
async function act(action) {
  if (busy) return;
  busy = true;
  document.body.ariaBusy = "true";
  clearTimeout(curveTimer);
  showProblem(null);
  try {
    await action();
  } catch (error) {
    showProblem(error.message);
    say("That was not done.");
    if (error.status) await call("GET", "state").then(show).catch(() => {});
  } finally {
    sessionStorage.setItem("steps", JSON.stringify(steps));
    byId("undo").disabled = !steps.length;
    curveTimer = setTimeout(updateCurve, CURVE_DELAY);
    busy = false;
    document.body.ariaBusy = "false";
  }
}

function updateCurve() {
  if (curveWaiting) return;
  curveWaiting = true;
  curveRequests = curveRequests.then(() => {
    curveWaiting = false;
    return call("GET", "curve").then(drawCurve, (error) => error.status && showProblem(error.message));
  });
}

async function show(next) {
  const names = (of) => JSON.stringify(of.classes.map(({ name }) => name));
  if (names(next) !== names(state)) byId("classes").replaceChildren(...next.classes.map(classButton));
  state = next;
  const { clip, classes, clips, skipped } = state;
  const labelled = classes.reduce((sum, { count }) => sum + count, 0);
  const most = Math.max(1, ...classes.map(({ count }) => count));
  document.title = `${state.corpus} · emotune label`;
  byId("corpus").textContent = state.corpus;
  byId("labels-file").textContent = state.labels_file;
  byId("progress").textContent = `${labelled.toLocaleString("en")} of ${counted(clips, "clip")}${skipped ? `, ${skipped} skipped` : ""}`;
  byId("counts").replaceChildren(
    ...classes.flatMap(({ name, count }, number) => [
      html("bdi", {}, name),
      html("span", { class: "bar", style: { "--colour": colour(name, number), "--share": `${(100 * count) / most}%` } }),
      html("span", {}, `${count}`),
    ]),
  );
  byId("clip").hidden = !clip;
  byId("done").hidden = Boolean(clip);
  byId("again").hidden = !skipped;
  byId("left").textContent = `${skipped ? `You skipped ${counted(skipped, "clip")}. Every other` : "Every"} clip has a label, or is a copy of one that has. Save the model when you are ready.`;
  byId("skip").disabled = !clip;
  if (clip?.id !== loaded) await hear(clip);
  for (const button of byId("classes").children) button.disabled = !loaded;
}

function classButton({ name }, number) {
  const button = html("button", { style: { "--colour": colour(name, number) } }, html("bdi", {}, name));
  if (number < KEYS.length) {
    button.prepend(html("kbd", { "aria-hidden": "true" }, KEYS[number]));
    button.ariaKeyShortcuts = KEYS[number];
  }
  button.onclick = () => act(() => give(name));
  return button;
}

async function hear(clip) {
  loaded = null;
  player.clear();
  if (!clip) return;
  const about = [clip.speaker && `Speaker ${clip.speaker}`, clip.start && `from ${clock(clip.start)}`];
  byId("name").textContent = clip.name;
  try {
    const seconds = player.load(await (await request(`clips/${clip.id}/audio`)).arrayBuffer());
    about.push(seconds >= state.played_seconds && `only the first ${state.played_seconds} s play`);
    loaded = clip.id;
  } catch (error) {
    showProblem(`${error.message} You can skip this clip.`);
  }
  byId("about").textContent = about.filter(Boolean).join(" · ");
}

async function give(label) {
  const { id, name } = state.clip;
  const { guess, ...next } = await call("PUT", `clips/${id}/label`, { label });
  steps.push({ id, name, label });
  const guessed = guess ? [" The model had guessed ", strong(guess.label), ` (${percent(guess.confidence)}).`] : [];
  say("Saved ", html("bdi", {}, name), " as ", strong(label), ".", ...guessed);
  await show(next);
}

async function skip() {
  const { id, name } = state.clip;
  const next = await call("PUT", `clips/${id}/skip`);
  steps.push({ id, name });
  say("Skipped ", html("bdi", {}, name), ".");
  await show(next);
}

async function undo() {
  const step = steps.pop();
  const { id, name, label } = step;
  try {
    const next = await (label ? call("PUT", `clips/${id}/label`, { label: null, was: label }) : call("DELETE", `clips/${id}/skip`));
    say(...(label ? ["Took ", strong(label), " off "] : ["Back to "]), html("bdi", {}, name), ".");
    await show(next);
  } catch (error) {
    if (error.status !== 409 && error.status !== 404) steps.push(step);
    throw error;
  }
}

async function addClass() {
  const { added, ...next } = await call("POST", "classes", { name: byId("class-name").value });
  closeForm();
  say(strong(added), " is on offer.");
  // The clip in hand stays, since it is probably the reason for the new class.
  await show({ ...next, clip: state.clip ?? next.clip });
}

async function save() {
  say("Saving the model…");
  const { path, labels, terms } = await call("POST", "model");
  say("Saved the model as ", strong(path), `, with ${counted(labels, "label")}.`, terms.length ? ` Its terms: ${terms.join(", ")}.` : "");
}

function closeForm() {
  byId("new-class").reset();
  byId("class-name").blur();
  byId("new-class").hidden = true;
}

byId("skip").onclick = () => act(skip);
byId("undo").onclick = () => act(undo);
byId("save").onclick = () => act(save);
byId("again").onclick = () => act(async () => show(await call("DELETE", "skips")));
byId("cancel").onclick = closeForm;
byId("add").onclick = () => {
  byId("new-class").hidden = false;
  byId("class-name").focus();
};
byId("new-class").onsubmit = (event) => {
  event.preventDefault();
  act(addClass);
};

// After a click, Space should play the clip and not press the same button again.
addEventListener("click", (event) => event.detail && event.target.closest("button")?.blur());

addEventListener("keydown", (event) => {
  if (event.key === "Escape") closeForm();
  const key = event.key.toLowerCase();
  const modified = event.altKey || ((event.ctrlKey || event.metaKey) && key !== "z");
  if (modified || event.target.closest("input") || (key === " " && event.target.closest("button"))) return;
  // Some keyboards need Shift for digits, so the key's place counts too.
  const digit = KEYS.indexOf(/^Digit(\d)$/.exec(event.code)?.[1] ?? key);
  const button = digit >= 0 ? byId("classes").children[digit] : byId(SHORTCUTS[key]);
  if (!button) return;
  event.preventDefault();
  if (!event.repeat) button.click();
});

act(async () => show(await call("GET", "state")));
