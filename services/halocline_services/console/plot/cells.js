/** A table of values as coloured cells, on axes whose spacing may be uneven. */

import { INK } from "./colours.js";

/** @import { Range } from "./scale.js" */

/**
 * The boundaries round ascending centres.
 * @param {number[]} centres
 */
export function edgesOf(centres) {
  const between = centres.slice(1).map((centre, index) => (centre + centres[index]) / 2);
  const [first, last] = [centres[0], centres[centres.length - 1]];
  if (first === last) return [first - 0.5, ...between, last + 0.5];
  return [2 * first - between[0], ...between, 2 * last - between[between.length - 1]];
}

/**
 * @param {number[]} edges
 * @returns {Range}
 */
export const spanOf = (edges) => [edges[0], edges[edges.length - 1]];

/**
 * @param {number[]} edges
 * @param {number} value
 */
export const cellAt = (edges, value) =>
  Math.min(
    edges.length - 2,
    Math.max(
      0,
      edges.findLastIndex((edge) => edge <= value),
    ),
  );

/**
 * @param {import("./axes.js").Axes} axes with a colour axis
 * @param {number[]} xEdges
 * @param {number[]} yEdges
 * @param {(column: number, row: number) => number} value NaN where it is missing
 */
export function paintCells(axes, xEdges, yEdges, value) {
  const { context } = axes.surface;
  const { colours, range } = /** @type {import("./axes.js").ColourAxis} */ (axes.layout.colour);
  const xs = xEdges.map((edge) => Math.round(axes.x.at(edge)));
  const ys = yEdges.map((edge) => Math.round(axes.y.at(edge)));
  for (let column = 0; column < xs.length - 1; column++) {
    for (let row = 0; row < ys.length - 1; row++) {
      const fraction = (value(column, row) - range[0]) / (range[1] - range[0]);
      context.fillStyle = Number.isNaN(fraction) ? INK.missing : colours.css(fraction);
      context.fillRect(xs[column], ys[row], xs[column + 1] - xs[column], ys[row + 1] - ys[row]);
    }
  }
}
