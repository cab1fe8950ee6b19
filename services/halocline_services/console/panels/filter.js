/** The ICA filter: its response over the live spectrum, what it hides from the maps, and learning a new one. */

import { badge, button, h, patch, row, table } from "../dom.js";
import { count, dateTime, fixed } from "../format.js";
import { Chart, verticalMark } from "../plot/chart.js";
import { INK } from "../plot/colours.js";
import { quantiles } from "../plot/scale.js";
import { command } from "../shell/toast.js";
import { alarmName, alarmPlace, facts } from "./alarm-text.js";
import { key, Panel } from "./panel.js";

/** @import { Contact, Filter, Spectrum, Tone } from "../data/api.js" */
/** @import { Scope } from "./panel.js" */

const HIDDEN_DB = -20; // learned lines pass at about 0 dB, and others lose 40 dB or more

/** @param {Scope} scope */
export function filterResponsePanel(scope) {
  const { app, sensor, signal } = scope;
  const channel = scope.app.channelNoun(scope.sensor);
  const panel = new Panel(scope, "filter-response", "Filter response and spectrum");
  const chart = new Chart(signal);
  panel.body.append(chart.element);
  panel.follow(`/api/sensors/${sensor}/spectrum`, (/** @type {Spectrum | null} */ spectrum) => {
    panel.caption(
      key("━", INK.trace, `mean of all ${channel}s`),
      key("━", INK.muted, `loudest ${channel}`),
      key("━", INK.waiting, "filter gain"),
      key("┆", INK.contact, "chosen contact's tonals"),
    );
    chart.show(spectrum && (() => figure(spectrum, app.selection(sensor).contact?.tonals_hz ?? [])));
  });
  return panel.element;
}

/**
 * @param {Spectrum} spectrum
 * @param {number[]} tonalsHz
 */
function figure({ bin_hz, level_db, peak_db, filter_db }, tonalsHz) {
  /** @type {(values: import("../data/api.js").NdArray | null, color: string, yaxis: string) => object} */
  const trace = (values, color, yaxis) => ({
    y: values?.data ?? [],
    x0: 0,
    dx: bin_hz,
    yaxis,
    mode: "lines",
    line: { color },
    hovertemplate: "%{x:.0f} Hz · %{y:.1f} dB<extra></extra>",
  });
  // The stop band of an anti-aliasing filter would flatten all the rest.
  const [quiet] = quantiles(level_db.data, 0.1);
  const [loudest] = quantiles((peak_db ?? level_db).data, 1);
  return {
    traces: [
      trace(peak_db, INK.muted, "y"),
      trace(level_db, INK.trace, "y"),
      trace(filter_db, INK.waiting, "y2"),
    ],
    x: { title: { text: "Frequency (Hz)" } },
    y: {
      title: { text: "Level (dB re 1 unit²/Hz)" },
      domain: [0, 0.56],
      range: [5 * Math.floor(quiet / 5 - 0.4), 5 * Math.ceil(loudest / 5 + 0.2)],
    },
    layout: {
      yaxis2: { title: { text: "Filter gain (dB)" }, domain: [0.6, 1], range: [-105, 8], anchor: "x" },
      shapes: tonalsHz.map((hz) => verticalMark(hz, INK.contact)),
    },
  };
}

/** @param {Scope} scope */
export function filterPanel(scope) {
  const { app, sensor, signal } = scope;
  const panel = new Panel(scope, "filter", "Filter in use");
  panel.body.classList.add("prose");
  /** @type {Filter | null} */
  let filter = null;
  panel.follow(
    `/api/sensors/${sensor}/filter`,
    (/** @type {Filter | null} */ newest) => {
      filter = newest;
      render();
    },
    { ages: false },
  );
  app.watch(render, signal);

  function render() {
    const learn = () => command(`/api/sensors/${sensor}/filter/learn`);
    const disabled = !app.canCommand || !app.isRunning(sensor) || Boolean(filter?.learning);
    if (app.source.live)
      patch(
        panel.controls,
        button(filter?.learning ? "Learning…" : "Learn from recent data", learn, {
          disabled,
          className: "primary",
        }),
      );
    if (!filter) return;
    const bands = filter.passbands_hz
      .map(([low, high]) => [...new Set([fixed(low), fixed(high)])].join("–"))
      .join(", ");
    const lines = filter.lines_hz.map((hz) => fixed(hz)).join(", ");
    patch(
      panel.body,
      facts({
        Version: String(filter.version),
        Since: `${dateTime(filter.time)} UTC`,
        Length: count(filter.taps.data.length, "tap"),
        "Lines learned": lines ? `${lines} Hz` : "none",
        Passes: filter.taps.data.length > 1 ? `${bands || "nothing"}${bands && " Hz"}` : "everything",
        "Not learned": filter.not_learned,
      }),
      h(
        "p",
        "hint",
        "The filter serves the maps alone. Alarms, lofargrams and evidence use unfiltered sound. " +
          "Learning listens to the feed for 8 s.",
      ),
    );
  }

  return panel.element;
}

/** @param {Scope} scope */
export function hiddenContactsPanel(scope) {
  const { app, sensor, signal } = scope;
  const panel = new Panel(scope, "hidden-contacts", "Contacts through the filter");
  panel.body.classList.add("scrolls");
  panel.body.tabIndex = 0;
  /** @type {Spectrum | null} */
  let spectrum = null;
  panel.follow(`/api/sensors/${sensor}/spectrum`, (/** @type {Spectrum | null} */ newest) => {
    spectrum = newest;
    render();
  });
  app.watch(render, signal);

  function render() {
    if (!spectrum) return;
    const { filter_db: gain, bin_hz: binHz } = spectrum;
    const contacts = app.contacts(sensor);
    panel.withhold(gain ? (contacts.length ? null : "No contacts.") : "This sensor has no filter yet.");
    if (!gain) return;
    const rows = contacts.map((contact) => {
      const { tone, text, detail } = passage(contact, gain.data, binHz);
      const className = contact === app.selection(sensor).contact ? "selected" : "";
      return row(
        { className, onclick: () => app.selectAlarm(contact) },
        alarmName(contact),
        alarmPlace(app, contact),
        badge(tone, text),
        h("span", "wraps", detail),
      );
    });
    patch(panel.body, table(["Contact", "Where", "In the maps", "Gain at its tonals"], rows));
  }

  return panel.element;
}

/**
 * @param {Contact} contact
 * @param {Float32Array | Float64Array} gainDb
 * @param {number} binHz
 * @returns {{tone: Tone, text: string, detail: string}}
 */
function passage({ tonals_hz: tonals, band_hz: band }, gainDb, binHz) {
  const inBand = gainDb.subarray(Math.round(band[0] / binHz), Math.round(band[1] / binHz) + 1);
  const broadbandDb =
    10 * Math.log10(Array.from(inBand).reduce((sum, db) => sum + 10 ** (db / 10), 0) / inBand.length);
  const gains = tonals.length ? tonals.map((hz) => gainDb[Math.round(hz / binHz)]) : [broadbandDb];
  const detail = gains
    .map((db, index) => `${tonals.length ? `${fixed(tonals[index])} Hz` : "broadband"} at ${fixed(db)} dB`)
    .join(" · ");
  const hidden = gains.filter((db) => db < HIDDEN_DB).length;
  if (!hidden) return { tone: "ok", text: "Shown", detail };
  return hidden === gains.length
    ? { tone: "fault", text: "Hidden", detail }
    : { tone: "contact", text: "Partly hidden", detail };
}
