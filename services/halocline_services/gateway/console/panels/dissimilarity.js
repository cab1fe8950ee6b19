/** Each beam's spectrum against three prototype beams. Beams that hear a target leave the main cluster. */

import { choice, h, patch } from "../dom.js";
import { INK } from "../plot/colours.js";
import { Orbit } from "../plot/orbit.js";
import { quantiles, steadyLimit } from "../plot/scale.js";
import { Surface } from "../plot/surface.js";
import { key, Panel } from "./panel.js";

/** @import { DissimilarityMap } from "../data/api.js" */
/** @import { Point } from "../plot/surface.js" */

/** @param {import("./panel.js").Scope} scope */
export function dissimilarityPanel(scope) {
  const { app, sensor, signal } = scope;
  const panel = new Panel(scope, "dissimilarity", "Beam dissimilarity");
  const surface = new Surface("3-D dissimilarity of each beam to three prototypes", draw, signal);
  const orbit = new Orbit(surface, `dissimilarity ${sensor}`);
  const legend = h(
    "div",
    "legend",
    key("●", INK.contact, "alarm"),
    key("◇", INK.text, "prototype"),
    key("○", INK.selected, "chosen"),
  );
  panel.body.append(surface.canvas, legend);
  /** @type {DissimilarityMap | null} */
  let map = null;
  /** @type {(Point & {beam: number})[]} */
  let placed = [];
  let limit = 0;

  panel.follow(
    `/api/sensors/${sensor}/maps/dissimilarity`,
    (/** @type {DissimilarityMap | null} */ newest) => {
      map = newest;
      update();
    },
  );
  app.watch(update, signal);
  surface.onPick((point) => {
    const picked = nearest(point);
    if (picked) app.selectBeam(sensor, picked.beam);
  });

  function shown() {
    return app.route.filtered ? map?.filtered : map;
  }

  function update() {
    const choose = (/** @type {string} */ filtered) => app.navigate({ filtered });
    patch(
      panel.controls,
      choice("Spectra", { "": "Unfiltered", yes: "ICA" }, app.route.filtered ?? "", choose),
    );
    if (map) panel.withhold(shown() ? null : "This sensor has no filter yet.");
    surface.redraw();
  }

  /** @param {Point} point */
  function nearest(point) {
    const apart = (/** @type {Point} */ other) => Math.hypot(other.x - point.x, other.y - point.y);
    return placed.filter((other) => apart(other) < surface.rem).sort((a, b) => apart(a) - apart(b))[0];
  }

  function draw() {
    const plot = shown();
    if (!map || !plot) return;
    const { alarm_beams: alarmed, dead_beams: dead } = map;
    const [beams, dimensions] = plot.points.shape;
    limit = steadyLimit(limit, quantiles(plot.points.data, 1)[0] || 1);
    const titles = [0, 1, 2].map((axis) => (axis < dimensions ? `to ${plot.prototypes[axis]}` : ""));
    const project = orbit.drawBox(titles, [0, limit], surface.width);
    placed = Array.from({ length: beams }, (_, beam) => {
      const [x, y, z] = [0, 1, 2].map((axis) =>
        axis < dimensions ? (2 * plot.points.data[beam * dimensions + axis]) / limit - 1 : -1,
      );
      if (alarmed.includes(beam)) surface.line([project(x, y, z), project(x, y, -1)], `${INK.contact}40`);
      return { beam, ...project(x, y, z) };
    }).filter(({ beam }) => !dead.includes(beam));
    const chosen = app.selection(sensor).beam;
    const hovered = surface.pointer && nearest(surface.pointer)?.beam;
    /** @type {Point[]} */
    const labels = [];
    const rank = (/** @type {number} */ beam) =>
      beam === hovered ? 3 : beam === chosen ? 2 : Number(alarmed.includes(beam));
    for (const point of placed.toSorted((a, b) => rank(a.beam) - rank(b.beam))) {
      const alarm = alarmed.includes(point.beam);
      surface.marker(point, alarm ? 0.25 : 0.17, alarm ? INK.contact : `${INK.trace}c0`);
      if (plot.prototypes.includes(point.beam))
        surface.marker(point, 0.48, INK.text, { hollow: true, sides: 4 });
      if (point.beam === chosen) surface.marker(point, 0.55, INK.selected, { hollow: true });
    }
    for (const point of placed.filter(({ beam }) => rank(beam)).sort((a, b) => rank(b.beam) - rank(a.beam))) {
      if (
        labels.some(
          ({ x, y }) => Math.abs(x - point.x) < 1.5 * surface.rem && Math.abs(y - point.y) < surface.rem,
        )
      )
        continue;
      labels.push(point);
      const colour = rank(point.beam) > 1 ? INK.selected : INK.contact;
      surface.text(String(point.beam), point.x + 0.7 * surface.rem, point.y, {
        colour,
        align: "left",
        bold: true,
      });
    }
  }

  return panel.element;
}
