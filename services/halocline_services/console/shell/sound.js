/** The optional alarm sound. It repeats until every alarm is acknowledged or shelved and new ones can come. */

import { button } from "../dom.js";
import { needsAttention } from "../items.js";
import { isDeaf } from "../verdict.js";

const REPEAT_MS = 10_000;
const ALARM_HZ = [880, 1175];
const DEAF_HZ = [587, 440, 330];
const NOTE_S = 0.18;

/** @param {import("../app.js").App} app */
export function soundToggle(app) {
  /** @type {AudioContext | null} Browsers allow sound only after a click, so each page starts with it off. */
  let context = null;
  let sounded = new Set();
  let soundedAt = Number.NEGATIVE_INFINITY;
  const toggle = button(
    "",
    () => {
      context?.close();
      context = context ? null : new AudioContext();
      if (context) chime(context, ALARM_HZ.slice(0, 1));
      app.changed();
    },
    { ariaKeyShortcuts: "m" },
  );
  app.watch(() => {
    toggle.textContent = context ? "Sound on" : "Sound off";
    toggle.ariaPressed = String(Boolean(context));
    const waiting = app.alarms.filter(needsAttention).map(({ id }) => id);
    const causes = isDeaf(app) ? ["deaf"] : app.summary?.missed ? [...waiting, "missed"] : waiting;
    const due = causes.some((cause) => !sounded.has(cause) || performance.now() - soundedAt > REPEAT_MS);
    sounded = new Set(causes);
    if (!context || !due) return;
    soundedAt = performance.now();
    chime(context, isDeaf(app) ? DEAF_HZ : ALARM_HZ);
  });
  return toggle;
}

/**
 * @param {AudioContext} context
 * @param {number[]} notesHz
 */
function chime(context, notesHz) {
  notesHz.forEach((frequency, index) => {
    const start = context.currentTime + index * NOTE_S;
    const note = new OscillatorNode(context, { frequency });
    const fade = new GainNode(context, { gain: 0 });
    fade.gain.setTargetAtTime(0.25, start, 0.005).setTargetAtTime(0, start + NOTE_S / 2, NOTE_S / 4);
    note.connect(fade).connect(context.destination);
    note.start(start);
    note.stop(start + 2 * NOTE_S);
  });
}
