/** One sensor on the overview: its state, what it holds, and its main picture or, among many, a strip. */

import { badge, h, patch } from "../dom.js";
import { clock, count, fixed, unixSeconds } from "../format.js";
import { heardKind, isFault, sensorState, tally } from "../verdict.js";
import { alarmName, alarmNumber, alarmPlace, originTag } from "./alarm-text.js";
import { bearingTimePanel } from "./bearing-time.js";
import { crossSectionPanel } from "./cross-section.js";
import { lofargramPanel } from "./lofargram.js";

/** @import { App } from "../app.js" */
/** @import { Alarm, Sensor } from "../data/api.js" */

/** @param {Sensor} sensor */
export function sensorFormat({ kind, channels, channel_kind, channel_kind_assumed, sample_rate_hz }) {
  const noun = kind === "em" ? "EM receiver" : channel_kind === "hydrophones" ? "hydrophone" : "beam";
  return [
    channels && count(channels, noun) + (channel_kind_assumed ? " (assumed)" : ""),
    sample_rate_hz && `${fixed(sample_rate_hz)} Hz`,
  ]
    .filter(Boolean)
    .join(" · ");
}

/**
 * @param {import("./panel.js").Scope} scope
 * @param {boolean} pictured
 */
export function sensorCard(scope, pictured) {
  const { app, sensor: id, signal } = scope;
  const kind = heardKind(app.sensor(id));
  const head = h("button", {
    type: "button",
    className: "head",
    onclick: () => app.navigate({ view: kind ?? "health", sensor: id }),
  });
  const card = h("article", { ariaLabel: id }, head);
  if (pictured)
    card.append(kind ? mainPicture(scope, kind) : h("p", "notice", "Nothing to show until it is heard."));
  app.watch(() => {
    const sensor = app.sensor(id);
    if (!sensor) return;
    const alarms = app.alarms.filter((alarm) => alarm.sensor === id);
    const targets = alarms.filter((alarm) => !isFault(alarm));
    const [tone, state] = sensorState(app, sensor);
    const trouble = sensor.reason ?? alarms.find(isFault)?.cause;
    const found = tally(targets);
    card.className = `sensor-card ${found && tone === "ok" ? "contact" : tone}`;
    patch(
      head,
      h(
        "span",
        "line",
        h("b", "name", id),
        originTag(sensor.source),
        pictured && h("span", "format", sensorFormat(sensor)),
        badge(tone, state),
      ),
      h(
        "span",
        "line",
        h(
          "span",
          found ? "found" : "nothing",
          found ||
            (tone === "ok" ? "Nothing found" : sensor.state === "live" ? "Watch incomplete" : "Not watching"),
        ),
        trouble
          ? h("span", { className: "trouble", title: trouble }, trouble)
          : found && h("span", "since", `since ${clock(unixSeconds(targets[0].raised_time))}`),
      ),
      !pictured && strip(app, sensor, targets),
    );
  }, signal);
  return card;
}

/**
 * @param {import("./panel.js").Scope} scope
 * @param {"sonar" | "em"} kind
 */
function mainPicture(scope, kind) {
  if (kind === "em") return crossSectionPanel(scope, kind);
  const hasBearings = scope.app.sensor(scope.sensor)?.channel_kind === "beams";
  return hasBearings ? bearingTimePanel(scope, kind) : lofargramPanel(scope);
}

/**
 * Contacts along the beams, or bodies in words.
 * @param {App} app
 * @param {Sensor} sensor
 * @param {Alarm[]} targets
 */
function strip(app, sensor, targets) {
  if (sensor.channel_kind !== "beams")
    return h("span", "places", targets.map((alarm) => alarmPlace(app, alarm)).join(" | "));
  const beams = sensor.channels ?? 1;
  const marks = targets
    .filter((alarm) => alarm.kind === "sonar_contact")
    .map((contact) => {
      const mark = h(
        "b",
        { title: `${alarmName(contact)}: ${alarmPlace(app, contact)}` },
        alarmNumber(contact),
      );
      mark.style.left = `${(100 * (contact.beam + 0.5)) / beams}%`;
      return mark;
    });
  return h("span", "strip", "beam 0", h("span", "beams", ...marks), String(beams - 1));
}
