/** Plays the chosen beam. It is unfiltered unless asked, since the filter silences lines that it never learned. */

import { button, choice, h, patch } from "../dom.js";

/** @import { Sound, Update } from "../data/api.js" */

const BUFFER_HZ = 16000; // browsers refuse buffers at a sonar's low rates, so the playback rate makes up for it
const CUSHION_S = 0.4;
const LONGEST_QUEUE_S = 3;
const LOUDNESS_RMS = 0.08;

class Player {
  #context = new AudioContext();
  #smoothing = new BiquadFilterNode(this.#context, { type: "lowpass" });
  #nextStart = 0;
  #rms = 0;

  constructor() {
    this.#smoothing.connect(this.#context.destination);
  }

  /** @param {Sound | null} sound null when the beam changes */
  play(sound) {
    const context = this.#context;
    if (!sound) this.#rms = 0;
    if (!sound?.samples.data.length || this.#nextStart > context.currentTime + LONGEST_QUEUE_S) return;
    const samples = sound.samples.data.subarray(-Math.round(LONGEST_QUEUE_S * sound.sample_rate_hz));
    const rms =
      sound.scale * Math.sqrt(samples.reduce((sum, sample) => sum + sample * sample, 0) / samples.length);
    // The gain falls at once and rises slowly, to spare the listener's ears.
    this.#rms = Math.max(rms, 0.8 * this.#rms + 0.2 * rms);
    const gain = this.#rms ? (LOUDNESS_RMS * sound.scale) / this.#rms : 0;
    const buffer = new AudioBuffer({ length: samples.length, sampleRate: BUFFER_HZ });
    buffer.copyToChannel(
      Float32Array.from(samples, (sample) => sample * gain),
      0,
    );
    const source = new AudioBufferSourceNode(context, {
      buffer,
      playbackRate: sound.sample_rate_hz / BUFFER_HZ,
    });
    this.#smoothing.frequency.value = Math.min(sound.sample_rate_hz, context.sampleRate) / 2;
    source.connect(this.#smoothing);
    if (this.#nextStart < context.currentTime) this.#nextStart = context.currentTime + CUSHION_S;
    source.start(this.#nextStart);
    this.#nextStart += samples.length / sound.sample_rate_hz;
  }

  close() {
    this.#context.close();
  }
}

/** @param {import("./panel.js").Scope} scope */
export function listenControls({ app, sensor, signal }) {
  const element = h("span", "listen");
  /** @type {Player | null} */
  let player = null;
  let filtered = false;
  let problem = "";

  function toggle() {
    player?.close();
    player = player ? null : new Player();
    app.changed();
  }

  /** @param {string} value */
  function choose(value) {
    filtered = value === "true";
    app.changed();
  }

  function render() {
    patch(
      element,
      h("span", "problem", problem),
      button(player ? "■ Listening" : "► Listen", toggle, {
        ariaPressed: String(Boolean(player)),
        ariaKeyShortcuts: "l",
      }),
      choice("Sound", { false: "Unfiltered", true: "ICA" }, String(filtered), choose),
    );
  }

  app.follow(
    () => player && `/api/sensors/${sensor}/beams/${app.selection(sensor).beam}/audio?filtered=${filtered}`,
    (/** @type {Update<Sound>} */ { data, detail }) => {
      player?.play(data);
      problem = (player && detail) || "";
    },
    signal,
  );
  app.watch(render, signal);
  signal.addEventListener("abort", () => player?.close());
  return element;
}
