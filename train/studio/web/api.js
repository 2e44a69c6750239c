// Requests to the studio, and its state, which every part of the page follows.

const MILLISECONDS_BETWEEN_POLLS = 1000;
const followers = [];
let asked = 0;
let shown = 0;

/** The last state that the studio reported. */
export let state;

export const byId = (id) => document.getElementById(id);

export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.isConflict = status === 409;
  }
}

async function request(path, query, options) {
  const given = Object.entries(query ?? {}).filter(([, value]) => value !== undefined && value !== null);
  const reply = await fetch(`${path}?${new URLSearchParams(given)}`, options).catch(() => {
    throw new Refusal("The studio does not answer. Start it again, and open the address that it prints.");
  });
  if (reply.ok) return reply.headers.get("content-type").startsWith("audio/") ? reply.blob() : reply.json();
  const body = await reply.json().catch(() => ({}));
  throw new Refusal(body.error?.message ?? "The studio failed. Its terminal says why.", reply.status);
}

export const get = (path, query) => request(path, query);

/** `body` is sent as it is if it is a Blob, and otherwise as JSON. */
export function post(path, body, query) {
  const asJson = { body: JSON.stringify(body), headers: { "Content-Type": "application/json" } };
  return request(path, query, { method: "POST", ...(body instanceof Blob ? { body } : asJson) });
}

/** Calls `follower(state, earlierState)` after each poll. */
export const follow = (follower) => followers.push(follower);

export async function refresh() {
  const number = ++asked;
  const latest = await get("state");
  // Replies can overtake each other.
  if (number < shown) return;
  shown = number;
  const earlier = state;
  state = latest;
  for (const follower of followers) follower(state, earlier);
}

export async function poll() {
  if (!document.hidden || !state) await refresh().catch((error) => say("problem", error.message));
  setTimeout(poll, MILLISECONDS_BETWEEN_POLLS);
}

/** Sets an element's text, and hides the element if there is none. A screen reader hears only a change. */
export function say(id, text) {
  const element = typeof id === "string" ? byId(id) : id;
  if (element.textContent !== (text ?? "")) element.textContent = text ?? "";
  element.hidden = !text;
}

/** An event handler that shows its failure at the foot of the page. */
export function showingErrors(handler) {
  return async (event) => {
    if (event?.type === "submit") event.preventDefault();
    try {
      await handler(event);
    } catch (error) {
      say("error", error.message);
    }
  };
}

/** Calls `actions[key]` for a plain key press, while `element` is shown and nothing is being typed. */
export function shortcuts(element, actions) {
  document.addEventListener("keydown", (event) => {
    const action = actions[event.key.length === 1 ? event.key.toLowerCase() : event.key];
    const isTyping = event.target.matches("textarea, select, input:not([type=radio], [type=file])");
    // Controls keep the keys that they use themselves.
    const users = { " ": "button:not([role=tab]), input, audio, summary", Arrow: "input, audio, [role=tab]" };
    const isTaken = Object.entries(users).some(([key, user]) => event.key.startsWith(key) && event.target.matches(user));
    if (!action || element.hidden || isTyping || isTaken || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    if (!event.repeat) showingErrors(action)(event);
  });
}

export const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export function duration(seconds) {
  const whole = Math.round(seconds);
  const parts = whole < 3600 ? [[whole / 60, "min"], [whole % 60, "s"]] : [[whole / 3600, "h"], [(whole / 60) % 60, "min"]];
  return parts.filter(([amount]) => amount >= 1).map(([amount, unit]) => `${Math.floor(amount)}\u00a0${unit}`).join(" ") || "0 s";
}
