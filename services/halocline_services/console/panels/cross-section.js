/** The sea under the receivers, with each body's position, error ellipse and track. */

import { h } from "../dom.js";
import { fixed, significant } from "../format.js";
import { Axes } from "../plot/axes.js";
import { INK } from "../plot/colours.js";
import { quantiles } from "../plot/scale.js";
import { Surface } from "../plot/surface.js";
import { hatch } from "../plot/waterfall.js";
import { alarmNumber } from "./alarm-text.js";
import { key, Panel } from "./panel.js";

/** @import { BodiesMap, TrackedBody } from "../data/api.js" */

const SIGMAS_95 = 2.448; // √χ²₂(0.95)
const DEPTH_STEP_M = 50;
const STATES = { unexplained: "The model cannot explain this data", refused: "Locating is refused" };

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
    if (map.state !== "locating") panel.withhold(`${STATES[map.state]}: ${map.reason}`, "fault");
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
    const alarm = picked && alarmOf(picked);
    if (alarm) app.selectAlarm(alarm, openView);
    else if (openView) app.navigate({ view: openView, sensor });
  });

  /**
   * The map names no alarms, so a body's is the nearest of its contrast.
   * @param {TrackedBody} body
   */
  function alarmOf(body) {
    const apart = (/** @type {import("../data/api.js").Body} */ other) =>
      Math.hypot(other.x_m - body.x_m, other.depth_m - body.depth_m);
    const alike = app.alarms
      .filter((alarm) => alarm.kind === "em_body")
      .filter((alarm) => alarm.sensor === sensor && alarm.contrast === body.contrast);
    return alike.sort((a, b) => apart(a) - apart(b))[0];
  }

  function draw() {
    if (!map) return;
    const {
      bodies,
      receiver_x_m: receivers,
      water_depth_m: waterDepth,
      seabed_resistivity_ohm_m: seabed,
    } = map;
    const [west, east] = quantiles([...receivers.data, ...bodies.map((body) => body.x_m)], 0, 1);
    const margin = 0.12 * (east - west) || 10;
    const depths = bodies.flatMap(({ track }) =>
      Array.from(track.data).filter((_, index) => index % 3 === 2),
    );
    const needed = 1.1 * Math.max(waterDepth ?? 0, ...depths, ...bodies.map((body) => body.depth_m));
    deepestM = Math.max(deepestM, DEPTH_STEP_M * Math.ceil(needed / DEPTH_STEP_M));
    const plot = new Axes(surface, {
      x: { title: "Position along the line (m)", range: [west - margin, east + margin] },
      y: { title: "Depth (m)", range: [deepestM, 0] },
      topRem: 2.1,
    });
    axes = plot;
    plot.draw(() => {
      drawSea(plot, waterDepth, seabed);
      for (const body of bodies) {
        const alarm = alarmOf(body);
        drawBody(
          plot,
          body,
          alarm ? `${alarmNumber(alarm)} · ` : "",
          Boolean(alarm) && alarm.id === app.route.alarm,
        );
      }
    });
    for (const x of receivers.data)
      surface.marker({ x: plot.x.at(x), y: plot.top - 0.35 * surface.rem }, 0.33, INK.text, { sides: 3 });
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
 * @param {Axes} axes
 * @param {number | null} waterDepthM
 * @param {number | null} seabedOhmM
 */
function drawSea(axes, waterDepthM, seabedOhmM) {
  const { context, rem } = axes.surface;
  const floor = waterDepthM === null ? axes.bottom : axes.y.at(waterDepthM);
  context.fillStyle = "#0b1d2c";
  context.fillRect(axes.left, axes.top, axes.width, floor - axes.top);
  axes.grid();
  if (waterDepthM === null) return;
  context.fillStyle = "#1d1a15";
  context.fillRect(axes.left, floor, axes.width, axes.height);
  hatch(axes, floor);
  axes.horizontal(waterDepthM, INK.muted);
  const label = `Seabed at ${fixed(waterDepthM)} m${seabedOhmM === null ? "" : ` · ${significant(seabedOhmM, 2)} Ωm`}`;
  axes.surface.text(label, axes.left + 0.6 * rem, floor + 0.9 * rem, { align: "left", colour: INK.text });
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
  const correlation = body.x_depth_correlation;
  const ellipse = Array.from({ length: 49 }, (_, step) => {
    const [cos, sin] = [Math.cos((step * Math.PI) / 24), Math.sin((step * Math.PI) / 24)];
    const down = correlation * cos + Math.sqrt(1 - correlation ** 2) * sin;
    return axes.at(
      body.x_m + SIGMAS_95 * body.x_sd_m * cos,
      body.depth_m + SIGMAS_95 * body.depth_sd_m * down,
    );
  });
  surface.line(ellipse, colour);
  surface.context.fillStyle = `${colour}28`;
  surface.context.fill();
  const centre = axes.at(body.x_m, body.depth_m);
  if (body.contrast === "conductive") surface.marker(centre, 0.3, colour);
  else surface.marker(centre, 0.4, colour, { sides: 4 });
  if (selected) surface.marker(centre, 0.85, INK.selected, { hollow: true });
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
