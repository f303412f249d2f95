// The estimate of accuracy against the number of labels.
import { byId, call, counted, percent, showProblem, svg } from "./common.js";

const [LEFT, RIGHT, TOP, BOTTOM] = [38, 294, 6, 120];
let requests = Promise.resolve();
let waiting = false;

/** One request at a time, and at most one more waits. */
export function updateCurve() {
  if (waiting) return;
  waiting = true;
  requests = requests.then(() => {
    waiting = false;
    return call("GET", "curve").then(drawCurve, (error) => error.status && showProblem(error.message));
  });
}

function drawCurve(points) {
  byId("estimate").hidden = !points.length;
  byId("no-estimate").hidden = points.length > 0;
  if (!points.length) return;
  const [first, last] = [points[0], points.at(-1)];
  const x = (labels) => LEFT + (RIGHT - LEFT) * (last === first ? 1 : (labels - first.labels) / (last.labels - first.labels));
  const y = (score) => BOTTOM - ((BOTTOM - TOP) * score) / 100;
  // A single point is drawn as a level.
  const line = (key) => [`${LEFT},${y(first[key])}`, ...points.map((point) => `${x(point.labels)},${y(point[key])}`)];
  byId("score").textContent = percent(last.uar / 100);
  const before = last.before === null ? "" : ` The model that you started from gets ${percent(last.before / 100)} (dashed).`;
  byId("interval").textContent = `The true figure is probably between ${Math.round(last.low)} and ${percent(last.high / 100)}.${before}`;
  byId("curve").replaceChildren(
    ...[0, 50, 100].flatMap((score) => [
      svg("path", { class: "rule", d: `M${LEFT} ${y(score)}H${RIGHT}` }),
      svg("text", { x: LEFT - 6, y: y(score) + 4, "text-anchor": "end" }, percent(score / 100)),
    ]),
    svg("polygon", { class: "band", points: [...line("high"), ...line("low").reverse()].join(" ") }),
    svg("polyline", { class: "base", points: last.before === null ? "" : line("before").join(" ") }),
    svg("polyline", { class: "line", points: line("uar").join(" ") }),
    ...points.map(({ labels, uar }) =>
      svg("circle", { cx: x(labels), cy: y(uar), r: 3 }, svg("title", {}, `${counted(labels, "label")}: ${percent(uar / 100)}`)),
    ),
    svg("text", { x: LEFT, y: BOTTOM + 16 }, last === first ? "" : `${first.labels}`),
    svg("text", { x: RIGHT, y: BOTTOM + 16, "text-anchor": "end" }, counted(last.labels, "label")),
  );
}
