/** The chosen alarm: all that is known of it, and what an operator can do with it. */

import { badge, button, h, patch } from "../dom.js";
import { withMembers } from "../items.js";
import { acknowledge, addNote, shelve, unshelve } from "../shell/alarm-commands.js";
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
import { atItsTimeButton } from "./look-back.js";
import { Panel } from "./panel.js";

/** @import { Alarm, Update } from "../data/api.js" */
/** @import { Scope } from "./panel.js" */

const SHELVE_FOR = { 600: "10 min", 3600: "1 h", 28800: "8 h", 86400: "24 h" };

/** @type {Map<string, string>} Half-typed notes, by alarm. */
const drafts = new Map();
/** @type {Set<string>} The alarms whose note is on its way. */
const sending = new Set();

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
    pattern: ".*\\S.*",
    title: "A note needs some text",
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

  text.oninput = () => alarm && drafts.set(alarm.id, text.value);
  form.onsubmit = async (event) => {
    event.preventDefault();
    const id = alarm?.id;
    if (!id || sending.has(id)) return;
    drafts.set(id, text.value);
    sending.add(id);
    app.changed();
    if (await addNote(id, text.value.trim())) drafts.delete(id);
    sending.delete(id);
    app.changed();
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
    patch(
      actions,
      ...actionButtons(alarm, withMembers(app.alarms, alarm), !app.canCommand),
      atItsTimeButton(app, alarm),
    );
    patch(
      notes,
      ...alarm.notes.map((note) =>
        h("li", {}, h("span", "since", when(note.time)), h("span", "wraps", note.text)),
      ),
    );
    noteFields.disabled = !app.canCommand;
    text.readOnly = sending.has(alarm.id);
    const draft = drafts.get(alarm.id) ?? "";
    if (text.value !== draft) text.value = draft;
  }

  return panel.element;
}

/**
 * @param {Alarm} alarm
 * @param {Alarm[]} all it and those under it
 * @param {boolean} disabled
 */
function actionButtons(alarm, all, disabled) {
  const periods = Object.entries(SHELVE_FOR).map(([seconds, label]) =>
    button(label, () => shelve(all, Number(seconds)), {
      disabled,
      ariaLabel: `Shelve for ${label}`,
    }),
  );
  return [
    button("Acknowledge", () => acknowledge(all), {
      disabled: disabled || all.every((one) => one.acknowledged),
      className: "primary",
    }),
    alarm.active &&
      (alarm.shelved_until
        ? button("Unshelve", () => unshelve(all), { disabled })
        : h("span", "line", "Shelve for", h("span", "choice", ...periods))),
  ];
}
