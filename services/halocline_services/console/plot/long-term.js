/** Level against time and frequency, with a mark for each passage. What was not recorded stays hatched. */

import { dateTime, fixed, significant } from "../format.js";
import { Axes } from "./axes.js";
import { cellAt, spanOf } from "./cells.js";
import { INK, LEVEL } from "./colours.js";
import { timeTicks } from "./scale.js";
import { Surface } from "./surface.js";
import { hatch } from "./waterfall.js";

/** @typedef {Omit<import("../data/api.js").SpectralSummary, "percentiles" | "percentiles_db" | "mean_db">} Columns */
/**
 * @typedef {object} LongTerm
 * @property {Columns} summary
 * @property {import("./scale.js").Range} span
 * @property {[number, number][]} stretches what was recorded
 * @property {[peakTime: number, isVessel: boolean][]} passages
 */

const THINNEST_PX = 2;

/**
 * For an axis of log₁₀ of frequency.
 * @param {import("../plot/scale.js").Range} range
 * @param {number} most
 */
export function frequencyTicks([low, high], most) {
  const factors = 3 * (high - low) <= most ? [1, 2, 5] : [1];
  return [1, 2, 3, 4, 5, 6]
    .flatMap((decade) => factors.map((factor) => factor * 10 ** decade))
    .map((hz) => ({ value: Math.log10(hz), label: hz < 1000 ? String(hz) : `${hz / 1000}k` }))
    .filter(({ value }) => value >= low && value <= high);
}

export class LongTermPlot {
  /** @type {LongTerm | null} */
  #shown = null;
  /** @type {Axes | undefined} */
  #axes;
  /** @type {OffscreenCanvas | undefined} */
  #picture;

  /**
   * @param {string} label
   * @param {AbortSignal} signal
   */
  constructor(label, signal) {
    this.surface = new Surface(label, () => this.#shown && this.#draw(this.#shown), signal);
  }

  /** @param {LongTerm | null} shown */
  show(shown) {
    this.#shown = shown;
    this.#picture = undefined;
    this.surface.redraw();
  }

  /** @param {(time: number) => void} listener */
  onPick(listener) {
    this.surface.onPick(({ x }) => this.#axes && listener(this.#axes.x.valueAt(x)));
  }

  /** @param {LongTerm} shown */
  #draw({ summary, span, stretches, passages }) {
    const { surface } = this;
    const { column_s: columnS, starts, levels_db: levels, unit } = summary;
    const edges = Array.from(summary.edges_hz.data, Math.log10);
    const plot = new Axes(surface, {
      x: { title: "Time (UTC)", range: span, ticks: (range, most) => timeTicks(range, most / 1.5) },
      y: { title: "Frequency (Hz)", range: spanOf(edges), ticks: frequencyTicks },
      colour: { title: unit, range: summary.range_db, colours: LEVEL },
      topRem: 1.1,
    });
    this.#axes = plot;
    const { context, rem } = surface;
    if (this.#picture?.width !== plot.width || this.#picture.height !== plot.height)
      this.#picture = paint(plot, summary, edges);
    plot.draw(() => {
      hatch(plot, plot.top);
      context.beginPath();
      for (const [start, end] of stretches) {
        const left = Math.min(plot.x.at(start), plot.right - THINNEST_PX);
        context.rect(left, plot.top, Math.max(THINNEST_PX, plot.x.at(end) - left), plot.height);
      }
      context.clip();
      if (this.#picture) context.drawImage(this.#picture, plot.left, plot.top);
    });
    // Marks on one pixel add up, so a busy day looks brighter than a quiet one.
    context.globalAlpha = Math.max(0.1, Math.min(1, plot.width / (3 * passages.length)));
    for (const [peak, isVessel] of passages) {
      context.fillStyle = isVessel ? INK.contact : INK.muted;
      context.fillRect(plot.x.at(peak) - 1, plot.top - 0.9 * rem, 2, 0.7 * rem);
    }
    context.globalAlpha = 1;
    plot.readout((time, logHz) => {
      const column = starts.data.findLastIndex((start) => start <= time && time < start + columnS);
      const heard = column >= 0 && stretches.some(([start, end]) => start <= time && time <= end);
      const level = heard ? levels.data[column * levels.shape[1] + cellAt(edges, logHz)] : Number.NaN;
      const value = Number.isNaN(level) ? "not recorded" : `${fixed(level)} ${unit}`;
      return `${dateTime(time)} · ${significant(10 ** logHz)} Hz · ${value}`;
    });
  }
}

/**
 * Clear where there is no level.
 * @param {Axes} axes
 * @param {Columns} summary
 * @param {number[]} edges of its bands, on the y axis
 */
function paint({ x, y, left, top, width, height }, summary, edges) {
  const { starts, levels_db: levels, range_db: range } = summary;
  const image = new ImageData(width, height);
  const pixels = new Uint32Array(image.data.buffer);
  const bands = Array.from({ length: height }, (_, row) => cellAt(edges, y.valueAt(top + row + 0.5)));
  starts.data.forEach((start, column) => {
    const from = Math.max(0, Math.min(width - THINNEST_PX, Math.floor(x.at(start) - left)));
    const to = Math.min(
      width,
      Math.max(from + THINNEST_PX, Math.ceil(x.at(start + summary.column_s) - left)),
    );
    bands.forEach((band, row) => {
      const fraction = (levels.data[column * levels.shape[1] + band] - range[0]) / (range[1] - range[0]);
      if (!Number.isNaN(fraction)) pixels.fill(LEVEL.pixel(fraction), row * width + from, row * width + to);
    });
  });
  const picture = new OffscreenCanvas(width, height);
  picture.getContext("2d")?.putImageData(image, 0, 0);
  return picture;
}
