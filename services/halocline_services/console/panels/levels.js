/** Sound levels: their long-term spectral average, the broadband level over the same span, and the last minute. */

import { choice, h, patch } from "../dom.js";
import { dateTime, duration, fixed } from "../format.js";
import { Chart } from "../plot/chart.js";
import { INK } from "../plot/colours.js";
import { LongTermPlot } from "../plot/long-term.js";
import { quantiles } from "../plot/scale.js";
import { key, Panel } from "./panel.js";

/** @import { Scope } from "./panel.js" */
/** @typedef {import("../data/api.js").Model<"LongTermAverage"> & {time: number}} Average */
/** @typedef {import("../data/api.js").Model<"MinuteLevels">} Minute */

/** @type {Record<string, string>} */
const SPANS = { 3600: "1 h", 21600: "6 h", 86400: "24 h", 604800: "7 d", 2592000: "30 d" };
const LEAST_RANGE_DB = 20; // so that a calm sea's noise does not fill the scale
const BY_THE_MINUTE = { ages: false };

const unitOf = (/** @type {{calibrated: boolean}} */ { calibrated }) =>
  calibrated ? "dB re 1 µPa" : "dB full scale";
const densityUnitOf = (/** @type {{calibrated: boolean}} */ levels) =>
  levels.calibrated ? "dB re 1 µPa²/Hz" : "dB full scale in 1 Hz";
const spanOf = (/** @type {Scope} */ { app }) =>
  Object.keys(SPANS).find((s) => s === app.route.span) ?? "86400";
const averagePath = (/** @type {Scope} */ scope) => () =>
  `/api/sensors/${scope.sensor}/levels/long-term?span_s=${spanOf(scope)}`;
const startsOf = (/** @type {Average} */ { start, column_s, recorded_s }) =>
  Float64Array.from(recorded_s.data, (_, column) => start + column * column_s);

/**
 * Between two quantiles, with a margin.
 * @param {Float32Array | Float64Array} levelsDb
 * @param {number[]} shares
 * @returns {[number, number]}
 */
function rangeOf(levelsDb, ...shares) {
  const [low = 0, high = 0] = quantiles(levelsDb, ...shares).filter(Number.isFinite);
  const margin = Math.max(1, (LEAST_RANGE_DB - (high - low)) / 2);
  return [low - margin, high + margin];
}

/** @param {Scope} scope */
export function longTermAveragePanel(scope) {
  const { app, signal } = scope;
  const panel = new Panel(scope, "long-term-average", "Long-term spectral average");
  const plot = new LongTermPlot("Level against time and frequency", signal);
  panel.body.append(plot.surface.canvas);
  const choose = (/** @type {string} */ span) => app.navigate({ span });
  app.watch(() => patch(panel.controls, choice("Time span", SPANS, spanOf(scope), choose)), signal);
  const show = (/** @type {Average | null} */ average) => {
    if (!average) return plot.show(null);
    const { column_s, edges_hz, psd_db, recorded_s } = average;
    const starts = startsOf(average);
    const end = average.start + starts.length * column_s;
    panel.caption(`to ${dateTime(end)} · columns of ${duration(column_s).replace(/ 0 \w+$/, "")}`);
    plot.show({
      summary: {
        unit: densityUnitOf(average),
        edges_hz,
        column_s,
        starts: { shape: [starts.length], data: starts },
        levels_db: psd_db,
        range_db: rangeOf(psd_db.data, 0.02, 0.995),
      },
      span: [average.start, end],
      stretches: [...starts]
        .filter((_, column) => recorded_s.data[column] > 0)
        .map((at) => [at, at + column_s]),
      passages: [],
    });
  };
  panel.follow(averagePath(scope), show, BY_THE_MINUTE);
  return panel.element;
}

/** @param {Scope} scope */
export function broadbandLevelPanel(scope) {
  const panel = new Panel(scope, "broadband-level", "Broadband level");
  const chart = new Chart(scope.signal);
  panel.body.append(chart.element);
  const figure = (/** @type {Average} */ average) => {
    const times = Array.from(startsOf(average), (start) => new Date(1000 * start).toISOString());
    const end = new Date(1000 * (average.start + times.length * average.column_s)).toISOString();
    const hovertemplate = `%{x} · %{y:.1f} ${unitOf(average)}<extra></extra>`;
    const style = { mode: "lines+markers", marker: { size: 3 }, line: { color: INK.trace }, hovertemplate };
    return {
      traces: [{ x: times, y: average.broadband_db.data, ...style }],
      x: { title: { text: "Time (UTC)" }, type: "date", range: [times[0], end] },
      y: { title: { text: unitOf(average) }, range: rangeOf(average.broadband_db.data, 0, 1) },
    };
  };
  const show = (/** @type {Average | null} */ average) => chart.show(average && (() => figure(average)));
  panel.follow(averagePath(scope), show, BY_THE_MINUTE);
  return panel.element;
}

/** @param {Scope} scope */
export function lastMinutePanel(scope) {
  const panel = new Panel(scope, "last-minute", "Last minute");
  const chart = new Chart(scope.signal);
  panel.body.append(chart.element);
  const figure = (/** @type {Minute} */ minute) => {
    const hovertemplate = (/** @type {string} */ unit) => `%{x:.4~r} Hz · %{y:.1f} ${unit}<extra></extra>`;
    const first = minute.millidecade_hz.data.findIndex((hz) => hz >= minute.decidecade_hz.data[0]);
    return {
      traces: [
        {
          x: minute.millidecade_hz.data.slice(first),
          y: minute.psd_db.data.slice(first),
          line: { color: INK.trace },
          hovertemplate: hovertemplate(densityUnitOf(minute)),
        },
        {
          x: minute.decidecade_hz.data,
          y: minute.decidecade_db.data,
          mode: "lines",
          line: { color: INK.bright, shape: "hvh" },
          hovertemplate: hovertemplate(unitOf(minute)),
        },
      ],
      x: { title: { text: "Frequency (Hz)" }, type: "log", dtick: 1 },
      y: { title: { text: unitOf(minute) } },
    };
  };
  const show = (/** @type {Minute | null} */ minute) => {
    if (minute)
      panel.caption(
        h(
          "span",
          {},
          `${dateTime(minute.start).slice(0, -3)} · ${fixed(minute.broadband_db, 1)} ${unitOf(minute)}`,
        ),
        key("▬", INK.bright, "decidecade"),
        key("▬", INK.trace, "in 1 Hz"),
      );
    chart.show(minute && (() => figure(minute)));
  };
  panel.follow(`/api/sensors/${scope.sensor}/levels`, show, BY_THE_MINUTE);
  return panel.element;
}
