/** Phase against apparent resistivity, position or depth: the data, and the SOM's units as virtual sensors. */

import { Chart } from "../plot/chart.js";
import { INK } from "../plot/colours.js";
import { quantiles } from "../plot/scale.js";
import { key, Panel } from "./panel.js";

/** @import { Sections, SomMap, Update } from "../data/api.js" */

const FEATURES = {
  apparent_resistivity_ohm_m: { name: "resistivity", title: "Apparent resistivity (Ωm)" },
  x_m: { name: "position", title: "Position (m)" },
  depth_m: { name: "depth", title: "Skin depth (m)" },
};
const WIDE_RATIO = 300; // a land profile spans decades, and needs a logarithmic axis

/**
 * @param {import("./panel.js").Scope} scope
 * @param {keyof typeof FEATURES} feature
 */
export function virtualSensorsPanel(scope, feature) {
  const { app, sensor, signal } = scope;
  const panel = new Panel(scope, `virtual-sensors ${feature}`, `Phase and ${FEATURES[feature].name}`);
  const chart = new Chart(signal);
  panel.body.append(chart.element);
  /** @type {Sections | null} */
  let sections = null;
  /** @type {SomMap | null} */
  let som = null;
  app.follow(
    `/api/sensors/${sensor}/maps/sections`,
    (/** @type {Update<Sections>} */ { data }) => {
      sections = data;
      show();
    },
    signal,
  );
  panel.follow(`/api/sensors/${sensor}/maps/som`, (/** @type {SomMap | null} */ newest) => {
    som = newest;
    if (som) panel.caption(key("━", INK.trace, "data"), key("▲", INK.contact, "virtual sensors"));
    show();
  });

  function show() {
    const [data, map] = [sections, som];
    chart.show(data && map && (() => figure(feature, data, map)));
  }

  return panel.element;
}

/**
 * @param {keyof typeof FEATURES} feature
 * @param {Sections} sections
 * @param {SomMap} som
 */
function figure(feature, sections, { units, features }) {
  const column = (/** @type {string} */ name) =>
    units.data.filter((_, index) => features[index % features.length] === name);
  const { x, y } = curves(feature, sections);
  const [least, most] = quantiles(x, 0, 1);
  const hovertemplate = "%{x:.4~g} · %{y:.2f}°<extra></extra>";
  return {
    traces: [
      { x, y, mode: "lines", line: { color: `${INK.trace}90`, width: 1 }, hovertemplate },
      {
        x: column(feature),
        y: column("phase_deg"),
        mode: "markers",
        marker: { symbol: "triangle-up", color: INK.contact, size: 7 },
        hovertemplate,
      },
    ],
    x: {
      title: { text: FEATURES[feature].title },
      type: least > 0 && most > WIDE_RATIO * least ? "log" : "linear",
    },
    y: { title: { text: "Phase (degrees)" } },
  };
}

/**
 * A curve for each receiver or, against position, for each frequency; NaN parts them. A thousand markers
 * would take plotly ten times as long.
 * @param {keyof typeof FEATURES} feature
 * @param {Sections} sections
 */
function curves(feature, sections) {
  const [receivers, frequencies] = sections.phase_deg.shape;
  const acrossReceivers = feature === "x_m";
  const [count, length] = acrossReceivers ? [frequencies, receivers] : [receivers, frequencies];
  const x = [];
  const y = [];
  for (let curve = 0; curve < count; curve++) {
    for (let point = 0; point < length; point++) {
      const cell = acrossReceivers ? point * frequencies + curve : curve * frequencies + point;
      if (Number.isNaN(sections.phase_deg.data[cell])) continue;
      x.push(acrossReceivers ? sections.receiver_x_m.data[point] : sections[feature].data[cell]);
      y.push(sections.phase_deg.data[cell]);
    }
    x.push(Number.NaN);
    y.push(Number.NaN);
  }
  return { x, y };
}
