/** A kind of alarm that the console has never met: its own keys, with units read from their endings. */

import { words } from "../format.js";

/** @import { AlarmKind } from "../data/api.js" */

const NOT_MEASURED = new Set(
  `version id sequence sensor_sequence log_id event kind sensor source time raised_time logged_time state active
  stale acknowledged shelved_until notes reason summary has_evidence raised_sequence offset_s duration_s file path
  file_offset_s began_time clearest_time`.split(/\s+/),
);
const UNITS = { _m_s: "m/s", _hz: "Hz", _db: "dB", _deg: "°", _m: "m", _s: "s", _ms: "ms" };
const IN_GIST = 3;

/**
 * @param {string} name
 * @returns {AlarmKind<Record<string, unknown>>}
 */
export const general = (name) => ({
  name,
  view: "alarms",
  rank: 1,
  place: ({ summary }) => (summary ? shown(summary) : name),
  gist: (alarm) =>
    Object.entries(measurements(alarm))
      .slice(0, IN_GIST)
      .map((entry) => entry.join(" "))
      .join(" · "),
  measurements,
});

/** @param {Record<string, unknown>} alarm */
function measurements(alarm) {
  const own = Object.entries(alarm).filter(([key, value]) => !NOT_MEASURED.has(key) && value !== null);
  return Object.fromEntries(
    own.map(([key, value]) => {
      const [ending, unit] = Object.entries(UNITS).find(([ending]) => key.endsWith(ending)) ?? ["", ""];
      return [words(key.slice(0, key.length - ending.length)), `${shown(value)} ${unit}`.trim()];
    }),
  );
}

/**
 * @param {unknown} value
 * @returns {string}
 */
function shown(value) {
  if (Array.isArray(value)) return value.map(shown).join(", ");
  if (typeof value === "number")
    return String(Number.isInteger(value) ? value : Number(value.toPrecision(6)));
  return typeof value === "object" ? JSON.stringify(value) : String(value);
}
