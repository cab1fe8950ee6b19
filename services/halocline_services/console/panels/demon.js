/** The chosen beam's envelope spectrum, in which a propeller's shaft and blade rates stand out. */

import { fixed } from "../format.js";
import { Chart, verticalMark } from "../plot/chart.js";
import { INK } from "../plot/colours.js";
import { quantiles } from "../plot/scale.js";
import { Panel } from "./panel.js";

const LEAST_HEADROOM_DB = 12; // so that plain noise is not stretched into peaks

/** @param {import("./panel.js").Scope} scope */
export function demonPanel(scope) {
  const { app, sensor, signal } = scope;
  const panel = new Panel(scope, "demon", "DEMON spectrum");
  const chart = new Chart(signal);
  panel.body.append(chart.element);
  panel.follow(
    () => app.beamPath(sensor, "demon"),
    (/** @type {import("../data/api.js").Demon | null} */ demon) => {
      const { contact } = app.selection(sensor);
      const rates = Object.entries({ shaft: contact?.shaft_rate_hz, blade: contact?.blade_rate_hz }).flatMap(
        ([name, hz]) => (hz ? { name, hz } : []),
      );
      if (demon)
        panel.caption(
          [app.channelName(sensor), ...rates.map(({ name, hz }) => `${name} ${fixed(hz, 1)} Hz`)].join(" · "),
        );
      chart.show(demon && (() => figure(demon, rates)));
    },
  );
  return panel.element;
}

/**
 * @param {import("../data/api.js").Demon} demon
 * @param {{name: string, hz: number}[]} rates
 */
function figure({ frequency_hz, level_db }, rates) {
  const [median, highest] = quantiles(level_db.data, 0.5, 1);
  const top = 5 * Math.ceil(Math.max(highest + 1, median + LEAST_HEADROOM_DB) / 5);
  return {
    traces: [
      {
        x: frequency_hz.data,
        y: level_db.data,
        mode: "lines",
        line: { color: INK.trace },
        hovertemplate: "%{x:.2f} Hz · %{y:.1f} dB<extra></extra>",
      },
    ],
    x: { title: { text: "Modulation frequency (Hz)" } },
    y: { title: { text: "Level (dB)" }, range: [Math.round(median) - 6, top] },
    layout: {
      shapes: rates.map(({ name, hz }) =>
        verticalMark(hz, INK.contact, `${name === "blade" ? "" : "<br>"} ${name}`),
      ),
    },
  };
}
