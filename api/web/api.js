// Requests to the API. The login is a cookie that scripts cannot read.
import { redraw } from "./dom.js";
import { isMap } from "./format.js";

const PATIENCE_MS = 60000;
const HIDDEN_PAUSE_MS = 10000;
const RETRY_MS = 2000;
const REST_PER_WORK = 4; // A reply that is slow to make is asked for less often.
const FINAL_STATUSES = [401, 403, 404]; // Not asked again: each refusal adds to the audit record.

let onLoggedOut;

export function whenLoggedOut(handle) {
  onLoggedOut = handle;
}

const failure = (message, isFinal) => Object.assign(new Error(message), { isFinal });

// A map from the fleet gets no prototype, so that h() cannot take it for attributes. A whole number
// that JavaScript would round keeps its digits.
function revive(_, value, context) {
  if (isMap(value)) return Object.setPrototypeOf(value, null);
  const isRounded = Number.isInteger(value) && !Number.isSafeInteger(value);
  return isRounded ? (context?.source ?? value) : value;
}

const parse = (text) => JSON.parse(text, revive);

async function send(url, options) {
  let response, text;
  try {
    response = await fetch(url, { ...options, signal: AbortSignal.timeout(PATIENCE_MS) });
    text = await response.text();
  } catch {
    throw failure("the API does not answer", false);
  }
  if (response.ok) return text;
  if (response.status === 401 && url !== "/login") onLoggedOut();
  const isOurs = response.headers.get("Content-Type") === "application/json";
  const message = isOurs ? parse(text).return : `the API answered ${response.status}`;
  throw failure(message, FINAL_STATUSES.includes(response.status));
}

const getText = (path, query) => send(`${path}?${new URLSearchParams(query)}`);

export const get = async (path, query) => parse(await getText(path, query));

export async function post(path, body) {
  const headers = { "Content-Type": "application/json" };
  return parse(await send(path, { method: "POST", headers, body: JSON.stringify(body) }));
}

/**
 * A reply that is kept current, with one request under way at a time. It has `data`, which is what
 * `digest` made of the latest reply, `time`, and the `error` of the latest request. It is asked for
 * each `everyMs`, which may be a function, or up to `slowestMs` while it does not change, until it
 * `isSettled`.
 */
export class Feed {
  #path;
  #options;
  #text;
  #timer;
  #pauseMs;
  #turn = 0;

  constructor(path, options) {
    this.#path = path;
    this.#options = { digest: (reply) => reply, ...options };
  }

  stop() {
    clearTimeout(this.#timer);
    this.#turn++;
  }

  async refresh() {
    this.stop();
    const [turn, start] = [this.#turn, performance.now()];
    const reply = await getText(this.#path, this.#options.query?.()).catch((error) => error);
    if (turn !== this.#turn) return;
    const goesOn = reply instanceof Error ? this.#fail(reply) : this.#take(reply);
    if (!goesOn) return;
    const restMs = Math.min(REST_PER_WORK * (performance.now() - start), HIDDEN_PAUSE_MS);
    const pauseMs = document.hidden ? HIDDEN_PAUSE_MS : Math.max(this.#pauseMs, restMs);
    this.#timer = setTimeout(() => this.refresh(), pauseMs);
  }

  #fail(error) {
    this.error = error;
    this.#pauseMs = RETRY_MS;
    redraw();
    return !error.isFinal;
  }

  #take(text) {
    const { digest, isSettled, everyMs, slowestMs = 0 } = this.#options;
    const isNews = text !== this.#text;
    if (isNews) this.data = digest(parse(text));
    if (isNews || this.error) redraw();
    this.#text = text;
    const usualMs = everyMs instanceof Function ? everyMs() : everyMs;
    this.#pauseMs = isNews ? usualMs : Math.max(usualMs, Math.min(1.2 * this.#pauseMs, slowestMs));
    this.error = null;
    this.time = new Date();
    return !isSettled?.(this.data);
  }
}
