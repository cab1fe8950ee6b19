/** Plays sonar sound at a comfortable level. Browsers refuse its low sample rates, even in a WAV file. */

const BUFFER_HZ = 16000; // the playback rate makes up the difference
const CUSHION_S = 0.4;
const LONGEST_QUEUE_S = 3;
const LOUDNESS_RMS = 0.08;

// The gateway's clips are mono and 16-bit, with the plain header.
const WAV_RATE_AT = 24;
const WAV_SAMPLES_AT = 44;

/** @typedef {Pick<import("./data/api.js").Sound, "samples" | "sample_rate_hz" | "scale">} Clip */

/**
 * @param {string} url
 * @returns {Promise<Clip>} rejects with the gateway's own words
 */
export async function fetchClip(url) {
  const response = await fetch(url).catch(() => null);
  if (!response?.ok) {
    const refusal = await response?.json().catch(() => null);
    throw new Error(refusal?.detail ?? "The clip could not be fetched.");
  }
  const wav = await response.arrayBuffer();
  const data = new Int16Array(wav, WAV_SAMPLES_AT);
  const rateHz = new DataView(wav).getUint32(WAV_RATE_AT, true);
  return { samples: { data, shape: [data.length] }, sample_rate_hz: rateHz, scale: 1 };
}

export class Player {
  #context = new AudioContext();
  #smoothing = new BiquadFilterNode(this.#context, { type: "lowpass" });
  #nextStart = 0;
  #rms = 0;

  constructor() {
    this.#smoothing.connect(this.#context.destination);
  }

  /**
   * Joins on to what is playing. A feed that is faster than real time has parts left out.
   * @param {Clip} sound
   * @param {() => void} [onEnded]
   */
  play({ samples: { data: samples }, scale, sample_rate_hz: rateHz }, onEnded) {
    const context = this.#context;
    if (!samples.length || this.#nextStart > context.currentTime + LONGEST_QUEUE_S) return;
    const rms = scale * Math.sqrt(samples.reduce((sum, sample) => sum + sample * sample, 0) / samples.length);
    // The gain falls at once and rises slowly, to spare the listener's ears.
    this.#rms = Math.max(rms, 0.8 * this.#rms + 0.2 * rms);
    const gain = this.#rms ? (LOUDNESS_RMS * scale) / this.#rms : 0;
    const buffer = new AudioBuffer({ length: samples.length, sampleRate: BUFFER_HZ });
    buffer.copyToChannel(
      Float32Array.from(samples, (sample) => sample * gain),
      0,
    );
    const source = new AudioBufferSourceNode(context, { buffer, playbackRate: rateHz / BUFFER_HZ });
    source.onended = onEnded ?? null;
    source.connect(this.#smoothing);
    this.#smoothing.frequency.value = Math.min(rateHz, context.sampleRate) / 2;
    if (this.#nextStart < context.currentTime) this.#nextStart = context.currentTime + CUSHION_S;
    source.start(this.#nextStart);
    this.#nextStart += samples.length / rateHz;
  }

  /** What has not yet been played. */
  get queuedS() {
    return Math.max(0, this.#nextStart - this.#context.currentTime);
  }

  /** For another beam, whose level has nothing to do with the last one's. */
  forgetLevel() {
    this.#rms = 0;
  }

  close() {
    this.#context.close();
  }
}
