/** What the cross-section and the plan view share: a body's mark, and its alarm. */

import { INK } from "../plot/colours.js";

/** @import { Body, TrackedBody } from "../data/api.js" */

export const SIGMAS_95 = 2.448; // √χ²₂(0.95)
export const STATES = { unexplained: "The model cannot explain this data", refused: "Locating is refused" };

/**
 * The map names no alarms, so a body's is the nearest of its contrast.
 * @param {import("./panel.js").Scope} scope
 * @param {TrackedBody} body
 */
export function alarmOf({ app, sensor }, body) {
  const apart = (/** @type {Body} */ other) =>
    Math.hypot(other.x_m - body.x_m, (other.y_m ?? 0) - (body.y_m ?? 0), other.depth_m - body.depth_m);
  const alike = app.alarms
    .filter((alarm) => alarm.kind === "em_body")
    .filter((alarm) => alarm.sensor === sensor && alarm.contrast === body.contrast);
  return alike.sort((a, b) => apart(a) - apart(b))[0];
}

/**
 * The body's symbol within its 95% ellipse. Returns where its centre is.
 * @param {import("../plot/axes.js").Axes} axes
 * @param {TrackedBody} body
 * @param {[number, number, number]} upright its value on the upright axis, with deviation and correlation with x
 * @param {boolean} selected
 */
export function drawMark(axes, body, [value, deviation, correlation], selected) {
  const { surface } = axes;
  const colour = INK[body.contrast];
  const ellipse = Array.from({ length: 49 }, (_, step) => {
    const [cos, sin] = [Math.cos((step * Math.PI) / 24), Math.sin((step * Math.PI) / 24)];
    const up = correlation * cos + Math.sqrt(1 - correlation ** 2) * sin;
    return axes.at(body.x_m + SIGMAS_95 * body.x_sd_m * cos, value + SIGMAS_95 * deviation * up);
  });
  surface.line(ellipse, colour);
  surface.context.fillStyle = `${colour}28`;
  surface.context.fill();
  const centre = axes.at(body.x_m, value);
  if (body.contrast === "conductive") surface.marker(centre, 0.3, colour);
  else surface.marker(centre, 0.4, colour, { sides: 4 });
  if (selected) surface.marker(centre, 0.85, INK.selected, { hollow: true });
  return centre;
}
