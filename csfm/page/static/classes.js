// Renaming, describing, merging and splitting classes.

import { $, ask, count, element, hasChanged, number, say } from "./dom.js";
import { matches } from "./match.js";
import { pickClass } from "./picker.js";
import { act, go, session } from "./session.js";

const mergeText = ({ name, count: n }, into) =>
  `Merge “${name}” (${count(n, "labeled row")}) into “${into}”? Undo does not take a merge back.`;

async function rename(known, name) {
  const body = { action: "rename", name: known.name, new: name };
  const similar = (await act(body))?.similar;
  if (similar) {
    const isOther = similar.toLowerCase() !== name.trim().toLowerCase();
    const options = isOther ? ["Merge", `Only rename it “${name}”`] : ["Merge"];
    const choice = await ask(mergeText(known, similar), ...options);
    if (choice >= 0) await act({ ...body, new: [similar, name][choice], is_sure: true });
  }
  $("class-rows").drawnFrom = null; // A name that was refused goes back.
  draw(session.view, true);
}

function merge(known) {
  const onPick = async (into) => {
    if ((await ask(mergeText(known, into), "Merge")) < 0) return;
    await act({ action: "rename", name: known.name, new: into, is_sure: true });
  };
  pickClass(onPick, { without: known.name, canCreate: false });
}

async function split({ name, count: n }) {
  const question =
    `Take the ${count(n, "answer")} of “${name}” away, and ask for those rows first? ` +
    "One undo brings them back.";
  if ((await ask(question, "Ask for them again")) < 0) return;
  if (await act({ action: "reopen", name })) go("label");
}

function drawRow(known) {
  const { name, description } = known;
  const input = (value, ariaLabel, onchange) =>
    element("input", { value, ariaLabel, dir: "auto", maxLength: 200, onchange: ({ target }) => onchange(target.value) });
  const button = (text, ariaLabel, onclick) => element("button", { ariaLabel, onclick }, text);
  const describe = (text) => act({ action: "describe", name, description: text }, { isQuiet: true });
  const row = element(
    "tr",
    {},
    element("td", {}, input(name, `Name of ${name}`, (text) => rename(known, text))),
    element("td", {}, input(description, `Description of ${name}`, describe)),
    element("td", { className: "figure" }, number(known.count)),
    element(
      "td",
      {},
      button("Merge into…", `Merge ${name} into another class`, () => merge(known)),
      Object.assign(button("Split…", `Split ${name}`, () => split(known)), { disabled: !known.count }),
    ),
  );
  row.dataset.label = name;
  return row;
}

function draw(view, isPoll) {
  const rows = $("class-rows");
  const shown = matches($("class-filter").value, view.classes);
  const isEditing = rows.contains(document.activeElement) && rows.drawnFrom;
  if (!(isPoll && isEditing) && hasChanged(rows, shown)) rows.replaceChildren(...shown.map(drawRow));
}

$("class-filter").oninput = () => draw(session.view, false);
$("add-class").onclick = () => pickClass((name) => say(`“${name}” is among the classes.`));

export const classes = { element: $("classes"), draw, focus: () => $("classes-title").focus() };
