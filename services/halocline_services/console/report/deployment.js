/** A deployment at a glance: its long-term spectral average, its calendar, its levels and any day's passages. */

import { button, h, patch, row, table } from "../dom.js";
import { clock, count, dateTime, duration, fixed, words } from "../format.js";
import { calendarPanel, DAY_S } from "./calendar.js";
import { longTermPanel } from "./long-term.js";
import { percentilesPanel } from "./percentiles.js";

/** @import { Alarm, Deployment } from "../data/api.js" */

/**
 * @param {import("../panels/panel.js").Scope} scope
 * @param {Deployment} deployment
 * @param {(alarm: Alarm) => void} choose
 */
export function deploymentView(scope, deployment, choose) {
  const { app, sensor } = scope;
  const day = h("section", { className: "panel day", ariaLabel: "Passages of the day", hidden: true });
  const inDetail = new Map(app.contacts(sensor).map((contact) => [contact.passage, contact]));

  /** @param {number} time */
  function showDay(time) {
    const start = Math.floor(time / DAY_S) * DAY_S;
    const rows = deployment.passages.flatMap(([peak, heardS, level, snr, , what, file, offsetS], index) => {
      if (peak < start || peak >= start + DAY_S) return [];
      const alarm = inDetail.get(index);
      const loudness = level === null ? `${fixed(snr)} dB over the noise` : `${fixed(level)} dB re 1 µPa`;
      const details = alarm && button("Details", () => choose(alarm));
      return row(
        {},
        clock(peak),
        duration(heardS),
        loudness,
        words(what),
        `${duration(offsetS)} into ${file}`,
        details,
      );
    });
    const recorded = deployment.hours.starts.data.some((hour) => hour >= start && hour < start + DAY_S);
    const found = recorded ? count(rows.length, "passage") : "nothing was recorded";
    const headings = ["Loudest (UTC)", "Heard for", "Level", "What", "Loudest in file", "More"];
    day.hidden = false;
    patch(
      day,
      h("header", {}, h("h2", {}, dateTime(start).slice(0, -9) || "Undated"), h("span", "caption", found)),
      rows.length > 0 && h("div", { className: "scrolls", tabIndex: 0 }, table(headings, rows)),
    );
    day.scrollIntoView({ block: "nearest" });
  }

  return h(
    "div",
    "view deployment",
    longTermPanel(scope, deployment, showDay),
    calendarPanel(scope, deployment, showDay),
    percentilesPanel(scope, deployment.long_term),
    day,
  );
}
