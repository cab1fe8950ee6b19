/** A grid of EM receivers from above, with the bodies under it. Under a single line it stays hidden. */

import { h } from "../dom.js";
import { fixed } from "../format.js";
import { Axes } from "../plot/axes.js";
import { INK } from "../plot/colours.js";
import { quantiles } from "../plot/scale.js";
import { Surface } from "../plot/surface.js";
import { alarmNumber } from "./alarm-text.js";
import { alarmOf, drawMark, STATES } from "./body-marks.js";
import { Panel } from "./panel.js";

/** @import { BodiesMap } from "../data/api.js" */

/** @param {import("./panel.js").Scope} scope */
export function planViewPanel(scope) {
  const { app, sensor, signal } = scope;
  const panel = new Panel(scope, "plan-view", "Plan view");
  const surface = new Surface("Receivers and bodies from above", draw, signal);
  panel.body.append(surface.canvas);
  panel.element.hidden = true;
  /** @type {BodiesMap | null} */
  let map = null;
  /** @type {[{x: number, y: number}, ReturnType<typeof alarmOf>][]} */
  let marks = [];

  panel.follow(`/api/sensors/${sensor}/maps/bodies`, (/** @type {BodiesMap | null} */ newest) => {
    map = newest;
    if (!map) return;
    panel.element.hidden = new Set(map.receiver_y_m?.data).size < 2;
    if (map.state !== "locating" && !map.sight)
      panel.withhold(`${STATES[map.state]}: ${map.reason}`, "fault");
    panel.caption(h("span", {}, "95% ellipses; bars are lengths"));
    surface.redraw();
  });
  app.watch(() => surface.redrawFor(app.route.alarm, app.alarms.length), signal);
  surface.onPick(({ x, y }) => {
    const [, alarm] = marks.find(([at]) => Math.hypot(at.x - x, at.y - y) < 2 * surface.rem) ?? [];
    if (alarm) app.selectAlarm(alarm);
  });

  function draw() {
    if (!map?.receiver_y_m) return;
    const { bodies } = map;
    const [xs, ys] = [Array.from(map.receiver_x_m.data), Array.from(map.receiver_y_m.data)];
    const axes = squareAxes(
      surface,
      quantiles([...xs, ...bodies.map((body) => body.x_m)], 0, 1),
      quantiles([...ys, ...bodies.flatMap((body) => body.y_m ?? [])], 0, 1),
    );
    const [south, north] = axes.layout.y.range;
    axes.draw(() => {
      axes.grid();
      for (const [index, x] of xs.entries())
        surface.marker(axes.at(x, ys[index]), 0.25, INK.muted, { sides: 3 });
      marks = bodies.map((body) => {
        const [alarm, colour] = [alarmOf(scope, body), INK[body.contrast]];
        const selected = Boolean(alarm) && alarm.id === app.route.alarm;
        const [y, half] = [body.y_m ?? (south + north) / 2, (body.length_m ?? north - south) / 2];
        surface.line([axes.at(body.x_m, y - half), axes.at(body.x_m, y + half)], `${colour}70`, {
          weight: 4,
        });
        const centre = drawMark(axes, body, [y, body.y_sd_m ?? 0, 0], selected);
        const label = `${alarm ? `${alarmNumber(alarm)} · ` : ""}${fixed(body.depth_m)} m deep`;
        const above = { x: centre.x, y: centre.y - 1.6 * surface.rem };
        surface.tag(label, above, selected ? INK.selected : colour, { left: axes.left, right: axes.right });
        return [centre, alarm];
      });
    });
    axes.readout((x, y) => `x ${fixed(x, 1)} m · y ${fixed(y, 1)} m`);
  }

  return panel.element;
}

/**
 * A metre is as long on both.
 * @param {Surface} surface
 * @param {number[]} xSpan
 * @param {number[]} ySpan
 */
function squareAxes(surface, [west, east], [south, north]) {
  /** @type {(width: number, height: number) => Axes} */
  const around = (width, height) =>
    new Axes(surface, {
      x: { title: "x (m)", range: [(west + east - width) / 2, (west + east + width) / 2] },
      y: { title: "y (m)", range: [(south + north - height) / 2, (south + north + height) / 2] },
    });
  const { width, height } = around(1, 1);
  const metresAPixel = 1.2 * Math.max((east - west) / width, (north - south) / height);
  return around(metresAPixel * width, metresAPixel * height);
}
