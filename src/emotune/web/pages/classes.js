// The classes on the labelling page: a button for each that is on offer, and the list in which they are edited.
import { byId, colour, counted, html } from "./common.js";

export const KEYS = [..."1234567890qwertiop"];
let drawn;

export function drawClasses(classes, { give, switchClass }) {
  const offered = classes.filter((each) => each.offered);
  // Buttons are replaced only if they change, so that none loses the focus.
  const names = JSON.stringify(offered.map(({ name, key }) => [name, key]));
  if (names !== drawn) byId("classes").replaceChildren(...offered.map((each) => classButton(each, give)));
  drawn = names;
  const most = Math.max(1, ...classes.map(({ labels }) => labels));
  byId("counts").replaceChildren(...classes.flatMap((each) => classRow(each, most, switchClass)));
  const aside = classes.reduce((sum, each) => sum + (each.offered ? 0 : each.labels), 0);
  byId("switched-off").hidden = !aside;
  byId("switched-off").textContent = `The model leaves out ${counted(aside, "clip")} of classes that are switched off. The labels stay in the file.`;
}

function classButton({ name, key }, give) {
  const button = html("button", { id: `class-${key}`, style: { "--colour": colour(name, key) } }, html("bdi", {}, name));
  if (key < KEYS.length) {
    button.prepend(html("kbd", { "aria-hidden": "true" }, KEYS[key].toUpperCase()));
    button.ariaKeyShortcuts = KEYS[key];
  }
  button.onclick = () => give(name);
  return button;
}

function classRow({ name, key, offered, labels }, most, switchClass) {
  const box = html("input", { type: "checkbox", "aria-label": `Offer ${name}` });
  box.checked = offered;
  box.onclick = (event) => {
    event.preventDefault(); // The tick follows the server's answer.
    switchClass(name, !offered);
  };
  const rename = html("button", { class: "plain", "aria-label": `Rename or merge ${name}` }, html("bdi", {}, name));
  rename.onclick = () => openClassForm(name);
  const bar = html("span", { class: "bar", style: { "--colour": colour(name, key), "--share": `${(100 * labels) / most}%` } });
  return [box, rename, bar, html("span", {}, `${labels}`)];
}

/** For a new class, or to rename `old`. */
export function openClassForm(old = "") {
  byId("class-form").dataset.old = byId("class-name").value = old;
  byId("submit").textContent = old ? "Rename" : "Add";
  byId("class-form").hidden = false;
  byId("class-name").focus();
  byId("class-name").select();
}

export function closeClassForm() {
  byId("class-name").blur();
  byId("class-form").hidden = true;
}

byId("cancel").onclick = closeClassForm;
