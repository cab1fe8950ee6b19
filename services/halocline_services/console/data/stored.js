/** The values inside a report, under the paths that the gateway would serve them at. */

import { decode } from "./msgpack.js";

export class StoredSource {
  live = false;
  #updates;

  /** @param {ArrayBuffer} packed a msgpack map from path to update */
  constructor(packed) {
    this.#updates = decode(packed);
  }

  /**
   * @param {string} path
   * @param {(update: import("./api.js").Update) => void} listener
   */
  subscribe(path, listener) {
    listener(this.#updates[path.split("?")[0]] ?? { data: null, detail: "Not kept in this report." });
    return () => {};
  }
}
