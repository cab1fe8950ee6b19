/** The last second of filtered samples as a 3-D cloud: colour is uncertainty, and rings are flagged samples. */

import { h } from "../dom.js";
import { drawColourBar } from "../plot/axes.js";
import { INK, POINTS } from "../plot/colours.js";
import { Orbit } from "../plot/orbit.js";
import { quantiles, Scale, steadyLimit, steadyRange } from "../plot/scale.js";
import { Surface } from "../plot/surface.js";
import { key, Panel } from "./panel.js";

/** @import { NeuroScaleMap } from "../data/api.js" */

const SHADES = 12;
const MOST_RINGS = 150; // the most novel; more would hide the cloud

/** @param {import("./panel.js").Scope} scope */
export function neuroScalePanel(scope) {
  const panel = new Panel(scope, "neuroscale", "NeuroScale");
  const surface = new Surface("3-D NeuroScale cloud", draw, scope.signal);
  const orbit = new Orbit(surface, `neuroscale ${scope.sensor}`);
  panel.body.append(surface.canvas);
  /** @type {NeuroScaleMap["points"]["data"] | undefined} */
  let points;
  /** @type {number[][]} Sample numbers, from the most certain shade to the least. */
  let shades = [];
  /** @type {number[]} */
  let flagged = [];
  let radius = 0;
  /** @type {import("../plot/scale.js").Range} */
  let sdRange = [0, 0];

  panel.follow(`/api/sensors/${scope.sensor}/maps/neuroscale`, (/** @type {NeuroScaleMap | null} */ map) => {
    points = map?.points.data;
    if (map) sort(map);
    surface.redraw();
  });

  /** @param {NeuroScaleMap} map */
  function sort(map) {
    const novelty = map.novelty.data;
    const sd = map.variance.data.map(Math.sqrt);
    radius = steadyLimit(radius, quantiles(map.points.data.map(Math.abs), 0.998)[0] || 1);
    const [least, most] = quantiles(sd, 0.005, 0.995);
    sdRange = steadyRange(sdRange, [least, most]);
    const shade = new Scale(sdRange, [0, SHADES]);
    shades = Array.from({ length: SHADES }, () => []);
    flagged = [];
    sd.forEach((value, sample) => {
      shades[Math.max(0, Math.min(SHADES - 1, Math.floor(shade.at(value))))].push(sample);
      if (novelty[sample] > map.novelty_threshold) flagged.push(sample);
    });
    flagged.sort((a, b) => novelty[b] - novelty[a]);
    const metric = map.dissimilarity === "kl" ? "KL" : "Euclidean";
    panel.caption(h("span", {}, metric), key("○", INK.contact, `${flagged.length} of ${sd.length} flagged`));
  }

  function draw() {
    const xyz = points;
    if (!xyz) return;
    const { context, rem } = surface;
    const project = orbit.drawBox(["y₁", "y₂", "y₃"], [-radius, radius], surface.width - 4.5 * rem);
    const place = (/** @type {number} */ sample) =>
      project(xyz[3 * sample] / radius, xyz[3 * sample + 1] / radius, xyz[3 * sample + 2] / radius);
    context.globalAlpha = 0.7;
    shades.forEach((samples, shade) => {
      const size = rem * (0.09 + (0.09 * shade) / SHADES);
      context.fillStyle = POINTS.css((shade + 0.5) / SHADES);
      for (const sample of samples) {
        const { x, y } = place(sample);
        context.fillRect(x - size / 2, y - size / 2, size, size);
      }
    });
    context.globalAlpha = 1;
    for (const sample of flagged.slice(0, MOST_RINGS))
      surface.marker(place(sample), 0.2, INK.contact, { hollow: true });
    drawColourBar(
      surface,
      { title: "Uncertainty (σ, map units)", range: sdRange, colours: POINTS },
      rem,
      surface.height - 1.5 * rem,
    );
  }

  return panel.element;
}
