// Renaming, describing, merging and splitting classes.

import { $, ask, count, element, hasChanged, number, say } from "./dom.js";
import { matches } from "./match.js";
import { pickClass } from "./picker.js";
import { act, go, session } from "./session.js";

const mergeText = ({ name, count: n }, into) =>
  `Merge “${name}” (${count(n, "labeled row")}) into “${into}”? Undo does not take a merge back.`;

let renaming = Promise.resolve();

// The row stays as it is, since the person may be typing in it already.
async function rename(known, input) {
  const body = { action: "rename", name: known.name, new: input.value };
  let reply = await act(body, { isQuiet: true });
  if (reply?.similar) {
    const isOther = reply.similar.toLowerCase() !== body.new.trim().toLowerCase();
    const options = isOther ? ["Merge", `Only rename it “${body.new}”`] : ["Merge"];
    const choice = await ask(mergeText(known, reply.similar), ...options);
    if (choice === 0) return mergeNow(known, reply.similar);
    if (choice === 1) reply = await act({ ...body, is_sure: true }, { isQuiet: true });
  }
  if (reply?.renamed) say(`“${known.name}” is now “${reply.renamed}”.`);
  input.value = known.name = reply?.renamed ?? known.name;
}

async function describe(known, input) {
  await renaming;
  const body = { action: "describe", name: known.name, description: input.value };
  if (await act(body, { isQuiet: true })) say(`The description of “${known.name}” is saved.`);
}

async function mergeNow({ name }, into) {
  if (!(await act({ action: "rename", name, new: into, is_sure: true }))) return;
  $("classes-title").focus();
  say(`“${name}” is merged into “${into}”.`);
}

function merge(known) {
  const onPick = async (into) => {
    if ((await ask(mergeText(known, into), "Merge")) === 0) mergeNow(known, into);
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
  const input = (value, ariaLabel, onchange, placeholder = "") =>
    element("input", { value, ariaLabel, placeholder, dir: "auto", maxLength: 200, onchange });
  const onName = ({ target }) => (renaming = rename(known, target));
  const onDescription = ({ target }) => describe(known, target);
  const button = (text, ariaLabel, onclick) => element("button", { ariaLabel, onclick }, text);
  const row = element(
    "tr",
    {},
    element("td", {}, input(name, `Name of ${name}`, onName)),
    element("td", {}, input(description, `Description of ${name}`, onDescription, "A description")),
    element("td", { className: "figure" }, number(known.count)),
    element(
      "td",
      {},
      button("Merge into…", `Merge ${name} into another class`, () => merge(known)),
      known.count ? button("Split…", `Split ${name}`, () => split(known)) : "",
    ),
  );
  row.dataset.label = name;
  return row;
}

function draw(view, isPoll) {
  const rows = $("class-rows");
  const shown = matches($("class-filter").value, view.classes);
  if (isPoll && (rows.contains(document.activeElement) || document.querySelector(":modal"))) return;
  if (hasChanged(rows, shown)) rows.replaceChildren(...shown.map((known) => drawRow({ ...known })));
}

$("class-filter").oninput = () => draw(session.view, false);
$("add-class").onclick = () => pickClass((name) => say(`“${name}” is among the classes.`));

export const classes = { element: $("classes"), draw, focus: () => $("classes-title").focus() };
