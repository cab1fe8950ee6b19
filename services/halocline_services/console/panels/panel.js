/** The frame round a picture: its title and controls, why there is no picture, and whether it is out of date. */

import { h, patch } from "../dom.js";
import { clock, words } from "../format.js";
import { SENSOR_STATES } from "../verdict.js";

/** @import { Picture, Update } from "../data/api.js" */
/** @typedef {{app: import("../app.js").App, sensor: string, signal: AbortSignal}} Scope */

const UNAVAILABLE = 503;
const BEHIND_S = 20; // maps give way under load, but not for this long

export class Panel {
  body = h("div", "body");
  controls = h("div", "controls");
  #caption = h("span", "caption");
  #stamp = h("time", { className: "since", title: "When this picture ends (UTC)" });
  #notice = h("p", { className: "notice", hidden: true });
  #frozen = h("p", { className: "frozen", hidden: true });
  /** @type {number | null} */
  #time = null;
  /** @type {string | null} Why the picture on show is not being renewed. */
  #refusal = null;
  #scope;

  /**
   * @param {Scope} scope
   * @param {string} name
   * @param {string} title
   */
  constructor(scope, name, title) {
    this.#scope = scope;
    const header = h("header", {}, h("h2", {}, title), this.#caption, this.controls, this.#stamp);
    const stage = h("div", "stage", this.body, this.#notice, this.#frozen);
    this.element = h("section", { className: `panel ${name}`, ariaLabel: title }, header, stage);
    scope.app.watch(() => this.#markAge(), scope.signal);
  }

  /** @param {...import("../dom.js").Child} children */
  caption(...children) {
    patch(this.#caption, ...children);
  }

  /**
   * @param {string | null} reason shown in place of the picture
   * @param {import("../data/api.js").Tone} tone
   */
  withhold(reason, tone = "idle") {
    this.#notice.className = `notice ${tone}`;
    this.#notice.hidden = reason === null;
    this.#notice.textContent = reason;
    this.element.classList.toggle("empty", reason !== null);
  }

  /**
   * @template {Picture} Data
   * @param {string | (() => string | null)} path
   * @param {(picture: Data | null) => void} listener
   * @param {{ages?: boolean | (() => boolean), grows?: boolean}} options It `ages` if it is renewed as data
   *   arrives, and so can fall behind. It `grows` by increments, so what it holds has to outlive a refusal.
   */
  follow(path, listener, { ages = true, grows = false } = {}) {
    const show = (/** @type {Update<Data>} */ { data, detail, status }) => {
      // A slow or absent service leaves the last picture, in grey.
      this.#refusal = !data && status === UNAVAILABLE && this.#time !== null ? (detail ?? "") : null;
      if (this.#refusal !== null) return this.#markAge();
      this.#time = data && (typeof ages === "function" ? ages() : ages) ? data.time : null;
      this.withhold(data ? null : (detail ?? ""));
      if (!data) this.caption();
      this.#markAge();
      if (!(grows && status)) listener(data);
    };
    this.#scope.app.follow(path, show, this.#scope.signal);
  }

  #markAge() {
    const { app } = this.#scope;
    const cause = this.#whyFrozen();
    // A feed that has ended is there to be studied, so nothing greys or covers its pictures.
    const ended = cause === SENSOR_STATES.ended[1];
    this.#frozen.hidden = cause === null || ended;
    this.element.classList.toggle("outdated", !this.#frozen.hidden);
    const time = this.#time === null ? "" : clock(this.#time);
    patch(this.#frozen, !this.#frozen.hidden && `${cause} · picture from ${time}`);
    this.#stamp.hidden = app.source.live && !ended;
    patch(this.#stamp, ended ? `Ended ${time}` : !app.source.live && time);
  }

  #whyFrozen() {
    const { app } = this.#scope;
    const sensor = app.sensor(this.#scope.sensor);
    if (this.#time === null || !app.source.live || !sensor) return null;
    if (app.lostAt !== null) return "Connection lost";
    if (sensor.state === "ended" && this.#refusal) return words(this.#refusal);
    if (sensor.state !== "live" && sensor.state !== "warming_up") return SENSOR_STATES[sensor.state][1];
    if (this.#refusal) return words(this.#refusal);
    return (sensor.time ?? 0) - this.#time > BEHIND_S ? "Not updating" : null;
  }
}

/**
 * One entry of a legend.
 * @param {string} symbol
 * @param {string} colour
 * @param {string} label
 */
export function key(symbol, colour, label) {
  const mark = h("b", {}, symbol);
  mark.style.color = colour;
  return h("span", "key", mark, label);
}
