/** One vessel, with its sensors' contacts under it. */

import { bearing, fixed, latitudeLongitude } from "../format.js";

/** @import { AlarmKind, Model } from "../data/api.js" */
/** @typedef {Model<"TrackEvent">} TrackAlarm */
/** @typedef {TrackAlarm | Model<"ChartedTrack">} Vessel */

export const KNOTS = 3600 / 1852;

/** @type {AlarmKind<TrackAlarm>} */
export const track = {
  name: "Track",
  view: "site",
  rank: 0.5,
  number: (alarm) => alarm.track_number,
  covers: (alarm, other) => alarm.contacts.includes(other.id),
  place: who,
  gist: (alarm) => [...alarm.rules_broken, where(alarm), motion(alarm)].filter(Boolean).join(" · "),
  measurements(alarm) {
    const {
      ellipse_major_m: major,
      ellipse_minor_m: minor,
      depth_m: depth,
      closest_range_m: closest,
    } = alarm;
    return {
      MMSI: alarm.mmsi !== null && String(alarm.mmsi).padStart(9, "0"),
      "95% within": major !== null && `${fixed(major)} × ${fixed(minor ?? 0)} m`,
      Depth: depth !== null && `${fixed(depth, 1)} ± ${fixed(alarm.depth_sd_m ?? 0, 1)} m`,
      Closest: closest !== null && `${fixed(closest)} m`,
      Zones: alarm.zones.join(", "),
      Sensors: alarm.sensors.join(", "),
    };
  },
};

/** @param {Vessel} vessel */
function who({ dark, mmsi, name }) {
  if (mmsi !== null) return name ?? `MMSI ${mmsi}`;
  return dark ? "DARK: no AIS" : "AIS unknown";
}

/** @param {Vessel} vessel */
export function where(vessel) {
  const { latitude_deg: latitude, longitude_deg: longitude, possible_positions: places, sensors } = vessel;
  if (latitude !== null && longitude !== null) return latitudeLongitude(latitude, longitude);
  if (places.length) return `in one of ${places.length} places`;
  const bearings = [vessel.bearing_deg, vessel.mirror_bearing_deg].flatMap((one) =>
    one === null ? [] : bearing(one),
  );
  return bearings.length ? `${bearings.join(" or ")} from ${sensors[0]}` : `heard by ${sensors.join(", ")}`;
}

/** @param {Vessel} vessel */
export function motion({ course_deg: course, speed_m_s: speed, depth_m: depth }) {
  const parts = [course !== null && bearing(course), speed !== null && `${fixed(speed * KNOTS, 1)} kn`];
  return [...parts, depth !== null && `${fixed(depth)} m deep`].filter(Boolean).join(" ");
}
