/** The filters over the alarm history. They live in the URL, and the gateway does the searching. */

import { choice, h, offer, patch } from "../dom.js";
import { words } from "../format.js";
import { KINDS, kindOf } from "../kinds/index.js";

/** @import { App, Route } from "../app.js" */

const STATES = {
  "": "All",
  active: "Active",
  unacknowledged: "Unacknowledged",
  missed: "Missed",
  shelved: "Shelved",
  past: "Past",
};
const CLASSES = ["vessel", "animal", "weather", "hum", "unknown"];
const TYPING_MS = 250;

/** @param {Route} route */
export function searchQuery({ show, kind, from, find, class: soundClass, since, until }) {
  const given = {
    state: show,
    kind,
    sensor: from,
    find: find?.trim(),
    sound_class: soundClass,
    since,
    until: until && `${until.slice(0, 16)}:59.999`, // the whole of that minute
  };
  return new URLSearchParams(
    Object.entries(given).flatMap(([name, value]) => (value ? [[name, value]] : [])),
  );
}

/**
 * @param {App} app
 * @param {AbortSignal} signal
 */
export function searchControls(app, signal) {
  const states = h("span");
  const selects = {
    kind: h("select", { ariaLabel: "Kind" }),
    from: h("select", { ariaLabel: "From sensor" }),
    class: h("select", { ariaLabel: "Class" }),
  };
  const fields = {
    since: h("input", { type: "datetime-local" }),
    until: h("input", { type: "datetime-local" }),
    find: h("input", {
      type: "search",
      maxLength: 200,
      placeholder: "Name, note or 517 Hz",
      ariaLabel: "Find in alarms and notes",
      ariaKeyShortcuts: "/",
    }),
  };
  let typing = 0;
  const search = () => {
    typing = 0;
    app.navigate(Object.fromEntries(Object.entries(fields).map(([name, { value }]) => [name, value])));
  };
  for (const field of Object.values(fields)) {
    field.oninput = () => {
      clearTimeout(typing);
      typing = setTimeout(search, TYPING_MS);
    };
  }
  for (const [name, select] of Object.entries(selects))
    select.onchange = () => app.navigate({ [name]: select.value });
  app.watch(() => {
    const { route, summary } = app;
    patch(
      states,
      choice("Show", STATES, route.show ?? "", (show) => app.navigate({ show })),
    );
    const kinds = distinct(...Object.keys(KINDS), ...(summary?.kinds ?? []), route.kind);
    offer(
      selects.kind,
      [["", "Every kind"], ...kinds.map((kind) => [kind, kindOf({ kind }).name])],
      route.kind,
    );
    const present = distinct(...(app.sensors ?? []).map(({ id }) => id), "system");
    const sensors = distinct(...present, ...(summary?.sensors ?? []), route.from);
    offer(
      selects.from,
      [["", "Every sensor"], ...sensors.map((id) => [id, present.includes(id) ? id : `${id} (gone)`])],
      route.from,
    );
    offer(selects.class, [["", "Every class"], ...CLASSES.map((name) => [name, words(name)])], route.class);
    for (const [name, field] of Object.entries(fields)) {
      if (!typing && document.activeElement !== field)
        field.value = route[/** @type {"find"} */ (name)] ?? "";
    }
  }, signal);
  const span = [h("label", {}, "From", fields.since), h("label", {}, "to", fields.until, "UTC")];
  return { states, filters: h("div", "filters", ...Object.values(selects), ...span, fields.find) };
}

/** @param {...(string | undefined)} names */
const distinct = (...names) => [...new Set(names.flatMap((name) => name || []))];
