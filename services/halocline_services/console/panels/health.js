/** Every sensor and every service, with lag, losses and faults. */

import { request } from "../data/live.js";
import { badge, button, h, patch, row, table } from "../dom.js";
import { fixed } from "../format.js";
import { toast } from "../shell/toast.js";
import { isFault, sensorState } from "../verdict.js";
import { originTag } from "./alarm-text.js";
import { Panel } from "./panel.js";
import { sensorFormat } from "./sensor-card.js";

/** @import { App } from "../app.js" */
/** @import { Sensor, Service } from "../data/api.js" */
/** @import { Scope } from "./panel.js" */

const SENSOR_HEADINGS = [
  "Sensor",
  "State",
  "Feed",
  "Lag",
  "Received",
  "Lost",
  "Rejected",
  "Dropped",
  "Repeated",
  "Reordered",
  "Restarts",
  "Clock jumps",
  "Remarks",
];
const SERVICE_HEADINGS = [
  "Service",
  "State",
  "Lag",
  "CPU time",
  "Messages",
  "Errors",
  "Frames dropped",
  "Inputs lost",
  "Updates skipped",
  "Remarks",
];

/** @param {Scope} scope */
export function sensorHealthPanel(scope) {
  const { app, signal } = scope;
  const panel = new Panel(scope, "sensor-health", "Sensors");
  panel.body.classList.add("scrolls");
  app.watch(() => {
    panel.withhold(app.sensors?.length ? null : "No sensor has been heard.");
    patch(
      panel.body,
      table(
        SENSOR_HEADINGS,
        (app.sensors ?? []).map((sensor) => sensorRow(app, sensor)),
      ),
    );
  }, signal);
  return panel.element;
}

/** @param {Scope} scope */
export function serviceHealthPanel(scope) {
  const { app, signal } = scope;
  const panel = new Panel(scope, "service-health", "Services");
  panel.body.classList.add("scrolls");
  app.watch(() => {
    const { health } = app;
    panel.withhold(health ? null : "Connecting…");
    if (!health) return;
    const broker = row(
      "",
      h("b", {}, "broker"),
      stateBadge(app, health.broker_problem),
      ...SERVICE_HEADINGS.slice(2, -1).map(() => ""),
      health.broker_problem,
    );
    patch(
      panel.body,
      table(SERVICE_HEADINGS, [broker, ...health.services.map((service) => serviceRow(app, service))]),
    );
  }, signal);
  return panel.element;
}

/**
 * @param {App} app
 * @param {Sensor} sensor
 */
function sensorRow(app, sensor) {
  const faults = app.alarms
    .filter(isFault)
    .filter((alarm) => alarm.sensor === sensor.id && alarm.fault !== "silent_feed");
  const remarks = new Set([
    sensor.reason,
    ...faults.map(({ cause }) => cause),
    sensor.last_rejection && `Last rejected: ${sensor.last_rejection}`,
  ]);
  const retire = () => {
    if (!confirm(`Retire ${sensor.id}? Its alarms clear and its maps go. Its history stays.`)) return;
    request("DELETE", `/api/sensors/${sensor.id}`).catch((error) => toast(error.message));
  };
  return row(
    { id: `sensor-${sensor.id}` },
    h("span", "line", h("b", {}, sensor.id), originTag(sensor.source)),
    badge(...sensorState(app, sensor)),
    sensorFormat(sensor),
    seconds(sensor.time === null ? null : sensor.lag_s),
    figure(sensor.frames_received),
    ...[
      sensor.frames_lost,
      sensor.frames_rejected,
      sensor.frames_dropped,
      sensor.frames_repeated,
      sensor.frames_reordered,
      sensor.restarts,
      sensor.clock_jumps,
    ].map(mishaps),
    h(
      "span",
      "wraps",
      [...remarks].filter(Boolean).join(" · "),
      " ",
      ["silent", "ended"].includes(sensor.state) && button("Retire", retire, { disabled: !app.canCommand }),
    ),
  );
}

/**
 * @param {App} app
 * @param {Service} service
 */
function serviceRow(app, service) {
  return row(
    "",
    h("b", {}, service.name),
    stateBadge(app, service.problem),
    seconds(service.lag_s),
    seconds(service.cpu_s),
    figure(service.messages),
    ...[service.errors, service.frames_dropped, service.inputs_lost, service.updates_skipped].map(mishaps),
    h("span", "wraps", [service.problem, ...service.notices].filter(Boolean).join(" · ")),
  );
}

/**
 * @param {App} app
 * @param {string | null} problem
 */
function stateBadge(app, problem) {
  if (app.lostAt !== null) return badge("fault", "Unknown");
  return problem ? badge("fault", "Down") : badge("ok", "Working");
}

/** @param {number | null} value */
const seconds = (value) => h("span", "number", value === null ? "–" : `${fixed(value, 2)} s`);

/** @param {number | null} value */
const figure = (value, className = "") =>
  h("span", `number ${className}`, value?.toLocaleString("en") ?? "–");

/** @param {number | null} value a count that should be zero */
const mishaps = (value) => figure(value, value ? "mishap" : "zero");
