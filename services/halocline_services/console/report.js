/** The page that `halocline analyze --report` writes: the alarm table, then each feed's pictures. */

import { App } from "./app.js";
import { StoredSource } from "./data/stored.js";
import { badge, fill, h, patch, row, table } from "./dom.js";
import { dateTime, duration } from "./format.js";
import {
  alarmGist,
  alarmLasted,
  alarmName,
  alarmPlace,
  alarmTone,
  facts,
  measurements,
  originTag,
  when,
} from "./panels/alarm-text.js";
import { sensorFormat } from "./panels/sensor-card.js";
import { situationStrip } from "./shell/situation.js";
import { VIEWS } from "./shell/views.js";

/** @import { Alarm, Sensor } from "./data/api.js" */

const OPEN_FEEDS = 4; // the others are drawn when they are opened
const HEADINGS = ["Alarm", "Feed", "Raised (UTC)", "In file", "Lasted", "Where", "What", "End"];

const packed = await fetch(`data:application/gzip;base64,${document.getElementById("stored")?.textContent}`);
const unpacked = new Response(packed.body?.pipeThrough(new DecompressionStream("gzip")));
const app = new App(new StoredSource(await unpacked.arrayBuffer()));
const feeds = new Map(
  (app.sensors ?? []).map((sensor, index) => [sensor.id, feedSection(sensor, index < OPEN_FEEDS)]),
);
fill(
  document.body,
  h("header", "top-bar", h("h1", {}, "Halocline"), h("span", "subject", document.title)),
  situationStrip(app),
  h("main", {}, warnings(), alarmTable(), ...feeds.values()),
);

function warnings() {
  const lines = (app.sensors ?? []).flatMap(({ id, reason, warnings = [] }) =>
    [...new Set([reason, ...warnings])].map((text) => text && h("li", {}, `${id}: ${text}`)),
  );
  return lines.some(Boolean) && h("ul", { className: "warnings", ariaLabel: "Warnings" }, ...lines);
}

function alarmTable() {
  const list = h("div", "scrolls");
  app.watch(() =>
    patch(
      list,
      app.alarms.length ? table(HEADINGS, app.alarms.map(alarmRow)) : h("p", "hint", "No alarm was raised."),
    ),
  );
  const header = h(
    "header",
    {},
    h("h2", {}, "Alarms"),
    h("span", "caption", "Each as it was at its clearest. Choose one to see it in the pictures."),
  );
  return h("section", { className: "panel alarm-list", ariaLabel: "Alarms" }, header, list);
}

/** @param {Alarm} alarm */
function alarmRow(alarm) {
  const selected = alarm.id === app.route.alarm;
  const select = () => {
    app.selectAlarm(alarm);
    feeds.get(alarm.sensor)?.setAttribute("open", "");
  };
  return row(
    { className: selected ? "selected" : "", onclick: select },
    h("button", { type: "button", className: "name" }, alarmName(alarm)),
    shortened(alarm.sensor),
    when(alarm.raised_time),
    shortened(`${duration(alarm.file_offset_s ?? 0)} into ${alarm.file}`),
    alarmLasted(app, alarm),
    alarmPlace(app, alarm),
    h("div", "wraps", alarmGist(alarm), selected && facts(measurements(alarm))),
    alarm.active ? badge(alarmTone(alarm), "Still present") : badge("idle", "Cleared"),
  );
}

/** @param {string} text a recorder's file names can be very long */
function shortened(text) {
  return h("div", { className: "shortened", title: text }, text);
}

/**
 * @param {Sensor} sensor
 * @param {boolean} open
 */
function feedSection(sensor, open) {
  const { id, kind, time, start_time: start = 0 } = sensor;
  const span = time !== null && `${dateTime(start)} UTC · ${duration(time - start)}`;
  const about = [sensorFormat(sensor), span].filter(Boolean).join(" · ");
  const section = h(
    "details",
    { className: "feed", open },
    h("summary", {}, h("b", "name", id), originTag(sensor.source), h("span", "format", about)),
  );
  const draw = () => {
    const scope = { app, sensor: id, signal: new AbortController().signal };
    const views = Object.entries(VIEWS).filter(([, view]) => view.kind === kind);
    section.append(...views.map(([name, view]) => h("div", `view ${name}`, ...view.panels(scope))));
  };
  if (open) draw();
  else section.addEventListener("toggle", draw, { once: true });
  return section;
}
