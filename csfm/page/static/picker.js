// The search among the classes. Enter only ever picks a known one; Shift Enter makes a new one.

import { $, element, number } from "./dom.js";
import { matches } from "./match.js";
import { request, session } from "./session.js";

let found = [];
let active = 0;
let similar = null; // the known class that the server says the typed name nearly spells
let options = {};

// `onPick` is called with the class, unless the person gives up.
export function pickClass(onPick, { without = null, canCreate = true } = {}) {
  options = { onPick, without, canCreate };
  $("query").value = "";
  $("picker").showModal();
  search();
}

function search() {
  const typed = $("query").value.trim();
  const classes = session.view.classes.filter(({ name }) => name !== options.without);
  found = similar ? classes.filter(({ name }) => name === similar) : matches(typed, classes);
  const items = found.map(({ name, description, count }, index) =>
    element(
      "li",
      { id: `match-${index}`, role: "option", onclick: () => finish(name) },
      element("b", { dir: "auto" }, name),
      element("span", { dir: "auto" }, description),
      element("small", {}, number(count)),
    ),
  );
  $("matches").replaceChildren(...items);
  // With nothing typed, nothing is chosen, so a stray Enter answers nothing.
  activate(typed ? 0 : -1);
  $("create").hidden = !options.canCreate || !typed || classes.some(({ name }) => name === typed);
  $("create").lastChild.textContent = `Make the new class “${typed}”${similar ? " anyway" : ""}`;
  $("picker-note").textContent = note(typed, classes);
}

function note(typed, classes) {
  if (similar) return `“${typed}” is nearly “${similar}”, which Enter takes.`;
  if (!typed) return classes.length ? "" : "There is no class yet. Type the name of the first.";
  return found.length ? "" : "No class matches.";
}

function activate(index) {
  active = Math.min(index, found.length - 1);
  [...$("matches").children].forEach((item, i) => (item.ariaSelected = String(i === active)));
  $("query").setAttribute("aria-activedescendant", active < 0 ? "" : `match-${active}`);
  $("matches").children[Math.max(active, 0)]?.scrollIntoView({ block: "nearest" });
}

function finish(name) {
  $("picker").close();
  similar = null;
  options.onPick(name);
}

async function create() {
  const body = { action: "add_class", name: $("query").value, is_sure: similar !== null };
  try {
    const reply = await request(body, { isQuiet: true });
    if (!$("picker").open) return;
    if (reply.added) return finish(reply.added);
    similar = reply.similar;
    search();
    $("query").focus();
  } catch (error) {
    $("picker-note").textContent = error.message;
  }
}

$("create").onclick = create;
$("picker").oncancel = () => (similar = null);
$("query").oninput = () => {
  similar = null;
  search();
};
$("query").onkeydown = (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.isComposing || !(step || event.key === "Enter")) return;
  event.preventDefault();
  event.stopPropagation();
  if (step) activate(Math.max(active + step, 0));
  else if (session.isBusy || event.repeat) return;
  else if (event.shiftKey && !$("create").hidden) create();
  else if (active >= 0) finish(found[active].name);
};
