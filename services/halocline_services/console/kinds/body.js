/** A submerged body. */

import { fixed, significant, words } from "../format.js";

/** @import { AlarmKind, Body } from "../data/api.js" */

/** @type {AlarmKind<Body>} */
export const body = {
  name: "Body",
  plural: "bodies",
  view: "em",
  rank: 1,
  place: (alarm) =>
    `x ${fixed(alarm.x_m)} m · ${typeof alarm.y_m === "number" ? `y ${fixed(alarm.y_m)} m · ` : ""}${fixed(alarm.depth_m)} m deep`,
  gist: (alarm) => [words(alarm.contrast), motion(alarm)].filter(Boolean).join(" · "),
  measurements: (alarm) => ({
    Position: measured(alarm.x_m, alarm.x_sd_m, "m"),
    Across: measured(alarm.y_m, alarm.y_sd_m, "m"),
    Depth: measured(alarm.depth_m, alarm.depth_sd_m, "m"),
    Length: typeof alarm.length_m === "number" && `about ${significant(alarm.length_m, 2)} m`,
    "Speed along": measured(alarm.x_speed_m_s, alarm.x_speed_sd_m_s, "m/s"),
    "Speed across": measured(alarm.y_speed_m_s, alarm.y_speed_sd_m_s, "m/s"),
    "Speed down": measured(alarm.depth_speed_m_s, alarm.depth_speed_sd_m_s, "m/s"),
  }),
};

/**
 * To the deviation's first digit, which is rounded up, so that it never reads as zero.
 * @param {number | null | undefined} value
 * @param {number | null | undefined} deviation absent from the speeds of older alarms
 * @param {string} unit
 */
function measured(value, deviation, unit) {
  if (typeof value !== "number") return false;
  if (!deviation) return `${fixed(value, 2)} ${unit}`;
  const decimals = Math.min(4, Math.max(1, -Math.floor(Math.log10(deviation))));
  const shown = Math.ceil(deviation * 10 ** decimals) / 10 ** decimals;
  return `${fixed(value, decimals)} ± ${fixed(shown, decimals)} ${unit}`;
}

/** @param {Body} body */
function motion({ depth_speed_m_s: down }) {
  return down && Math.abs(down) >= 0.1
    ? `${down > 0 ? "sinking" : "rising"} ${fixed(Math.abs(down), 1)} m/s`
    : "";
}
