/** The sound map's contacts as a table, newest first, with what was held back. */

import { badge, h, patch, row, table } from "../dom.js";
import { dateTime } from "../format.js";
import { key, Panel } from "./panel.js";
import { chooseSound } from "./sound-sample.js";
import { CLASSES, nameOf } from "./sound-text.js";

/** @import { Model } from "../data/api.js" */

/** @param {import("./panel.js").Scope} scope */
export function soundListPanel(scope) {
  const { app, sensor, signal } = scope;
  const panel = new Panel(scope, "sound-list", "Contacts heard");
  const list = h("div", "scrolls");
  panel.body.append(list);
  /** @type {Model<"SoundPoint">[]} */
  let contacts = [];

  panel.follow(
    `/api/sensors/${sensor}/maps/sounds`,
    (/** @type {Model<"SoundMapPicture"> | null} */ map) => {
      contacts = (map?.points ?? []).filter((point) => !point.background).sort((a, b) => b.time - a.time);
      if (map)
        panel.caption(`${contacts.filter((one) => one.held_back).length} of ${contacts.length} held back`);
      render();
    },
    { ages: false },
  );
  app.watch(render, signal);

  function render() {
    const headings = ["First heard (UTC)", "Class", "Name", "Alarm"];
    patch(list, contacts.length ? table(headings, contacts.map(line)) : h("p", "hint", "No contact yet."));
  }

  /** @param {Model<"SoundPoint">} contact */
  function line(contact) {
    const { symbol, colour } = CLASSES[contact.sound_class];
    const className = contact.id === app.routeOf(sensor).sound ? "selected" : "";
    return row(
      { className, onclick: () => chooseSound(scope, contact.id) },
      h("button", { type: "button", className: "name" }, dateTime(contact.time)),
      key(symbol, colour, contact.sound_class),
      nameOf(contact),
      contact.held_back
        ? badge("idle", "Held back")
        : contact.active
          ? badge("contact", "Alarming")
          : "Raised",
    );
  }

  return panel.element;
}
