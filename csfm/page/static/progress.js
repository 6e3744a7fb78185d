// The way to the goal: the bar, the figures and the plot.

import { $, count, hasChanged, number, percent, setText, svg } from "./dom.js";

const PLOT = { left: 38, right: 314, top: 8, bottom: 94 };

export function drawBar(view) {
  const remaining = view.is_done ? 0 : view.progress?.remaining;
  const isKnown = view.goal !== null && view.goal.recall !== null && remaining !== undefined;
  const left = remaining ? ` · about ${number(remaining)} to go` : view.is_done ? " · done" : "";
  const labeled = `${number(view.n_labeled)} of ${number(view.n_rows)} labeled`;
  setText($("status"), labeled + (isKnown ? left : ""));
  $("status").classList.toggle("working", view.is_working);
  $("bar").value = view.n_labeled / ((isKnown ? view.n_labeled + remaining : view.n_rows) || 1);
}

export function drawProgress({ goal, progress, classes }) {
  const isSearch = goal?.kind === "find";
  $("progress-title").textContent = describeGoal(goal);
  const nFound = classes.find(({ name }) => name === goal?.label)?.count ?? 0;
  setText($("headline"), isSearch ? `${count(nFound, "row")} found` : "");
  setText($("forecast"), goal ? (progress?.sentence ?? "") : "Press G to choose one.");
  drawPlot(progress?.points ?? [], isSearch ? "rows found" : "labels still needed");
}

function describeGoal(goal) {
  if (!goal) return "No goal";
  if (goal.kind === "finish") return `Goal: at most ${percent(goal.max_error, 2)} wrong`;
  const share = goal.recall === null ? "" : `${percent(goal.recall, 2)} of `;
  return `Goal: find ${share}“${goal.label}”`;
}

function drawPlot(points, meaning) {
  const plot = $("plot");
  plot.toggleAttribute("hidden", points.length < 2);
  if (points.length < 2 || !hasChanged(plot, points, meaning)) return;
  const [width, height] = [0, 1].map((axis) => Math.max(2, ...points.map((point) => point[axis])));
  const x = (value) => PLOT.left + ((PLOT.right - PLOT.left) * value) / width;
  const y = (value) => PLOT.bottom - ((PLOT.bottom - PLOT.top) * value) / height;
  const text = (left, top, anchor, words) =>
    svg("text", { x: left, y: top, "text-anchor": anchor }, words);
  const [lastX, lastY] = points.at(-1);
  plot.ariaLabel = `Plot of the ${meaning}: ${number(lastY)} after ${count(lastX, "label")}`;
  plot.replaceChildren(
    ...[0, height].flatMap((value) => [
      svg("line", { x1: x(0), x2: x(width), y1: y(value), y2: y(value) }),
      text(x(0) - 4, y(value) + 3, "end", value.toLocaleString("en", { notation: "compact" })),
    ]),
    text(x(0), PLOT.bottom + 14, "start", `${meaning}, by labels given`),
    text(x(width), PLOT.bottom + 14, "end", number(width)),
    svg("polyline", { points: points.map(([a, b]) => `${x(a)},${y(b)}`).join(" ") }),
    svg("circle", { cx: x(lastX), cy: y(lastY), r: 3 }),
  );
}
