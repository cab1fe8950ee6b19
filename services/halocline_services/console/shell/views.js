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
import { broadbandLevelPanel, lastMinutePanel, longTermAveragePanel } from "../panels/levels.js";
import { lofargramPanel } from "../panels/lofargram.js";
import { neuroScalePanel } from "../panels/neuroscale.js";
import { planViewPanel } from "../panels/plan-view.js";
import { sectionPanel } from "../panels/section.js";
import { hasChart, sitePanels } from "../panels/site-chart.js";
import { soundAtlasPanel } from "../panels/sound-atlas.js";
import { soundListPanel } from "../panels/sound-list.js";
import { soundMapPanel } from "../panels/sound-map.js";
import { soundNamesPanel } from "../panels/sound-names.js";
import { soundNamingPanel } from "../panels/sound-naming.js";
import { soundSamplePanel } from "../panels/sound-sample.js";
import { uMatrixPanel } from "../panels/u-matrix.js";
import { virtualSensorsPanel } from "../panels/virtual-sensors.js";
import { heardKind } from "../verdict.js";
import { overview } from "./overview.js";

/** @import { App } from "../app.js" */
/** @import { Scope } from "../panels/panel.js" */
/** @typedef {{label: string, kind?: "sonar" | "em", rail?: boolean, panels: (scope: Scope) => HTMLElement[]}} View */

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
      planViewPanel(scope),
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
  site: { label: "Chart", rail: true, panels: sitePanels },
  levels: {
    label: "Levels",
    kind: "sonar",
    rail: true,
    // A report opens with levels of its own.
    panels: (scope) =>
      scope.app.source.live
        ? [longTermAveragePanel, broadbandLevelPanel, lastMinutePanel].map((panel) => panel(scope))
        : [],
  },
};

/**
 * The view that the route names, and the sensor that it shows, if it shows one.
 * @param {App} app
 */
export function currentView(app) {
  const name =
    Object.keys(VIEWS).find((other) => other === app.route.view) ?? (hasChart(app) ? "site" : "overview");
  const { kind } = VIEWS[name];
  const candidates = (app.sensors ?? []).filter((sensor) => heardKind(sensor) === kind).map(({ id }) => id);
  const asked = app.route.sensor;
  if (!kind || (asked && !app.sensor(asked))) return { name, candidates, sensor: "" };
  const sensor = [asked, app.shownSensors.get(kind), ...candidates].find(
    (id) => id && candidates.includes(id),
  );
  if (sensor) app.shownSensors.set(kind, sensor);
  return { name, candidates, sensor: sensor ?? "" };
}

/** @param {App} app */
export function viewArea(app) {
  const main = h("main");
  let shown = "";
  let life = new AbortController();
  app.watch(() => {
    const { name, sensor } = currentView(app);
    const { kind, label, rail, panels } = VIEWS[name];
    const asked = app.route.sensor;
    const absence =
      kind &&
      !sensor &&
      (asked && !app.sensor(asked)
        ? `There is no sensor “${asked}”. It may have been retired.`
        : `No ${kind === "em" ? label : kind} sensor has been heard.`);
    const wanted = JSON.stringify([name, sensor, app.sensor(sensor)?.channel_kind, absence]);
    if (wanted === shown || !app.sensors) return;
    shown = wanted;
    life.abort();
    life = new AbortController();
    const scope = { app, sensor, signal: life.signal };
    const content = absence ? [h("p", "notice", absence)] : panels(scope);
    fill(main, h("div", `view ${name}`, ...content), rail && alarmRail(scope));
  });
  return main;
}
