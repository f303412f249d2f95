// The labelling page: what each key and button does, with undo, redo and retry.
import { closeClassForm, drawClasses, KEYS, openClassForm } from "./classes.js";
import { byId, call, counted, html, percent, showProblem, spanOf } from "./common.js";
import { updateCurve } from "./curve.js";
import * as player from "./player.js";
import * as review from "./review.js";

const SHORTCUTS = { s: "skip", u: "undo", z: "undo", y: "redo", a: "add", h: "around", c: "confirm", b: "back", " ": "play" };
// The estimate costs six fits, so it waits until the next clip is playing.
const CURVE_DELAY = 300;
// A second press this soon is a bounce or a double tap, not a judgement of the next clip.
const DOUBLE_TAP = 300;

// What this tab did and undid, which outlasts a reload. A step is a skip, or a change of label `from` and `to`.
const steps = JSON.parse(sessionStorage.getItem("history")) ?? { done: [], undone: [] };
let state = { classes: [], clip: null };
// The clip on show: the suggested one, unless the user has picked another.
let clip = null;
// An action whose answer never came. Nothing else is done until it has been repeated.
let unsettled = null;
let busy = false;
let curveTimer;

const strong = (text) => html("b", {}, html("bdi", {}, text));
const say = (...parts) => byId("verdict").replaceChildren(...parts);

/** One action at a time, and none for `least` milliseconds. Every action is safe to repeat. */
async function act(action, least = 0) {
  if (busy || (unsettled && action !== unsettled)) return;
  [busy, unsettled] = [true, null];
  document.body.ariaBusy = "true";
  const pause = new Promise((resolve) => setTimeout(resolve, least));
  clearTimeout(curveTimer);
  showProblem(null);
  try {
    await action();
  } catch (error) {
    showProblem(error.message);
    say(error.status ? "That was not done." : "No answer came, so that may or may not have been done. Press Retry to make sure.");
    if (error.status) await call("GET", "state").then((next) => show(next, error.status === 422 ? clip : next.clip), () => {});
    else unsettled = action;
  }
  sessionStorage.setItem("history", JSON.stringify(steps));
  enableButtons();
  curveTimer = setTimeout(updateCurve, CURVE_DELAY);
  await pause;
  busy = false;
  document.body.ariaBusy = "false";
}

function enableButtons() {
  const heard = clip && player.holds(clip);
  const usable = { skip: clip, undo: steps.done.length, redo: steps.undone.length, confirm: heard, clear: clip, back: true, save: true };
  for (const [id, on] of Object.entries(usable)) byId(id).disabled = !on || Boolean(unsettled);
  for (const button of byId("classes").children) button.disabled = !heard || Boolean(unsettled);
  byId("retry").hidden = !unsettled && (!clip || heard);
}

async function show(next, wanted = next.clip) {
  [state, clip] = [next, wanted];
  const { classes, clips, skipped } = state;
  const labelled = classes.reduce((sum, { labels, offered }) => sum + (offered ? labels : 0), 0);
  document.title = `${state.corpus} · emotune label`;
  byId("corpus").textContent = state.corpus;
  byId("labels-file").textContent = state.labels_file;
  byId("progress").textContent = `${labelled.toLocaleString("en")} of ${counted(clips, "clip")}${skipped ? `, ${skipped} skipped` : ""}`;
  byId("clip").hidden = !clip;
  byId("done").hidden = Boolean(clip);
  byId("again").hidden = !skipped;
  byId("left").textContent = `${skipped ? `You skipped ${counted(skipped, "clip")}. Every other` : "Every"} clip has a label, or is a copy of one that has. Save the model when you are ready.`;
  byId("picked").hidden = !clip?.guess && !clip?.label;
  byId("confirm").hidden = !clip?.guess || Boolean(clip.label);
  byId("guess").textContent = clip?.guess?.label ?? "";
  byId("clear").hidden = !clip?.label;
  drawClasses(classes, { give, switchClass });
  await player.present(clip, state);
  review.update(state, clip, pick);
}

function pick(chosen) {
  scrollTo(0, 0);
  act(() => show(state, chosen).then(player.restart));
}

/** Make a step, or take it back, and say so. */
async function perform({ id, name, skip, from, to }, back = false) {
  const [was, label] = back ? [to, from] : [from, to];
  const next = await (skip ? call(back ? "DELETE" : "PUT", `clips/${id}/skip`) : call("PUT", `clips/${id}/label`, { label, was }));
  const guessed = next.guess && !clip?.guess ? [" The model had guessed ", strong(next.guess.label), ` (${percent(next.guess.confidence)}).`] : [];
  if (skip) say(back ? "Back to " : "Skipped ", html("bdi", {}, name), ".");
  else if (label) say("Saved ", html("bdi", {}, name), " as ", strong(label), ".", ...guessed);
  else say("Removed ", strong(was), " from ", html("bdi", {}, name), ".");
  return next;
}

function decide(change) {
  const step = { id: clip.id, name: [clip.name, spanOf(clip)].join(" ").trim(), ...change };
  act(async () => {
    const next = await perform(step);
    steps.done.push(step);
    steps.undone = [];
    await show(next, review.after(clip) ?? next.clip);
  }, DOUBLE_TAP);
}

const give = (label) => decide({ from: clip.label, to: label });

/** Undo or redo: take the latest step from one pile to the other. */
function retrace(from, to, back) {
  act(async () => {
    const next = await perform(from.at(-1), back).catch((error) => {
      if (error.status && error.status < 500) from.pop();
      throw error;
    });
    to.push(from.pop());
    await show(next, back ? next.changed : next.clip);
  });
}

async function changeClasses(path, body, ...words) {
  const next = await call("POST", path, body);
  const renamed = (label) => (body.old && label === body.old ? next.name : label);
  for (const step of [...steps.done, ...steps.undone]) [step.from, step.to] = [renamed(step.from), renamed(step.to)];
  closeClassForm();
  say(...words.map((word) => word ?? strong(next.name)));
  // The clip in hand stays, since it is probably the reason for the change.
  await show(next, clip ? { ...clip, label: renamed(clip.label), guess: undefined } : next.clip);
}

const switchClass = (name, offered) => act(() => changeClasses("classes", { name, offered }, null, offered ? " can now be chosen." : " is switched off."));

async function save() {
  say("Saving the model…");
  const { path, labels, classes, terms } = await call("POST", "model");
  say("Saved the model as ", strong(path), `, with ${counted(labels, "label")}. It knows ${classes.join(", ")}.`, terms.length ? ` Its terms: ${terms.join(", ")}.` : "");
}

byId("skip").onclick = () => (clip.guess || clip.label ? act(() => show(state, review.after(clip) ?? state.clip), DOUBLE_TAP) : decide({ skip: true }));
byId("confirm").onclick = () => give(clip.guess.label);
byId("clear").onclick = () => give(null);
byId("back").onclick = () => act(() => show(state));
byId("undo").onclick = () => retrace(steps.done, steps.undone, true);
byId("redo").onclick = () => retrace(steps.undone, steps.done, false);
byId("retry").onclick = () => act(unsettled ?? (() => show(state, clip)));
byId("save").onclick = () => act(save);
byId("again").onclick = () => act(async () => show(await call("DELETE", "skips")));
byId("add").onclick = () => openClassForm();
byId("class-form").onsubmit = (event) => {
  event.preventDefault();
  const [old, name] = [event.target.dataset.old, byId("class-name").value];
  if (!old) return switchClass(name, true);
  if (!confirm(`Change every label “${old}” to “${name}”? If that is another class, the two are merged for good.`)) return;
  act(() => changeClasses("renamings", { old, new: name }, strong(old), " is now ", null, "."));
};

// After a click, Space should play the clip and not press the same button again.
addEventListener("click", (event) => event.detail && event.target.closest("button, [type=checkbox]")?.blur());

addEventListener("keydown", (event) => {
  if (event.key === "Escape") closeClassForm();
  const key = event.key.toLowerCase() === "z" && event.shiftKey ? "y" : event.key.toLowerCase();
  const modified = event.altKey || ((event.ctrlKey || event.metaKey) && key !== "z" && key !== "y");
  if (modified || event.target.closest("[type=text]") || (key === " " && event.target.closest("button, input, select, summary"))) return;
  // Some keyboards need Shift for digits, so the key's place counts too.
  const place = KEYS.indexOf(/^Digit(\d)$/.exec(event.code)?.[1] ?? key);
  const button = place >= 0 ? byId(`class-${place}`) : byId(SHORTCUTS[key]);
  if (!button || button.closest("[hidden]")) return;
  event.preventDefault();
  if (!event.repeat) button.click();
});

act(async () => {
  const first = await call("GET", "state");
  await show(first);
  await review.listUnusable(first.unusable);
});
