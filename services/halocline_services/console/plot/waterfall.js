/** Rows of levels against time, newest at the top. */

import { INK, LEVEL } from "./colours.js";
import { timeTicks } from "./scale.js";

/** @import { WaterfallRows } from "../data/api.js" */
/** @import { Axes, Axis, ColourAxis } from "./axes.js" */
/** @import { Range } from "./scale.js" */

const DEAD = 0;
const DEAD_PIXEL = 0xff2a2a5a;
const NO_ROW = -1;
const HATCH_RGBA = [135, 153, 171, 48];

/** @template {WaterfallRows} Rows */
export class Waterfall {
  /** @type {Rows | null} The newest message. */
  newest = null;
  /** @type {{time: number, levels: Uint8Array}[]} */
  rows = [];
  #keepS;
  #shown;
  #bitmap = new OffscreenCanvas(1, 1);
  /** The bitmap at its size on the screen. Scaling is slow with no GPU, so a moving pointer reuses it. */
  #picture = new OffscreenCanvas(1, 1);
  #pictureOf = "";
  #hasGaps = false;

  /**
   * @param {number} keepS
   * @param {(averagedS: number) => Range} shown the levels at the ends of the colour scale
   */
  constructor(keepS, shown) {
    this.#keepS = keepS;
    this.#shown = shown;
  }

  /** @param {Rows | null} message new rows, or all of them again after a reconnection */
  add(message) {
    if (message?.record !== this.newest?.record) this.rows = [];
    this.newest = message;
    this.#pictureOf = "";
    if (!message) return;
    const { times, levels } = message;
    const first = times.data[0] ?? Number.POSITIVE_INFINITY;
    const oldest = message.row_s ? Number.NEGATIVE_INFINITY : message.time - this.#keepS;
    const added = Array.from(times.data, (time, row) => ({
      time,
      levels: levels.data.subarray(row * levels.shape[1], (row + 1) * levels.shape[1]),
    }));
    this.rows = [...this.rows.filter(({ time }) => time < first && time > oldest), ...added];
  }

  get columns() {
    return this.rows[0]?.levels.length ?? 0;
  }

  get #rowS() {
    return this.newest?.row_s ?? 1;
  }

  /**
   * The columns from `first` to `last` whose mean level is above `least`, and above their neighbours'.
   * @param {number} first
   * @param {number} last
   * @param {number} least
   */
  peaks(first, last, least) {
    const [low, high] = this.newest?.level_range ?? [0, 0];
    const mean = (/** @type {number} */ column) =>
      this.rows.reduce((sum, { levels }) => sum + (levels[column] ?? 0), 0) / this.rows.length;
    const columns = Array.from({ length: last - first + 2 }, (_, index) => Math.floor(first) + index);
    return columns.filter(
      (column) =>
        low + ((mean(column) - 1) / 254) * (high - low) > least &&
        mean(column) >= Math.max(mean(column - 1), mean(column + 1)),
    );
  }

  /**
   * The first of these spans that holds every row, or else just what the rows take.
   * @param {number[]} spansS
   */
  fittingSpanS(spansS) {
    const heldS = (this.rows.at(-1)?.time ?? 0) - (this.rows[0]?.time ?? 0) + this.#rowS;
    return spansS.find((spanS) => spanS + 1 >= heldS) ?? heldS;
  }

  /**
   * @param {number} spanS
   * @returns {Axis}
   */
  timeAxis(spanS) {
    const end = Math.max(this.rows[this.rows.length - 1].time, this.newest?.time ?? 0);
    return { title: "Time (UTC)", range: [end - spanS, end], ticks: timeTicks };
  }

  /**
   * @param {string} title
   * @returns {ColourAxis}
   */
  colourAxis(title) {
    return { title, range: this.#shown(this.newest?.averaged_s ?? this.#rowS), colours: LEVEL };
  }

  /**
   * Where several cells share a pixel it takes the loudest, so that no thin line is lost.
   * @param {Axes} axes
   * @param {number} columnStep the x value of column 1
   * @param {boolean} smooth
   */
  paint(axes, columnStep, smooth) {
    const [start, end] = axes.y.domain;
    const first = Math.max(0, Math.floor(axes.x.domain[0] / columnStep));
    const last = Math.min(this.columns - 1, Math.ceil(axes.x.domain[1] / columnStep));
    // On a wall screen a tonal is drawn wider, or it could not be seen from across the room.
    const thinnest = Math.round(axes.surface.rem / 13);
    const width = Math.max(1, Math.min(last - first + 1, Math.floor(axes.width / thinnest)));
    const height = Math.max(
      1,
      Math.min(Math.round((end - start) / this.#rowS), Math.floor(axes.height * devicePixelRatio)),
    );
    const wanted = [axes.x.domain, axes.y.domain, axes.width, axes.height].join();
    if (wanted !== this.#pictureOf) {
      const pooled = this.#pool(first, last, axes.y.domain, width, height);
      const [left, right] = [first - 0.5, last + 0.5].map(
        (column) => axes.x.at(column * columnStep) - axes.left,
      );
      this.#picture.width = Math.round(axes.width * devicePixelRatio);
      this.#picture.height = Math.round(axes.height * devicePixelRatio);
      const context = /** @type {OffscreenCanvasRenderingContext2D} */ (this.#picture.getContext("2d"));
      context.imageSmoothingEnabled = smooth;
      context.scale(devicePixelRatio, devicePixelRatio);
      context.drawImage(this.#colour(pooled, width), left, 0, right - left, axes.height);
      this.#hasGaps = pooled.includes(NO_ROW);
      this.#pictureOf = wanted;
    }
    if (this.#hasGaps) hatch(axes, axes.top);
    axes.surface.context.drawImage(this.#picture, axes.left, axes.top, axes.width, axes.height);
  }

  /**
   * @param {number} first
   * @param {number} last
   * @param {Range} times
   * @param {number} width
   * @param {number} height
   */
  #pool(first, last, [start, end], width, height) {
    const pooled = new Int16Array(width * height).fill(NO_ROW);
    const pixelsPerColumn = width / (last - first + 1);
    for (const { time, levels } of this.rows) {
      const y = Math.floor(((end - time + this.#rowS / 2) / (end - start)) * height);
      if (y >= height) continue;
      for (let column = first; column <= last; column++) {
        const at = y * width + Math.floor((column - first + 0.5) * pixelsPerColumn);
        if (levels[column] > pooled[at]) pooled[at] = levels[column];
      }
    }
    return pooled;
  }

  /**
   * @param {Int16Array} pooled
   * @param {number} width
   */
  #colour(pooled, width) {
    const [low, high] = /** @type {Rows} */ (this.newest).level_range;
    const [dark, bright] = this.#shown(this.newest?.averaged_s ?? this.#rowS);
    const palette = Uint32Array.from({ length: 256 }, (_, level) =>
      level === DEAD
        ? DEAD_PIXEL
        : LEVEL.pixel((low + ((level - 1) / 254) * (high - low) - dark) / (bright - dark)),
    );
    const image = new ImageData(width, pooled.length / width);
    const pixels = new Uint32Array(image.data.buffer);
    for (let at = 0; at < pooled.length; at++) if (pooled[at] !== NO_ROW) pixels[at] = palette[pooled[at]];
    if (this.#bitmap.width !== image.width) this.#bitmap.width = image.width;
    if (this.#bitmap.height !== image.height) this.#bitmap.height = image.height;
    this.#bitmap.getContext("2d")?.putImageData(image, 0, 0);
    return this.#bitmap;
  }
}

/**
 * Marks where there is no data, which must not look like a quiet sea.
 * @param {Axes} axes
 * @param {number} top
 */
export function hatch({ surface, left, width, bottom }, top) {
  const { context, rem } = surface;
  // One repeated tile is many times cheaper to draw than long slanted lines.
  const size = Math.round(1.2 * rem);
  const tile = new ImageData(size, size);
  for (let row = 0; row < size; row++) tile.data.set(HATCH_RGBA, 4 * (row * size + size - 1 - row));
  const canvas = new OffscreenCanvas(size, size);
  canvas.getContext("2d")?.putImageData(tile, 0, 0);
  context.fillStyle = context.createPattern(canvas, "repeat") ?? INK.grid;
  context.fillRect(left, top, width, bottom - top);
}
