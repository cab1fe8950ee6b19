/** An alarm in words. */

import { h } from "../dom.js";
import { dateTime, duration, unixSeconds } from "../format.js";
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
export const alarmName = (alarm) =>
  `${kindOf(alarm).name} ${kindOf(alarm).number?.(alarm) ?? alarmNumber(alarm)}`;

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
  if (alarm.shelved_until) return ["idle", `Shelved until ${when(alarm.shelved_until).slice(0, -3)}`];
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

/**
 * The alarms under an item's lead, each a button.
 * @param {App} app
 * @param {import("../items.js").Item} item
 * @param {(member: Alarm) => void} choose
 */
export function memberLines(app, { members }, choose) {
  const line = (/** @type {Alarm} */ member) => {
    const onclick = (/** @type {Event} */ event) => {
      event.stopPropagation();
      choose(member);
    };
    const from = member.sensor === "system" ? "" : `${member.sensor} · `;
    return h("button", { type: "button", title: alarmGist(member), onclick }, from, alarmPlace(app, member));
  };
  return members.length > 0 && h("span", "members", ...members.map(line));
}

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
