/** The chosen point of the sound map or the atlas, to see and hear. */

import { address } from "../data/live.js";
import { button, h } from "../dom.js";
import { Player } from "../player.js";
import { Surface } from "../plot/surface.js";
import { drawLofargram, lofargramWaterfall } from "./lofargram.js";
import { Panel } from "./panel.js";

/** @import { Lofargram, Sound } from "../data/api.js" */
/** @import { Scope } from "./panel.js" */
/** @typedef {{time: number, recorded: boolean, lofargram: Lofargram, audio: Sound}} SoundSample */

/** The sound that was clicked and has yet to arrive. One that is only named in a link is not played. */
let clicked = "";

/**
 * @param {Scope} scope
 * @param {string} id
 */
export function chooseSound({ app, sensor }, id) {
  clicked = pathOf(sensor, id);
  app.navigate({ sensor, sound: id });
}

/**
 * @param {string} sensor
 * @param {string} id
 */
const pathOf = (sensor, id) => `/api/sensors/${sensor}/sounds/${encodeURIComponent(id)}`;

/** @param {Scope} scope */
export function soundSamplePanel(scope) {
  const { app, sensor, signal } = scope;
  const panel = new Panel(scope, "sound-sample", "Chosen sound");
  const waterfall = lofargramWaterfall();
  const surface = new Surface("Lofargram of the chosen sound", draw, signal);
  const play = button("► Play", () => (player ? stop() : start()), { ariaKeyShortcuts: "l" });
  const download = h("a", "button", "Save WAV");
  /** @type {Player | null} */
  let player = null;
  /** @type {SoundSample | null} */
  let sample = null;
  const path = () => {
    const id = app.routeOf(sensor).sound;
    return id ? pathOf(sensor, id) : null;
  };
  panel.body.append(surface.canvas);
  panel.controls.append(play, ...(app.source.live ? [download] : []));

  panel.follow(
    path,
    (/** @type {SoundSample | null} */ newest) => {
      sample = newest;
      waterfall.add(null);
      waterfall.add(sample?.lofargram ?? null);
      surface.redraw();
      if (!sample) return stop();
      panel.caption(sample.recorded ? "as recorded, unfiltered" : "an imitation: its recording is gone");
      download.href = address(`${path()}/audio.wav`);
      playIfClicked();
    },
    { ages: false },
  );
  app.watch(() => {
    if (!path()) panel.withhold("Click a point, a row or a unit of the atlas to see and hear it.");
    playIfClicked();
  }, signal);
  signal.addEventListener("abort", stop);

  function playIfClicked() {
    if (!sample || clicked !== path()) return;
    clicked = "";
    start();
  }

  function start() {
    stop();
    if (!sample) return;
    const started = new Player();
    player = started;
    play.textContent = "■ Stop";
    started.play(sample.audio, () => player === started && stop());
  }

  function stop() {
    player?.close();
    player = null;
    play.textContent = "► Play";
  }

  function draw() {
    drawLofargram(surface, waterfall, { spanS: waterfall.fittingSpanS([]) });
  }

  return panel.element;
}
