/** The chosen alarm: all that is known of it, and what an operator can do with it. */

import { badge, button, h, patch } from "../dom.js";
import { command } from "../shell/toast.js";
import { acknowledge } from "./alarm-rail.js";
import {
  alarmGist,
  alarmLasted,
  alarmName,
  alarmPlace,
  alarmState,
  facts,
  measurements,
  originTag,
  when,
} from "./alarm-text.js";
import { Panel } from "./panel.js";

/** @import { Alarm, Update } from "../data/api.js" */
/** @import { Scope } from "./panel.js" */

const SHELVE_FOR = { 600: "10 min", 3600: "1 h", 28800: "8 h", 86400: "24 h" };

/** @param {Scope} scope */
export function alarmDetailPanel(scope) {
  const { app, signal } = scope;
  const panel = new Panel(scope, "alarm-detail", "Chosen alarm");
  const summary = h("div", "summary");
  const actions = h("div", "actions");
  const notes = h("ul", "notes");
  const text = h("input", {
    type: "text",
    maxLength: 2000,
    required: true,
    placeholder: "Add a note",
    ariaLabel: "Note",
    ariaKeyShortcuts: "n",
  });
  const noteFields = h("fieldset", {}, text, h("button", {}, "Add note"));
  const form = h("form", {}, noteFields);
  panel.body.classList.add("prose");
  panel.body.append(summary, actions, notes, form);
  /** @type {Alarm | null} */
  let alarm = null;
  let reason = "";

  form.onsubmit = async (event) => {
    event.preventDefault();
    if (alarm && (await command(`/api/alarms/${alarm.id}/note`, { text: text.value }))) form.reset();
  };
  app.follow(
    () => app.alarmPath(),
    (/** @type {Update<Alarm>} */ { data, detail }) => {
      [alarm, reason] = [data, detail ?? ""];
      render();
    },
    signal,
  );
  app.watch(render, signal);

  function render() {
    panel.withhold(
      alarm ? null : app.route.alarm ? reason : "Choose an alarm to acknowledge, shelve or annotate it.",
    );
    if (!alarm) return;
    patch(
      summary,
      h(
        "div",
        "line",
        h("b", "name", alarmName(alarm)),
        h("span", "sensor-id", alarm.sensor),
        originTag(alarm.source),
        badge(...alarmState(alarm)),
      ),
      h("div", "place", alarmPlace(app, alarm)),
      h("div", "gist", alarmGist(alarm)),
      facts({
        Raised: `${when(alarm.raised_time)} UTC`,
        Lasted: alarmLasted(app, alarm),
        ...measurements(alarm),
        Reason: alarm.reason,
        Id: alarm.id,
      }),
    );
    patch(actions, ...actionButtons(alarm, !app.canCommand));
    patch(
      notes,
      ...alarm.notes.map((note) =>
        h("li", {}, h("span", "since", when(note.time)), h("span", "wraps", note.text)),
      ),
    );
    noteFields.disabled = !app.canCommand;
  }

  return panel.element;
}

/**
 * @param {Alarm} alarm
 * @param {boolean} disabled
 */
function actionButtons(alarm, disabled) {
  const shelve = Object.entries(SHELVE_FOR).map(([seconds, label]) =>
    button(label, () => command(`/api/alarms/${alarm.id}/shelve`, { seconds: Number(seconds) }), {
      disabled,
      ariaLabel: `Shelve for ${label}`,
    }),
  );
  return [
    button("Acknowledge", () => acknowledge(alarm), {
      disabled: disabled || alarm.acknowledged,
      className: "primary",
    }),
    alarm.active &&
      (alarm.shelved_until
        ? button("Unshelve", () => command(`/api/alarms/${alarm.id}/unshelve`), { disabled })
        : h("span", "line", "Shelve for", h("span", "choice", ...shelve))),
  ];
}
