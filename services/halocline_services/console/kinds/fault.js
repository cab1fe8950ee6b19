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

// One dead process is several service faults. The situation strip names them, so they need not bury a target.
export const serviceFault = { ...sensorFault, name: "Service fault", rank: 2 };
