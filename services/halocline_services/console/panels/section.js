/** Apparent resistivity or phase against position and frequency. Low frequencies see deep, so they are at the bottom. */

import { h } from "../dom.js";
import { fixed, significant } from "../format.js";
import { Axes } from "../plot/axes.js";
import { cellAt, edgesOf, paintCells, spanOf } from "../plot/cells.js";
import { COOL_TO_WARM, INK, WARM_TO_COOL } from "../plot/colours.js";
import { decadeTicks, linearTicks, quantiles, steadyRange } from "../plot/scale.js";
import { Surface } from "../plot/surface.js";
import { key, Panel } from "./panel.js";

/** @import { Sections } from "../data/api.js" */
/** @import { Range } from "../plot/scale.js" */

/**
 * Warm is conductive in both. `least` keeps an empty sea's noise from filling the colour scale.
 * Resistivity is coloured by its logarithm.
 */
const QUANTITIES = {
  apparent_resistivity_ohm_m: {
    title: "Apparent resistivity",
    unit: "Ωm",
    colours: WARM_TO_COOL,
    scaled: Math.log10,
    least: 0.008,
    ticks: resistivityTicks,
  },
  phase_deg: {
    title: "Phase",
    unit: "degrees",
    colours: COOL_TO_WARM,
    scaled: Number,
    least: 0.5,
    ticks: linearTicks,
  },
};

/**
 * @param {import("./panel.js").Scope} scope
 * @param {keyof typeof QUANTITIES} quantity
 */
export function sectionPanel(scope, quantity) {
  const { title, unit, colours, scaled, least, ticks } = QUANTITIES[quantity];
  const panel = new Panel(scope, `section ${quantity}`, title);
  const surface = new Surface(`${title} against position and frequency`, draw, scope.signal);
  panel.body.append(surface.canvas);
  /** @type {Sections | null} */
  let sections = null;
  /** @type {Range} */
  let range = [0, 1];
  /** @type {number[]} */
  let rows = [];

  panel.follow(`/api/sensors/${scope.sensor}/maps/sections`, (/** @type {Sections | null} */ newest) => {
    sections = newest;
    const [low, median, high] = quantiles(newest?.[quantity].data ?? [], 0.002, 0.5, 0.998).map((value) =>
      scaled(value),
    );
    if (newest) {
      rows = shownRows(newest);
      const y = newest.receiver_y_m?.data[rows[0]] ?? 0;
      panel.caption(
        rows.length < newest.receiver_x_m.data.length && h("span", {}, `along y = ${fixed(y)} m`),
        newest[quantity].data.some(Number.isNaN) && key("■", INK.missing, "missing"),
      );
      if (Number.isNaN(median)) panel.withhold(`This data has no ${title.toLowerCase()}.`);
    }
    const reach = Math.max(least, high - median, median - low);
    if (!Number.isNaN(reach)) range = steadyRange(range, [median - reach, median + reach]);
    surface.redraw();
  });

  function draw() {
    if (!sections) return;
    const { receiver_x_m: receivers, frequency_hz: frequencies } = sections;
    const places = rows.map((row) => receivers.data[row]);
    const values = sections[quantity].data;
    const valueAt = (/** @type {number} */ receiver, /** @type {number} */ frequency) =>
      values[rows[receiver] * frequencies.data.length + frequency];
    const xEdges = edgesOf(places);
    const yEdges = edgesOf(Array.from(frequencies.data, Math.log10));
    // A lone frequency fills the axis, but says nothing of those around it.
    const loneTick = () =>
      Array.from(frequencies.data, (hz) => ({ value: Math.log10(hz), label: significant(hz, 2) }));
    const axes = new Axes(surface, {
      x: { title: "Position (m)", range: spanOf(xEdges) },
      y: {
        title: "Frequency (Hz)",
        range: spanOf(yEdges),
        ticks: frequencies.data.length > 1 ? decadeTicks : loneTick,
      },
      colour: { title: unit, range, colours, ticks },
      leftRem: 4.8,
    });
    axes.draw(() =>
      paintCells(axes, xEdges, yEdges, (receiver, frequency) => scaled(valueAt(receiver, frequency))),
    );
    axes.readout((x, y) => {
      const [receiver, frequency] = [cellAt(xEdges, x), cellAt(yEdges, y)];
      const value = valueAt(receiver, frequency);
      return `${fixed(places[receiver])} m · ${significant(frequencies.data[frequency])} Hz · ${Number.isNaN(value) ? "missing" : `${significant(value, 4)} ${unit}`}`;
    });
  }

  return panel.element;
}

/**
 * Under a grid, the line of receivers that strays most from the rest, which is the nearest to a body.
 * @param {Sections} sections
 */
function shownRows({ receiver_x_m: xs, receiver_y_m: ys, phase_deg: phases }) {
  const rows = Array.from(xs.data.keys());
  if (!ys) return rows;
  const count = phases.shape[1];
  const column = (/** @type {number} */ index) => rows.map((row) => phases.data[row * count + index]);
  const usual = Array.from({ length: count }, (_, index) => quantiles(column(index), 0.5)[0]);
  const stray = rows.map((row) =>
    usual.reduce((sum, phase, index) => sum + ((phases.data[row * count + index] - phase) ** 2 || 0), 0),
  );
  const [south, north] = quantiles(ys.data, 0, 1);
  const y = ys.data[stray.indexOf(Math.max(...stray))];
  const reach = Math.max(4, (north - south) / (2 * Math.sqrt(rows.length)));
  return rows.filter((row) => Math.abs(ys.data[row] - y) <= reach);
}

/**
 * Round resistivities, on an axis of their logarithms.
 * @param {Range} range
 * @param {number} most
 */
function resistivityTicks(range, most) {
  if (range[1] - range[0] > 0.7) return decadeTicks(range, most);
  return linearTicks([10 ** range[0], 10 ** range[1]], most).map(({ value, label }) => ({
    value: Math.log10(value),
    label,
  }));
}
