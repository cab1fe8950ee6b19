/** The situation in a few words. "All clear" is said only when everything that watches is known to work. */

import { clock, count, duration, words } from "./format.js";
import { itemsOf, mostPressing, needsAttention } from "./items.js";
import { KINDS, kindOf } from "./kinds/index.js";

/** @import { App } from "./app.js" */
/** @import { Alarm, Sensor, Tone } from "./data/api.js" */
/** @typedef {{tone: Tone, headline: string, detail: string}} Verdict */

const LATE_S = 10; // longer than it takes to find a contact

/** @type {Record<Sensor["state"], [Tone, string]>} */
export const SENSOR_STATES = {
  live: ["ok", "Live"],
  warming_up: ["waiting", "Warming up"],
  silent: ["fault", "Feed silent"],
  stale: ["fault", "Stale"],
  ended: ["idle", "Ended"],
  never_heard: ["fault", "Never heard"],
};

/**
 * @param {Alarm} alarm
 * @returns {alarm is import("./data/api.js").Fault}
 */
export const isFault = (alarm) => alarm.kind === "sensor_fault" || alarm.kind === "service_fault";

/**
 * Null while it has no pictures, and its kind is only what the settings expect.
 * @param {Sensor | undefined} sensor
 */
export const heardKind = (sensor) => (sensor?.source ? sensor.kind : null);

/** @param {Sensor} sensor */
const isLate = (sensor) => sensor.state === "live" && (sensor.lag_s ?? 0) > LATE_S;

/**
 * Whether no new alarm could reach this page, not even one that says so.
 * @param {App} app
 */
export const isDeaf = ({ lostAt, health }) =>
  lostAt !== null ||
  Boolean(health?.broker_problem || health?.services.find(({ name }) => name === "alarms")?.problem);

/**
 * Such as "3 contacts · 1 body"; empty if there are only faults.
 * @param {Alarm[]} alarms
 */
export function tally(alarms) {
  const targets = alarms.filter((alarm) => !isFault(alarm));
  return [...new Set([...Object.keys(KINDS), ...targets.map(({ kind }) => kind)])]
    .flatMap((kind) => {
      const { name, plural } = kindOf({ kind });
      const number = targets.filter((alarm) => alarm.kind === kind).length;
      return number ? count(number, name.toLowerCase(), plural) : [];
    })
    .join(" · ");
}

/**
 * @param {App} app
 * @param {Sensor} sensor
 * @returns {[Tone, string]}
 */
export function sensorState(app, sensor) {
  if (app.lostAt !== null) return ["fault", "Unknown"];
  if (isDeaf(app) && sensor.state === "live") return ["fault", "Cannot alarm"];
  const faulty = app.alarms.some((alarm) => alarm.sensor === sensor.id && isFault(alarm));
  if (faulty && sensor.state === "live") return ["fault", "Fault"];
  if (sensor.state === "ended" && sensor.warming_up) return ["waiting", "Too short to judge"];
  return isLate(sensor) ? ["waiting", "Late"] : SENSOR_STATES[sensor.state];
}

/**
 * What is out there.
 * @param {App} app
 * @returns {Verdict}
 */
export function seaVerdict(app) {
  const items = itemsOf(app.alarms).filter(({ lead }) => !isFault(lead));
  const found = tally(items.map(({ lead }) => lead));
  const missed = app.summary?.missed && `${app.summary.missed} came and went unacknowledged`;
  if (app.lostAt !== null) {
    return verdict(
      "fault",
      "Connection lost",
      `Nothing here has been updated since ${clock(app.lostAt)} UTC.`,
    );
  }
  if (!app.source.live) return reportVerdict(app);
  if (found) {
    const targets = items.map(mostPressing);
    const parts = Object.entries({
      unacknowledged: targets.filter(needsAttention),
      shelved: targets.filter((alarm) => alarm.shelved_until),
      stale: targets.filter((alarm) => alarm.stale),
    }).flatMap(([state, alarms]) => (alarms.length ? `${alarms.length} ${state}` : []));
    return verdict("contact", found, [...parts, missed].filter(Boolean).join(" · ") || "all acknowledged");
  }
  const { tone } = systemVerdict(app);
  if (tone === "ok") {
    const limits = app.sensors?.flatMap(({ id, state, reach }) =>
      state === "live" && reach ? `${id}: ${reach}` : [],
    );
    const detail = [missed || "No contact and no body on any live sensor.", ...(limits ?? [])];
    return verdict("ok", "All clear", detail.join(" · "));
  }
  const partial = app.sensors?.some(({ state }) => state === "live");
  const headline = tone === "fault" ? "Watch impaired" : partial ? "Watch incomplete" : "Not watching";
  return verdict(tone, headline, `A target could go unseen.${missed ? ` ${missed}.` : ""}`);
}

/**
 * @param {App} app
 * @returns {Verdict}
 */
function reportVerdict(app) {
  const sensors = app.sensors ?? [];
  // A report lists only so many alarms, but it counts them all.
  const counts = sensors.flatMap((sensor) => Object.entries(sensor.alarm_counts ?? {}));
  const found = tally(counts.flatMap(([kind, number]) => Array(number).fill({ kind })));
  const unjudged = sensors.filter(({ state }) => state === "warming_up").map(({ id }) => id);
  const partial = sensors.filter(({ id, whole }) => !whole && !unjudged.includes(id)).map(({ id }) => id);
  const limits = [
    unjudged.length && `Not judged: ${unjudged.join(", ")}`,
    partial.length && `Partly not judged: ${partial.join(", ")}`,
    ...sensors.map(({ id, reach }) => !found && reach && `${id}: ${reach}`),
  ];
  const detail = limits.filter(Boolean).join(" · ") || "in this analysis";
  if (found) return verdict("contact", found, detail);
  if (unjudged.length) return verdict("waiting", "No result", detail);
  const { tone } = systemVerdict(app);
  if (tone === "fault")
    return verdict(tone, "Result incomplete", "Nothing found, but a fault could hide a target.");
  if (partial.length) return verdict("waiting", "Result incomplete", detail);
  return verdict(tone, "Nothing found", tone === "idle" ? detail : "but see the warnings");
}

/**
 * Whether the system can be believed.
 * @param {App} app
 * @returns {Verdict}
 */
export function systemVerdict(app) {
  const { health, sensors } = app;
  if (app.lostAt !== null) return verdict("fault", "Reconnecting…", "The gateway does not answer.");
  if (!sensors || (app.source.live && !health)) return verdict("waiting", "Connecting…", "");
  const faults = problems(app);
  if (faults.length) {
    return verdict(
      "fault",
      faults.length === 1 ? faults[0][0] : count(faults.length, "fault"),
      faults.map(([what, why]) => (faults.length === 1 ? why : what)).join(" · "),
    );
  }
  if (!health) {
    const warnings = sensors.flatMap((sensor) => sensor.warnings ?? []).length;
    const feeds = count(sensors.length, "feed");
    return warnings
      ? verdict("waiting", count(warnings, "warning"), feeds)
      : verdict("idle", "No faults", feeds);
  }
  if (app.alarmsProblem) return verdict("waiting", "Alarms unknown", app.alarmsProblem);
  const warming = sensors.filter(({ state }) => state === "warming_up");
  if (warming.length) return verdict("waiting", "Warming up", warming.map(({ id }) => id).join(", "));
  const live = sensors.filter(({ state }) => state === "live");
  if (!live.length) return verdict("waiting", "No live feed", "Waiting for a sensor to publish.");
  const lagS = Math.max(...live.map((sensor) => sensor.lag_s ?? 0));
  const late = live.filter(isLate).map(({ id }) => id);
  if (late.length)
    return verdict("waiting", `${duration(lagS)} behind`, `${late.join(", ")}: late data, or a slow clock`);
  return verdict("ok", "System healthy", `${count(live.length, "sensor")} live · lag ${lagS.toFixed(1)} s`);
}

/**
 * What is wrong and why, each thing once.
 * @param {App} app
 * @returns {[string, string][]}
 */
function problems({ health, sensors, alarms }) {
  if (health?.broker_problem) return [["Broker unreachable", health.broker_problem]];
  /** @type {Map<string, [string, string]>} */
  const found = new Map();
  const down = health?.services.filter(({ problem }) => problem) ?? [];
  const servicesFail = down.length > 0;
  if (servicesFail) {
    found.set(
      "the services",
      down.length === 1
        ? [`${down[0].name} is down`, down[0].problem ?? ""]
        : [`${down.length} services are down`, down.map(({ name }) => name).join(", ")],
    );
  }
  for (const { id, state, reason } of sensors ?? []) {
    const [tone, label] = SENSOR_STATES[state];
    if (state === "stale" && servicesFail) continue;
    if (tone === "fault") found.set(id, [`${id}: ${label.toLowerCase()}`, reason ?? ""]);
  }
  for (const alarm of alarms.filter(isFault)) {
    if (found.has(alarm.sensor) || (alarm.kind === "service_fault" && servicesFail)) continue;
    found.set(alarm.id, [`${alarm.sensor}: ${words(alarm.fault).toLowerCase()}`, alarm.cause]);
  }
  if (health && !health.healthy && !found.size) return [["System unhealthy", "See Health."]];
  return [...found.values()];
}

/**
 * @param {Tone} tone
 * @param {string} headline
 * @param {string} detail
 */
function verdict(tone, headline, detail) {
  return { tone, headline, detail };
}
