/**
 * Phase against apparent resistivity, position or depth: the data, and the SOM's units as virtual sensors.
 * On Canvas, since plotly would block the page for a tenth of a second with each snapshot.
 */

import { fixed, significant } from "../format.js";
import { Axes } from "../plot/axes.js";
import { INK } from "../plot/colours.js";
import { decadeTicks, linearTicks, quantiles, steadyRange } from "../plot/scale.js";
import { Surface } from "../plot/surface.js";
import { key, Panel } from "./panel.js";

/** @import { Sections, SomMap, Update } from "../data/api.js" */
/** @import { Range } from "../plot/scale.js" */
/** @typedef {{x: number[], phase: number[]}} Points */

/** An axis is logarithmic where its ends differ by more than `widest` times, as they do on land. */
const FEATURES = {
  apparent_resistivity_ohm_m: { name: "resistivity", title: "Apparent resistivity", unit: "Ωm", widest: 20 },
  x_m: { name: "position", title: "Position", unit: "m", widest: Infinity },
  depth_m: { name: "depth", title: "Skin depth", unit: "m", widest: 300 },
};

/**
 * @param {import("./panel.js").Scope} scope
 * @param {keyof typeof FEATURES} feature
 */
export function virtualSensorsPanel(scope, feature) {
  const { app, sensor, signal } = scope;
  const { name, title, unit, widest } = FEATURES[feature];
  const panel = new Panel(scope, "virtual-sensors", `Phase and ${name}`);
  const surface = new Surface(`Phase against ${name}, for the data and the SOM's units`, draw, signal);
  panel.body.append(surface.canvas);
  /** @type {Points} */
  let data = { x: [], phase: [] };
  /** @type {Points} */
  let units = { x: [], phase: [] };
  let logarithmic = false;
  /** @type {string | null} */
  let lacking = null;
  /** @type {Range[]} */
  let [xRange, phaseRange] = [
    [0, 0],
    [0, 0],
  ];
  const scaled = (/** @type {number} */ x) => (logarithmic ? Math.log10(x) : x);

  app.follow(
    `/api/sensors/${sensor}/maps/sections`,
    (/** @type {Update<Sections>} */ { data: sections }) => {
      if (!sections) return;
      data = dataPoints(sections, feature);
      const read = [data.x, data.phase].map((values) => !Number.isNaN(quantiles(values, 0)[0]));
      lacking = read.every(Boolean) ? null : `This data has no ${read[1] ? name : "phase"}.`;
      if (lacking) return panel.withhold(lacking);
      const [least, most] = quantiles(data.x, 0, 1);
      logarithmic = least > 0 && most > widest * least;
      xRange = steadyRange(xRange, padded(scaled(least), scaled(most)));
      phaseRange = steadyRange(phaseRange, padded(...quantiles(data.phase, 0, 1)));
      surface.redraw();
    },
    signal,
  );
  panel.follow(`/api/sensors/${sensor}/maps/som`, (/** @type {SomMap | null} */ som) => {
    if (!som) return;
    if (lacking) return panel.withhold(lacking);
    units = { x: column(som, feature), phase: column(som, "phase_deg") };
    panel.caption(key("■", INK.trace, "data"), key("▼", INK.contact, `${units.x.length} virtual sensors`));
    surface.redraw();
  });

  function draw() {
    if (lacking || !data.x.length) return;
    const axes = new Axes(surface, {
      x: {
        title: `${title} (${unit})`,
        range: xRange,
        ticks: (range, most) => (logarithmic ? decadeTicks : linearTicks)(range, most / 1.3),
      },
      y: { title: "Phase (degrees)", range: phaseRange },
    });
    // Fewer data than virtual sensors would each be hidden under one.
    const size = (data.x.length < units.x.length ? 0.8 : 0.2) * surface.rem;
    axes.draw(() => {
      axes.grid();
      surface.context.fillStyle = `${INK.trace}a0`;
      data.x.forEach((x, cell) => {
        surface.context.fillRect(
          axes.x.at(scaled(x)) - size / 2,
          axes.y.at(data.phase[cell]) - size / 2,
          size,
          size,
        );
      });
      units.x.forEach((x, index) => {
        surface.marker(axes.at(scaled(x), units.phase[index]), 0.28, INK.contact, { sides: 3 });
      });
    });
    axes.readout((x, phase) => `${significant(logarithmic ? 10 ** x : x, 4)} ${unit} · ${fixed(phase, 2)}°`);
  }

  return panel.element;
}

/**
 * With a margin wider than a held range can lag by, so that every point shows.
 * @param {...number} ends
 * @returns {Range}
 */
function padded(...[low, high]) {
  const margin = 0.1 * (high - low) || 0.01 * Math.abs(low) || 1;
  return [low - margin, high + margin];
}

/**
 * @param {Sections} sections
 * @param {keyof typeof FEATURES} feature
 */
function dataPoints(sections, feature) {
  const phase = Array.from(sections.phase_deg.data);
  const frequencies = sections.frequency_hz.data.length;
  if (feature !== "x_m") return { x: Array.from(sections[feature].data), phase };
  return { x: phase.map((_, cell) => sections.receiver_x_m.data[Math.floor(cell / frequencies)]), phase };
}

/**
 * @param {SomMap} som
 * @param {string} name
 */
function column({ units, features }, name) {
  return Array.from(units.data).filter((_, index) => features[index % features.length] === name);
}
