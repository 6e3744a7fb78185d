// Choosing the goal, and what comes of it: the statement and the files.

import { $, element, hasChanged, number, percent, say, setText } from "./dom.js";
import { act, go, send } from "./session.js";

const fields = $("goal").elements;
const asPercent = (share) => +(100 * share).toPrecision(10);
const asShare = (value) => +(value / 100).toPrecision(10);

function enableChosen() {
  for (const kind of ["finish", "find"]) fields[kind].disabled = fields.kind.value !== kind;
}

function drawGoal({ goal, classes, alternatives }, isPoll) {
  if (!isPoll) {
    $("known").replaceChildren(...classes.map(({ name }) => element("option", { value: name })));
    $("set-goal").lastChild.textContent = goal ? "Go on with this goal" : "Start";
    if (goal) {
      fields.kind.value = goal.kind;
      fields[`${goal.kind}_confidence`].value = asPercent(1 - goal.delta);
    }
    if (goal?.kind === "finish") fields.max_error.value = asPercent(goal.max_error);
    if (goal?.kind === "find") {
      fields.label.value = goal.label;
      fields.recall.value = goal.recall ? asPercent(goal.recall) : "";
    }
    enableChosen();
  }
  const costs = (alternatives ?? []).map(([error, n]) => `${number(n)} at ${percent(error)}`);
  setText($("alternatives"), costs.length ? `Labels still needed: about ${costs.join("; ")}.` : "");
}

$("goal").onchange = enableChosen;
$("goal").onsubmit = async (event) => {
  event.preventDefault();
  const kind = fields.kind.value;
  const goal = {
    kind,
    delta: asShare(100 - fields[`${kind}_confidence`].valueAsNumber),
    max_error: asShare(fields.max_error.valueAsNumber),
    label: fields.label.value,
    recall: fields.recall.value ? asShare(fields.recall.valueAsNumber) : null,
  };
  if (await act({ action: "goal", goal }, { isQuiet: true })) go("label");
};

function drawResult(view, isPoll) {
  // While the model works, the result at hand is that of earlier answers.
  const result = view.is_working ? null : view.result;
  if (!isPoll) $("exported").textContent = "";
  setText($("result-title"), !result ? "Export" : result.is_done ? "Done" : "The labels so far");
  const waiting = view.is_working ? "The model is working…" : "There is no result.";
  setText($("statement"), result?.statement ?? waiting);
  const shares = result?.shares ?? [];
  $("shares").hidden = !shares.length;
  if (!shares.length || !hasChanged($("shares"), shares)) return;
  $("interval").textContent = `${percent(1 - result.shares_delta)} interval`;
  const figure = (text) => element("td", { className: "figure" }, text);
  const rows = shares
    .toSorted((a, b) => b[1] - a[1])
    .map(([name, share, low, high]) => {
      const interval = `${percent(low, 1)} to ${percent(high, 1)}`;
      const heading = element("td", {}, element("bdi", {}, name));
      return element("tr", {}, heading, figure(percent(share, 1)), figure(interval));
    });
  $("shares").tBodies[0].replaceChildren(...rows);
}

async function deliver(make) {
  say("");
  $("exported").textContent = "Making the file…";
  $("exported").textContent = await make().catch((error) => say(error.message, true) ?? "");
}

// A link to the file would save a refusal as if it were the file.
async function download(what) {
  const response = await send(`download/${what}`);
  const name = decodeURIComponent(response.headers.get("Content-Disposition").split("''")[1]);
  const href = URL.createObjectURL(await response.blob());
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  return `${name} is among your browser's downloads.`;
}

async function save() {
  return `Wrote ${(await (await send("api", { action: "export" })).json()).exported}`;
}

$("download-labeled").onclick = () => deliver(() => download("labeled"));
$("download-report").onclick = () => deliver(() => download("report"));
$("export").onclick = () => deliver(save);

export const goal = {
  element: $("goal"),
  draw: drawGoal,
  focus: () => $("goal").querySelector(":checked").focus(),
};
export const result = {
  element: $("result"),
  draw: drawResult,
  focus: () => $("result-title").focus(),
};
