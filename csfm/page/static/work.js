// One row at a time: new rows, and the history, doubtful labels and conflicts, corrected in place.

import {
  $, classesOf, count, drawCells, element, enlarge, giveKey, hasChanged, image, labelText, percent,
  setText,
} from "./dom.js";
import { byName } from "./match.js";
import { pickClass } from "./picker.js";
import { drawProgress } from "./progress.js";
import { act, go, session, show } from "./session.js";

const DIGITS = [..."1234567890"];
const N_LIKELIEST = 9;
const LISTS = {
  label: ["Your last answers", "Every row is labeled or skipped."],
  history: ["Answers, the latest first", "There is no such answer."],
  doubtful: ["Likeliest mistakes first", "No label is left to check."],
  conflicts: ["Rows on which authors disagree", "The authors agree on every row."],
};

let card = null; // the row on the screen
let ticked = null; // its classes, once the person has changed them, where a row may have several

const isMultiLabel = () => session.view.is_multi_label;
const isReview = () => session.screen !== "label";
const marks = () => ({ words: card.words, keywords: session.view.keywords });
const chosen = () => ticked ?? classesOf(card.guess?.label ?? card.label);

function neighbor(step) {
  const { rows } = session.view;
  return rows[rows.findIndex(({ row }) => row === card.row) + step]?.row;
}

function answer(label) {
  if (!card || session.isBusy) return;
  const isCorrection = card.label !== null || card.is_conflict;
  $("warnings").open = false; // They have been seen, and the row needs the room.
  const body = { action: "label", row: card.row, label, is_correction: isCorrection };
  // In the history the corrected row stays in sight. The other lists go on to their next.
  const row = session.screen === "history" ? card.row : neighbor(+1);
  act(body, { query: isReview() ? { row } : {} });
}

function choose(name) {
  if (!card) return;
  if (!isMultiLabel()) return answer(name);
  ticked = chosen().includes(name) ? chosen().filter((c) => c !== name) : [...chosen(), name];
  drawControls();
}

// A class that is named by a digit has that key. The others have theirs in order.
function fixedKeys(names) {
  const free = DIGITS.filter((digit) => !names.includes(digit));
  return names.map((name) => (DIGITS.includes(name) ? name : free.shift()));
}

function classButton({ name, description }, ...more) {
  const title = description ? `${name}: ${description}` : name;
  const text = element("span", { className: "class", dir: "auto" }, name);
  const button = element("button", { title, onclick: () => choose(name) }, text, ...more);
  button.dataset.label = name;
  return button;
}

function drawControls() {
  const { classes } = session.view;
  const isFew = classes.length <= DIGITS.length;
  const probabilities = new Map(card.guess?.likeliest);
  const answers = card.is_conflict ? card.answers : [];
  const offered = new Set([...answers.flatMap((a) => classesOf(a.label)), ...probabilities.keys()]);
  const likeliest = [...offered].flatMap((name) => classes.filter((known) => known.name === name));
  const keyed = isFew ? classes : likeliest.slice(0, N_LIKELIEST);
  const keys = isFew ? fixedKeys(classes.map(({ name }) => name)) : DIGITS;

  if (hasChanged($("choices"), card.row, keyed, card.guess)) {
    const buttons = keyed.map((known, index) => {
      const share = probabilities.has(known.name) ? percent(probabilities.get(known.name)) : "";
      const note = element("span", { className: "description", dir: "auto" }, known.description);
      const button = classButton(known, note, element("small", {}, share));
      button.style.setProperty("--share", share || "0%");
      giveKey(button, keys[index]);
      return button;
    });
    $("choices").replaceChildren(...buttons);
  }
  $("controls").classList.toggle("many-classes", !isFew);
  const all = isFew ? [] : classes.toSorted(byName);
  if (hasChanged($("all-classes"), all.map(({ name, description }) => [name, description]))) {
    const buttons = all.map((known) => Object.assign(classButton(known), { tabIndex: -1 }));
    $("all-classes").replaceChildren(...buttons);
  }
  const pressed = isMultiLabel() ? chosen() : classesOf(card.label);
  for (const button of $("controls").querySelectorAll("button")) {
    const isPressed = pressed.includes(button.dataset.label);
    button.ariaPressed = isPressed || isMultiLabel() ? String(isPressed) : null;
  }

  setText($("hint"), hint(classes));
  const offer = isMultiLabel() ? chosen() : card.guess?.label;
  $("confirm").disabled = offer === undefined;
  $("confirm").lastChild.textContent = offer === undefined ? "No guess" : labelText(offer);
}

function hint(classes) {
  if (!classes.length) return "There is no class yet. Press N, and name this row's class.";
  if (card.is_skipped) return "This row was skipped, but the goal now needs such rows.";
  if (card.is_blind) return "This row is drawn at random to test the model: no guess shows.";
  if (card.is_conflict) return "The authors disagree. Your answer settles it.";
  return isMultiLabel() ? "Tick every class that holds, then press Enter." : "";
}

function drawCard(isNew) {
  const authors = card.answers.map(({ author, label, time }) => {
    const when = new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
    return `${labelText(label)}, by ${author}${time ? ` (${when})` : ""}`;
  });
  const given = authors.length || card.label === null ? authors : [labelText(card.label)];
  const badges = given.map((text) => element("b", { dir: "auto" }, text));
  if (hasChanged($("location"), card.location, given)) {
    $("location").replaceChildren(card.location, ...badges);
  }
  if (hasChanged($("content"), card.row, card.cells, marks())) {
    drawCells($("content"), card, marks(), "medium");
  }
  if (isNew) {
    $("card").scrollTop = 0;
    if (!document.activeElement.matches("input")) $("card").focus({ preventScroll: true });
    const guess = card.guess ? ` The guess is ${labelText(card.guess.label)}.` : "";
    setText($("spoken"), `${[card.location, ...given, card.text].join(". ")}.${guess}`);
  }
  drawControls();
}

function drawRows(list, rows) {
  if (hasChanged(list, rows)) {
    const items = rows.map(({ row, location, label, text, image: column }) => {
      const button = element(
        "button",
        { title: `${location}: ${text}`, onclick: () => show({ row }) },
        column === null ? "" : image(row, column, "small", ""),
        label === null ? "" : element("b", { dir: "auto" }, labelText(label)),
        element("span", { dir: "auto" }, text),
      );
      return element("li", {}, button);
    });
    list.replaceChildren(...items);
  }
  for (const [index, { row }] of rows.entries()) {
    list.children[index].firstChild.ariaCurrent = String(row === card?.row);
  }
}

function draw(view, isPoll) {
  if (!view.card && view.is_done && !view.is_working && !isReview()) return go("result");
  const isNew = !(isPoll && card);
  if (isNew) [card, ticked] = [view.card, null];
  else if (view.card?.row === card.row) {
    // A guess may arrive late, but one that is shown never changes under the fingers.
    const { guess, words, reasons, is_blind: isBlind } = view.card;
    const isSame = !card.guess || labelText(card.guess.label) === labelText(guess?.label ?? null);
    if (isBlind) card = { ...card, guess, words, reasons, is_blind: true };
    else if (isSame) card = { ...card, guess: card.guess ?? guess, words, reasons };
  }

  const [title, nothingLeft] = LISTS[session.screen];
  $("card").hidden = $("controls").hidden = !card;
  $("card").dataset.row = card?.row ?? "";
  $("empty").hidden = Boolean(card);
  setText($("empty"), view.is_working ? "The model is choosing rows…" : nothingLeft);
  if (card) drawCard(isNew);
  $("confirm").hidden = $("find-class").hidden = !card;
  $("keep").hidden = session.screen !== "doubtful" || !card;
  $("skip").hidden = $("like").hidden = isReview() || !card;
  $("skip").disabled = card?.label !== null;
  $("like").disabled = Boolean(card?.is_blind);
  $("zoom").hidden = !card?.image;
  $("previous").hidden = $("next").hidden = !isReview() || !card;

  $("progress").hidden = isReview();
  $("keywords-side").hidden = isReview() || card?.cells.every(({ kind }) => kind === "image");
  drawProgress(view);
  if (document.activeElement !== $("keywords")) $("keywords").value = view.keywords.join(", ");
  $("history-words").hidden = session.screen !== "history";
  $("list-side").hidden = !isReview() && !view.rows.length;
  $("list-side").classList.toggle("long", isReview());
  const isCut = view.n_listed > view.rows.length;
  const extent = isCut ? ` (${view.rows.length} of ${count(view.n_listed, "row")})` : "";
  $("list-title").textContent = title + extent;
  drawRows($("list"), view.rows);
  const current = $("list").querySelector("[aria-current=true]");
  if (isNew && isReview() && current) {
    $("list").scrollTop = current.offsetTop - $("list").clientHeight / 2;
  }
  $("reasons-side").hidden = !card?.reasons.length;
  drawRows($("reasons"), card?.reasons ?? []);
}

const move = (step) => neighbor(step) !== undefined && show({ row: neighbor(step) });

$("confirm").onclick = () => answer(isMultiLabel() ? chosen() : card.guess.label);
$("keep").onclick = () => answer(card.label);
$("find-class").onclick = () => pickClass(choose);
$("skip").onclick = () => act({ action: "skip", row: card.row });
$("like").onclick = () => go("many", { like: card.row });
$("zoom").onclick = () => enlarge(card, marks());
$("content").onclick = ({ target }) => target.matches("img") && enlarge(card, marks());
$("previous").onclick = () => move(-1);
$("next").onclick = () => move(+1);
$("history-words").oninput = () => show();
$("keywords").onchange = ({ target }) => {
  const words = target.value.split(/[,，،、]/).map((word) => word.trim());
  act({ action: "keywords", words: words.filter(Boolean) }, { isQuiet: true });
};

export const work = {
  element: $("work"),
  draw,
  query: () => ({ words: $("history-words").value }),
  onScreen: () => ({ row: card?.row }),
  focus: () => $("card").focus(),
};
