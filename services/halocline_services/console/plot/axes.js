/** A plotting area on a surface: two labelled axes, a colour bar, and a readout under the pointer. */

import { INK } from "./colours.js";
import { linearTicks, Scale } from "./scale.js";

/** @import { Range, Tick } from "./scale.js" */
/** @import { Point, Surface } from "./surface.js" */
/** @typedef {{title: string, range: Range, ticks?: (range: Range, most: number) => Tick[]}} Axis */
/** @typedef {Axis & {colours: import("./colours.js").ColourScale}} ColourAxis */

export class Axes {
  /**
   * @param {Surface} surface
   * @param {{x: Axis, y: Axis, colour?: ColourAxis, leftRem?: number, topRem?: number}} layout
   *   The y range runs from the bottom to the top.
   */
  constructor(surface, layout) {
    const { rem, width, height } = surface;
    this.surface = surface;
    this.layout = layout;
    this.left = Math.round((layout.leftRem ?? 4.2) * rem);
    this.right = Math.round(width - (layout.colour ? 5.4 : 1.2) * rem);
    this.top = Math.round((layout.topRem ?? 0.7) * rem);
    this.bottom = Math.round(height - 2.9 * rem);
    this.width = Math.max(1, this.right - this.left);
    this.height = Math.max(1, this.bottom - this.top);
    this.x = new Scale(layout.x.range, [this.left, this.right]);
    this.y = new Scale(layout.y.range, [this.bottom, this.top]);
  }

  /**
   * @param {number} x
   * @param {number} y
   */
  at(x, y) {
    return { x: this.x.at(x), y: this.y.at(y) };
  }

  /** @param {Point} point */
  contains({ x, y }) {
    return x >= this.left && x < this.right && y >= this.top && y < this.bottom;
  }

  /** @param {() => void} drawContent clipped to the area */
  draw(drawContent) {
    const { context } = this.surface;
    context.save();
    context.beginPath();
    context.rect(this.left, this.top, this.width, this.height);
    context.fillStyle = INK.well;
    context.fill();
    context.clip();
    drawContent();
    context.restore();
    context.strokeStyle = INK.rule;
    context.strokeRect(this.left - 0.5, this.top - 0.5, this.width + 1, this.height + 1);
    this.#drawX();
    this.#drawY();
    if (this.layout.colour) drawColourBar(this.surface, this.layout.colour, this.top, this.bottom);
  }

  grid() {
    for (const { value } of this.#xTicks()) this.vertical(value, INK.grid);
    for (const { value } of this.#yTicks()) this.horizontal(value, INK.grid);
  }

  /**
   * @param {number} value
   * @param {string} colour
   */
  vertical(value, colour, dashed = false) {
    const x = Math.floor(this.x.at(value)) + 0.5;
    const ends = [this.top, this.bottom].map((y) => ({ x, y }));
    this.surface.line(ends, colour, { dashed });
  }

  /**
   * @param {number} value
   * @param {string} colour
   */
  horizontal(value, colour) {
    const y = Math.floor(this.y.at(value)) + 0.5;
    const ends = [this.left, this.right].map((x) => ({ x, y }));
    this.surface.line(ends, colour);
  }

  /** @param {(x: number, y: number) => string} describe the values under the pointer */
  readout(describe) {
    const { pointer, rem } = this.surface;
    if (!pointer || !this.contains(pointer)) return;
    const text = describe(this.x.valueAt(pointer.x), this.y.valueAt(pointer.y));
    this.surface.tag(text, { x: this.right, y: this.bottom - 0.9 * rem }, INK.bright, {
      right: this.right - 4,
    });
  }

  #xTicks() {
    const { ticks = linearTicks, range } = this.layout.x;
    return ticks(range, Math.max(2, this.width / (3.6 * this.surface.rem)));
  }

  #yTicks() {
    return verticalTicks(this.layout.y, this.height / this.surface.rem);
  }

  #drawX() {
    const { surface, bottom } = this;
    surface.context.fillStyle = INK.muted;
    for (const { value, label } of this.#xTicks()) {
      surface.context.fillRect(Math.floor(this.x.at(value)), bottom + 1, 1, 0.25 * surface.rem);
      surface.text(label, this.x.at(value), bottom + 0.95 * surface.rem);
    }
    surface.text(this.layout.x.title, this.left + this.width / 2, bottom + 2.1 * surface.rem);
  }

  #drawY() {
    const { surface, left } = this;
    for (const { value, label } of this.#yTicks()) {
      surface.context.fillRect(left - 1, Math.floor(this.y.at(value)), -0.25 * surface.rem, 1);
      surface.text(label, left - 0.5 * surface.rem, this.y.at(value), { align: "right" });
    }
    uprightTitle(surface, this.layout.y.title, 0.9 * surface.rem, this.top + this.height / 2);
  }
}

/**
 * Along the surface's right edge.
 * @param {Surface} surface
 * @param {ColourAxis} axis
 * @param {number} top
 * @param {number} bottom
 */
export function drawColourBar(surface, axis, top, bottom) {
  const { context, rem, width } = surface;
  const gradient = context.createLinearGradient(0, bottom, 0, top);
  axis.colours.stops.forEach((stop, index, stops) => {
    gradient.addColorStop(index / (stops.length - 1), stop);
  });
  context.fillStyle = gradient;
  context.fillRect(width - 4.9 * rem, top, 0.5 * rem, bottom - top);
  const scale = new Scale(axis.range, [bottom, top]);
  for (const { value, label } of verticalTicks(axis, Math.min(16, (bottom - top) / rem))) {
    surface.text(label, width - 4.1 * rem, scale.at(value), { align: "left" });
  }
  uprightTitle(surface, axis.title, width - 0.85 * rem, (top + bottom) / 2);
}

/**
 * @param {Axis} axis
 * @param {number} heightRem
 */
function verticalTicks({ ticks = linearTicks, range }, heightRem) {
  return ticks(range, Math.max(3, Math.min(14, heightRem / 1.8)));
}

/**
 * @param {Surface} surface
 * @param {string} title
 * @param {number} x
 * @param {number} y
 */
function uprightTitle(surface, title, x, y) {
  surface.context.save();
  surface.context.translate(x, y);
  surface.context.rotate(-Math.PI / 2);
  surface.text(title, 0, 0);
  surface.context.restore();
}
