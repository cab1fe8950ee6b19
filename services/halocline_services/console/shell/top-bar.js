/** The bar that never leaves the screen: views, sensor, sound and clock. */

import { request } from "../data/live.js";
import { button, h, offer, patch } from "../dom.js";
import { clock } from "../format.js";
import { waitingCount } from "../items.js";
import { hasChart } from "../panels/site-chart.js";
import { showKeys } from "./keyboard.js";
import { soundToggle } from "./sound.js";
import { toast } from "./toast.js";
import { currentView, VIEWS } from "./views.js";

/**
 * @param {import("../app.js").App} app
 * @param {boolean} loggedIn
 */
export function topBar(app, loggedIn) {
  const tabs = h("nav", { ariaLabel: "Views" });
  const picker = h("select", { ariaLabel: "Sensor", onchange: () => app.navigate({ sensor: picker.value }) });
  const time = h("time", "clock");
  const logOut = () =>
    request("DELETE", "/api/session").then(
      () => location.reload(),
      (error) => toast(`You are still logged in: ${error.message}`),
    );
  app.watch(() => {
    const { name, sensor, candidates } = currentView(app);
    const waiting = waitingCount(app);
    const links = Object.entries(VIEWS).map(([view, { label }], index) => {
      const href = `#${new URLSearchParams({ ...app.route, view })}`;
      const properties = {
        href,
        ariaCurrent: view === name ? "page" : null,
        ariaKeyShortcuts: String(index + 1),
      };
      return h(
        "a",
        properties,
        label,
        view === "alarms" && waiting > 0 && h("b", { title: "unacknowledged" }, String(waiting)),
      );
    });
    const chart = links[Object.keys(VIEWS).indexOf("site")];
    patch(tabs, hasChart(app) && chart, ...links.filter((link) => link !== chart));
    picker.hidden = !candidates.length;
    offer(
      picker,
      candidates.map((id) => [id, id]),
      sensor,
    );
    patch(
      time,
      app.health && app.lostAt === null ? clock(app.health.time) : "--:--:--",
      h("small", {}, " UTC"),
    );
  });
  const tools = h(
    "div",
    "controls",
    soundToggle(app),
    button("?", showKeys, { ariaLabel: "Keys", ariaKeyShortcuts: "?" }),
    loggedIn && button(`Log out ${app.role}`, logOut),
    time,
  );
  return h("header", "top-bar", h("h1", {}, "Halocline"), tabs, picker, tools);
}
