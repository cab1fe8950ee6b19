/** A point of the sound map in words and symbols. Each class has a shape as well as a colour. */

import { INK } from "../plot/colours.js";

/** @import { Model } from "../data/api.js" */
/** @typedef {Model<"SoundLabel">} Label */

/** @type {Record<Label["sound_class"], {colour: string, sides: number, symbol: string}>} */
export const CLASSES = {
  vessel: { colour: INK.contact, sides: 0, symbol: "●" },
  unknown: { colour: INK.bright, sides: 4, symbol: "◆" },
  animal: { colour: "#d2a0e8", sides: 3, symbol: "▼" },
  weather: { colour: INK.resistive, sides: 6, symbol: "⬢" },
  hum: { colour: INK.muted, sides: 5, symbol: "⬟" },
};

/** @param {{name: string | null, name_match: string | null}} sound */
export const nameOf = ({ name, name_match: match }) =>
  name && (match === "likely" ? `probably ${name}` : name);

/** @param {Pick<Label, "sound_class" | "vessel_probability">} sound */
export function classOf({ sound_class: soundClass, vessel_probability: chance }) {
  if (typeof chance !== "number") return soundClass;
  const percent = Math.min(99, Math.max(1, Math.round(100 * chance)));
  return soundClass === "vessel" ? `vessel (${percent}%)` : `${soundClass} (vessel ${percent}%)`;
}

/** @param {Model<"Likeness">} other */
export function likenessOf({ similarity, match }) {
  const words = { sure: "surely the same", likely: "probably the same", doubtful: "may be another" };
  return `${Math.round(100 * similarity)}% alike, ${words[match]}`;
}
