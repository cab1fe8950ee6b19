/** The SOM's grid. A bright unit is far from its neighbours, and a dot's area is the data that a unit stands for. */

import { fixed, significant } from "../format.js";
import { Axes } from "../plot/axes.js";
import { cellAt, edgesOf, paintCells, spanOf } from "../plot/cells.js";
import { INK, LEVEL } from "../plot/colours.js";
import { quantiles, steadyRange, wholeTicks } from "../plot/scale.js";
import { Surface } from "../plot/surface.js";
import { key, Panel } from "./panel.js";

/** @import { SomMap } from "../data/api.js" */

/** @param {import("./panel.js").Scope} scope */
export function uMatrixPanel(scope) {
  const panel = new Panel(scope, "u-matrix", "U-matrix");
  const surface = new Surface("Distance between neighbouring SOM units", draw, scope.signal);
  panel.body.append(surface.canvas);
  /** @type {SomMap | null} */
  let som = null;
  /** @type {import("../plot/scale.js").Range} */
  let range = [0, 1];

  panel.follow(`/api/sensors/${scope.sensor}/maps/som`, (/** @type {SomMap | null} */ newest) => {
    som = newest;
    surface.redraw();
    if (!som) return;
    const [nearest, farthest] = quantiles(som.u_matrix.data, 0, 1);
    // A map with no ridge stays dark.
    range = steadyRange(range, [0.8 * nearest, Math.max(farthest, 2.5 * nearest)]);
    panel.caption(
      key("●", INK.text, "hits"),
      `quantisation error ${fixed(som.quantisation_error, 2)} · topographic ${fixed(som.topographic_error, 2)}`,
    );
  });

  function draw() {
    if (!som) return;
    const { rows, columns, u_matrix: distances, hits, units, features } = som;
    const [xEdges, yEdges] = [columns, rows].map((length) =>
      edgesOf(Array.from({ length }, (_, index) => index)),
    );
    const axes = new Axes(surface, {
      x: { title: "Column", range: spanOf(xEdges), ticks: wholeTicks },
      y: { title: "Row", range: spanOf(yEdges), ticks: wholeTicks },
      colour: { title: "Distance to neighbours", range, colours: LEVEL },
      leftRem: 3.4,
    });
    const [mostHits] = quantiles(hits.data, 1);
    const largestRem = (0.17 * Math.min(axes.width / columns, axes.height / rows)) / surface.rem;
    axes.draw(() => {
      paintCells(axes, xEdges, yEdges, (column, row) => distances.data[row * columns + column]);
      hits.data.forEach((count, unit) => {
        surface.marker(
          axes.at(unit % columns, Math.floor(unit / columns)),
          largestRem * Math.sqrt(count / mostHits),
          `${INK.bright}80`,
        );
      });
    });
    axes.readout((x, y) => {
      const [position, depth, resistivity, phase] = units.data.subarray(
        (cellAt(yEdges, y) * columns + cellAt(xEdges, x)) * features.length,
      );
      return `x ${fixed(position)} m · ${fixed(depth)} m deep · ${significant(resistivity)} Ωm · ${fixed(phase, 2)}°`;
    });
  }

  return panel.element;
}
