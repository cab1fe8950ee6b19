/** The live console. */

import { App } from "./app.js";
import { LiveSource, request } from "./data/live.js";
import { fill } from "./dom.js";
import { listenToKeys } from "./shell/keyboard.js";
import { logIn } from "./shell/login.js";
import { situationStrip } from "./shell/situation.js";
import { topBar } from "./shell/top-bar.js";
import { viewArea } from "./shell/views.js";

/** @returns {Promise<import("./data/api.js").Session | null>} null while the gateway is away */
const askSession = () => request("GET", "/api/session").catch(() => null);

const first = await askSession();
const session = first && !first.role ? await logIn() : first;
const source = new LiveSource();
const app = new App(source);
app.role = session?.role ?? "viewer";
source.connect(async () => {
  app.lostAt ??= app.health?.time ?? Date.now() / 1000;
  app.changed();
  // A refused WebSocket gives no cause. The gateway may have come back with other tokens.
  const present = await askSession();
  if (present && present.role !== session?.role) location.reload();
});
fill(document.body, topBar(app, Boolean(session?.login_required)), situationStrip(app), viewArea(app));
listenToKeys(app);
