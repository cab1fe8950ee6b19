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
    if (som) panel.caption(key("●", INK.trace, "data"), key("▲", INK.contact, "virtual sensors"));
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
  const y = sections.phase_deg.data;
  const frequencies = sections.frequency_hz.data.length;
  const x =
    feature === "x_m"
      ? y.map((_, cell) => sections.receiver_x_m.data[Math.floor(cell / frequencies)])
      : sections[feature].data;
  const [least, most] = quantiles(x, 0, 1);
  const hovertemplate = "%{x:.4~g} · %{y:.2f}°<extra></extra>";
  return {
    traces: [
      { x, y, mode: "markers", marker: { color: `${INK.trace}a0`, size: 3.5 }, hovertemplate },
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
