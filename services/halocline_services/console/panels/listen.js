/** Plays the chosen beam. It is unfiltered unless asked, since the filter silences lines that it never learned. */

import { address } from "../data/live.js";
import { button, choice, h, patch } from "../dom.js";
import { fetchClip, Player } from "../player.js";

/** @import { Sound, Update } from "../data/api.js" */
/** @import { Scope } from "./panel.js" */

const POSITION_EVERY_MS = 200;

/** @param {Scope} scope */
export function listenControls(scope) {
  const { app, sensor, signal } = scope;
  const buttons = h("span", "line");
  const path = (/** @type {string} */ name) =>
    `/api/sensors/${sensor}/beams/${app.selection(sensor).beam}/${name}?filtered=${filtered}&aimed=true`;
  const kept = new KeptSound(() => app.changed());
  const element = h("span", "listen", kept.element, buttons);
  /** @type {Player | null} */
  let player = null;
  let filtered = false;
  let problem = "";

  function toggle() {
    if (app.isRunning(sensor)) {
      player?.close();
      player = player ? null : new Player();
    } else kept.toggle();
    app.changed();
  }

  /** @param {string} value */
  function choose(value) {
    filtered = value === "true";
    app.changed();
  }

  function render() {
    const running = app.isRunning(sensor);
    if (!running) {
      player?.close();
      player = null;
    }
    kept.choose(running ? null : path("audio.wav"), app.sensor(sensor)?.time ?? 0);
    const playing = Boolean(player) || kept.playing;
    const silent = player && app.sensor(sensor)?.state === "silent";
    patch(
      buttons,
      h("span", "problem", silent ? "no sound is arriving" : running ? problem : kept.problem),
      button(playing ? "■ Listening" : "► Listen", toggle, {
        ariaPressed: String(playing),
        ariaKeyShortcuts: "l",
      }),
      choice("Sound", { false: "Unfiltered", true: "ICA" }, String(filtered), choose),
    );
  }

  app.follow(
    () => player && path("audio"),
    (/** @type {Update<Sound>} */ { data, detail }) => {
      if (data) player?.play(data);
      else player?.forgetLevel();
      problem = (player && detail) || "";
    },
    signal,
  );
  app.watch(render, signal);
  signal.addEventListener("abort", () => {
    player?.close();
    kept.choose(null, 0);
  });
  return element;
}

/** The last half minute of a feed that has ended, with a position that can be moved. */
class KeptSound {
  #position = h("input", { type: "range", min: "0", step: "0.1", value: "0", ariaLabel: "Position" });
  #readout = h("span", "since");
  element = h("span", { className: "line", hidden: true }, this.#position, this.#readout);
  playing = false;
  problem = "";
  #chosen = "";
  /** @type {string | null} */
  #path = null;
  /** @type {import("../player.js").Clip | null} */
  #clip = null;
  /** @type {Player | null} */
  #player = null;
  #timer = 0;
  #onChange;

  /** @param {() => void} onChange */
  constructor(onChange) {
    this.#onChange = onChange;
    this.#position.oninput = () => this.#sound();
  }

  /**
   * Another beam goes on from the same position.
   * @param {string | null} path
   * @param {number} endTime
   */
  choose(path, endTime) {
    const chosen = path ? `${path} ${endTime}` : "";
    if (chosen === this.#chosen) return;
    [this.#chosen, this.#path, this.#clip, this.problem] = [chosen, path, null, ""];
    this.playing &&= path !== null;
    this.#sound();
  }

  toggle() {
    this.playing = !this.playing;
    this.#sound();
  }

  /** Brings what is heard in line with what is chosen. */
  async #sound() {
    clearInterval(this.#timer);
    this.#player?.close();
    const player = this.playing ? new Player() : null;
    this.#player = player;
    this.element.hidden = !this.#path || !(this.playing || this.#clip);
    if (player && this.#path && !this.#clip) {
      const fetched = await fetchClip(address(this.#path)).catch((/** @type {Error} */ error) => error);
      if (player !== this.#player) return;
      if (fetched instanceof Error) return this.#stop(fetched.message);
      [this.#clip, this.problem] = [fetched, ""];
    }
    if (!this.#clip) return;
    const { samples, sample_rate_hz: rateHz } = this.#clip;
    this.#position.max = String(samples.data.length / rateHz);
    const fromS = this.#position.valueAsNumber;
    this.#show(fromS);
    if (!player) return;
    const rest = samples.data.subarray(Math.round(fromS * rateHz));
    if (!rest.length) return this.#stop("");
    const onEnded = () => player === this.#player && this.#stop("");
    player.play({ ...this.#clip, samples: { data: rest, shape: [rest.length] } }, onEnded);
    this.#timer = setInterval(
      () => this.#show(Math.max(fromS, Number(this.#position.max) - player.queuedS)),
      POSITION_EVERY_MS,
    );
  }

  /** @param {string} problem */
  #stop(problem) {
    [this.playing, this.problem, this.#position.value] = [false, problem, "0"];
    this.#sound();
    this.#onChange();
  }

  /** @param {number} positionS */
  #show(positionS) {
    this.#position.valueAsNumber = positionS;
    this.#readout.textContent = `${Math.floor(positionS)} of the last ${Math.round(Number(this.#position.max))} s`;
  }
}
