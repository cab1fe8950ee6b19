/** Keys for what a watchkeeper does most. An element with `aria-keyshortcuts` answers to its own key. */

import { h } from "../dom.js";
import { withMembers } from "../items.js";
import { inOrder, openAlarm } from "../panels/alarm-rail.js";
import { facts } from "../panels/alarm-text.js";
import { acknowledge } from "./alarm-commands.js";
import { currentView, VIEWS } from "./views.js";

/** @import { App } from "../app.js" */

const HELP = {
  "j  k": "Next and previous active alarm",
  a: "Acknowledge the chosen alarm",
  "←  →": "Previous and next beam; in a 3-D plot, turn it",
  "[  ]": "Previous and next sensor",
  ",  .": "Move the harmonic cursor by 0.1 Hz",
  l: "Listen to the chosen beam, or to the evidence",
  m: "Alarm sound on or off",
  "/  n": "In Alarms: find; write a note",
  Esc: "Leave a field; drop the selection",
};

export function showKeys() {
  const views = Object.values(VIEWS).map(({ label }) => label);
  const close = h("form", { method: "dialog" }, h("button", {}, "Close"));
  const dialog = h(
    "dialog",
    { className: "keys", ariaLabel: "Keys", onclose: () => dialog.remove() },
    h("h2", {}, "Keys"),
    facts({ [`1 to ${views.length}`]: views.join(", "), ...HELP }),
    close,
  );
  document.body.append(dialog);
  dialog.showModal();
}

/** @param {App} app */
export function listenToKeys(app) {
  /** @type {Record<string, () => void>} */
  const actions = {
    j: () => stepAlarm(app, 1),
    k: () => stepAlarm(app, -1),
    a: () => {
      const alarm = chosenAlarm(app);
      if (alarm && app.canCommand) acknowledge(withMembers(app.alarms, alarm));
    },
    ArrowLeft: () => stepBeam(app, -1),
    ArrowRight: () => stepBeam(app, 1),
    "[": () => stepSensor(app, -1),
    "]": () => stepSensor(app, 1),
    ",": () => stepCursor(app, -0.1),
    ".": () => stepCursor(app, 0.1),
    Escape: () => app.navigate({ alarm: "", beam: "", cursor: "" }),
  };
  addEventListener("keydown", (event) => {
    const target = /** @type {HTMLElement} */ (event.target);
    if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey || target.closest("dialog"))
      return;
    if (target.matches("input, select")) {
      const leaves = event.key === "Escape" || (event.key === "Enter" && target.matches("[type=number]"));
      if (leaves) target.blur();
      if (leaves || usesKey(target, event.key)) return;
    }
    const owner = [...document.querySelectorAll("[aria-keyshortcuts]")].find(
      (element) => element.ariaKeyShortcuts === event.key,
    );
    if (owner instanceof HTMLInputElement) owner.focus();
    else if (owner instanceof HTMLElement) owner.click();
    else if (actions[event.key]) actions[event.key]();
    else return;
    event.preventDefault();
  });
}

/**
 * A field keeps the focus after use, so the keys that mean nothing to it still work.
 * @param {HTMLElement} field
 * @param {string} key
 */
function usesKey(field, key) {
  if (field.matches("select, [type=checkbox]")) return false;
  if (field.matches("[type=range]")) return key.startsWith("Arrow");
  return !field.matches("[type=number]") || !/^[a-z[\]?/]$/.test(key);
}

/** @param {App} app */
function chosenAlarm(app) {
  const { sensor } = currentView(app);
  return (sensor && app.selection(sensor).contact) || app.alarms.find(({ id }) => id === app.route.alarm);
}

/**
 * @template Item
 * @param {Item[]} items
 * @param {Item | undefined} current
 * @param {number} step
 */
function neighbour(items, current, step) {
  return current ? items.at((items.indexOf(current) + step) % items.length) : items[0];
}

/**
 * @param {App} app
 * @param {number} step
 */
function stepAlarm(app, step) {
  const bySensor = inOrder(app).sort((a, b) => a.sensor.localeCompare(b.sensor));
  const alarm = neighbour(bySensor, chosenAlarm(app), step);
  if (alarm) openAlarm(app, alarm);
}

/**
 * @param {App} app
 * @param {number} step
 */
function stepBeam(app, step) {
  const { name, sensor } = currentView(app);
  const beams = app.sensor(sensor)?.channels;
  if (VIEWS[name].kind === "sonar" && beams)
    app.selectBeam(sensor, (app.selection(sensor).beam + step + beams) % beams);
}

/**
 * @param {App} app
 * @param {number} step
 */
function stepSensor(app, step) {
  const { sensor, candidates } = currentView(app);
  if (sensor) app.navigate({ sensor: neighbour(candidates, sensor, step) });
}

/**
 * @param {App} app
 * @param {number} stepHz
 */
function stepCursor(app, stepHz) {
  if (app.route.cursor) app.navigate({ cursor: Math.max(1, Number(app.route.cursor) + stepHz).toFixed(1) });
}
