/** Numbers and times as an operator reads them. All times are UTC. */

/** @param {string} iso */
export const unixSeconds = (iso) => Date.parse(iso) / 1000;

/**
 * A file with no start time begins at zero, and gets no date.
 * @param {number} time Unix seconds
 */
export const dateTime = (time) =>
  new Date(time * 1000).toISOString().slice(0, 19).replace("T", " ").replace("1970-01-01 ", "");

/** @param {number} time Unix seconds */
export const clock = (time) => dateTime(time).slice(-8);

/** @param {number} seconds */
export function duration(seconds) {
  const whole = Math.max(0, Math.round(seconds));
  if (whole < 60) return `${whole} s`;
  if (whole < 3600) return `${Math.floor(whole / 60)} min ${whole % 60} s`;
  if (whole < 86400) return `${Math.floor(whole / 3600)} h ${Math.floor((whole % 3600) / 60)} min`;
  return `${Math.floor(whole / 86400)} d ${Math.floor((whole % 86400) / 3600)} h`;
}

/**
 * With a true minus sign, and never −0.
 * @param {number} value
 * @param {number} decimals
 */
export const fixed = (value, decimals = 0) =>
  Number(value.toFixed(decimals)).toFixed(decimals).replace("-", "−");

/**
 * @param {number} value
 * @param {number} decimals
 */
export const signed = (value, decimals = 0) => fixed(value, decimals).replace(/^(?!−)/, "+");

/**
 * @param {number} value
 * @param {number} digits
 */
export function significant(value, digits = 3) {
  const rounded = Number(value.toPrecision(digits));
  const tiny = rounded !== 0 && Math.abs(rounded) < 1e-4;
  return (tiny ? rounded.toExponential() : String(rounded)).replaceAll("-", "−");
}

/**
 * In degrees and minutes, as on a chart.
 * @param {number} latitude
 * @param {number} longitude
 */
export const latitudeLongitude = (latitude, longitude) =>
  [latitude, ((longitude + 540) % 360) - 180]
    .map((degrees, axis) => {
      const thousandths = Math.round(Math.abs(degrees) * 60_000);
      const minutes = ((thousandths % 60_000) / 1000).toFixed(3).padStart(6, "0");
      return `${Math.floor(thousandths / 60_000)}°${minutes}′${["NS", "EW"][axis][Number(degrees < 0)]}`;
    })
    .join(" ");

/** @param {number} degrees */
export const bearing = (degrees) => `${String(((Math.round(degrees) % 360) + 360) % 360).padStart(3, "0")}°`;

/**
 * @param {number} number
 * @param {string} one
 * @param {string} many
 */
export const count = (number, one, many = `${one}s`) => `${number} ${number === 1 ? one : many}`;

/** @param {string} name such as `silent_feed` */
export const words = (name) => name.charAt(0).toUpperCase() + name.slice(1).replaceAll("_", " ");
