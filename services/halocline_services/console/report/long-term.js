/** The long-term spectral average, with a mark for each passage. What was not recorded stays hatched. */

import { h } from "../dom.js";
import { count, dateTime, duration, fixed, significant } from "../format.js";
import { key, Panel } from "../panels/panel.js";
import { Axes } from "../plot/axes.js";
import { cellAt, spanOf } from "../plot/cells.js";
import { INK, LEVEL } from "../plot/colours.js";
import { timeTicks } from "../plot/scale.js";
import { Surface } from "../plot/surface.js";
import { hatch } from "../plot/waterfall.js";

/** @import { Deployment, SpectralSummary } from "../data/api.js" */

const FEWEST_COLUMNS = 48; // a gap narrower than one of so many is too small to draw
const THINNEST_PX = 2;
export const NO_LEVELS = "No levels were measured.";

/**
 * For an axis of log₁₀ of frequency.
 * @param {import("../plot/scale.js").Range} range
 * @param {number} most
 */
export function frequencyTicks([low, high], most) {
  const factors = 3 * (high - low) <= most ? [1, 2, 5] : [1];
  return [1, 2, 3, 4, 5, 6]
    .flatMap((decade) => factors.map((factor) => factor * 10 ** decade))
    .map((hz) => ({ value: Math.log10(hz), label: hz < 1000 ? String(hz) : `${hz / 1000}k` }))
    .filter(({ value }) => value >= low && value <= high);
}

/**
 * @param {import("../panels/panel.js").Scope} scope
 * @param {Deployment} deployment
 * @param {(time: number) => void} showDay
 */
export function longTermPanel(scope, { long_term: summary, recorded, passages }, showDay) {
  const panel = new Panel(scope, "long-term", "Long-term spectral average");
  if (!summary) {
    panel.withhold(NO_LEVELS);
    return panel.element;
  }
  const { column_s: columnS, starts, levels_db: levels, unit } = summary;
  const edges = Array.from(summary.edges_hz.data, Math.log10);
  const [first, last] = [recorded.data[0], recorded.data.reduce((a, b) => Math.max(a, b))];
  const stretches = joined(recorded.data, Math.min(columnS, (last - first) / FEWEST_COLUMNS));
  const surface = new Surface("Level against time and frequency, with passages", draw, scope.signal);
  /** @type {Axes | undefined} */
  let axes;
  /** @type {OffscreenCanvas | undefined} */
  let picture;
  const vessels = passages.filter((passage) => passage[4]).length;
  panel.body.append(surface.canvas);
  panel.caption(
    key("▮", INK.contact, count(vessels, "vessel passage")),
    vessels < passages.length && key("▮", INK.muted, `${passages.length - vessels} other`),
    h("span", {}, `each column averages what was recorded in ${duration(columnS).replace(/ 0 \w+$/, "")}`),
    h("span", {}, "hatched: not recorded"),
  );
  surface.onPick(({ x }) => axes && showDay(axes.x.valueAt(x)));

  function draw() {
    if (!summary) return;
    const plot = new Axes(surface, {
      x: { title: "Time (UTC)", range: [first, last], ticks: (range, most) => timeTicks(range, most / 1.5) },
      y: { title: "Frequency (Hz)", range: spanOf(edges), ticks: frequencyTicks },
      colour: { title: unit, range: summary.range_db, colours: LEVEL },
      topRem: 1.1,
    });
    axes = plot;
    const { context, rem } = surface;
    if (picture?.width !== plot.width || picture.height !== plot.height)
      picture = paint(plot, summary, edges);
    plot.draw(() => {
      hatch(plot, plot.top);
      context.beginPath();
      for (const [start, end] of stretches) {
        const left = Math.min(plot.x.at(start), plot.right - THINNEST_PX);
        context.rect(left, plot.top, Math.max(THINNEST_PX, plot.x.at(end) - left), plot.height);
      }
      context.clip();
      if (picture) context.drawImage(picture, plot.left, plot.top);
    });
    // Marks on one pixel add up, so a busy day looks brighter than a quiet one.
    context.globalAlpha = Math.max(0.1, Math.min(1, plot.width / (3 * passages.length)));
    for (const [peak, , , , isVessel] of passages) {
      context.fillStyle = isVessel ? INK.contact : INK.muted;
      context.fillRect(plot.x.at(peak) - 1, plot.top - 0.9 * rem, 2, 0.7 * rem);
    }
    context.globalAlpha = 1;
    plot.readout((time, logHz) => {
      const column = starts.data.findLastIndex((start) => start <= time && time < start + columnS);
      const heard = column >= 0 && stretches.some(([start, end]) => start <= time && time <= end);
      const level = heard ? levels.data[column * levels.shape[1] + cellAt(edges, logHz)] : Number.NaN;
      const value = Number.isNaN(level) ? "not recorded" : `${fixed(level)} ${unit}`;
      return `${dateTime(time)} · ${significant(10 ** logHz)} Hz · ${value}`;
    });
  }

  return panel.element;
}

/**
 * @param {ArrayLike<number>} times starts and ends by turns, in order of the starts
 * @param {number} closedS gaps shorter than this are closed
 */
function joined(times, closedS) {
  /** @type {[number, number][]} */
  const stretches = [];
  for (let index = 0; index < times.length; index += 2) {
    const before = stretches.at(-1);
    if (before && times[index] - before[1] < closedS) before[1] = Math.max(before[1], times[index + 1]);
    else stretches.push([times[index], times[index + 1]]);
  }
  return stretches;
}

/**
 * Clear where there is no level.
 * @param {Axes} axes
 * @param {SpectralSummary} summary
 * @param {number[]} edges of its bands, on the y axis
 */
function paint({ x, y, left, top, width, height }, summary, edges) {
  const { starts, levels_db: levels, range_db: range } = summary;
  const image = new ImageData(width, height);
  const pixels = new Uint32Array(image.data.buffer);
  const bands = Array.from({ length: height }, (_, row) => cellAt(edges, y.valueAt(top + row + 0.5)));
  starts.data.forEach((start, column) => {
    const from = Math.max(0, Math.min(width - THINNEST_PX, Math.floor(x.at(start) - left)));
    const to = Math.min(
      width,
      Math.max(from + THINNEST_PX, Math.ceil(x.at(start + summary.column_s) - left)),
    );
    bands.forEach((band, row) => {
      const fraction = (levels.data[column * levels.shape[1] + band] - range[0]) / (range[1] - range[0]);
      if (!Number.isNaN(fraction)) pixels.fill(LEVEL.pixel(fraction), row * width + from, row * width + to);
    });
  });
  const picture = new OffscreenCanvas(width, height);
  picture.getContext("2d")?.putImageData(image, 0, 0);
  return picture;
}
