/** Active and past alarms, with filters and the CSV export. */

import { address, request } from "../data/live.js";
import { badge, button, choice, h, patch, row, table } from "../dom.js";
import { count } from "../format.js";
import { KINDS, kindOf } from "../kinds/index.js";
import { toast } from "../shell/toast.js";
import { alarmGist, alarmLasted, alarmName, alarmPlace, alarmState, originTag, when } from "./alarm-text.js";

/** @import { App } from "../app.js" */
/** @import { Alarm, Update } from "../data/api.js" */

const PAGE = 100;
const SHOW = {
  "": "All",
  active: "Active",
  unacknowledged: "Unacknowledged",
  shelved: "Shelved",
  past: "Past",
};
/** @type {Record<string, (alarm: Alarm) => boolean>} */
const SHOWS = {
  active: (alarm) => alarm.active,
  unacknowledged: (alarm) => !alarm.acknowledged,
  shelved: (alarm) => alarm.active && Boolean(alarm.shelved_until),
  past: (alarm) => !alarm.active,
};

/** @param {import("./panel.js").Scope} scope */
export function alarmListPanel({ app, signal }) {
  const find = h("input", {
    type: "search",
    placeholder: "Find",
    ariaLabel: "Find in alarms and notes",
    ariaKeyShortcuts: "/",
  });
  const kind = h("select", { ariaLabel: "Kind" });
  const from = h("select", { ariaLabel: "From sensor" });
  find.oninput = () => app.navigate({ find: find.value });
  kind.onchange = () => app.navigate({ kind: kind.value });
  from.onchange = () => app.navigate({ from: from.value });
  const shows = h("span");
  const csv = h(
    "a",
    { className: "button", download: "alarms.csv", title: "The whole history of this kind and sensor" },
    "Export CSV",
  );
  const list = h("div", "scrolls");
  /** @type {Update<Alarm[]>} */
  let newest = { data: null };
  /** @type {Alarm[] | null} Pages fetched on request, joined to the newest page as it then was. */
  let older = null;
  let exhausted = false;

  const query = () =>
    new URLSearchParams(
      Object.entries({ sensor: app.route.from ?? "", kind: app.route.kind ?? "" }).filter(
        ([, value]) => value,
      ),
    );
  const pagePath = () => `/api/alarms/history?limit=${PAGE}&${query()}`;
  app.follow(
    pagePath,
    (/** @type {Update<Alarm[]>} */ update) => {
      newest = update;
      older = update.data && older && newestOfEach([...older, ...update.data]);
      exhausted &&= Boolean(older);
      app.changed();
    },
    signal,
  );
  app.watch(render, signal);

  async function showOlder() {
    const known = older ?? newest.data ?? [];
    const path = pagePath();
    const page = await request("GET", `${path}&before=${known.at(-1)?.raised_sequence}`).catch((error) =>
      toast(error.message),
    );
    if (!page || path !== pagePath()) return;
    older = [...known, ...page];
    exhausted = page.length < PAGE;
    render();
  }

  function render() {
    const { route } = app;
    patch(
      shows,
      choice("Show", SHOW, route.show ?? "", (show) => app.navigate({ show })),
    );
    const kinds = [
      ...new Set(
        [...Object.keys(KINDS), ...app.alarms.map((alarm) => alarm.kind), route.kind].flatMap(
          (name) => name || [],
        ),
      ),
    ];
    offer(
      kind,
      [["", "Every kind"], ...kinds.map((name) => [name, kindOf({ kind: name }).name])],
      route.kind,
    );
    offer(
      from,
      [["", "Every sensor"], ...[...(app.sensors ?? []).map(({ id }) => id), "system"].map((id) => [id, id])],
      route.from,
    );
    if (document.activeElement !== find) find.value = route.find ?? "";
    csv.href = address(`/api/alarms/history.csv?${query()}`);
    const known = newestOfEach([...(older ?? newest.data ?? []), ...app.alarms]);
    const alarms = known.filter((alarm) => matches(app, alarm));
    const more = newest.data?.length === PAGE && !exhausted;
    patch(
      list,
      table(
        ["Alarm", "Sensor", "State", "Where", "What", "Raised (UTC)", "Lasted"],
        alarms.map((alarm) => alarmRow(app, alarm)),
      ),
      h(
        "p",
        "hint",
        newest.detail ?? `${alarms.length} of ${count(known.length, "alarm")} shown. `,
        more && button("Load older", showOlder),
      ),
    );
  }

  const header = h("header", {}, h("h2", {}, "Alarms"), shows, h("div", "controls", kind, from, find, csv));
  return h("section", { className: "panel alarm-list", ariaLabel: "Alarms" }, header, list);
}

/**
 * @param {HTMLSelectElement} select
 * @param {string[][]} options values and labels
 * @param {string} chosen
 */
export function offer(select, options, chosen = "") {
  patch(select, ...options.map(([value, label]) => h("option", { value }, label)));
  if (select.value !== chosen) select.value = chosen;
}

/**
 * Each id once, the most recently raised first.
 * @param {Alarm[]} events
 */
function newestOfEach(events) {
  /** @type {Map<string, Alarm>} */
  const byId = new Map();
  for (const event of events.toSorted((a, b) => a.sequence - b.sequence))
    byId.set(event.id, { ...byId.get(event.id), ...event });
  const raised = (/** @type {Alarm} */ alarm) => alarm.raised_sequence ?? 0;
  return [...byId.values()].sort((a, b) => raised(b) - raised(a));
}

/**
 * @param {App} app
 * @param {Alarm} alarm
 */
function matches(app, alarm) {
  const { show = "", kind = alarm.kind, from = alarm.sensor, find = "" } = app.route;
  const text = [
    alarm.id,
    alarmName(alarm),
    alarmPlace(app, alarm),
    alarmGist(alarm),
    ...alarm.notes.map((note) => note.text),
  ];
  const found = text.join(" ").toLowerCase().includes(find.toLowerCase());
  return found && kind === alarm.kind && from === alarm.sensor && (SHOWS[show]?.(alarm) ?? true);
}

/**
 * @param {App} app
 * @param {Alarm} alarm
 */
function alarmRow(app, alarm) {
  return row(
    {
      id: `row-${alarm.id}`,
      className: `${alarm.active ? "" : "past"} ${alarm.id === app.route.alarm ? "selected" : ""}`,
      onclick: () => app.selectAlarm(alarm),
    },
    h("button", { type: "button", className: "name" }, alarmName(alarm), alarm.notes.length > 0 && " ✎"),
    h("span", "line", alarm.sensor, originTag(alarm.source)),
    badge(...alarmState(alarm)),
    alarmPlace(app, alarm),
    h("span", "wraps", alarmGist(alarm)),
    when(alarm.raised_time),
    alarmLasted(app, alarm),
  );
}
