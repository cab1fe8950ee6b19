/** An alarm in words. */

import { h } from "../dom.js";
import { bearing, clock, dateTime, duration, fixed, signed, unixSeconds, words } from "../format.js";

/** @import { App } from "../app.js" */
/** @import { Alarm, Body, Contact, Origin, Tone } from "../data/api.js" */

export const KINDS = {
  sonar_contact: "Contact",
  em_body: "Body",
  sensor_fault: "Sensor fault",
  service_fault: "Service fault",
};

/**
 * Its number among its sensor's alarms, which an id carries before its last hyphen.
 * @param {{id: string}} alarm
 */
export const alarmNumber = ({ id }) => id.split("-").at(-2) ?? id;

/** @param {Alarm} alarm */
export const alarmName = (alarm) => `${KINDS[alarm.kind]} ${alarmNumber(alarm)}`;

/**
 * @param {App} app
 * @param {Alarm} alarm
 */
export function alarmPlace(app, alarm) {
  if (alarm.kind === "em_body") return `x ${fixed(alarm.x_m)} m · ${fixed(alarm.depth_m)} m deep`;
  if (alarm.kind !== "sonar_contact") return words(alarm.fault);
  if (app.sensor(alarm.sensor)?.channel_kind === "hydrophones") return "No bearing";
  const bearings = [alarm.bearing_deg, alarm.mirror_bearing_deg].flatMap((degrees) =>
    degrees === null ? [] : bearing(degrees),
  );
  return bearings.length
    ? `${bearings.join(" or ")} · beam ${fixed(alarm.beam, 1)}`
    : `Beam ${fixed(alarm.beam, 1)}`;
}

/** @param {Alarm} alarm */
export function alarmGist(alarm) {
  if (alarm.kind === "em_body") return [words(alarm.contrast), motion(alarm)].filter(Boolean).join(" · ");
  if (alarm.kind !== "sonar_contact") return alarm.cause;
  const tonals = alarm.tonals_hz.slice(0, 3).map((hz) => fixed(hz));
  const lines = tonals.length
    ? `${tonals.join(", ")}${alarm.tonals_hz.length > 3 ? "…" : ""} Hz`
    : "broadband";
  return `${fixed(alarm.snr_db)} dB · ${lines}`;
}

/** @param {Body} body */
function motion({ depth_speed_m_s: down }) {
  return down && Math.abs(down) >= 0.1
    ? `${down > 0 ? "sinking" : "rising"} ${fixed(Math.abs(down), 1)} m/s`
    : "";
}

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
export const alarmTone = (alarm) => ("fault" in alarm ? "fault" : "contact");

/**
 * Marks data that is not from the sea just now.
 * @param {Origin | null} source
 */
export const originTag = (source) => source && source !== "live" && h("span", "origin", source);

/** @param {Record<string, string | false | null | undefined>} values by name; those that are absent are left out */
export function facts(values) {
  return h(
    "dl",
    {},
    ...Object.entries(values).flatMap(([name, value]) =>
      value ? [h("dt", {}, name), h("dd", {}, value)] : [],
    ),
  );
}

/**
 * @param {Alarm} alarm
 * @returns {Parameters<typeof facts>[0]}
 */
export function measurements(alarm) {
  if (alarm.kind === "sonar_contact") return contactMeasurements(alarm);
  if (alarm.kind !== "em_body") return {};
  const { x_speed_m_s: along, depth_speed_m_s: down } = alarm;
  return {
    Position: `${fixed(alarm.x_m, 1)} ± ${fixed(alarm.x_sd_m, 1)} m`,
    Depth: `${fixed(alarm.depth_m, 1)} ± ${fixed(alarm.depth_sd_m, 1)} m`,
    Speed: along !== null && down !== null && `${signed(along, 2)} along, ${signed(down, 2)} down m/s`,
  };
}

/** @param {Contact} contact */
function contactMeasurements(contact) {
  const hertz = (/** @type {number[]} */ values) =>
    values.length > 0 && `${values.map((hz) => fixed(hz, 1)).join(", ")} Hz`;
  const {
    bearing_rate_deg_s: turning,
    beam_rate_per_s: drifting,
    shaft_rate_hz: shaft,
    blade_rate_hz: blade,
  } = contact;
  return {
    Rate:
      turning !== null
        ? `${signed(60 * turning, 1)}°/min`
        : drifting !== null && `${signed(60 * drifting, 1)} beams/min`,
    Tonals: hertz(contact.tonals_hz),
    Harmonics: contact.harmonic_families
      .map((family) => `${family.tonals_hz.length} of ${fixed(family.fundamental_hz, 1)} Hz`)
      .join(", "),
    Shaft: shaft !== null && `${fixed(shaft, 2)} Hz · ${fixed(60 * shaft)} rpm`,
    Blade: blade !== null && `${fixed(blade, 2)} Hz`,
    Band: `${fixed(contact.band_hz[0])}–${fixed(contact.band_hz[1])} Hz`,
  };
}

/** @param {string} iso */
export const when = (iso) => dateTime(unixSeconds(iso));
