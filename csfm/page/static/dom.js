// Making elements. Users' text only ever becomes text nodes and attributes.

export const $ = (id) => document.getElementById(id);
export const number = (value) => value.toLocaleString("en");
export const percent = (share, digits = 0) => `${+(100 * share).toFixed(digits)}%`;
export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

// An answer is a class, or a list of them where a row may have several.
export const classesOf = (label) => (label === null ? [] : [label].flat());
export const labelText = (label) => classesOf(label).join(" + ") || "no class";

const KEY_NAMES = { ArrowLeft: "←", ArrowRight: "→", Enter: "Enter" };
const LETTER = String.raw`[\p{L}\p{M}\p{N}]`;
const UNSPACED = /[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]/;

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export function svg(tag, attributes, text = "") {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return node;
}

// Writing the same text again would have a screen reader say it again.
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

// Drawing the same thing again would fetch its images again, and drop the focus.
export function hasChanged(node, ...inputs) {
  const before = node.drawnFrom;
  node.drawnFrom = JSON.stringify(inputs);
  return node.drawnFrom !== before;
}

export function giveKey(button, key) {
  button.dataset.key = key;
  button.ariaKeyShortcuts = key;
  if (button.matches("button")) {
    button.prepend(element("kbd", { ariaHidden: "true" }, KEY_NAMES[key] ?? key.toUpperCase()));
  }
}

export const image = (row, column, size, alt) =>
  element("img", { src: `image/${row}?${new URLSearchParams({ column, size })}`, alt });

// The model's words match whole, keywords at the start of a word, and a search anywhere.
export function highlighted(text, { words = [], keywords = [], phrases = [] }) {
  const pattern = (word, before, after) => {
    const escaped = word.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
    return UNSPACED.test(word) ? escaped : before + escaped + after;
  };
  const start = `(?<!${LETTER})`;
  const users = [
    ...keywords.map((word) => pattern(word, start, `${LETTER}*`)),
    ...phrases.map((phrase) => pattern(phrase, "", "")),
  ];
  const models = words.map((word) => pattern(word, start, `(?!${LETTER})`));
  const anyOf = (patterns) => `(${patterns.join("|") || "(?!)"})`;
  const parts = [];
  let end = 0;
  for (const found of text.matchAll(new RegExp(`${anyOf(users)}|${anyOf(models)}`, "giu"))) {
    const title = found[1] ? "Your word" : "This word drives the guess";
    const mark = element("mark", { className: found[1] ? "keyword" : "driver", title }, found[0]);
    parts.push(text.slice(end, found.index), mark);
    end = found.index + found[0].length;
  }
  return [...parts, text.slice(end)];
}

export function drawCells(parent, card, marks, size) {
  const fields = element("dl");
  const main = card.cells.filter(({ kind }) => kind !== "field");
  const parts = main.map(({ name, value, kind }) => {
    if (kind === "image") return image(card.row, name, size, `The image ${value}`);
    const className = value.length > 300 ? "text long" : "text";
    const text = element("p", { className, dir: "auto" }, ...highlighted(value, marks));
    const heading = main.length > 1 ? element("p", { className: "name" }, name) : "";
    return element("div", {}, heading, text);
  });
  for (const { name, value } of card.cells.filter(({ kind }) => kind === "field")) {
    const cell = element("dd", { dir: "auto" }, ...highlighted(value, { ...marks, words: [] }));
    fields.append(element("div", {}, element("dt", { dir: "auto" }, name), cell));
  }
  parent.replaceChildren(...parts, fields.hasChildNodes() ? fields : "");
}

export function enlarge(card, marks) {
  drawCells($("viewed"), card, marks, "large");
  $("viewer").showModal();
}

export function say(text, isError = false) {
  setText($("message"), text);
  $("message").classList.toggle("error", isError);
}

// Resolves to the chosen option's index, or to -1. The focus starts on Cancel.
export function ask(question, ...options) {
  const dialog = $("question");
  $("question-text").textContent = question;
  const buttons = options.map((text, value) => element("button", { value }, text));
  const cancel = element("button", { value: -1, autofocus: true }, "Cancel");
  dialog.querySelector(".actions").replaceChildren(cancel, ...buttons);
  dialog.returnValue = "-1";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(Number(dialog.returnValue))));
}
