/** What is known of the chosen sound, and the form with which an operator names or corrects it. */

import { button, h, patch } from "../dom.js";
import { dateTime } from "../format.js";
import { command } from "../shell/toast.js";
import { facts } from "./alarm-text.js";
import { Panel } from "./panel.js";
import { chooseSound } from "./sound-sample.js";
import { CLASSES, classOf, likenessOf, nameOf } from "./sound-text.js";

/** @import { Model, Update } from "../data/api.js" */

/** @param {import("./panel.js").Scope} scope */
export function soundNamingPanel(scope) {
  const { app, sensor, signal } = scope;
  const panel = new Panel(scope, "sound-naming", "What it is");
  const summary = h("div", "summary");
  const name = h("input", { type: "text", maxLength: 80, placeholder: "Name", ariaLabel: "Name" });
  const classes = Object.keys(CLASSES).map((value) => h("option", { value }, value));
  const soundClass = h(
    "select",
    { ariaLabel: "Class" },
    h("option", { value: "" }, "class as heard"),
    ...classes,
  );
  const alarm = h("input", { type: "checkbox" });
  const fields = h("fieldset", {}, name, soundClass, h("label", {}, alarm, "Alarm"), h("button", {}, "Save"));
  const form = h("form", {}, fields);
  panel.body.classList.add("prose");
  panel.body.append(summary, form);
  /** @type {Model<"SoundPoint">[]} */
  let points = [];
  /** @type {Model<"NamedExample">[]} */
  let names = [];
  let filledFor = "";
  const find = (/** @type {string | undefined} */ id) =>
    points.find((one) => [one.id, one.alarm_id].includes(id ?? ""));

  form.onsubmit = (event) => {
    event.preventDefault();
    const naming = {
      name: name.value.trim() || null,
      sound_class: soundClass.value || null,
      alarm: alarm.checked,
    };
    command(`/api/sensors/${sensor}/names/${find(app.routeOf(sensor).sound)?.id}`, naming, "PUT");
  };
  app.follow(
    `/api/sensors/${sensor}/maps/sounds`,
    (/** @type {Update<Model<"SoundMapPicture">>} */ { data }) => {
      points = data?.points ?? [];
      render();
    },
    signal,
  );
  app.follow(
    `/api/sensors/${sensor}/names`,
    (/** @type {Update<Model<"Names">>} */ { data }) => {
      names = data?.names ?? [];
      render();
    },
    signal,
  );
  app.watch(render, signal);

  function render() {
    const point = find(app.routeOf(sensor).sound);
    panel.withhold(point ? null : "Choose a sound to see why it has its class.");
    if (!point) return;
    const named = names.find(({ id }) => id === point.id);
    patch(
      summary,
      facts({
        Name: nameOf(point),
        Class: classOf(point),
        Because: point.class_evidence,
        Heard: `${dateTime(point.time)} UTC${point.background ? ", as background" : ""}`,
        Alarm: !point.background && (point.held_back ? "held back" : (point.alarm_id ?? "raised")),
      }),
      point.similar.length > 0 &&
        h("ul", { className: "alike", ariaLabel: "Likest earlier contacts" }, ...point.similar.map(alike)),
    );
    form.hidden = point.background || !app.source.live;
    fields.disabled = !app.canCommand;
    const wanted = JSON.stringify([point.id, named?.name, named?.sound_class, named?.alarm]);
    if (wanted === filledFor) return;
    filledFor = wanted;
    name.value = named?.name ?? point.name ?? "";
    soundClass.value = named?.sound_class ?? "";
    alarm.checked = named?.alarm ?? true;
  }

  /** @param {Model<"Likeness">} other */
  function alike(other) {
    const point = find(other.id);
    const label = point ? (point.name ?? dateTime(point.time)) : (other.name ?? other.id);
    const choose = button(label, () => chooseSound(scope, point?.id ?? ""), {
      disabled: !point,
      className: "name",
    });
    return h("li", {}, choose, likenessOf(other));
  }

  return panel.element;
}
