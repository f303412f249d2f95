// Text reaches the page only as text nodes and attributes, never as markup.

// Each emotion has the colour that it has in the reports.
const COLOURS = new Map(
  Object.entries({
    anger: "#d55e00", boredom: "#d9c726", calm: "#56b4e9", disgust: "#009e73", fear: "#7b5cc7",
    happiness: "#e69f00", neutral: "#8a919a", sadness: "#1c7fc0", surprise: "#cc79a7",
  }),
);

export const byId = (id) => document.getElementById(id);
export const colour = (name, number) => COLOURS.get(name) ?? `hsl(${(number * 137.5) % 360} 55% 55%)`;
export const percent = (share) => `${Math.round(100 * share)}\u00a0%`;
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export function clock(seconds, decimals = 1, length = seconds) {
  const rounded = Number(seconds.toFixed(decimals));
  const minutes = Math.floor(rounded / 60);
  const start = length >= 3600 ? `${Math.floor(minutes / 60)}:${`${minutes % 60}`.padStart(2, "0")}` : minutes;
  return `${start}:${(rounded % 60).toFixed(decimals).padStart(decimals ? 3 + decimals : 2, "0")}`;
}

// An id that was made up for one recording starts with that recording's name.
export const speakerName = (id) => id?.replace(/^.*#[0-9a-f]{8}:/, "") ?? "";
export const spanOf = ({ start, end }) => (start || end ? `${clock(start ?? 0)} to ${end ? clock(end) : "the end"}` : "");

function filled(node, { style = {}, ...attributes }, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const [name, value] of Object.entries(style)) node.style.setProperty(name, value);
  node.append(...children);
  return node;
}

export const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export function showProblem(message) {
  byId("problem").textContent = message ?? "";
  byId("trouble").hidden = !message;
}

export function playFrom(player, blob) {
  URL.revokeObjectURL(player.src);
  player.src = URL.createObjectURL(blob);
}

/** Fetch, and throw the server's own words if it refuses. */
export async function request(path, options) {
  let response;
  try {
    response = await fetch(path, options);
  } catch (error) {
    throw error.name === "AbortError" ? error : new Error("The server does not answer. Check that it is running, and retry.");
  }
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({}));
  throw Object.assign(new Error(detail ?? `The server failed with status ${response.status}.`), { status: response.status });
}

export async function call(method, path, body) {
  const headers = { "Content-Type": "application/json" };
  return (await request(path, { method, headers, body: JSON.stringify(body) })).json();
}

// The token is in a cookie by now, and should not stay in the address bar.
if (location.search) history.replaceState(null, "", location.pathname);
