/** The chart of the site, now or at an earlier time, and under it what AIS says of each sensor. */

import { badge, button, choice, h, patch, row, table } from "../dom.js";
import { count, dateTime, fixed, latitudeLongitude, signed, unixSeconds } from "../format.js";
import { motion, where } from "../kinds/track.js";
import { INK } from "../plot/colours.js";
import { SeaView } from "../plot/sea-view.js";
import { distance, placeOf, SEA_INK, SiteDrawing } from "../plot/site-drawing.js";
import { Surface } from "../plot/surface.js";
import { key, Panel } from "./panel.js";

/** @import { App } from "../app.js" */
/** @import { Model, Update } from "../data/api.js" */
/** @import { TrackAlarm } from "../kinds/track.js" */
/** @import { Place } from "../plot/sea-view.js" */
/** @import { Chart } from "../plot/site-drawing.js" */
/** @import { Scope } from "./panel.js" */
/** @typedef {(chart: Chart | null, detail?: string) => void} Show */

const SPANS = { 600: "10 min", 3600: "1 h", 86400: "24 h" };
const STEP_S = 5; // as often as charts are kept
const AIS = { off: "no AIS is set up", heard: "AIS is received", silent: "AIS IS SILENT" };

/** @param {App} app */
export const hasChart = (app) => Boolean(app.health?.services.some(({ name }) => name === "tracks"));

/** @param {App} app */
const trackAlarms = (app) =>
  /** @type {(TrackAlarm & {clearest_time?: string})[]} */ (
    /** @type {{kind: string}[]} */ (app.alarms).filter(({ kind }) => kind === "track")
  );

/** @param {App} app */
const chosenTrack = (app) => trackAlarms(app).find(({ id }) => id === app.route.alarm);

/** @param {Scope} scope */
export function sitePanels(scope) {
  const { app, signal } = scope;
  const panel = new Panel(scope, "site-chart", "Chart");
  const checks = h("section", {
    className: "panel site-checks scrolls",
    ariaLabel: "Sensors against AIS",
    tabIndex: 0,
  });
  const banner = h("p", { className: "frozen", hidden: true });
  /** @type {Chart | null} */
  let chart = null;
  /** @type {Model<"SiteLayers"> | null} */
  let layers = null;
  /** @type {Map<number, Place[]>} The corners of each track's path. The fit only ever widens to them. */
  const reached = new Map();
  const surface = new Surface("Chart of the site; its tracks are listed with the alarms", draw, signal);
  const view = new SeaView(surface);
  const drawing = new SiteDrawing(surface, view);
  const markAt = (/** @type {import("../plot/surface.js").Point} */ point) =>
    drawing.marks.findLast((mark) => distance(mark.point, point) < 1.5 * surface.rem);

  function draw() {
    if (!chart) return;
    if (view.isFitted) {
      for (const vessel of chart.tracks)
        widen(reached, vessel.track_number, [...placeOf(vessel), ...vessel.possible_positions]);
      const zones = layers?.zones.flatMap(({ rings }) => rings.flat()) ?? [];
      const tracks = chart.tracks.flatMap((vessel) => reached.get(vessel.track_number) ?? []);
      view.fit([...chart.sensors.flatMap(placeOf), ...zones, ...tracks]);
    }
    drawing.draw(chart, layers, chosenTrack(app)?.track_number);
    if (!surface.pointer) return;
    const { text, vessel } = markAt(surface.pointer) ?? {
      text: latitudeLongitude(...view.place(surface.pointer)),
    };
    const readout = [text, vessel && where(vessel), vessel && motion(vessel)].filter(Boolean).join(" · ");
    surface.tag(readout, { x: surface.width, y: surface.height - surface.rem }, INK.bright);
  }

  /** @type {Show} */
  function show(given, detail) {
    chart = given ?? (detail === "Loading…" ? chart : null);
    panel.withhold(chart ? null : (detail ?? ""));
    if (chart) {
      const dark = chart.tracks.filter((vessel) => vessel.dark).length;
      const dropped = chart.ais_dropped ? ` (${count(chart.ais_dropped, "bad sentence")})` : "";
      panel.caption(
        h("strong", {}, count(chart.tracks.length, "track")),
        dark > 0 && h("b", "dark-count", `${dark} DARK`),
        h("span", {}, `${count(chart.ships.mmsi.length, "AIS ship")} · ${AIS[chart.ais]}${dropped}`),
      );
      patch(checks, checksTable(chart));
    }
    markAge();
    surface.redraw();
  }

  const slider = h("input", { type: "range", ariaLabel: "Time shown" });
  const footer = h("footer", "time-scroll");
  const isPast = () => slider.valueAsNumber < Number(slider.max);

  function markAge() {
    const stopped = app.health?.services.find(({ name }) => name === "tracks")?.problem;
    const outdated =
      app.lostAt !== null
        ? "Connection lost"
        : stopped
          ? "Not updating"
          : !chart?.watching && "No sensor data";
    const cause = app.source.live && (isPast() ? "The past" : outdated);
    banner.hidden = !(chart && cause);
    panel.element.classList.toggle("outdated", Boolean(cause) && !isPast());
    if (chart && cause) patch(banner, `${cause} · chart from ${dateTime(chart.time)}`);
  }

  surface.onPick((point) => {
    const alarm = trackAlarms(app).find((one) => one.track_number === markAt(point)?.vessel?.track_number);
    app.navigate({ alarm: alarm?.id ?? "" });
  });
  const refit = () => {
    view.isFitted = true;
    reached.clear();
    surface.redraw();
  };
  panel.controls.append(
    button("−", () => view.zoom(1 / 1.5), { ariaLabel: "Zoom out" }),
    button("+", () => view.zoom(1.5), { ariaLabel: "Zoom in" }),
    button("Fit", refit),
  );
  const legend = h(
    "div",
    "legend",
    key("◆", SEA_INK.dark, "dark: no AIS ship explains it"),
    key("●", SEA_INK.known, "matched to AIS"),
    key("●", INK.contact, "not yet known"),
    key("△", SEA_INK.ship, "AIS ship"),
  );
  panel.body.append(surface.canvas, legend, banner, footer);
  app.follow(
    "/api/site/layers",
    (/** @type {Update<Model<"SiteLayers">>} */ { data }) => {
      layers = data;
      surface.redraw();
    },
    signal,
  );
  (app.source.live ? scrollLive : scrollReport)(scope, slider, footer, show);
  app.watch(() => {
    markAge();
    surface.redrawFor(app.route.alarm);
  }, signal);
  return [panel.element, checks];
}

/**
 * @param {Map<number, Place[]>} reached
 * @param {number} number
 * @param {Place[]} places
 */
function widen(reached, number, places) {
  const all = [...(reached.get(number) ?? []), ...places];
  const corner = (/** @type {(...values: number[]) => number} */ pick) =>
    /** @type {Place} */ ([0, 1].map((axis) => pick(...all.map((place) => place[axis]))));
  if (all.length) reached.set(number, [corner(Math.min), corner(Math.max)]);
}

/**
 * The slider counts seconds before the newest chart. A time that is chosen stays as the present moves on.
 * @param {Scope} scope
 * @param {HTMLInputElement} slider
 * @param {HTMLElement} footer
 * @param {Show} show
 */
function scrollLive({ app, signal }, slider, footer, show) {
  /** @type {number | null} */
  let past = null;
  /** @type {Update<Chart>} */
  let newest = { data: null };
  let span = "600";
  const controls = h("span", "controls");
  const choose = (/** @type {number | null} */ time) => {
    past = time;
    update();
    if (past === null) show(newest.data, newest.detail);
    app.changed();
  };
  function update() {
    const now = newest.data?.time ?? 0;
    Object.assign(slider, { min: -span, max: 0, step: STEP_S });
    slider.valueAsNumber = past === null ? 0 : Math.min(past - now, -STEP_S);
    const chooseSpan = (/** @type {string} */ value) => {
      span = value;
      update();
    };
    patch(
      controls,
      h("time", {}, now ? dateTime(past ?? now) : ""),
      choice("How far back the slider reaches", SPANS, span, chooseSpan),
      button("Now", () => choose(null), { ariaPressed: String(past === null) }),
    );
  }
  slider.oninput = () =>
    choose(slider.valueAsNumber ? (newest.data?.time ?? 0) + slider.valueAsNumber : null);
  footer.append(slider, controls);
  const hear = (/** @type {Update<Chart>} */ given) => {
    newest = given;
    update();
    if (past === null) show(given.data, given.detail);
  };
  const hearPast = (/** @type {Update<Model<"PastChart">>} */ { data, detail }) =>
    past !== null && show(data?.chart ?? null, detail);
  app.follow("/api/site/chart", hear, signal);
  app.follow(
    () => (past === null ? null : `/api/site/chart/past?time=${Math.round(past)}`),
    hearPast,
    signal,
  );
}

/**
 * It starts at the busiest chart, and goes to a track's worst moment when that is chosen.
 * @param {Scope} scope
 * @param {HTMLInputElement} slider
 * @param {HTMLElement} footer
 * @param {Show} show
 */
function scrollReport({ app, signal }, slider, footer, show) {
  /** @type {Chart[]} */
  let charts = [];
  const time = h("time");
  const go = (/** @type {number} */ index) => {
    slider.valueAsNumber = index;
    patch(time, charts[index] && dateTime(charts[index].time));
    show(charts[index] ?? null, "No sensor with a position was judged.");
  };
  const best = (/** @type {(chart: Chart) => number} */ score) => {
    const scores = charts.map(score);
    return scores.lastIndexOf(Math.max(...scores));
  };
  slider.oninput = () => go(slider.valueAsNumber);
  footer.append(slider, time);
  app.follow(
    "/api/site/charts",
    (/** @type {Update<Chart[]>} */ { data }) => {
      charts = data ?? [];
      slider.max = String(charts.length - 1);
      go(
        best(({ tracks }) =>
          tracks.reduce((sum, one) => sum + 1 + Number(one.dark) + one.rules_broken.length, 0),
        ),
      );
    },
    signal,
  );
  let chosen = chosenTrack(app);
  app.watch(() => {
    const [before, alarm] = [chosen, chosenTrack(app)];
    chosen = alarm;
    if (!alarm || alarm === before) return;
    const has = (/** @type {Chart} */ chart) =>
      chart.tracks.some((one) => one.track_number === alarm.track_number);
    const worst = unixSeconds(alarm.clearest_time ?? alarm.time);
    go(best((chart) => -Math.abs(chart.time - worst) - (has(chart) ? 0 : 1e9)));
  }, signal);
}

/** @param {Chart} chart */
function checksTable({ sensors }) {
  const rows = sensors.map((sensor) => {
    const { bearing_bias_deg: bias, bearing_bias_sd_deg: sd, hearing_range_m: range } = sensor;
    const text = bias === null ? "" : `${signed(bias, 1)} ± ${fixed(sd ?? 0, 1)}°`;
    const isOff = Math.abs(bias ?? 0) > 1 + 2 * (sd ?? 0);
    return row(
      {},
      sensor.id,
      latitudeLongitude(sensor.latitude_deg, sensor.longitude_deg),
      sensor.heading_deg === null ? "not given: north" : `${fixed(sensor.heading_deg, 1)}°`,
      isOff ? badge("fault", `${text}: check its heading`) : text,
      range !== null && `${fixed(range)} m (${count(sensor.ships_heard, "ship")})`,
    );
  });
  return table(["Sensor", "Position", "Heading", "Bearing bias against AIS", "Hears AIS ships to"], rows);
}
