/** How each kind of alarm is shown. One that is not listed, such as a plug-in's, has a general form. */

import { words } from "../format.js";
import { body } from "./body.js";
import { contact } from "./contact.js";
import { sensorFault, serviceFault } from "./fault.js";
import { general } from "./general.js";
import { track } from "./track.js";

/** @import { AlarmKind } from "../data/api.js" */

/** @type {Record<string, AlarmKind<any>>} */
export const KINDS = {
  track,
  sonar_contact: contact,
  em_body: body,
  sensor_fault: sensorFault,
  service_fault: serviceFault,
};

/**
 * @param {{kind: string}} alarm
 * @returns {AlarmKind<any>}
 */
export const kindOf = ({ kind }) => (Object.hasOwn(KINDS, kind) ? KINDS[kind] : general(words(kind)));
