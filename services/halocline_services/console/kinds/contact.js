/** A target on a sonar feed. */

import { bearing, clock, duration, fixed, signed, significant, unixSeconds } from "../format.js";
import { classOf, likenessOf, nameOf } from "../panels/sound-text.js";

/** @import { AlarmKind, Contact } from "../data/api.js" */

/** @type {AlarmKind<Contact>} */
export const contact = {
  name: "Contact",
  view: "sonar",
  rank: 1,
  place(alarm, app) {
    if (app.sensor(alarm.sensor)?.channel_kind === "hydrophones") return "No bearing";
    const bearings = [alarm.bearing_deg, alarm.mirror_bearing_deg].flatMap((degrees) =>
      degrees === null ? [] : bearing(degrees),
    );
    const up = alarm.elevation_deg ?? null;
    const angles = [
      bearings.join(" or "),
      up !== null && `${fixed(Math.abs(up))}° ${up < 0 ? "down" : "up"}`,
    ].filter(Boolean);
    return angles.length
      ? `${angles.join(", ")} · beam ${fixed(alarm.beam, 1)}`
      : `Beam ${fixed(alarm.beam, 1)}`;
  },
  gist(alarm) {
    const tonals = alarm.tonals_hz.slice(0, 3).map((hz) => fixed(hz));
    const lines = tonals.length
      ? `${tonals.join(", ")}${alarm.tonals_hz.length > 3 ? "…" : ""} Hz`
      : "broadband";
    const called = nameOf(alarm) || (alarm.sound_class !== "unknown" && alarm.sound_class);
    return [called, `${fixed(alarm.snr_db)} dB`, lines].filter(Boolean).join(" · ");
  },
  measurements,
};

/** @param {Contact} contact */
function measurements(contact) {
  const hertz = (/** @type {number[]} */ values) =>
    values.length > 0 && `${values.map((hz) => fixed(hz, 1)).join(", ")} Hz`;
  const {
    bearing_rate_deg_s: turning,
    beam_rate_per_s: drifting,
    shaft_rate_hz: shaft,
    blade_rate_hz: blade,
  } = contact;
  const likest = contact.similar?.[0];
  return {
    Name: nameOf(contact),
    Class: classOf(contact),
    Because: contact.class_evidence,
    Likest: likest && `${likest.name ?? likest.id}: ${likenessOf(likest)}`,
    ...passageOf(contact),
    "Bearing error": contact.bearing_sd_deg ? `± ${significant(contact.bearing_sd_deg, 2)}°` : null,
    Rate:
      turning !== null
        ? `${signed(60 * turning, 1)}°/min`
        : drifting !== null && `${signed(60 * drifting, 1)} beams/min`,
    Tonals: hertz(contact.tonals_hz),
    Harmonics: contact.harmonic_families
      .map((family) => `${family.tonals_hz.length} of ${fixed(family.fundamental_hz, 1)} Hz`)
      .join(", "),
    Broadband: contact.broadband_hz && `${contact.broadband_hz.map((hz) => fixed(Number(hz))).join("–")} Hz`,
    Shaft: shaft !== null && `${fixed(shaft, 2)} Hz · ${fixed(60 * shaft)} rpm`,
    Blade: blade !== null && `${fixed(blade, 2)} Hz`,
    Band: `${fixed(contact.band_hz[0])}–${fixed(contact.band_hz[1])} Hz`,
  };
}

/** @param {Contact} contact */
function passageOf(contact) {
  const at = (/** @type {string | null} */ time) => time && clock(unixSeconds(time));
  const { level_db_re_1upa: level, level_dbfs: relative, speed_m_s: speed, closest_range_m: range } = contact;
  const heard = `${at(contact.first_heard_time)} to ${at(contact.last_heard_time)}`;
  return {
    Heard: contact.first_heard_time && `${heard}, for ${duration(contact.heard_s ?? 0)}`,
    Loudest: at(contact.peak_time),
    Level:
      typeof level === "number"
        ? `${fixed(level)} dB re 1 µPa`
        : typeof relative === "number" && `${fixed(relative)} dB full scale`,
    Speed: speed ? `${fixed(speed, 1)} ± ${fixed(contact.speed_sd_m_s ?? 0, 1)} m/s` : null,
    "Closest range": range ? `${fixed(range)} ± ${fixed(contact.closest_range_sd_m ?? 0)} m` : null,
  };
}
