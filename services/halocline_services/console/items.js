/** Alarms as the operator deals with them: one vessel, or one outage, is one item however many alarms it raised. */

import { kindOf } from "./kinds/index.js";

/** @import { Alarm } from "./data/api.js" */
/** @typedef {{lead: Alarm, members: Alarm[], all: Alarm[]}} Item */

/**
 * In the order of their leads. Of two alarms that cover each other, the first raised leads.
 * @param {Alarm[]} alarms
 * @returns {Item[]}
 */
export function itemsOf(alarms) {
  /** @type {Map<Alarm, Alarm[]>} */
  const membersOf = new Map();
  const covered = new Set();
  const leads = alarms.filter((alarm) => kindOf(alarm).covers);
  for (const lead of leads.sort((a, b) => Date.parse(a.raised_time) - Date.parse(b.raised_time))) {
    if (covered.has(lead)) continue;
    membersOf.set(lead, []);
    for (const other of alarms) {
      const free = !covered.has(other) && !membersOf.has(other) && other.active === lead.active;
      if (!free || !kindOf(lead).covers?.(lead, other)) continue;
      covered.add(other);
      membersOf.get(lead)?.push(other);
    }
  }
  return alarms
    .filter((alarm) => !covered.has(alarm))
    .map((lead) => {
      const members = membersOf.get(lead) ?? [];
      return { lead, members, all: [lead, ...members] };
    });
}

/** @param {Alarm} alarm */
export const needsAttention = (alarm) => !alarm.acknowledged && !alarm.shelved_until;

/**
 * The alarm whose state stands for the item's.
 * @param {Item} item
 */
export const mostPressing = ({ lead, all }) => all.find(needsAttention) ?? lead;

/**
 * The alarms that a command on this one applies to.
 * @param {Alarm[]} alarms
 * @param {Alarm} alarm
 */
export const withMembers = (alarms, alarm) =>
  itemsOf(alarms).find(({ lead }) => lead.id === alarm.id)?.all ?? [alarm];

/**
 * The items that wait for the operator, with the targets that came and went unacknowledged.
 * @param {import("./app.js").App} app
 */
export const waitingCount = (app) =>
  itemsOf(app.alarms).map(mostPressing).filter(needsAttention).length + (app.summary?.missed ?? 0);
