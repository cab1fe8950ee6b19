/** The operator's names, to delete, export and import. */

import { address } from "../data/live.js";
import { badge, button, h, patch, row, table } from "../dom.js";
import { command, toast } from "../shell/toast.js";
import { Panel } from "./panel.js";

/** @import { Model, Update } from "../data/api.js" */

const NAMES_AT_ONCE = 25; // the gateway takes 64 KiB in a request

/** @param {import("./panel.js").Scope} scope */
export function soundNamesPanel(scope) {
  const { app, sensor, signal } = scope;
  const path = `/api/sensors/${sensor}/names`;
  const panel = new Panel(scope, "sound-names", "Names");
  const list = h("div", "scrolls");
  const file = h("input", { type: "file", accept: ".json", hidden: true, onchange: importNames });
  const pick = button("Import", () => file.click());
  const save = h(
    "a",
    { className: "button", href: address(path), download: `${sensor}-names.json` },
    "Export",
  );
  panel.controls.append(save, pick, file);
  panel.body.append(list);
  /** @type {Model<"NamedExample">[]} */
  let names = [];

  app.follow(
    path,
    (/** @type {Update<Model<"Names">>} */ { data, detail }) => {
      names = data?.names ?? [];
      panel.withhold(data ? null : (detail ?? ""));
      render();
    },
    signal,
  );
  app.watch(render, signal);

  function render() {
    pick.disabled = !app.canCommand;
    const hint = h("p", "hint", "Name one contact, and later ones that match it carry the name.");
    patch(list, names.length ? table(["Name", "Class", "Alarm", "Delete"], names.map(line)) : hint);
  }

  /** @param {Model<"NamedExample">} named */
  function line({ id, name, sound_class: soundClass, alarm }) {
    const forget = () => command(`${path}/${id}`, undefined, "DELETE");
    return row(
      { id: `name-${id}` },
      name ?? id,
      soundClass ?? "as heard",
      alarm ? "Yes" : badge("idle", "Held back"),
      button("✕", forget, { disabled: !app.canCommand, ariaLabel: `Delete ${name ?? id}` }),
    );
  }

  async function importNames() {
    const exported = await new Response(file.files?.[0]).json().catch(() => null);
    file.value = "";
    if (!Array.isArray(exported?.names)) return toast("Not done: that is no file of exported names.");
    for (let first = 0; first < exported.names.length; first += NAMES_AT_ONCE) {
      const part = { ...exported, names: exported.names.slice(first, first + NAMES_AT_ONCE) };
      if (!(await command(path, part))) return;
    }
  }

  return panel.element;
}
