/** The part of the sea that a chart shows: north up, and true to scale around its centre. */

/** @import { Point, Surface } from "./surface.js" */
/** @typedef {[number, number]} Place latitude and longitude */

const METRES_PER_DEGREE = 111_200;
const LEAST_SPAN_M = 1500;
const METRES_PER_PIXEL = [0.1, 1000];

export class SeaView {
  /** @type {Place} */
  centre = [0, 0];
  metresPerPixel = 5;
  /** Until the operator pans or zooms, it fits what there is. */
  isFitted = true;
  #surface;

  /** @param {Surface} surface */
  constructor(surface) {
    this.#surface = surface;
    surface.onDrag((dx, dy) => this.#move(() => this.#pan(dx, dy)));
    surface.onZoom((factor, point) => this.zoom(factor, point));
  }

  /** @param {Place} place */
  point([latitude, longitude]) {
    const { width, height } = this.#surface;
    const east = ((((longitude - this.centre[1]) % 360) + 540) % 360) - 180;
    const [across, up] = this.#pixelsPerDegree();
    return { x: width / 2 + east * across, y: height / 2 - (latitude - this.centre[0]) * up };
  }

  /**
   * @param {Point} point
   * @returns {Place}
   */
  place({ x, y }) {
    const { width, height } = this.#surface;
    const [across, up] = this.#pixelsPerDegree();
    return [this.centre[0] - (y - height / 2) / up, this.centre[1] + (x - width / 2) / across];
  }

  /**
   * @param {Point} from
   * @param {number} bearingDeg
   * @param {number} metres
   */
  towards({ x, y }, bearingDeg, metres) {
    const [angle, pixels] = [(bearingDeg * Math.PI) / 180, metres / this.metresPerPixel];
    return { x: x + pixels * Math.sin(angle), y: y - pixels * Math.cos(angle) };
  }

  /** @param {Place[]} places */
  fit(places) {
    if (!places.length) return;
    [this.centre, this.metresPerPixel] = [places[0], 1];
    const points = places.map((place) => this.point(place));
    const [[left, right], [top, bottom]] = /** @type {const} */ (["x", "y"]).map((axis) => {
      const values = points.map((point) => point[axis]);
      return [values.reduce((a, b) => Math.min(a, b)), values.reduce((a, b) => Math.max(a, b))];
    });
    const { width, height } = this.#surface;
    this.centre = this.place({ x: (left + right) / 2, y: (top + bottom) / 2 });
    const needed = Math.max((right - left) / width, (bottom - top) / height);
    this.metresPerPixel = Math.max(1.3 * needed, LEAST_SPAN_M / Math.min(width, height));
  }

  /**
   * @param {number} factor above 1 zooms in
   * @param {Point} [about] stays where it is
   */
  zoom(factor, about = { x: this.#surface.width / 2, y: this.#surface.height / 2 }) {
    this.#move(() => {
      const held = this.place(about);
      this.metresPerPixel = Math.min(
        Math.max(this.metresPerPixel / factor, METRES_PER_PIXEL[0]),
        METRES_PER_PIXEL[1],
      );
      const moved = this.point(held);
      this.#pan(about.x - moved.x, about.y - moved.y);
    });
  }

  /** @param {() => void} change */
  #move(change) {
    change();
    this.isFitted = false;
    this.#surface.redraw();
  }

  /**
   * @param {number} dx
   * @param {number} dy
   */
  #pan(dx, dy) {
    const [latitude, longitude] = this.place({
      x: this.#surface.width / 2 - dx,
      y: this.#surface.height / 2 - dy,
    });
    this.centre = [Math.max(-89, Math.min(89, latitude)), longitude];
  }

  #pixelsPerDegree() {
    const up = METRES_PER_DEGREE / this.metresPerPixel;
    return [up * Math.cos((this.centre[0] * Math.PI) / 180), up];
  }
}
