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
  const legend = h("div", "legend");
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
    patch(
      legend,
      key("○", INK.selected, app.channelName(sensor)),
      key("◇", INK.text, "prototypes"),
      key("●", INK.contact, "alarm beams"),
      ...runs(map?.alarm_beams ?? []).map((run) => h("span", "run", run)),
    );
    if (map?.points.shape[0] === 1) panel.withhold("A single hydrophone has no other to be compared with.");
    else if (map) panel.withhold(shown() ? null : "This sensor has no filter yet.");
    surface.redrawFor(map?.time, app.route.filtered, app.selection(sensor).beam);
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
    const [beams] = plot.points.shape;
    limit = steadyLimit(limit, quantiles(plot.points.data, 1)[0] || 1);
    const titles = [0, 1, 2].map((axis) =>
      axis < plot.prototypes.length ? `dB from ${plot.prototypes[axis]}` : "",
    );
    const project = orbit.drawBox(titles, [0, limit], surface.width - 4 * surface.rem);
    placed = Array.from({ length: beams }, (_, beam) => {
      const [x, y, z] = [0, 1, 2].map((axis) => (2 * plot.points.data[3 * beam + axis]) / limit - 1);
      if (alarmed.includes(beam)) surface.line([project(x, y, z), project(x, y, -1)], `${INK.contact}40`);
      return { beam, ...project(x, y, z) };
    }).filter(({ beam }) => !dead.includes(beam));
    const chosen = app.selection(sensor).beam;
    const rank = (/** @type {number} */ beam) => Number(alarmed.includes(beam));
    for (const point of placed.toSorted((a, b) => rank(a.beam) - rank(b.beam))) {
      const alarm = alarmed.includes(point.beam);
      surface.marker(point, alarm ? 0.25 : 0.17, alarm ? INK.contact : `${INK.trace}c0`);
      if (plot.prototypes.includes(point.beam))
        surface.marker(point, 0.48, INK.text, { hollow: true, sides: 4 });
    }
    const ringed = placed.find(({ beam }) => beam === chosen);
    if (ringed) surface.marker(ringed, 0.55, INK.selected, { hollow: true });
    const hovered = surface.pointer && nearest(surface.pointer);
    if (hovered)
      surface.tag(`beam ${hovered.beam}`, { x: hovered.x, y: hovered.y - 1.3 * surface.rem }, INK.bright);
  }

  return panel.element;
}

/**
 * Such as "1" and "31–32".
 * @param {number[]} beams ascending
 */
function runs(beams) {
  const lasts = beams.filter((beam) => !beams.includes(beam + 1));
  const firsts = beams.filter((beam) => !beams.includes(beam - 1));
  return firsts.map((first, run) => (first === lasts[run] ? `${first}` : `${first}–${lasts[run]}`));
}
