/** A submerged body. */

import { fixed, signed, words } from "../format.js";

/** @import { AlarmKind, Body } from "../data/api.js" */

/** @type {AlarmKind<Body>} */
export const body = {
  name: "Body",
  plural: "bodies",
  view: "em",
  rank: 1,
  place: (alarm) => `x ${fixed(alarm.x_m)} m · ${fixed(alarm.depth_m)} m deep`,
  gist: (alarm) => [words(alarm.contrast), motion(alarm)].filter(Boolean).join(" · "),
  measurements(alarm) {
    const { x_speed_m_s: along, depth_speed_m_s: down } = alarm;
    return {
      Position: `${fixed(alarm.x_m, 1)} ± ${fixed(alarm.x_sd_m, 1)} m`,
      Depth: `${fixed(alarm.depth_m, 1)} ± ${fixed(alarm.depth_sd_m, 1)} m`,
      Speed: along !== null && down !== null && `${signed(along, 2)} along, ${signed(down, 2)} down m/s`,
    };
  },
};

/** @param {Body} body */
function motion({ depth_speed_m_s: down }) {
  return down && Math.abs(down) >= 0.1
    ? `${down > 0 ? "sinking" : "rising"} ${fixed(Math.abs(down), 1)} m/s`
    : "";
}
