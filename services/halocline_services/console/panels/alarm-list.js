/** Active and past alarms. Every row that shows is kept current. */

import { address } from "../data/live.js";
import { badge, button, h, patch, row, table } from "../dom.js";
import { count } from "../format.js";
import { itemsOf, mostPressing } from "../items.js";
import { acknowledge } from "../shell/alarm-commands.js";
import { searchControls, searchQuery } from "./alarm-search.js";
import {
  alarmGist,
  alarmLasted,
  alarmName,
  alarmPlace,
  alarmState,
  memberLines,
  originTag,
  when,
} from "./alarm-text.js";

/** @import { App } from "../app.js" */
/** @import { Alarm, Update } from "../data/api.js" */

const PAGE = 100;
const MOST_ROWS = 300; // they are read again each second; past this, the newest make way for older ones

/** @param {import("./panel.js").Scope} scope */
export function alarmListPanel({ app, signal }) {
  const { states, filters } = searchControls(app, signal);
  const actions = h("div", "controls");
  const list = h("div", { className: "scrolls", tabIndex: 0 });
  /** @type {Alarm[]} */
  let alarms = [];
  /** @type {string | undefined} */
  let problem;
  let page = { query: "", limit: PAGE, before: 0 };

  function path() {
    const query = String(searchQuery(app.route));
    if (query !== page.query) [page, alarms] = [{ query, limit: PAGE, before: 0 }, []];
    return `/api/alarms/history?limit=${page.limit}${page.before ? `&before=${page.before}` : ""}&${query}`;
  }

  function loadOlder() {
    if (page.limit < MOST_ROWS) page.limit += PAGE;
    else page.before = alarms[PAGE - 1].raised_sequence ?? 0;
    app.changed();
  }

  function showNewest() {
    page = { ...page, limit: PAGE, before: 0 };
    app.changed();
  }

  app.follow(
    path,
    (/** @type {Update<Alarm[]>} */ { data, detail }) => {
      [alarms, problem] = [data ?? alarms, detail];
      app.changed();
    },
    signal,
  );
  app.watch(() => {
    const shown = alarms;
    const csv = address(`/api/alarms/history.csv?${page.query}`);
    patch(
      actions,
      button("Acknowledge these", () => acknowledge(shown), {
        disabled: !app.canCommand || shown.every((alarm) => alarm.acknowledged),
      }),
      h(
        "a",
        { className: "button", href: csv, download: "alarms.csv", title: "All that match" },
        "Export CSV",
      ),
    );
    list.classList.toggle("outdated", Boolean(problem));
    patch(
      list,
      page.before > 0 && h("p", { id: "newer", className: "hint" }, button("Back to the newest", showNewest)),
      Object.assign(
        table(
          ["Alarm", "Sensor", "State", "Where", "What", "Raised (UTC)", "Lasted"],
          itemsOf(shown).map((item) => itemRow(app, item)),
        ),
        { id: "history" },
      ),
      h(
        "p",
        "hint",
        problem ?? `${count(shown.length, "alarm")} shown. `,
        !problem && shown.length === page.limit && button("Load older", loadOlder),
      ),
    );
  }, signal);

  const header = h("header", {}, h("h2", {}, "Alarms"), states, actions, filters);
  return h("section", { className: "panel alarm-list", ariaLabel: "Alarms" }, header, list);
}

/**
 * @param {App} app
 * @param {import("../items.js").Item} item
 */
function itemRow(app, item) {
  const { lead } = item;
  const selected = item.all.some(({ id }) => id === app.route.alarm);
  return row(
    {
      id: `row-${lead.id}`,
      className: `${lead.active ? "" : "past"} ${selected ? "selected" : ""}`,
      onclick: () => app.selectAlarm(lead),
    },
    h("button", { type: "button", className: "name" }, alarmName(lead), lead.notes.length > 0 && " ✎"),
    h("span", "line", lead.sensor, originTag(lead.source)),
    badge(...alarmState(mostPressing(item))),
    alarmPlace(app, lead),
    h(
      "span",
      "wraps",
      alarmGist(lead),
      memberLines(app, item, (member) => app.selectAlarm(member)),
    ),
    when(lead.raised_time),
    alarmLasted(app, lead),
  );
}
