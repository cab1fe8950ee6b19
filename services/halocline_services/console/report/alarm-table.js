/** The alarms and passages that a report lists in detail, each passage with its sound. */

import { badge, button, h, patch, row, table } from "../dom.js";
import { clock, duration, fixed, unixSeconds } from "../format.js";
import {
  alarmGist,
  alarmName,
  alarmPlace,
  alarmTone,
  facts,
  measurements,
  when,
} from "../panels/alarm-text.js";

/** @import { Alarm } from "../data/api.js" */

const HEADINGS = ["Alarm", "Began (UTC)", "In file", "Lasted", "Where", "What", "End", "Sound"];

/**
 * @param {import("../app.js").App} app
 * @param {import("../data/stored.js").StoredSource} source
 * @param {(alarm: Alarm) => void} choose
 */
export function alarmTable(app, source, choose) {
  const sensors = app.sensors ?? [];
  const list = h("div", "scrolls");
  const player = h("audio", { controls: true, hidden: true });
  app.watch(() =>
    patch(
      list,
      app.alarms.length ? table(HEADINGS, app.alarms.map(alarmRow)) : h("p", "hint", "No alarm was raised."),
    ),
  );

  /** @param {Alarm} alarm */
  function play(alarm) {
    URL.revokeObjectURL(player.src);
    const sound = new Blob([source.value(`/api/alarms/${alarm.id}/sound`)], { type: "audio/mpeg" });
    Object.assign(player, {
      src: URL.createObjectURL(sound),
      hidden: false,
      ariaLabel: fullName(alarm, sensors.length),
    });
    player.play().catch(() => {}); // the next choice may cut it short
  }

  /** @param {Alarm} alarm */
  function alarmRow(alarm) {
    const selected = alarm.id === app.route.alarm;
    const { began_time: began = alarm.raised_time, clearest_time: clearest = began } = alarm;
    const level = "level_db_re_1upa" in alarm ? alarm.level_db_re_1upa : null;
    const gist = [typeof level === "number" && `${fixed(level)} dB re 1 µPa`, alarmGist(alarm)];
    const sameDay = clearest.slice(0, 10) === began.slice(0, 10);
    const time = h("span", "since", ` at ${sameDay ? clock(unixSeconds(clearest)) : when(clearest)}`);
    const isPlaced = alarmTone(alarm) !== "fault" && app.channelNoun(alarm.sensor) !== "hydrophone";
    return row(
      { className: selected ? "selected" : "", onclick: () => choose(alarm) },
      h(
        "button",
        { type: "button", className: "name shortened", title: alarm.id },
        fullName(alarm, sensors.length),
      ),
      when(began),
      alarm.file && shortened(`${duration(alarm.file_offset_s ?? 0)} into ${alarm.file}`),
      duration(alarm.duration_s ?? 0),
      h("span", {}, alarmPlace(app, alarm), isPlaced && time),
      h("div", "wraps", gist.filter(Boolean).join(" · "), selected && facts(measurements(alarm))),
      ending(alarm),
      source.value(`/api/alarms/${alarm.id}/sound`) &&
        button("► Play", () => play(alarm), { ariaLabel: `Play ${fullName(alarm, sensors.length)}` }),
    );
  }

  const total = sensors
    .flatMap((sensor) => [sensor.held_back ?? 0, ...Object.values(sensor.alarm_counts ?? {})])
    .reduce((sum, number) => sum + number, 0);
  const some = app.alarms.length < total && `The ${app.alarms.length} most prominent of ${total}. `;
  const caption = h(
    "span",
    "caption",
    some,
    "Each as it was at its clearest. Choose one to see it in the pictures.",
  );
  const header = h("header", {}, h("h2", {}, "Alarms"), caption, h("div", "controls", player));
  return h("section", { className: "panel alarm-list", ariaLabel: "Alarms" }, header, list);
}

/**
 * Each feed numbers its own alarms.
 * @param {Alarm} alarm
 * @param {number} feeds
 */
const fullName = (alarm, feeds) => (feeds > 1 ? `${alarmName(alarm)} on ${alarm.sensor}` : alarmName(alarm));

/** @param {Alarm} alarm */
function ending(alarm) {
  if (alarm.no_alarm) return badge("idle", "Held back");
  return alarm.active ? badge(alarmTone(alarm), "Still present") : badge("idle", "Cleared");
}

/** @param {string} text a recorder's file names can be very long */
const shortened = (text) => h("div", { className: "shortened", title: text }, text);
