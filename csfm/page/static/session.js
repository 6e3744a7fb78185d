// Requests, and the view that the last of them returned. The next row appears only once the server
// has the last answer on the disk.

import { say } from "./dom.js";

const POLL_MILLISECONDS = { working: 250, idle: 3000 };
const STOPPED =
  "csfm label has stopped. Every answer before this one is saved. Run it again, and open the " +
  "new address.";

export const session = {
  screen: "label",
  screens: {}, // each with draw(view, isPoll), and maybe enter(options), query() and onScreen()
  view: null,
  isBusy: false, // While it is, a key would answer for a row that nobody has seen.
  onView: () => {},
};

let lastTurn = Promise.resolve();
let nWaiting = 0;
let nSent = 0;
let poll;

export async function send(path, body) {
  const options = body && { method: "POST", body: JSON.stringify(body) };
  const response = await fetch(path, options).catch(() => null);
  if (!response || response.status === 403) throw new Error(STOPPED);
  if (response.ok) return response;
  const reply = await response.json().catch(() => null);
  throw new Error(reply?.refusal ?? "That failed. The terminal says why.");
}

async function exchange(body, query, isPoll) {
  const turn = ++nSent;
  clearTimeout(poll);
  const { screen } = session;
  const view = { screen, ...session.screens[screen].query?.(), ...query };
  try {
    const reply = await (await send("api", { ...body, view })).json();
    if (turn === nSent && screen === session.screen) {
      session.view = reply;
      session.onView(reply, isPoll);
    }
    return reply;
  } finally {
    const pace = session.view?.is_working ? "working" : "idle";
    if (turn === nSent) poll = setTimeout(refresh, POLL_MILLISECONDS[pace]);
  }
}

// The model's advice and other authors' answers arrive this way. It never changes the rows shown.
async function refresh() {
  const onScreen = session.screens[session.screen].onScreen?.();
  await exchange({ action: "view" }, onScreen, true).catch((error) => say(error.message, true));
}

// Requests take turns, so that a click which also ends an edit loses neither.
function inTurn(task) {
  const setBusy = (change) => {
    session.isBusy = (nWaiting += change) > 0;
    document.body.ariaBusy = String(session.isBusy);
  };
  setBusy(+1);
  lastTurn = lastTurn.then(task).finally(() => setBusy(-1));
  const turn = lastTurn;
  lastTurn = lastTurn.catch(() => {});
  return turn;
}

// Throws the server's refusal. With `isQuiet`, the rows on the screen stay.
export function request(body, { query, isQuiet = false } = {}) {
  const onScreen = () => session.screens[session.screen].onScreen?.();
  return inTurn(() => exchange(body, isQuiet ? onScreen() : query, isQuiet));
}

// Shows a refusal, and then resolves to null.
export function act(body, options) {
  say("");
  return request(body, options).catch((error) => say(error.message, true) ?? null);
}

export const show = (query) => act({ action: "view" }, { query });

export function go(screen, options = {}) {
  say("");
  return inTurn(() => {
    session.screen = screen;
    session.screens[screen].enter?.(options);
    return exchange({ action: "view" }, {}, false);
  }).catch((error) => say(error.message, true));
}
