/** For each frequency, the levels that given shares of the recorded minutes stayed under. */

import { fixed, significant } from "../format.js";
import { key, Panel } from "../panels/panel.js";
import { Axes } from "../plot/axes.js";
import { cellAt, spanOf } from "../plot/cells.js";
import { INK } from "../plot/colours.js";
import { frequencyTicks } from "../plot/long-term.js";
import { quantiles } from "../plot/scale.js";
import { Surface } from "../plot/surface.js";
import { NO_LEVELS } from "./long-term.js";

const MARGIN_DB = 3;

/**
 * @param {import("../panels/panel.js").Scope} scope
 * @param {import("../data/api.js").SpectralSummary | null} summary
 */
export function percentilesPanel(scope, summary) {
  const panel = new Panel(scope, "percentiles", "Level percentiles");
  if (!summary) {
    panel.withhold(NO_LEVELS);
    return panel.element;
  }
  const { percentiles, percentiles_db: table, mean_db: mean, unit } = summary;
  const edges = Array.from(summary.edges_hz.data, Math.log10);
  const bands = edges.length - 1;
  const curves = percentiles.map((_, index) => table.data.subarray(index * bands, (index + 1) * bands));
  const [lowest, highest] = quantiles([...table.data, ...mean.data], 0, 1);
  const surface = new Surface("Percentiles of level against frequency", draw, scope.signal);
  panel.body.append(surface.canvas);
  panel.caption(key("—", INK.trace, `${percentiles.join(", ")}% of minutes`), key("—", INK.contact, "mean"));

  function draw() {
    const plot = new Axes(surface, {
      x: { title: "Frequency (Hz)", range: spanOf(edges), ticks: frequencyTicks },
      y: { title: unit, range: [lowest - MARGIN_DB, highest + MARGIN_DB] },
    });
    const points = (/** @type {ArrayLike<number>} */ levels) =>
      Array.from(levels, (level, band) => plot.at((edges[band] + edges[band + 1]) / 2, level));
    plot.draw(() => {
      plot.grid();
      curves.forEach((curve, index) => {
        const isMedian = percentiles[index] === 50;
        surface.line(points(curve), isMedian ? INK.bright : INK.trace, { weight: isMedian ? 1.5 : 1 });
      });
      surface.line(points(mean.data), INK.contact);
    });
    plot.readout((logHz) => {
      const levels = curves.map(
        (curve, index) => `${percentiles[index]}%: ${fixed(curve[cellAt(edges, logHz)])}`,
      );
      return `${significant(10 ** logHz)} Hz · ${levels.join(" · ")}`;
    });
  }

  return panel.element;
}
