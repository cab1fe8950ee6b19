/** The style sheet's colours for Canvas, and scales that read in lightness alone or along blue to orange. */

const style = getComputedStyle(document.documentElement);
/** @param {string} name */
const variable = (name) => style.getPropertyValue(`--${name}`).trim();

export const INK = {
  panel: variable("panel"),
  well: variable("well"),
  grid: variable("grid"),
  rule: variable("rule"),
  muted: variable("muted"),
  text: variable("text"),
  bright: variable("bright"),
  trace: variable("trace"),
  contact: variable("contact"),
  fault: variable("fault"),
  waiting: variable("waiting"),
  missing: variable("missing"),
  selected: variable("selected"),
  conductive: variable("conductive"),
  resistive: variable("resistive"),
};
export const FONT = variable("font");

/** @param {number} fraction clipped to 0..1 */
const nearestStep = (fraction) => Math.round(255 * Math.min(1, Math.max(0, fraction)));

export class ColourScale {
  /** 256 opaque pixels, as ImageData holds them. */
  #pixels = new Uint32Array(256);
  #css;

  /** @param {string[]} stops evenly spaced, as #rrggbb */
  constructor(stops) {
    this.stops = stops;
    const bytes = new Uint8Array(this.#pixels.buffer).fill(255);
    const rgb = stops.map((stop) => [1, 3, 5].map((at) => Number.parseInt(stop.slice(at, at + 2), 16)));
    for (let level = 0; level < 256; level++) {
      const position = (level / 255) * (stops.length - 1);
      const below = Math.min(Math.floor(position), stops.length - 2);
      rgb[below].forEach((low, part) => {
        bytes[4 * level + part] = low + (rgb[below + 1][part] - low) * (position - below);
      });
    }
    this.#css = Array.from(
      this.#pixels,
      (_, step) => `rgb(${bytes.subarray(4 * step, 4 * step + 3).join(" ")})`,
    );
  }

  /** @param {number} fraction */
  pixel(fraction) {
    return this.#pixels[nearestStep(fraction)];
  }

  /** @param {number} fraction */
  css(fraction) {
    return this.#css[nearestStep(fraction)];
  }
}

export const LEVEL = new ColourScale([
  "#071019",
  "#102a47",
  "#17517a",
  "#1f7f99",
  "#3fb0ae",
  "#97dcc3",
  "#f4fbe9",
]);
/** Starts lighter, so that single points show against the ground. */
export const POINTS = new ColourScale(LEVEL.stops.slice(2));
/** Dark in the middle, so that a plain sea stays calm and anomalies light up. */
export const WARM_TO_COOL = new ColourScale([
  "#ffdcae",
  "#e8893a",
  "#7a4420",
  "#141a21",
  "#1d4d7c",
  "#4a9be0",
  "#c9e7ff",
]);
export const COOL_TO_WARM = new ColourScale(WARM_TO_COOL.stops.toReversed());
