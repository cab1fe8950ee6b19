/** The long-term spectral average of a deployment. */

import { h } from "../dom.js";
import { count, duration } from "../format.js";
import { key, Panel } from "../panels/panel.js";
import { INK } from "../plot/colours.js";
import { LongTermPlot } from "../plot/long-term.js";

/** @import { Deployment } from "../data/api.js" */

const FEWEST_COLUMNS = 48; // a gap narrower than one of so many is too small to draw
export const NO_LEVELS = "No levels were measured.";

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
  const { column_s: columnS } = summary;
  const [first, last] = [recorded.data[0], recorded.data.reduce((a, b) => Math.max(a, b))];
  const stretches = joined(recorded.data, Math.min(columnS, (last - first) / FEWEST_COLUMNS));
  const plot = new LongTermPlot("Level against time and frequency, with passages", scope.signal);
  plot.show({ summary, span: [first, last], stretches, passages: passages.map((one) => [one[0], one[4]]) });
  const vessels = passages.filter((passage) => passage[4]).length;
  panel.body.append(plot.surface.canvas);
  panel.caption(
    key("▮", INK.contact, count(vessels, "vessel passage")),
    vessels < passages.length && key("▮", INK.muted, `${passages.length - vessels} other`),
    h("span", {}, `each column averages what was recorded in ${duration(columnS).replace(/ 0 \w+$/, "")}`),
    h("span", {}, "hatched: not recorded"),
  );
  plot.onPick(showDay);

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
