/** The active alarms, beside every picture: what, where and since when. */

import { badge, button, h, patch } from "../dom.js";
import { clock, unixSeconds } from "../format.js";
import { itemsOf, mostPressing, needsAttention, waitingCount } from "../items.js";
import { kindOf } from "../kinds/index.js";
import { acknowledge, acknowledgeAll } from "../shell/alarm-commands.js";
import { systemVerdict } from "../verdict.js";
import {
  alarmGist,
  alarmLasted,
  alarmName,
  alarmPlace,
  alarmState,
  alarmTone,
  facts,
  measurements,
  memberLines,
  originTag,
} from "./alarm-text.js";

/** @import { App } from "../app.js" */
/** @import { Alarm } from "../data/api.js" */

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

/** @param {import("./panel.js").Scope} scope */
export function alarmRail({ app, sensor, signal }) {
  const header = h("header");
  const cards = h("div", "cards scrolls");
  app.watch(() => {
    patch(
      header,
      h("h2", {}, "Active alarms"),
      h(
        "div",
        "controls",
        button("Acknowledge all", () => acknowledgeAll(app), {
          disabled: !app.canCommand || !waitingCount(app),
        }),
      ),
    );
    const selected = (sensor && app.selection(sensor).contact?.id) || app.route.alarm;
    const items = itemsOf(inOrder(app, sensor));
    const more = items.length - MOST_CARDS;
    const missed = app.summary?.missed ?? 0;
    const cleared = itemsOf(app.summary?.last_cleared ?? []).slice(0, RECENTLY_CLEARED);
    patch(
      cards,
      app.alarmsProblem && h("p", "hint problem", app.alarmsProblem),
      !app.alarmsProblem &&
        !items.length &&
        h("p", "hint", systemVerdict(app).tone === "ok" ? "None." : "None known."),
      ...items.slice(0, MOST_CARDS).map((item) => card(app, item, selected)),
      more > 0 && button(`${more} more…`, () => app.navigate({ view: "alarms", show: "active" })),
      missed > 0 &&
        button(
          `△ ${missed} came and went unacknowledged`,
          () => app.navigate({ view: "alarms", show: "missed" }),
          {
            className: "missed",
          },
        ),
      cleared.length > 0 && h("h3", {}, "Recently cleared"),
      ...cleared.map(({ lead }) => clearedLine(app, lead)),
    );
  }, signal);
  return h("aside", { className: "panel rail", ariaLabel: "Active alarms" }, header, cards);
}

/**
 * @param {App} app
 * @param {import("../items.js").Item} item
 * @param {string | undefined} selectedId
 */
function card(app, item, selectedId) {
  const alarm = item.lead;
  const selected = item.all.some(({ id }) => id === selectedId);
  const waiting = needsAttention(mostPressing(item));
  const [tone, state] = alarmState(mostPressing(item));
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
    waiting &&
    button("Ack", () => acknowledge(item.all), {
      disabled: !app.canCommand,
      ariaLabel: `Acknowledge ${alarmName(alarm)} on ${alarm.sensor}`,
    });
  return h(
    "article",
    {
      id: `card-${alarm.id}`,
      className: `card ${tone === "seen" ? alarmTone(alarm) : tone}${waiting ? " unacknowledged" : ""}${selected ? " selected" : ""}`,
    },
    summary,
    memberLines(app, item, (member) => openAlarm(app, member)),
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
