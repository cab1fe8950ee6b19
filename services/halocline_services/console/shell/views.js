/** Which panels make up each view. Only the view that shows is subscribed to its pictures. */

import { fill, h } from "../dom.js";
import { alarmDetailPanel } from "../panels/alarm-detail.js";
import { alarmListPanel } from "../panels/alarm-list.js";
import { alarmRail } from "../panels/alarm-rail.js";
import { bearingTimePanel } from "../panels/bearing-time.js";
import { crossSectionPanel } from "../panels/cross-section.js";
import { demonPanel } from "../panels/demon.js";
import { dissimilarityPanel } from "../panels/dissimilarity.js";
import { evidencePanel } from "../panels/evidence.js";
import { filterPanel, filterResponsePanel, hiddenContactsPanel } from "../panels/filter.js";
import { sensorHealthPanel, serviceHealthPanel } from "../panels/health.js";
import { lofargramPanel } from "../panels/lofargram.js";
import { neuroScalePanel } from "../panels/neuroscale.js";
import { sectionPanel } from "../panels/section.js";
import { sensorCard } from "../panels/sensor-card.js";
import { soundAtlasPanel } from "../panels/sound-atlas.js";
import { soundListPanel } from "../panels/sound-list.js";
import { soundMapPanel } from "../panels/sound-map.js";
import { soundNamesPanel } from "../panels/sound-names.js";
import { soundNamingPanel } from "../panels/sound-naming.js";
import { soundSamplePanel } from "../panels/sound-sample.js";
import { uMatrixPanel } from "../panels/u-matrix.js";
import { virtualSensorsPanel } from "../panels/virtual-sensors.js";
import { heardKind } from "../verdict.js";

/** @import { App } from "../app.js" */
/** @import { Sensor } from "../data/api.js" */
/** @import { Scope } from "../panels/panel.js" */
/** @typedef {{label: string, kind?: "sonar" | "em", rail?: boolean, panels: (scope: Scope) => HTMLElement[]}} View */

const MOST_PICTURED = 4; // with more sensors, pictures would be too small to read

/** @type {Record<string, View>} */
export const VIEWS = {
  overview: { label: "Overview", rail: true, panels: overview },
  sonar: {
    label: "Sonar",
    kind: "sonar",
    rail: true,
    panels: (scope) =>
      [bearingTimePanel, lofargramPanel, dissimilarityPanel, neuroScalePanel, demonPanel].map((panel) =>
        panel(scope),
      ),
  },
  filter: {
    label: "Filter",
    kind: "sonar",
    rail: true,
    panels: (scope) => [filterResponsePanel(scope), hiddenContactsPanel(scope), filterPanel(scope)],
  },
  em: {
    label: "EM",
    kind: "em",
    rail: true,
    panels: (scope) => [
      crossSectionPanel(scope),
      sectionPanel(scope, "apparent_resistivity_ohm_m"),
      sectionPanel(scope, "phase_deg"),
      uMatrixPanel(scope),
      virtualSensorsPanel(scope, "apparent_resistivity_ohm_m"),
      virtualSensorsPanel(scope, "x_m"),
      virtualSensorsPanel(scope, "depth_m"),
    ],
  },
  alarms: {
    label: "Alarms",
    panels: (scope) => [alarmListPanel(scope), alarmDetailPanel(scope), evidencePanel(scope)],
  },
  health: { label: "Health", panels: (scope) => [sensorHealthPanel(scope), serviceHealthPanel(scope)] },
  sounds: {
    label: "Sounds",
    kind: "sonar",
    rail: true,
    panels: (scope) => [
      ...[soundMapPanel, soundSamplePanel, soundNamingPanel, soundListPanel, soundAtlasPanel].map((panel) =>
        panel(scope),
      ),
      ...(scope.app.source.live ? [soundNamesPanel(scope)] : []),
    ],
  },
};

/**
 * The view that the route names, and the sensor that it shows, if it shows one.
 * @param {App} app
 */
export function currentView(app) {
  const name = Object.keys(VIEWS).find((other) => other === app.route.view) ?? "overview";
  const { kind } = VIEWS[name];
  const candidates = (app.sensors ?? []).filter((sensor) => heardKind(sensor) === kind).map(({ id }) => id);
  return {
    name,
    candidates,
    sensor: candidates.find((id) => id === app.route.sensor) ?? candidates[0] ?? "",
  };
}

/** @param {App} app */
export function viewArea(app) {
  const main = h("main");
  let shown = "";
  let life = new AbortController();
  app.watch(() => {
    const { name, sensor } = currentView(app);
    const subjects = app.sensors?.filter(({ id }) => name === "overview" || id === sensor);
    const wanted = JSON.stringify([name, subjects?.map((one) => [one.id, heardKind(one), one.channel_kind])]);
    if (wanted === shown || !app.sensors) return;
    shown = wanted;
    life.abort();
    life = new AbortController();
    const { kind, label, rail, panels } = VIEWS[name];
    const scope = { app, sensor, signal: life.signal };
    const content =
      kind && !sensor
        ? [nothing(`No ${kind === "em" ? label : kind} sensor has been heard.`)]
        : panels(scope);
    fill(main, h("div", `view ${name}`, ...content), rail && alarmRail(scope));
  });
  return main;
}

/** @param {Scope} scope */
function overview(scope) {
  const rank = (/** @type {Sensor} */ sensor) => ["sonar", "em", null].indexOf(heardKind(sensor));
  const sensors = (scope.app.sensors ?? []).toSorted((a, b) => rank(a) - rank(b));
  if (!sensors.length)
    return [nothing("No sensor has been heard. A feed appears here with its first frame.")];
  const pictured = sensors.length <= MOST_PICTURED;
  return [
    h(
      "div",
      pictured ? "sensors pictured" : "sensors",
      ...sensors.map(({ id }) => sensorCard({ ...scope, sensor: id }, pictured)),
    ),
  ];
}

/** @param {string} text */
const nothing = (text) => h("p", "notice", text);
