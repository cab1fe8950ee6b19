/** What the site usually sounds like: a unit for each kind of background, and how unusual the present is. */

import { h, patch } from "../dom.js";
import { key, Panel } from "./panel.js";
import { chooseSound } from "./sound-sample.js";
import { CLASSES } from "./sound-text.js";

/** @import { Model } from "../data/api.js" */

const UNUSUAL_FROM = 0.95;

/** @param {import("./panel.js").Scope} scope */
export function soundAtlasPanel(scope) {
  const { app, sensor, signal } = scope;
  const panel = new Panel(scope, "sound-atlas", "Atlas");
  const grid = h("div", "units");
  const present = h("p", "present");
  panel.body.append(present, grid);
  /** @type {Model<"AtlasPicture"> | null} */
  let atlas = null;

  panel.follow(
    `/api/sensors/${sensor}/maps/atlas`,
    (/** @type {Model<"AtlasPicture"> | null} */ newest) => {
      atlas = newest;
      render();
    },
    { ages: false },
  );
  app.watch(render, signal);

  function render() {
    if (!atlas) return;
    const { unusual } = atlas;
    const verdict =
      unusual === null
        ? "too little heard to say what is usual"
        : `${unusual >= UNUSUAL_FROM ? "unusual" : "usual"}, stranger than ${Math.round(100 * unusual)}% of the past`;
    panel.caption(`the site's usual sounds, from ${atlas.stretches} stretches`);
    patch(present, h("b", {}, app.isRunning(sensor) ? "Now: " : "At the end: "), verdict);
    grid.style.gridTemplateColumns = `repeat(${atlas.columns}, minmax(0, 1fr))`;
    patch(grid, ...atlas.units.map(unit));
  }

  /**
   * @param {Model<"AtlasUnit">} unit
   * @param {number} number
   */
  function unit({ share, typical }, number) {
    const percent = `${Math.round(100 * share)}%`;
    if (!typical) return h("span", "unit", share > 0 && percent);
    const { symbol, colour } = CLASSES[typical.sound_class];
    return h(
      "button",
      {
        type: "button",
        className: "unit",
        title: typical.class_evidence ?? "",
        ariaCurrent: String(number === atlas?.present_unit),
        ariaPressed: String(typical.id === app.routeOf(sensor).sound),
        onclick: () => chooseSound(scope, typical.id),
      },
      key(symbol, colour, typical.sound_class),
      percent,
    );
  }

  return panel.element;
}
