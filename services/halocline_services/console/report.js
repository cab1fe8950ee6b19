/** The page that `halocline analyze --report` writes: each deployment at a glance, the alarms, then the pictures. */

import { App } from "./app.js";
import { StoredSource } from "./data/stored.js";
import { fill, h } from "./dom.js";
import { dateTime, duration } from "./format.js";
import { originTag } from "./panels/alarm-text.js";
import { sensorFormat } from "./panels/sensor-card.js";
import { sitePanels } from "./panels/site-chart.js";
import { alarmTable } from "./report/alarm-table.js";
import { deploymentView } from "./report/deployment.js";
import { situationStrip } from "./shell/situation.js";
import { VIEWS } from "./shell/views.js";

/** @import { Alarm, Sensor } from "./data/api.js" */

const PAPER_PX = 690; // A4 or Letter, within the margins
const PRINT_ZOOM = 0.68;
const OPEN_FEEDS = 4; // the others are drawn when they are opened

const source = new StoredSource(await (await unpacked("stored")).arrayBuffer());
const app = new App(source);
const sensors = app.sensors ?? [];
/** @type {Promise<unknown> | undefined} */
let plotly;
const table = alarmTable(app, source, choose);
const feeds = new Map(
  sensors
    .filter((sensor) => sensor.id !== "system")
    .filter((sensor) => !sensor.in_excerpts || app.contacts(sensor.id).length)
    .map((sensor, index) => [sensor.id, feedSection(sensor, index < (sensor.in_excerpts ? 1 : OPEN_FEEDS))]),
);
const pictures = h("div", {}, ...feeds.values());
const chart =
  source.value("/api/site/charts") &&
  h("div", "view site", ...sitePanels({ app, sensor: "", signal: new AbortController().signal }));
app.watch(() => source.showAlarm(app.route.alarm));
fill(
  document.body,
  h("header", "top-bar", h("h1", {}, "Halocline"), h("span", "subject", document.title)),
  situationStrip(app),
  h("main", {}, warnings(), chart, ...deployments(), table, pictures),
);

addEventListener("beforeprint", keepPicturesInShape);

/** Nothing is redrawn for paper, so each picture keeps the size that it has on the screen, and is scaled. */
function keepPicturesInShape() {
  for (const stage of document.querySelectorAll(".stage:has(canvas, .chart)")) {
    if (!(stage instanceof HTMLElement && stage.clientWidth)) continue;
    const zoom = Math.min(PRINT_ZOOM, PAPER_PX / stage.clientWidth);
    stage.style.cssText = `--width: ${stage.clientWidth}px; --height: ${stage.clientHeight}px; --zoom: ${zoom}`;
  }
}

/** @param {string} id of a script element that holds gzip as base64 */
async function unpacked(id) {
  const packed = await fetch(`data:application/gzip;base64,${document.getElementById(id)?.textContent}`);
  return new Response(packed.body?.pipeThrough(new DecompressionStream("gzip")));
}

/** It takes longer than all the rest, so the top of the page is drawn without it. */
async function loadPlotly() {
  const src = URL.createObjectURL(await (await unpacked("plotly")).blob());
  await new Promise((onload) => document.head.append(h("script", { src, onload })));
}

/**
 * Puts the alarm's feed under the table, and folds the others away.
 * @param {Alarm} alarm
 */
function choose(alarm) {
  app.selectAlarm(alarm);
  if (chart && String(alarm.kind) === "track") return chart.scrollIntoView();
  for (const [id, section] of feeds) section.open = id === alarm.sensor;
  const chosen = feeds.get(alarm.sensor);
  if (chosen && pictures.firstChild !== chosen) pictures.prepend(chosen);
  table.scrollIntoView();
}

function warnings() {
  const lines = sensors.flatMap(({ id, reason, warnings = [] }) =>
    [...new Set([reason, ...warnings])].map((text) => text && h("li", {}, `${id}: ${text}`)),
  );
  return (
    lines.some(Boolean) && h("ul", { className: "warnings", tabIndex: 0, ariaLabel: "Warnings" }, ...lines)
  );
}

function deployments() {
  return sensors
    .filter(({ id }) => source.value(`/api/sensors/${id}/deployment`))
    .map((sensor, index) =>
      section(sensor, "at-a-glance", index < OPEN_FEEDS, async (scope) => [
        deploymentView(scope, source.value(`/api/sensors/${sensor.id}/deployment`), choose),
      ]),
    );
}

/**
 * @param {Sensor} sensor
 * @param {boolean} open
 */
function feedSection(sensor, open) {
  return section(sensor, "feed", open, async (scope) => {
    // A long recording has no pictures of its own, only those of its passages.
    const loudest = app.alarms.find(({ id }) => id === sensor.most_prominent);
    if (loudest && !app.contacts(sensor.id).some(({ id }) => id === app.route.alarm))
      app.selectAlarm(loudest);
    plotly ??= loadPlotly();
    await plotly;
    const views = Object.entries(VIEWS)
      .filter(([, view]) => view.kind === sensor.kind)
      .filter(([name]) => !(sensor.in_excerpts && name === "filter")); // each excerpt learns its own
    return views.map(([name, view]) => h("div", `view ${name}`, ...view.panels(scope)));
  });
}

/**
 * @param {Sensor} sensor
 * @param {string} className
 * @param {boolean} open
 * @param {(scope: import("./panels/panel.js").Scope) => Promise<HTMLElement[]>} content made when it first opens
 */
function section(sensor, className, open, content) {
  const { id, time, start_time: start = 0, recorded_s: recordedS } = sensor;
  const span = time !== null && `${dateTime(start)} UTC · ${duration(time - start)}`;
  const recorded = recordedS && recordedS < (time ?? 0) - start - 2 && `${duration(recordedS)} recorded`;
  const about = [sensorFormat(sensor), span, recorded].filter(Boolean).join(" · ");
  const summary = h("summary", {}, h("b", "name", id), originTag(sensor.source), h("span", "format", about));
  const details = h("details", { className, open }, summary);
  const draw = async () =>
    details.append(...(await content({ app, sensor: id, signal: new AbortController().signal })));
  if (open) draw();
  else details.addEventListener("toggle", draw, { once: true });
  return details;
}
