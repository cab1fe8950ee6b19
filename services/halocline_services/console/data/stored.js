/** The values inside a report, under the paths that the gateway would serve them at. */

import { decode } from "./msgpack.js";

/** @import { Update } from "./api.js" */

const NOT_KEPT = { data: null, detail: "Not kept in this report." };
const OF_ALL_TIME = /\/maps\/(sounds|atlas)$/;

export class StoredSource {
  live = false;
  #updates;
  /** @type {Record<string, Update>} What stands in for a feed's own pictures while an alarm is chosen. */
  #ofAlarm = {};
  /** @type {Set<() => void>} */
  #refreshers = new Set();

  /** @param {ArrayBuffer} packed a msgpack map from path to update */
  constructor(packed) {
    this.#updates = decode(packed);
  }

  /** @param {string} path */
  value(path) {
    return this.#updates[path]?.data;
  }

  /**
   * Turns its feed's maps to the time at which it was clearest.
   * @param {string} [id]
   */
  showAlarm(id) {
    const alarm = this.value("/api/alarms").find((/** @type {{id: string}} */ one) => one.id === id);
    const maps = `${alarm?.sensor === "system" ? "/api/site" : `/api/sensors/${alarm?.sensor}`}/maps/`;
    const isTarget = alarm && !("fault" in alarm);
    const withheld = Object.keys(this.#updates).filter(
      (path) => isTarget && path.startsWith(maps) && !OF_ALL_TIME.test(path),
    );
    this.#ofAlarm =
      this.value(`/api/alarms/${id}/pictures`) ??
      Object.fromEntries(withheld.map((path) => [path, NOT_KEPT]));
    for (const refresh of this.#refreshers) refresh();
  }

  /**
   * @param {string} path
   * @param {(update: Update) => void} listener
   */
  subscribe(path, listener) {
    const [key] = path.split("?");
    const [, alarm] = key.match(/^(\/api\/alarms\/[^/]+)\/evidence\//) ?? [];
    /** @type {Update | undefined} */
    let given;
    const refresh = () => {
      const update =
        this.#ofAlarm[key] ?? this.value(`${alarm}/pictures`)?.[key] ?? this.#updates[key] ?? NOT_KEPT;
      if (update === given) return;
      given = update;
      listener(update);
    };
    this.#refreshers.add(refresh);
    refresh();
    return () => void this.#refreshers.delete(refresh);
  }
}
