/** Sends an operator's commands, and says so when one fails. */

import { request } from "../data/live.js";
import { h } from "../dom.js";

const SHOWN_MS = 8000;

/**
 * @param {string} text
 * @param {import("../data/api.js").Tone} tone
 */
export function toast(text, tone = "fault") {
  const element = h("p", { className: `toast ${tone}`, role: "alert" }, text);
  document.querySelector(".toast")?.remove();
  document.body.append(element);
  setTimeout(() => element.remove(), SHOWN_MS);
}

/**
 * @param {string} path
 * @param {object} [body]
 * @returns {Promise<boolean>} whether it is known to have been carried out
 */
export async function command(path, body, method = "POST") {
  try {
    await request(method, path, body);
    return true;
  } catch (error) {
    toast(/** @type {import("../data/live.js").RequestError} */ (error).outcome);
    return false;
  }
}
