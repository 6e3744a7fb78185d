// Many rows at once: those of one guessed class, those with some words, or those like one row.

import {
  $, classesOf, count, element, enlarge, hasChanged, highlighted, image, labelText, number, say,
  setText,
} from "./dom.js";
import { pickClass } from "./picker.js";
import { act, send, session, show } from "./session.js";

let listing = null; // on the screen
let guess = null; // the guessed answer whose rows are listed
let like = null; // the row that the listed rows are like
let start = 0;
let target = null; // the answer that the person chose for the ticked rows
let current = 0; // the item that has, or last had, the focus

const boxes = () => [...$("items").querySelectorAll("input")];
const rowsTicked = (isTicked) =>
  listing.rows.filter((_, i) => boxes()[i].checked === isTicked).map(({ row }) => row);
const answer = () => target ?? listing.guess;
const isSame = (a, b) => JSON.stringify(a) === JSON.stringify(b);

function relist(changes = {}) {
  ({ guess, like, start, target } = { guess, like: null, start: 0, target: null, ...changes });
  return show();
}

function drawItem(item, index, marks) {
  const box = element("input", { type: "checkbox", checked: true, onchange: drawConfirm });
  box.onfocus = () => (current = index);
  const isGuessShown = listing.guess === null && item.guess !== null;
  const label = element(
    "label",
    { title: item.location },
    box,
    item.image === null ? "" : image(item.row, item.image, "small", ""),
    element("span", { dir: "auto" }, ...highlighted(item.text, marks)),
    isGuessShown ? element("small", { dir: "auto" }, `${labelText(item.guess)}?`) : "",
  );
  label.dataset.row = item.row;
  return element("li", {}, label);
}

function drawConfirm() {
  const n = rowsTicked(true).length;
  $("confirm-many").lastChild.textContent =
    answer() === null
      ? `Choose a class for ${count(n, "row")}`
      : `Label ${count(n, "row")} as ${labelText(answer())}`;
}

function describe(view) {
  const { rows, n_found: nFound, start: first, phrases } = listing;
  const range = `${number(first + 1)} to ${number(first + rows.length)} of ${number(nFound)}`;
  const how = "Untick the wrong ones with Space.";
  if (phrases.length) {
    return nFound ? `Rows ${range} with these words. ${how}` : "No unanswered row has these words.";
  }
  if (!nFound && view.is_working) return "The model is working…";
  if (listing.like && !nFound) return "The rows that are most like it are all answered.";
  if (listing.like) return `Rows ${range} like: ${listing.like.text}`;
  if (nFound) return `Rows ${range} guessed as ${labelText(listing.guess)}. ${how}`;
  return "No unanswered row has a guess. A search by words needs none.";
}

function draw(view, isPoll) {
  if (!isPoll || !listing?.rows.length) {
    listing = view.many;
    // Past the end come the rows that were unticked, and one more Enter must not label them.
    if (listing.start < start) target = null;
    [guess, start, current] = [listing.guess ?? guess, listing.start, 0];
    const marks = { keywords: view.keywords, phrases: listing.phrases };
    $("items").replaceChildren(...listing.rows.map((item, i) => drawItem(item, i, marks)));
    $("items").classList.toggle("grid", listing.rows.some((item) => item.image !== null));
    $("items").scrollTop = 0;
    if (!document.activeElement.matches("#words, select")) boxes()[0]?.focus();
  }
  const isSearch = listing.phrases.length > 0 || listing.like !== null;
  const { groups } = view.many;
  // Redrawing an open menu would close it.
  if (!(isPoll && $("groups").matches(":focus")) && hasChanged($("groups"), groups, guess)) {
    const options = groups.map(([label, n]) => {
      const properties = { value: JSON.stringify(label), selected: isSame(label, guess) };
      return element("option", properties, `${labelText(label)} (${number(n)})`);
    });
    $("groups").replaceChildren(...options);
  }
  for (const id of ["groups", "order", "previous-group", "next-group"]) {
    $(id).hidden = isSearch || !groups.length;
  }
  $("end-search").hidden = !isSearch;
  for (const id of ["confirm-many", "choose-class", "tick-all", "open", "like-item"]) {
    $(id).disabled = !listing.rows.length;
  }
  $("more").disabled = listing.n_found <= listing.size;
  setText($("found"), describe(view));
  drawConfirm();
}

function chooseClass() {
  pickClass((name) => {
    const before = classesOf(answer());
    const toggled = before.includes(name) ? before.filter((c) => c !== name) : [...before, name];
    target = session.view.is_multi_label ? toggled : name;
    drawConfirm();
    focus();
  });
}

async function confirm() {
  if (answer() === null) return chooseClass();
  const [rows, unticked, label] = [rowsTicked(true), rowsTicked(false), answer()];
  // Only in the list of a guess does unticking say that the guess is wrong.
  const wrong = isSame(label, listing.guess) ? unticked : [];
  if (listing.guess === null) start += unticked.length;
  else target = null;
  const reply = await act({ action: "bulk", rows, label, wrong });
  if (!reply) return;
  const sentences = [
    `Labeled ${count(reply.n_taken, "row")} as ${labelText(label)}.`,
    reply.n_withheld && `Left out ${number(reply.n_withheld)}, since drawn at random or answered.`,
    wrong.length && `The ${number(wrong.length)} unticked will come first under Label.`,
  ];
  say(sentences.filter(Boolean).join(" "));
}

function stepGroup(step) {
  const labels = session.view.many.groups.map(([label]) => label);
  const index = labels.findIndex((label) => isSame(label, guess));
  relist({ guess: labels.at((index + step) % labels.length) });
}

async function open() {
  const view = { screen: "row", row: listing.rows[current].row };
  try {
    const { card, keywords } = await (await send("api", { action: "view", view })).json();
    enlarge(card, { keywords, phrases: listing.phrases });
  } catch (error) {
    say(error.message, true);
  }
}

function focus() {
  if (boxes().length) boxes()[current].focus();
  else document.activeElement.blur();
}

function endSearch(changes) {
  $("words").value = "";
  relist(changes);
}

$("items").onkeydown = (event) => {
  const columns = getComputedStyle($("items")).gridTemplateColumns.split(" ").length;
  const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[event.key];
  if (!step) return;
  event.preventDefault();
  boxes()[current + step]?.focus();
  document.activeElement.closest("li").scrollIntoView({ block: "nearest" });
};
$("words").oninput = () => relist();
$("groups").onchange = () => relist({ guess: JSON.parse($("groups").value) });
$("order").onchange = () => relist();
$("previous-group").onclick = () => stepGroup(-1);
$("next-group").onclick = () => stepGroup(+1);
$("end-search").onclick = () => endSearch();
$("like-item").onclick = () => endSearch({ like: listing.rows[current].row });
$("more").onclick = () => {
  start += listing.size;
  show();
};
$("confirm-many").onclick = confirm;
$("choose-class").onclick = chooseClass;
$("open").onclick = open;
$("tick-all").onclick = () => {
  const checked = boxes().some((box) => !box.checked);
  for (const box of boxes()) box.checked = checked;
  drawConfirm();
};

export const many = {
  element: $("many"),
  draw,
  focus,
  enter(options) {
    [like, start, target] = [options.like ?? null, 0, null];
    $("words").value = "";
  },
  query: () => ({
    guess,
    like,
    start,
    words: $("words").value,
    is_least_sure_first: $("order").value === "least",
  }),
};
