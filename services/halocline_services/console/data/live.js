/** The running gateway: one WebSocket that reconnects by itself, and REST for commands. */

import { decode } from "./msgpack.js";

/** @import { Update } from "./api.js" */
/** @typedef {(update: Update) => void} Listener */

const SILENCE_MS = 5000; // /api/health speaks every second
const LAST_CALL_MS = 500; // a page that was itself held up has messages waiting behind the timer
const RETRY_MS = 1500;

/**
 * Where a path of the gateway is. A proxy may serve the console under a sub-path.
 * @param {string} path
 */
export const address = (path) => new URL(`.${path}`, location.href).href;

export class RequestError extends Error {
  /**
   * @param {string} message
   * @param {boolean} refused If not, a command may have been carried out all the same.
   */
  constructor(message, refused = false) {
    super(message);
    this.refused = refused;
  }

  /** What to tell whoever gave the command. */
  get outcome() {
    return `${this.refused ? "Not done" : "Not confirmed, though it may have been done"}: ${this.message}`;
  }
}

/**
 * @param {string} method
 * @param {string} path
 * @param {object} [body]
 * @param {Record<string, string>} headers
 * @returns {Promise<any>} rejects with the gateway's own words
 */
export async function request(method, path, body, headers = {}) {
  const response = await fetch(address(path), {
    method,
    headers: { ...headers, ...(body && { "Content-Type": "application/json" }) },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(2 * SILENCE_MS),
  }).catch(() => {
    throw new RequestError("The gateway does not answer.");
  });
  const answer = await response.json().catch(() => {
    // It is a proxy's own page.
    throw new RequestError(`The gateway does not answer (${response.status}).`, response.status < 500);
  });
  if (!response.ok) throw new RequestError(answer.detail, response.status < 500);
  return answer;
}

export class LiveSource {
  live = true;
  /** @type {Map<string, {listeners: Set<Listener>, newest?: Update}>} */
  #subscriptions = new Map();
  /** @type {WebSocket | null} */
  #socket = null;
  #watchdog = 0;

  /** @param {() => void} onLost called after each failure, before the next attempt */
  connect(onLost) {
    const socket = new WebSocket(address("/ws?format=msgpack").replace(/^http/, "ws"));
    const giveUp = () => {
      clearTimeout(this.#watchdog);
      // A frozen gateway never completes the close, so nothing waits for it.
      socket.onopen = socket.onmessage = socket.onclose = null;
      socket.close();
      onLost();
      setTimeout(() => this.connect(onLost), RETRY_MS);
    };
    const expectMore = () => {
      clearTimeout(this.#watchdog);
      this.#watchdog = setTimeout(() => {
        this.#watchdog = setTimeout(giveUp, LAST_CALL_MS);
      }, SILENCE_MS - LAST_CALL_MS);
    };
    socket.binaryType = "arraybuffer";
    socket.onopen = () => this.#send({ subscribe: [...this.#subscriptions.keys()] });
    socket.onclose = giveUp;
    socket.onmessage = (event) => {
      expectMore();
      const update = decode(event.data);
      const subscription = this.#subscriptions.get(update.path);
      if (!subscription) return;
      subscription.newest = update;
      for (const listener of [...subscription.listeners]) listener(update);
    };
    this.#socket = socket;
    expectMore();
  }

  /**
   * A path's second listener starts from its newest message, so a waterfall can have only one.
   * @param {string} path
   * @param {Listener} listener
   */
  subscribe(path, listener) {
    const subscription = this.#subscriptions.get(path) ?? { listeners: new Set() };
    if (!subscription.listeners.size) this.#send({ subscribe: [path] });
    this.#subscriptions.set(path, subscription);
    subscription.listeners.add(listener);
    if (subscription.newest) listener(subscription.newest);
    return () => {
      if (!subscription.listeners.delete(listener) || subscription.listeners.size) return;
      this.#subscriptions.delete(path);
      this.#send({ unsubscribe: [path] });
    };
  }

  /** @param {object} message */
  #send(message) {
    if (this.#socket?.readyState === WebSocket.OPEN) this.#socket.send(JSON.stringify(message));
  }
}
