/** The active alarms, beside every picture: what, where and since when. */

import { badge, button, h, patch } from "../dom.js";
import { clock, unixSeconds } from "../format.js";
import { kindOf } from "../kinds/index.js";
import { command } from "../shell/toast.js";
import { needsAttention, seaVerdict } from "../verdict.js";
import {
  alarmGist,
  alarmLasted,
  alarmName,
  alarmPlace,
  alarmState,
  alarmTone,
  facts,
  measurements,
  originTag,
} from "./alarm-text.js";

/** @import { App } from "../app.js" */
/** @import { Alarm, Update } from "../data/api.js" */

const MOST_CARDS = 40;
const RECENTLY_CLEARED = 5;

/**
 * This sensor's first, then by kind, then the newest; shelved ones last. Acknowledging moves nothing.
 * @param {App} app
 * @param {string} [sensor]
 */
export function inOrder(app, sensor) {
  const rank = (/** @type {Alarm} */ alarm) =>
    (alarm.shelved_until ? 6 : 0) + (alarm.sensor === sensor ? 0 : 3) + kindOf(alarm).rank;
  return app.alarms.toReversed().sort((a, b) => rank(a) - rank(b));
}

/**
 * @param {App} app
 * @param {Alarm} alarm
 */
export function openAlarm(app, alarm) {
  const stays =
    app.route.view === "alarms" || (app.route.view === "filter" && alarm.kind === "sonar_contact");
  app.selectAlarm(alarm, stays ? app.route.view : kindOf(alarm).view);
}

/** @param {Alarm} alarm */
export const acknowledge = (alarm) => command(`/api/alarms/${alarm.id}/acknowledge`);

/** @param {import("./panel.js").Scope} scope */
export function alarmRail({ app, sensor, signal }) {
  const header = h("header");
  const cards = h("div", "cards scrolls");
  /** @type {Alarm[]} */
  let cleared = [];
  app.follow(
    "/api/alarms/history?limit=30",
    (/** @type {Update<Alarm[]>} */ { data }) => {
      cleared = (data ?? []).filter((alarm) => !alarm.active).slice(0, RECENTLY_CLEARED);
      app.changed();
    },
    signal,
  );
  app.watch(() => {
    const waiting = app.alarms.filter(needsAttention);
    const acknowledgeAll = async () => {
      for (const alarm of waiting) if (!(await acknowledge(alarm))) return;
    };
    patch(
      header,
      h("h2", {}, "Active alarms"),
      h(
        "div",
        "controls",
        button("Acknowledge all", acknowledgeAll, { disabled: !app.canCommand || !waiting.length }),
      ),
    );
    const selected = (sensor && app.selection(sensor).contact?.id) || app.route.alarm;
    const more = app.alarms.length - MOST_CARDS;
    patch(
      cards,
      app.alarmsProblem && h("p", "hint problem", app.alarmsProblem),
      !app.alarmsProblem &&
        !app.alarms.length &&
        h("p", "hint", seaVerdict(app).tone === "ok" ? "None." : "None known."),
      ...inOrder(app, sensor)
        .slice(0, MOST_CARDS)
        .map((alarm) => card(app, alarm, alarm.id === selected)),
      more > 0 && button(`${more} more…`, () => app.navigate({ view: "alarms", show: "active" })),
      cleared.length > 0 && h("h3", {}, "Recently cleared"),
      ...cleared.map((alarm) => clearedLine(app, alarm)),
    );
  }, signal);
  return h("aside", { className: "panel rail", ariaLabel: "Active alarms" }, header, cards);
}

/**
 * @param {App} app
 * @param {Alarm} alarm
 * @param {boolean} selected
 */
function card(app, alarm, selected) {
  const [tone, state] = alarmState(alarm);
  const summary = h(
    "button",
    {
      type: "button",
      className: "summary",
      ariaPressed: String(selected),
      onclick: () => openAlarm(app, alarm),
    },
    h(
      "span",
      "line",
      h("b", "name", alarmName(alarm)),
      h("span", "sensor-id", alarm.sensor),
      originTag(alarm.source),
    ),
    h("span", "place", alarmPlace(app, alarm)),
    h("span", "gist", alarmGist(alarm)),
  );
  const since = h(
    "span",
    "since",
    `since ${clock(unixSeconds(alarm.raised_time))} · ${alarmLasted(app, alarm)}`,
  );
  const action =
    needsAttention(alarm) &&
    button("Ack", () => acknowledge(alarm), {
      disabled: !app.canCommand,
      ariaLabel: `Acknowledge ${alarmName(alarm)} on ${alarm.sensor}`,
    });
  return h(
    "article",
    {
      id: `card-${alarm.id}`,
      className: `card ${tone === "seen" ? alarmTone(alarm) : tone}${needsAttention(alarm) ? " unacknowledged" : ""}${selected ? " selected" : ""}`,
    },
    summary,
    h(
      "div",
      "line",
      since,
      (alarm.stale || !action) && badge(tone, tone === "seen" ? "Acked" : state),
      action,
    ),
    selected &&
      h(
        "div",
        "more",
        facts(measurements(alarm)),
        button("Shelve, note, evidence…", () => app.selectAlarm(alarm, "alarms")),
      ),
  );
}

/**
 * @param {App} app
 * @param {Alarm} alarm
 */
function clearedLine(app, alarm) {
  return h(
    "button",
    {
      type: "button",
      className: `cleared${alarm.acknowledged ? "" : " unseen"}`,
      title: alarmState(alarm)[1],
      onclick: () => app.selectAlarm(alarm, "alarms"),
    },
    h("span", "what", `${alarm.sensor} · ${alarmPlace(app, alarm)}`),
    h("span", "since", clock(unixSeconds(alarm.time))),
  );
}
