/** One beam's spectrum against time, with a harmonic cursor. */

import { button, h } from "../dom.js";
import { clock, duration, fixed, significant } from "../format.js";
import { Axes } from "../plot/axes.js";
import { INK } from "../plot/colours.js";
import { Surface } from "../plot/surface.js";
import { Waterfall } from "../plot/waterfall.js";
import { alarmNumber } from "./alarm-text.js";
import { listenControls } from "./listen.js";
import { followPastAlarm, markAlarmTimes, pastSpan } from "./look-back.js";
import { key, Panel } from "./panel.js";

/** @import { Lofargram } from "../data/api.js" */
/** @import { Range } from "../plot/scale.js" */

const RECORD_S = 120;
const NARROWEST_HZ = 20;
const MOST_HARMONICS = 40;
const LINE_DB = 3; // a column that averages this much holds a line

/**
 * Averaged rows have less noise, so weaker lines can be let through.
 * @returns {Waterfall<Lofargram>}
 */
export const lofargramWaterfall = () =>
  new Waterfall(RECORD_S, (averagedS) => (averagedS > 1 ? [-1, 11] : [2, 14]));

/**
 * @param {Surface} surface
 * @param {Waterfall<Lofargram>} waterfall
 * @param {{band?: Range, spanS: number, tonalsHz?: number[], overlay?: (axes: Axes) => void}} options
 */
export function drawLofargram(surface, waterfall, { band, spanS, tonalsHz = [], overlay }) {
  if (!waterfall.newest || !waterfall.rows.length) return undefined;
  const { bin_hz: binHz, level_unit: unit } = waterfall.newest;
  const axes = new Axes(surface, {
    x: { title: "Frequency (Hz)", range: band ?? wholeBand(waterfall) },
    y: waterfall.timeAxis(spanS),
    colour: waterfall.colourAxis(unit),
    leftRem: 5.8,
    topRem: overlay ? 2.1 : 1,
  });
  axes.draw(() => waterfall.paint(axes, binHz, false));
  for (const x of tonalsHz.map((hz) => axes.x.at(hz))) {
    if (axes.contains({ x, y: axes.top }))
      surface.marker({ x, y: axes.top - 0.4 * surface.rem }, 0.34, INK.contact, { sides: 3 });
  }
  overlay?.(axes);
  axes.readout((hz, time) => `${fixed(hz, 1)} Hz · ${clock(time)}`);
  return axes;
}

/** @param {import("./panel.js").Scope} scope */
export function lofargramPanel(scope) {
  const { app, sensor, signal } = scope;
  const panel = new Panel(scope, "lofargram", "Lofargram");
  const waterfall = lofargramWaterfall();
  /** @type {Axes | undefined} */
  let axes;
  const surface = new Surface("Level against frequency and time in the chosen beam", draw, signal);
  surface.canvas.title = "Click to set the harmonic cursor; scroll to zoom; drag to pan";
  const pastAlarm = followPastAlarm(scope, () => app.changed());
  const cursor = h("input", { type: "number", min: "1", step: "any", placeholder: "off" });
  cursor.oninput = () => app.navigate({ sensor, cursor: cursor.validity.valid ? cursor.value : "" });
  const zoomButtons = h(
    "span",
    "choice",
    button("−", () => zoom(1 / 2), { ariaLabel: "Zoom out" }),
    button("+", () => zoom(2), { ariaLabel: "Zoom in" }),
  );
  panel.body.append(
    surface.canvas,
    h(
      "footer",
      {},
      h("label", {}, "Harmonic cursor", cursor, "Hz"),
      zoomButtons,
      app.source.live && listenControls(scope),
    ),
  );

  panel.follow(
    () => app.beamPath(sensor, "lofargram") + (pastSpan(app)?.path ?? ""),
    (/** @type {Lofargram | null} */ rows) => {
      waterfall.add(rows);
      if (!rows && !app.source.live)
        panel.withhold("A report keeps the lofargrams of its strongest contacts. Choose one.");
      update();
      surface.redraw();
    },
    { grows: true, ages: () => !pastSpan(app) },
  );
  app.watch(update, signal);
  surface.onPick((point) => {
    if (axes?.contains(point)) app.navigate({ sensor, cursor: nearestLine(axes, point.x).toFixed(1) });
  });
  surface.onZoom((factor, point) => zoom(factor, axes?.x.valueAt(point.x)));
  surface.onDrag((dx) => {
    const [low, high] = band();
    if (axes) showBand(low - dx / axes.x.pixelsPerUnit, high - low);
  });

  /** @returns {Range} */
  function band() {
    const [low, high] = (app.routeOf(sensor).band ?? "").split("-").map(Number);
    return low >= 0 && high >= low + 1 && high <= wholeBand(waterfall)[1] + 1
      ? [low, high]
      : wholeBand(waterfall);
  }

  /**
   * @param {number} low
   * @param {number} width
   */
  function showBand(low, width) {
    const top = wholeBand(waterfall)[1];
    const start = Math.max(0, Math.min(low, top - width));
    const wanted = width >= top ? "" : `${start.toFixed(1)}-${(start + width).toFixed(1)}`;
    if (wanted !== (app.routeOf(sensor).band ?? "")) app.navigate({ sensor, band: wanted });
  }

  /**
   * @param {number} factor
   * @param {number} [aboutHz]
   */
  function zoom(factor, aboutHz) {
    const [low, high] = band();
    const about = aboutHz ?? Math.min(high, Math.max(low, cursorHz()));
    const width = Math.max(NARROWEST_HZ, (high - low) / factor);
    showBand(about - ((about - low) * width) / (high - low), width);
  }

  /**
   * A pixel spans several hertz, too coarse for a tenth harmonic, so a click takes the nearest line.
   * @param {Axes} plot
   * @param {number} x
   */
  function nearestLine(plot, x) {
    const [clicked, binHz] = [plot.x.valueAt(x), waterfall.newest?.bin_hz ?? 1];
    const reach = (0.3 * surface.rem) / plot.x.pixelsPerUnit;
    const tonals = shownContact()?.tonals_hz ?? [];
    const seen = waterfall
      .peaks((clicked - reach) / binHz, (clicked + reach) / binHz, LINE_DB)
      .map((column) => column * binHz)
      .filter((hz) => tonals.every((tonal) => Math.abs(tonal - hz) > 1.5 * binHz));
    const apart = (/** @type {number} */ hz) => Math.abs(hz - clicked);
    const near = [...tonals, ...seen].filter((hz) => apart(hz) <= reach);
    return near.sort((a, b) => apart(a) - apart(b))[0] ?? clicked;
  }

  function shownContact() {
    const alarm = pastAlarm();
    return alarm?.kind === "sonar_contact" && alarm.sensor === sensor ? alarm : app.selection(sensor).contact;
  }

  /** 0 unless it is within the band. */
  function cursorHz() {
    const hz = Number(app.routeOf(sensor).cursor);
    return hz >= 1 && hz <= wholeBand(waterfall)[1] ? hz : 0;
  }

  function update() {
    const contact = shownContact();
    const rowS = pastSpan(app) && waterfall.newest?.averaged_s;
    const subject =
      contact && !app.source.live ? `following contact ${alarmNumber(contact)}` : app.channelName(sensor);
    panel.caption(
      h("strong", {}, subject),
      rowS ? h("span", {}, `means of ${duration(rowS)}`) : "",
      contact && key("▼", INK.contact, `tonals of contact ${alarmNumber(contact)}`),
    );
    if (waterfall.rows.length) cursor.max = String(wholeBand(waterfall)[1]);
    if (document.activeElement !== cursor) cursor.value = String(cursorHz() || "");
    surface.redrawFor(
      app.isRunning(sensor),
      contact?.id,
      app.routeOf(sensor).band,
      app.routeOf(sensor).cursor,
    );
  }

  function draw() {
    axes = drawLofargram(surface, waterfall, {
      band: band(),
      spanS:
        pastSpan(app)?.spanS ?? waterfall.fittingSpanS(app.isRunning(sensor) ? [RECORD_S / 2, RECORD_S] : []),
      tonalsHz: shownContact()?.tonals_hz,
      overlay: (plot) => {
        drawHarmonics(plot, cursorHz());
        markAlarmTimes(plot, pastAlarm());
      },
    });
  }

  return panel.element;
}

/**
 * @param {Waterfall<Lofargram>} waterfall
 * @returns {Range}
 */
function wholeBand(waterfall) {
  return [0, Math.max(1, waterfall.columns - 1) * (waterfall.newest?.bin_hz ?? 1)];
}

/**
 * @param {Axes} axes
 * @param {number} fundamentalHz
 */
function drawHarmonics(axes, fundamentalHz) {
  const { surface } = axes;
  let freeFrom = 0;
  for (let harmonic = 1; fundamentalHz > 0 && harmonic <= MOST_HARMONICS; harmonic++) {
    const x = axes.x.at(harmonic * fundamentalHz);
    if (!axes.contains({ x, y: axes.top })) continue;
    axes.vertical(harmonic * fundamentalHz, `${INK.selected}80`, true);
    if (x < freeFrom) continue;
    const label = harmonic === 1 ? `${significant(fundamentalHz, 5)} Hz` : `×${harmonic}`;
    surface.text(label, x, axes.top - 1.3 * surface.rem, { colour: INK.selected });
    freeFrom = x + (harmonic === 1 ? 3 : 2) * surface.rem;
  }
}
