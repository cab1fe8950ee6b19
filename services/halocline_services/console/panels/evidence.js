/** The sound that led to the chosen contact, to see, hear and save. */

import { address } from "../data/live.js";
import { button, h } from "../dom.js";
import { fetchClip, Player } from "../player.js";
import { Surface } from "../plot/surface.js";
import { toast } from "../shell/toast.js";
import { drawLofargram, lofargramWaterfall } from "./lofargram.js";
import { Panel } from "./panel.js";

const SPANS_S = [5, 10, 20, 30]; // a contact that was there from the start has a short clip

/** @param {import("./panel.js").Scope} scope */
export function evidencePanel(scope) {
  const { app, signal } = scope;
  const panel = new Panel(scope, "evidence", "Evidence");
  const waterfall = lofargramWaterfall();
  const surface = new Surface("Lofargram of the evidence clip", draw, signal);
  const play = button("", () => (player ? stop() : start()), { ariaKeyShortcuts: "l" });
  const download = h("a", "button", "Save WAV");
  /** @type {Player | null} */
  let player = null;
  panel.body.append(surface.canvas);
  panel.controls.append(play, download);
  panel.withhold("A sonar contact keeps the sound from its direction, from 30 s before it was raised.");
  panel.follow(
    () => app.alarmPath("/evidence/lofargram"),
    (/** @type {import("../data/api.js").Lofargram | null} */ clip) => {
      waterfall.add(clip);
      surface.redraw();
      stop();
      play.disabled = !clip;
      if (!clip) return;
      panel.caption(`beam ${clip.beam}, unfiltered`);
      download.href = address(app.alarmPath("/evidence.wav") ?? "");
      download.download = `${app.route.alarm}.wav`;
    },
    { ages: false },
  );
  signal.addEventListener("abort", stop);

  async function start() {
    const started = new Player();
    player = started;
    play.textContent = "■ Stop";
    const clip = await fetchClip(download.href).catch((/** @type {Error} */ error) => error);
    if (player !== started) return;
    if (clip instanceof Error) {
      toast(clip.message);
      stop();
    } else started.play(clip, stop);
  }

  function stop() {
    player?.close();
    player = null;
    play.textContent = "► Play";
  }

  function draw() {
    const contact = app.alarms
      .filter((one) => one.kind === "sonar_contact")
      .find(({ id }) => id === app.route.alarm);
    drawLofargram(surface, waterfall, {
      spanS: waterfall.fittingSpanS(SPANS_S),
      tonalsHz: contact?.tonals_hz,
    });
  }

  return panel.element;
}
