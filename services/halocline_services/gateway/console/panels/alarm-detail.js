/** The chosen alarm: all that is known of it, its evidence, and what an operator can do with it. */

import { badge, button, h, patch } from "../dom.js";
import { Surface } from "../plot/surface.js";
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
import { drawLofargram, lofargramWaterfall } from "./lofargram.js";
import { Panel } from "./panel.js";

/** @import { Alarm, Lofargram, Update } from "../data/api.js" */
/** @import { Scope } from "./panel.js" */

const EVIDENCE_S = 30;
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
    () => alarmPath(app.route.alarm),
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
        Lasted: alarmLasted(alarm),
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

/** @param {Scope} scope */
export function evidencePanel(scope) {
  const { app, signal } = scope;
  const panel = new Panel(scope, "evidence", "Evidence");
  const waterfall = lofargramWaterfall();
  const tonalsHz = () =>
    app.contacts(app.route.sensor ?? "").find(({ id }) => id === app.route.alarm)?.tonals_hz;
  const surface = new Surface(
    "Lofargram of the evidence clip",
    () =>
      drawLofargram(surface, waterfall, {
        spanS: Math.max(EVIDENCE_S, waterfall.heldS),
        tonalsHz: tonalsHz(),
      }),
    signal,
  );
  const audio = h("audio", { controls: true, preload: "metadata" });
  const download = h("a", "button", "Save WAV");
  panel.body.append(surface.canvas, h("footer", {}, audio, download));
  panel.withhold("A sonar contact keeps its beam's sound from 30 s before it was raised.");
  panel.follow(
    () => alarmPath(app.route.alarm, "/evidence/lofargram"),
    (/** @type {Lofargram | null} */ clip) => {
      waterfall.add(clip);
      surface.redraw();
      audio.pause();
      if (!clip) return;
      panel.caption(`beam ${clip.beam}, unfiltered, up to the alarm`);
      audio.src = download.href = alarmPath(app.route.alarm, "/evidence.wav") ?? "";
      download.download = `${app.route.alarm}.wav`;
    },
    { ages: false },
  );
  return panel.element;
}

/** @param {string | undefined} id */
const alarmPath = (id, rest = "") => (id ? `/api/alarms/${encodeURIComponent(id)}${rest}` : null);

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
