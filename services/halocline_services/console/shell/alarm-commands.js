/** Commands on alarms. Each is sent again under the same key until its outcome is known, and they keep their order. */

import { RequestError, request } from "../data/live.js";
import { needsAttention } from "../items.js";
import { toast } from "./toast.js";

/** @import { Alarm } from "../data/api.js" */

const KEEP_TRYING_MS = 120_000;
const RETRY_MS = 1000;
const MOST_AT_ONCE = 500;

/** @type {Promise<unknown>} */
let queue = Promise.resolve();

/**
 * @param {string} path
 * @param {object} [body]
 * @returns {Promise<boolean>} whether it is known to have been carried out
 */
function send(path, body) {
  const giveUpAt = performance.now() + KEEP_TRYING_MS;
  const outcome = queue.then(() => insist(path, body, giveUpAt));
  queue = outcome;
  return outcome;
}

/**
 * @param {string} path
 * @param {object | undefined} body
 * @param {number} giveUpAt
 */
async function insist(path, body, giveUpAt) {
  // randomUUID needs HTTPS.
  const headers = { "Idempotency-Key": crypto.getRandomValues(new Uint32Array(4)).join("-") };
  for (let waited = false; ; waited = true) {
    try {
      await request("POST", path, body, headers);
      if (waited) toast("Done.", "ok");
      return true;
    } catch (error) {
      if (!(error instanceof RequestError)) throw error;
      if (error.refused || performance.now() > giveUpAt) {
        toast(error.outcome);
        return false;
      }
      toast(`Not confirmed yet, and still trying: ${error.message}`, "waiting");
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
  }
}

/** @param {Alarm[]} alarms */
export async function acknowledge(alarms) {
  const ids = alarms.filter((alarm) => !alarm.acknowledged).map(({ id }) => id);
  for (let start = 0; start < ids.length; start += MOST_AT_ONCE) {
    if (!(await send("/api/alarms/acknowledge", { ids: ids.slice(start, start + MOST_AT_ONCE) })))
      return false;
  }
  return true;
}

/**
 * The active ones that wait, and the targets that came and went before now.
 * @param {import("../app.js").App} app
 */
export async function acknowledgeAll(app) {
  const missed = `/api/alarms/history?state=missed&limit=${MOST_AT_ONCE}`;
  let left = app.summary?.missed ?? 0;
  const newest = app.summary?.newest_sequence;
  let done = await acknowledge(app.alarms.filter(needsAttention));
  while (done && left > 0) {
    /** @type {Alarm[] | void} */
    const page = await request("GET", `${missed}&before=${(newest ?? 0) + 1}`).catch((error) =>
      toast(`Not done: ${error.message}`),
    );
    if (!page?.length) return;
    left -= page.length;
    done = await acknowledge(page);
  }
}

/**
 * @param {Alarm[]} alarms
 * @param {number} seconds
 */
export function shelve(alarms, seconds) {
  for (const { id } of alarms) send(`/api/alarms/${id}/shelve`, { seconds });
}

/** @param {Alarm[]} alarms */
export function unshelve(alarms) {
  for (const { id } of alarms) send(`/api/alarms/${id}/unshelve`);
}

/**
 * @param {string} id
 * @param {string} text
 */
export const addNote = (id, text) => send(`/api/alarms/${id}/note`, { text });
