// The screens, the header and the keyboard.

import { classes } from "./classes.js";
import { $, count, element, giveKey, hasChanged, number, say } from "./dom.js";
import { goal, result } from "./goal.js";
import { many } from "./many.js";
import { drawBar } from "./progress.js";
import { act, go, session } from "./session.js";
import { work } from "./work.js";

const all = (selector) => [...document.querySelectorAll(selector)];

const lists = { label: work, history: work, doubtful: work, conflicts: work };
session.screens = { ...lists, many, classes, goal, result };

session.onView = (view, isPoll) => {
  if (!document.body.dataset.screen && !view.goal && session.screen === "label") return go("goal");
  const screen = session.screens[session.screen];
  const isEntered = document.body.dataset.screen !== session.screen;
  document.body.dataset.screen = session.screen;
  document.body.dataset.isWorking = view.is_working;
  document.title = `${view.name} · csfm`;
  $("name").textContent = view.name;
  $("name").title = `${view.name}, labeled as ${view.author}`;
  for (const button of all("nav button")) {
    button.ariaCurrent = button.dataset.screen === session.screen ? "page" : null;
  }
  $("n-conflicts").textContent = number(view.n_conflicts);
  $("n-conflicts").parentNode.hidden = !view.n_conflicts && session.screen !== "conflicts";
  drawBar(view);
  drawWarnings(view.warnings);
  for (const section of all(".screen")) section.hidden = section !== screen.element;
  screen.draw(view, isPoll && !isEntered);
  if (isEntered) screen.focus();
};

function drawWarnings(warnings) {
  const details = $("warnings");
  details.hidden = !warnings.length;
  if (!hasChanged(details, warnings)) return;
  details.open = true;
  details.querySelector("summary").textContent = count(warnings.length, "warning");
  details.querySelector("ul").replaceChildren(...warnings.map((text) => element("li", {}, text)));
}

async function undo() {
  const reply = await act({ action: "undo" });
  if (!reply) return;
  if (session.screen === "result") await go("label");
  say(`Undid your last step, of ${count(reply.undone.length, "row")}.`);
}

// The control for a key. Where the layout has other letters, or none of the digits, the key's
// position counts.
function controlFor({ key, code }) {
  const shown = all("[data-key]").filter((control) => control.checkVisibility());
  const name = key === "Backspace" ? "u" : key.length === 1 ? key.toLowerCase() : key;
  const position = code.match(/^(?:Key|Digit)(.)$/)?.[1].toLowerCase();
  const find = (wanted) => shown.find((control) => control.dataset.key === wanted);
  return find(name) ?? (/^[a-z]$/.test(name) ? undefined : find(position));
}

document.addEventListener("keydown", (event) => {
  const { target, key } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (document.querySelector("dialog[open]")) return;
  if (target.matches("select, input:not([type=checkbox], [type=radio])")) {
    if (key === "Escape" || (key === "Enter" && !target.closest("form, table, select"))) {
      event.preventDefault();
      session.screens[session.screen].focus();
    }
    return;
  }
  if (key === "Enter" && target.matches("button, summary")) return;
  const control = controlFor(event);
  if (!control) return;
  event.preventDefault();
  if (event.repeat && !key.startsWith("Arrow")) return;
  if (control.matches("input")) control.select();
  else control.click();
});

// While a request is out, only the screens and the search among the classes take a click or a key.
// The letters that follow an early N must not become commands.
document.addEventListener(
  "click",
  (event) => {
    const button = event.target.closest("#work button, #many button, .undo");
    if (button && session.isBusy && button.dataset.key !== "n") event.stopPropagation();
    // After a click with the mouse, Enter must not press that button again.
    if (button && event.detail) session.screens[session.screen].focus();
  },
  { capture: true },
);

for (const control of all("[data-key]")) giveKey(control, control.dataset.key);
for (const button of all("nav button")) button.onclick = () => go(button.dataset.screen);
for (const button of all(".undo")) button.onclick = undo;
go("label");
