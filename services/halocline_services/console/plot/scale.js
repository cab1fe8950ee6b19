/** Maps between values and pixels, and round numbers for an axis. */

import { clock, dateTime, significant } from "../format.js";

/** @typedef {[number, number]} Range */
/** @typedef {{value: number, label: string}} Tick */

export class Scale {
  /**
   * @param {Range} domain
   * @param {Range} pixels
   */
  constructor(domain, pixels) {
    this.domain = domain;
    this.pixels = pixels;
    this.pixelsPerUnit = (pixels[1] - pixels[0]) / (domain[1] - domain[0]);
  }

  /** @param {number} value */
  at(value) {
    return this.pixels[0] + (value - this.domain[0]) * this.pixelsPerUnit;
  }

  /** @param {number} pixel */
  valueAt(pixel) {
    return this.domain[0] + (pixel - this.pixels[0]) / this.pixelsPerUnit;
  }
}

/**
 * @param {Range} range
 * @param {number} step
 */
function multiples(range, step) {
  const first = Math.ceil(Math.min(...range) / step - 1e-9);
  const last = Math.floor(Math.max(...range) / step + 1e-9);
  return Array.from({ length: last - first + 1 }, (_, index) => (first + index) * step);
}

/**
 * The smallest of 1, 2 or 5 times a power of ten that reaches `value`.
 * @param {number} value
 */
export function roundUp(value) {
  const decade = 10 ** Math.floor(Math.log10(value));
  return decade * ([1, 2, 5].find((factor) => factor * decade >= value) ?? 10);
}

/** @param {Range} range */
const extent = (range) => Math.abs(range[1] - range[0]);

/**
 * @param {Range} range
 * @param {number} most
 * @returns {Tick[]}
 */
export function linearTicks(range, most, smallestStep = 0) {
  const step = Math.max(smallestStep, roundUp(extent(range) / most));
  return multiples(range, step).map((value) => ({ value, label: significant(value, 7) }));
}

/**
 * @param {Range} range
 * @param {number} most
 */
export const wholeTicks = (range, most) => linearTicks(range, most, 1);

/**
 * For an axis whose values are logarithms to base ten.
 * @param {Range} range
 * @param {number} most
 */
export function decadeTicks(range, most) {
  const ticks = linearTicks(range, most, extent(range) > 1.5 ? 1 : 0);
  return ticks.map(({ value }) => ({ value, label: significant(10 ** value, 2) }));
}

const TIME_STEPS_S = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200];
const DAY_S = 86400;

/**
 * @param {Range} range Unix seconds
 * @param {number} most
 */
export function timeTicks(range, most) {
  const least = extent(range) / most;
  const step = TIME_STEPS_S.find((seconds) => seconds >= least) ?? DAY_S * Math.ceil(least / DAY_S);
  return multiples(range, step).map((value) => {
    const time = step < 60 ? clock(value) : clock(value).slice(0, 5);
    return {
      value,
      label: step >= 3600 && value > 0 && value % DAY_S === 0 ? dateTime(value).slice(5, 10) : time,
    };
  });
}

/**
 * Of the finite values; NaN if there are none.
 * @param {ArrayLike<number>} values
 * @param {...number} fractions
 */
export function quantiles(values, ...fractions) {
  const sorted = Float64Array.from(values).filter(Number.isFinite).sort();
  return fractions.map((fraction) => sorted[Math.round(fraction * (sorted.length - 1))] ?? Number.NaN);
}

/**
 * A range that is held while it still suits the data.
 * @param {Range} held
 * @param {Range} needed
 * @returns {Range}
 */
export function steadyRange(held, needed) {
  const width = extent(needed) || 1;
  if (Math.max(Math.abs(held[0] - needed[0]), Math.abs(held[1] - needed[1])) < 0.08 * width) return held;
  return [needed[0], needed[0] + width];
}

/**
 * A limit that follows the data without twitching: it moves only when outgrown or far too wide.
 * @param {number} held
 * @param {number} needed
 */
export function steadyLimit(held, needed) {
  return needed > held || needed < 0.4 * held ? Number((1.2 * needed).toPrecision(2)) : held;
}
