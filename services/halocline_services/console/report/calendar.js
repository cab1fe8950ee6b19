/** A cell for each hour of each day: how much of it was recorded, and in how much of that a vessel was heard. */

import { dateTime, duration } from "../format.js";
import { key, Panel } from "../panels/panel.js";
import { Axes } from "../plot/axes.js";
import { ColourScale, INK } from "../plot/colours.js";
import { linearTicks, roundUp, wholeTicks } from "../plot/scale.js";
import { Surface } from "../plot/surface.js";
import { hatch } from "../plot/waterfall.js";

export const DAY_S = 86400;
const HOUR_S = 3600;
const EFFORT = new ColourScale(["#1b3550", "#3d7fa6"]);
const HOURS = [0, 6, 12, 18, 24].map((value) => ({ value, label: String(value).padStart(2, "0") }));

/**
 * @param {import("../panels/panel.js").Scope} scope
 * @param {import("../data/api.js").Deployment} deployment
 * @param {(time: number) => void} showDay
 */
export function calendarPanel(scope, { hours }, showDay) {
  const panel = new Panel(scope, "calendar", "Calendar");
  const surface = new Surface("Recording effort and vessels by day and hour", draw, scope.signal);
  const [starts, recorded, judged, vessel] = [
    hours.starts,
    hours.recorded_s,
    hours.judged_s,
    hours.vessel_s,
  ].map(({ data }) => data);
  const dayOf = (/** @type {number} */ time) => Math.floor(time / DAY_S);
  const mostMinutes = Math.min(60, roundUp(recorded.reduce((a, b) => Math.max(a, b)) / 60 - 1e-6));
  const unjudged = (/** @type {number} */ index) => recorded[index] - judged[index];
  /** @type {Axes | undefined} */
  let axes;
  panel.body.append(surface.canvas);
  panel.caption(
    key("▄", INK.contact, "share of the recording with a vessel"),
    starts.some((_, index) => unjudged(index) > 0.5) && key("▀", INK.fault, "not judged"),
    "hatched: not recorded · choose a day",
  );
  surface.onPick(({ x }) => axes && showDay(DAY_S * axes.x.valueAt(x)));

  function draw() {
    const plot = new Axes(surface, {
      x: {
        title: "Day (UTC)",
        range: [dayOf(starts[0]), dayOf(starts[starts.length - 1]) + 1],
        ticks: dayTicks,
      },
      y: { title: "Hour (UTC)", range: [24, 0], ticks: () => HOURS },
      colour: {
        title: "Minutes recorded",
        range: [0, mostMinutes],
        colours: EFFORT,
        ticks: (range) => linearTicks(range, 6),
      },
    });
    axes = plot;
    const { context } = surface;
    const rule = plot.x.pixelsPerUnit > 6 ? 1 : 0;
    plot.draw(() => {
      hatch(plot, plot.top);
      starts.forEach((start, index) => {
        const [day, hour] = [dayOf(start), (start - DAY_S * dayOf(start)) / HOUR_S];
        const [left, right] = [day, day + 1].map((edge) => Math.round(plot.x.at(edge)));
        const [top, bottom] = [hour, hour + 1].map((edge) => Math.round(plot.y.at(edge)));
        const [width, height] = [Math.max(1, right - left - rule), bottom - top - rule];
        const bar = (/** @type {number} */ seconds) =>
          seconds > 0.5 ? Math.max(1, Math.round((height * seconds) / recorded[index])) : 0;
        context.fillStyle = EFFORT.css(recorded[index] / 60 / mostMinutes);
        context.fillRect(left, top, width, height);
        context.fillStyle = INK.fault;
        context.fillRect(left, top, width, bar(unjudged(index)));
        context.fillStyle = INK.contact;
        context.fillRect(left, top + height, width, -bar(vessel[index]));
      });
    });
    plot.readout((day, hour) => {
      const start = DAY_S * Math.floor(day) + HOUR_S * Math.floor(hour);
      const index = starts.indexOf(start);
      const said =
        index < 0
          ? "not recorded"
          : `${duration(recorded[index])} recorded, ${duration(vessel[index])} with a vessel`;
      return `${dateTime(start).slice(0, -3)} · ${said}`;
    });
  }

  return panel.element;
}

/**
 * Under the middle of each day that it names.
 * @param {import("../plot/scale.js").Range} range in days since 1970
 * @param {number} most
 */
function dayTicks(range, most) {
  return wholeTicks(range, most / 1.5)
    .filter(({ value }) => value < range[1])
    .map(({ value }) => ({
      value: value + 0.5,
      label: value ? dateTime(value * DAY_S).slice(5, 10) : "undated",
    }));
}
