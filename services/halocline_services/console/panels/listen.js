/** Plays the chosen beam. It is unfiltered unless asked, since the filter silences lines that it never learned. */

import { button, choice, h, patch } from "../dom.js";
import { Player } from "../player.js";

/** @import { Sound, Update } from "../data/api.js" */

/** @param {import("./panel.js").Scope} scope */
export function listenControls({ app, sensor, signal }) {
  const element = h("span", "listen");
  /** @type {Player | null} */
  let player = null;
  let filtered = false;
  let problem = "";

  function toggle() {
    player?.close();
    player = player ? null : new Player();
    app.changed();
  }

  /** @param {string} value */
  function choose(value) {
    filtered = value === "true";
    app.changed();
  }

  function render() {
    patch(
      element,
      h("span", "problem", problem),
      button(player ? "■ Listening" : "► Listen", toggle, {
        ariaPressed: String(Boolean(player)),
        ariaKeyShortcuts: "l",
      }),
      choice("Sound", { false: "Unfiltered", true: "ICA" }, String(filtered), choose),
    );
  }

  app.follow(
    () => player && `/api/sensors/${sensor}/beams/${app.selection(sensor).beam}/audio?filtered=${filtered}`,
    (/** @type {Update<Sound>} */ { data, detail }) => {
      if (data) player?.play(data);
      else player?.forgetLevel();
      problem = (player && detail) || "";
    },
    signal,
  );
  app.watch(render, signal);
  signal.addEventListener("abort", () => player?.close());
  return element;
}
