/** Apparent resistivity or phase against position and frequency. Low frequencies see deep, so they are at the bottom. */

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

  panel.follow(`/api/sensors/${scope.sensor}/maps/sections`, (/** @type {Sections | null} */ newest) => {
    sections = newest;
    const [low, median, high] = quantiles(newest?.[quantity].data ?? [], 0.002, 0.5, 0.998).map((value) =>
      scaled(value),
    );
    if (newest) panel.caption(newest[quantity].data.some(Number.isNaN) && key("■", INK.missing, "missing"));
    const reach = Math.max(least, high - median, median - low);
    if (!Number.isNaN(reach)) range = steadyRange(range, [median - reach, median + reach]);
    surface.redraw();
  });

  function draw() {
    if (!sections) return;
    const { receiver_x_m: receivers, frequency_hz: frequencies } = sections;
    const values = sections[quantity].data;
    const valueAt = (/** @type {number} */ receiver, /** @type {number} */ frequency) =>
      values[receiver * frequencies.data.length + frequency];
    const xEdges = edgesOf(Array.from(receivers.data));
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
      return `${fixed(receivers.data[receiver])} m · ${significant(frequencies.data[frequency])} Hz · ${Number.isNaN(value) ? "missing" : `${significant(value, 4)} ${unit}`}`;
    });
  }

  return panel.element;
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
