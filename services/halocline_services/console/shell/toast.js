/** Sends an operator's commands, and says so when one is refused. */

import { request } from "../data/live.js";
import { h } from "../dom.js";

const SHOWN_MS = 8000;

/** @param {string} text */
export function toast(text) {
  const element = h("p", { className: "toast", role: "alert" }, text);
  document.querySelector(".toast")?.remove();
  document.body.append(element);
  setTimeout(() => element.remove(), SHOWN_MS);
}

/**
 * @param {string} path
 * @param {object} [body]
 * @returns {Promise<boolean>} whether it was carried out
 */
export async function command(path, body, method = "POST") {
  try {
    await request(method, path, body);
    return true;
  } catch (error) {
    toast(`Not done: ${/** @type {Error} */ (error).message}`);
    return false;
  }
}
