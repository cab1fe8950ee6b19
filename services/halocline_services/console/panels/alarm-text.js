/** An alarm in words. */

import { h } from "../dom.js";
import { clock, dateTime, duration, unixSeconds } from "../format.js";
import { kindOf } from "../kinds/index.js";
import { isFault } from "../verdict.js";

/** @import { App } from "../app.js" */
/** @import { Alarm, Facts, Origin, Tone } from "../data/api.js" */

/**
 * Its number among its sensor's alarms, which an id carries before its last hyphen.
 * @param {{id: string}} alarm
 */
export const alarmNumber = ({ id }) => id.split("-").at(-2) ?? id;

/** @param {Alarm} alarm */
export const alarmName = (alarm) => `${kindOf(alarm).name} ${alarmNumber(alarm)}`;

/**
 * @param {App} app
 * @param {Alarm} alarm
 */
export const alarmPlace = (app, alarm) => kindOf(alarm).place(alarm, app);

/** @param {Alarm} alarm */
export const alarmGist = (alarm) => kindOf(alarm).gist(alarm);

/**
 * Events come seconds apart, so an alarm that data still confirms has lasted until its sensor's newest.
 * @param {import("../app.js").App} app
 * @param {Alarm} alarm
 */
export function alarmLasted(app, alarm) {
  const confirmed = app.source.live && alarm.active && !alarm.stale;
  const newest = (confirmed && app.sensor(alarm.sensor)?.time) || 0;
  return duration(Math.max(newest, unixSeconds(alarm.time)) - unixSeconds(alarm.raised_time));
}

/**
 * @param {Alarm} alarm
 * @returns {[Tone, string]}
 */
export function alarmState(alarm) {
  if (!alarm.active) return ["idle", alarm.acknowledged ? "Cleared" : "Cleared, unacknowledged"];
  if (alarm.shelved_until)
    return ["idle", `Shelved until ${clock(unixSeconds(alarm.shelved_until)).slice(0, 5)}`];
  if (alarm.stale) return ["waiting", "Stale"];
  return alarm.acknowledged ? ["seen", "Acknowledged"] : [alarmTone(alarm), "Unacknowledged"];
}

/** @param {Alarm} alarm */
export const alarmTone = (alarm) => (isFault(alarm) ? "fault" : "contact");

/**
 * Marks data that is not from the sea just now.
 * @param {Origin | null} source
 */
export const originTag = (source) => source && source !== "live" && h("span", "origin", source);

/** @param {Facts} values by name; those that are absent are left out */
export function facts(values) {
  return h(
    "dl",
    {},
    ...Object.entries(values).flatMap(([name, value]) =>
      value ? [h("dt", {}, name), h("dd", {}, value)] : [],
    ),
  );
}

/** @param {Alarm} alarm */
export const measurements = (alarm) => kindOf(alarm).measurements(alarm);

/** @param {string} iso */
export const when = (iso) => dateTime(unixSeconds(iso));
