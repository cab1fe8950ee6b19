/** The sea along the receivers: its seabed, how deep it is watched, and each body's position, ellipse and track. */

import { h } from "../dom.js";
import { fixed, significant } from "../format.js";
import { Axes } from "../plot/axes.js";
import { INK } from "../plot/colours.js";
import { quantiles } from "../plot/scale.js";
import { Surface } from "../plot/surface.js";
import { hatch } from "../plot/waterfall.js";
import { alarmNumber } from "./alarm-text.js";
import { alarmOf, drawMark, SIGMAS_95, STATES } from "./body-marks.js";
import { key, Panel } from "./panel.js";

/** @import { BodiesMap, TrackedBody } from "../data/api.js" */

const DEPTH_STEP_M = 50;

/**
 * @param {import("./panel.js").Scope} scope
 * @param {string} [openView] where a click leads, for the small copy on the overview
 */
export function crossSectionPanel(scope, openView) {
  const { app, sensor, signal } = scope;
  const panel = new Panel(scope, "cross-section", "Cross-section");
  const surface = new Surface("Bodies against position and depth", draw, signal);
  panel.body.append(surface.canvas);
  /** @type {BodiesMap | null} */
  let map = null;
  /** @type {Axes | undefined} */
  let axes;
  let deepestM = 2 * DEPTH_STEP_M;

  panel.follow(`/api/sensors/${sensor}/maps/bodies`, (/** @type {BodiesMap | null} */ newest) => {
    map = newest;
    surface.redraw();
    if (!map) return;
    // With one faulty receiver there is still a picture, and the fault has its own alarm.
    if (map.state !== "locating" && !map.sight)
      panel.withhold(`${STATES[map.state]}: ${map.reason}`, "fault");
    const sea = map.sea_resistivity_ohm_m;
    panel.caption(
      key("●", INK.conductive, "conductive"),
      key("◆", INK.resistive, "resistive"),
      h("span", {}, "95% ellipses"),
      sea !== null && h("span", {}, `sea ${significant(sea)} Ωm`),
    );
  });
  app.watch(() => surface.redrawFor(app.route.alarm, app.alarms.length), signal);
  surface.onPick(({ x, y }) => {
    const picked = map?.bodies.find(
      (body) => axes && Math.hypot(axes.x.at(body.x_m) - x, axes.y.at(body.depth_m) - y) < 2 * surface.rem,
    );
    const alarm = picked && alarmOf(scope, picked);
    if (alarm) app.selectAlarm(alarm, openView);
    else if (openView) app.navigate({ view: openView, sensor });
  });

  function draw() {
    if (!map) return;
    const shown = map;
    const { bodies, receiver_x_m: receivers } = map;
    const levels = Array.from(receivers.data, (_, index) => shown.receiver_depth_m?.data[index] ?? 0);
    const [west, east] = quantiles([...receivers.data, ...bodies.map((body) => body.x_m)], 0, 1);
    const margin = 0.12 * (east - west) || 10;
    const depths = bodies.flatMap(({ track }) =>
      Array.from(track.data).filter((_, index) => index % 3 === 2),
    );
    const needed =
      1.1 * Math.max(...(map.seabed_m?.data ?? []), map.depth_of_sight_m ?? 0, ...levels, ...depths);
    deepestM = Math.max(deepestM, DEPTH_STEP_M * Math.ceil(needed / DEPTH_STEP_M));
    const plot = new Axes(surface, {
      x: { title: "Position along the line (m)", range: [west - margin, east + margin] },
      y: { title: "Depth (m)", range: [deepestM, 0] },
      topRem: 2.1,
    });
    axes = plot;
    plot.draw(() => {
      drawSea(plot, shown);
      drawSight(plot, shown);
      for (const body of bodies) {
        const alarm = alarmOf(scope, body);
        drawBody(
          plot,
          body,
          alarm ? `${alarmNumber(alarm)} · ` : "",
          Boolean(alarm) && alarm.id === app.route.alarm,
        );
      }
    });
    levels.forEach((depth, index) => {
      const { x, y } = plot.at(receivers.data[index], depth);
      surface.marker({ x, y: y - 0.35 * surface.rem }, 0.33, INK.text, { sides: 3 });
    });
    surface.text(
      `${receivers.data.length} receivers`,
      plot.x.at((west + east) / 2),
      plot.top - 1.3 * surface.rem,
    );
    plot.readout((x, depth) => `x ${fixed(x, 1)} m · depth ${fixed(depth, 1)} m`);
  }

  return panel.element;
}

/**
 * One point for each x, from edge to edge. Under a grid, `pick` chooses among the depths across it.
 * @param {Axes} axes
 * @param {[number, number][]} places x and depth
 * @param {(...depths: number[]) => number} pick
 */
function profile(axes, places, pick) {
  const points = [...Map.groupBy(places, ([x]) => Math.round(x))]
    .sort(([a], [b]) => a - b)
    .map(([, alike]) => axes.at(alike[0][0], pick(...alike.map(([, depth]) => depth))));
  return [{ x: axes.left, y: points[0].y }, ...points, { x: axes.right, y: points[points.length - 1].y }];
}

/**
 * @param {Axes} axes
 * @param {{x: number, y: number}[]} line
 * @param {number} edge the y of the picture's top or bottom
 * @param {string} colour
 */
function fillTo({ surface: { context }, left, right }, line, edge, colour) {
  context.beginPath();
  for (const { x, y } of [...line, { x: right, y: edge }, { x: left, y: edge }]) context.lineTo(x, y);
  context.fillStyle = colour;
  context.fill();
}

/**
 * @param {Axes} axes
 * @param {BodiesMap} map
 */
function drawSea(axes, { receiver_x_m: receivers, seabed_m: seabed, seabed_resistivity_ohm_m: ohmM }) {
  const { context, rem } = axes.surface;
  context.fillStyle = "#0b1d2c";
  context.fillRect(axes.left, axes.top, axes.width, axes.height);
  axes.grid();
  if (!seabed) return;
  const depths = Array.from(seabed.data);
  const floor = profile(
    axes,
    depths.map((depth, index) => [receivers.data[index], depth]),
    (...across) => across.reduce((sum, depth) => sum + depth) / across.length,
  );
  fillTo(axes, floor, axes.bottom, "#1d1a15");
  context.save();
  context.clip();
  hatch(axes, axes.top);
  context.restore();
  axes.surface.line(floor, INK.muted, { weight: 1.4 });
  const span = [...new Set(quantiles(depths, 0, 1).map((depth) => fixed(depth)))].join("–");
  const label = `Seabed at ${span} m${ohmM === null ? "" : ` · ${significant(ohmM, 2)} Ωm`}`;
  axes.surface.text(label, axes.left + 0.6 * rem, axes.bottom - 0.9 * rem, {
    align: "left",
    colour: INK.text,
  });
}

/**
 * Dims where the reference body could go unseen.
 * @param {Axes} axes
 * @param {BodiesMap} map
 */
function drawSight(axes, { sight, depth_of_sight_m: deepest, reference_body: reference }) {
  if (!sight || deepest === null) return;
  const { surface } = axes;
  /** @type {(column: number) => [number, number][]} */
  const places = (column) =>
    Array.from({ length: sight.shape[0] }, (_, row) => [sight.data[4 * row], sight.data[4 * row + column]]);
  const [top, bottom] = [profile(axes, places(2), Math.max), profile(axes, places(3), Math.min)];
  fillTo(axes, top, axes.top, "#00000060");
  fillTo(axes, bottom, axes.bottom, "#00000060");
  for (const line of [top, bottom]) surface.line(line, INK.text, { dashed: true });
  [`Depth of sight ${fixed(deepest)} m (dashed)`, `for ${reference}`].forEach((text, line) => {
    const colour = line ? INK.muted : INK.text;
    surface.text(text, axes.left + 0.6 * surface.rem, axes.top + (0.9 + line) * surface.rem, {
      align: "left",
      colour,
    });
  });
}

/**
 * @param {Axes} axes
 * @param {TrackedBody} body
 * @param {string} prefix
 * @param {boolean} selected
 */
function drawBody(axes, body, prefix, selected) {
  const { surface } = axes;
  const colour = INK[body.contrast];
  const { data, shape } = body.track;
  const track = Array.from({ length: shape[0] }, (_, point) =>
    axes.at(data[3 * point + 1], data[3 * point + 2]),
  );
  surface.line(track, `${colour}a0`, { weight: 1.4 });
  const centre = drawMark(axes, body, [body.depth_m, body.depth_sd_m, body.x_depth_correlation], selected);
  const clear = Math.max(surface.rem, SIGMAS_95 * body.x_sd_m * axes.x.pixelsPerUnit) + 2.8 * surface.rem;
  const beside = {
    x: centre.x + (body.contrast === "conductive" ? clear : -clear),
    y: Math.max(centre.y, axes.top + surface.rem),
  };
  surface.tag(`${prefix}${fixed(body.depth_m)} m`, beside, selected ? INK.selected : colour, {
    solid: true,
    left: axes.left,
    right: axes.right,
  });
}
