/** The strip that answers first: what is out there, and whether the system can be believed. */

import { h, patch } from "../dom.js";
import { seaVerdict, systemVerdict } from "../verdict.js";

/** @param {import("../app.js").App} app */
export function situationStrip(app) {
  const sea = h("div", { role: "status" });
  const origin = h("div", "origins");
  const system = h(app.source.live ? "a" : "div");
  app.watch(() => {
    const found = seaVerdict(app);
    show(sea, "sea", found);
    show(system, "system", systemVerdict(app));
    if (app.source.live)
      system.setAttribute("href", `#${new URLSearchParams({ ...app.route, view: "health" })}`);
    const sensors = app.sensors ?? [];
    const tags = Object.entries({ simulated: "Simulated data", replay: "Recorded data" }).map(
      ([source, label]) => {
        const some = sensors.filter((sensor) => sensor.source === source).length;
        return (
          some > 0 &&
          h("span", "origin", some < sensors.length ? `${label} on ${some} of ${sensors.length}` : label)
        );
      },
    );
    patch(origin, ...tags);
    document.body.classList.toggle("lost", app.lostAt !== null);
    if (app.source.live) document.title = `${found.headline} – Halocline`;
  });
  return h("section", { className: "situation", ariaLabel: "Situation" }, sea, origin, system);
}

/**
 * @param {HTMLElement} element
 * @param {string} name
 * @param {import("../verdict.js").Verdict} verdict
 */
function show(element, name, { tone, headline, detail }) {
  element.className = `verdict ${name} ${tone}`;
  patch(element, h("strong", {}, headline), h("span", { title: detail }, detail));
}
