/** A card for each sensor, in a grid that fills the view. A card stays as it is while others come and go. */

import { h } from "../dom.js";
import { sensorCard } from "../panels/sensor-card.js";
import { heardKind } from "../verdict.js";

/** @import { Sensor } from "../data/api.js" */

const MOST_PICTURED = 16; // with more sensors, pictures would be too small to read

/** @param {import("../panels/panel.js").Scope} scope */
export function overview({ app, signal }) {
  const grid = h("div", "sensors");
  const notice = h("p", "notice", "No sensor has been heard. A feed appears here with its first frame.");
  /** @type {Map<string, {element: HTMLElement, life: AbortController}>} By all that a card is built for. */
  const cards = new Map();
  app.watch(() => {
    const rank = (/** @type {Sensor} */ sensor) => ["sonar", "em", null].indexOf(heardKind(sensor));
    const sensors = (app.sensors ?? []).toSorted((a, b) => rank(a) - rank(b));
    const pictured = sensors.length <= MOST_PICTURED;
    const keys = sensors.map((one) => [one.id, heardKind(one), one.channel_kind, pictured].join());
    for (const [key, { element, life }] of cards) {
      if (keys.includes(key)) continue;
      life.abort();
      element.remove();
      cards.delete(key);
    }
    keys.forEach((key, index) => {
      if (cards.has(key)) return;
      const life = new AbortController();
      const scope = { app, sensor: sensors[index].id, signal: AbortSignal.any([signal, life.signal]) };
      const element = sensorCard(scope, pictured);
      cards.set(key, { element, life });
      grid.insertBefore(element, grid.children[index] ?? null);
    });
    const columns = Math.ceil(Math.sqrt(sensors.length)) || 1;
    grid.classList.toggle("pictured", pictured);
    grid.style.setProperty("--columns", String(columns));
    notice.hidden = sensors.length > 0;
  }, signal);
  return [grid, notice];
}
