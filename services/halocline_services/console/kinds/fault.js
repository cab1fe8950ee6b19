/** A sensor or a service that does not work. */

import { words } from "../format.js";

/** @import { AlarmKind, Fault } from "../data/api.js" */

/** @type {AlarmKind<Fault>} */
export const sensorFault = {
  name: "Sensor fault",
  view: "health",
  rank: 0,
  place: ({ fault }) => words(fault),
  gist: ({ cause }) => cause,
  measurements: () => ({}),
};

const ONE_OUTAGE_MS = 15_000; // services are missed within two heartbeat time-outs of each other

/** @type {AlarmKind<Fault>} The situation strip names it, so it ranks below targets. */
export const serviceFault = {
  ...sensorFault,
  name: "Service fault",
  rank: 2,
  covers: (fault, other) =>
    (other.kind === "service_fault" || (other.kind === "sensor_fault" && other.fault === "silent_feed")) &&
    Math.abs(Date.parse(other.raised_time) - Date.parse(fault.raised_time)) <= ONE_OUTAGE_MS,
};
