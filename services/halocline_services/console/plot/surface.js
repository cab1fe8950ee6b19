/** A canvas that fills its box at the screen's resolution, and draws only when asked, once a frame. */

import { h } from "../dom.js";
import { FONT, INK } from "./colours.js";

/** @typedef {{x: number, y: number}} Point */
/** @typedef {{colour?: string, align?: CanvasTextAlign, bold?: boolean}} TextStyle */

const LABEL_REM = 0.82;

export class Surface {
  width = 0;
  height = 0;
  /** Pixels in one rem. Every size is in rems, so that pictures grow with the page on a wall screen. */
  rem = 14;
  /** @type {Point | null} */
  pointer = null;
  #draw;
  #frame = 0;
  #shown = "";

  /**
   * @param {string} description
   * @param {() => void} draw
   * @param {AbortSignal} signal
   */
  constructor(description, draw, signal) {
    this.#draw = draw;
    this.canvas = h("canvas", { role: "img", ariaLabel: description });
    this.context = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d", { alpha: false }));
    const observer = new ResizeObserver(([{ contentRect }]) => this.#resize(contentRect));
    observer.observe(this.canvas);
    signal.addEventListener("abort", () => observer.disconnect());
    const point = (/** @type {PointerEvent} */ event) => this.#point({ x: event.offsetX, y: event.offsetY });
    this.canvas.addEventListener("pointermove", point);
    this.canvas.addEventListener("pointerdown", point);
    this.canvas.addEventListener("pointercancel", () => this.#point(null));
    // A finger cannot hover, so its readout stays after it has lifted.
    this.canvas.addEventListener(
      "pointerleave",
      (event) => event.pointerType !== "touch" && this.#point(null),
    );
  }

  redraw() {
    this.#frame ||= requestAnimationFrame(() => {
      this.#frame = 0;
      this.#paint();
    });
  }

  /** @param {...unknown} values what the picture shows besides its data; it is redrawn if they have changed */
  redrawFor(...values) {
    const shown = JSON.stringify(values);
    if (shown !== this.#shown) this.redraw();
    this.#shown = shown;
  }

  /** @param {(point: Point) => void} listener a click or tap that was no drag */
  onPick(listener) {
    let start = { x: 0, y: 0 };
    this.canvas.addEventListener("pointerdown", (event) => {
      start = { x: event.offsetX, y: event.offsetY };
    });
    this.canvas.addEventListener("click", ({ offsetX: x, offsetY: y }) => {
      if (Math.hypot(x - start.x, y - start.y) < this.rem / 2) listener({ x, y });
    });
  }

  /** @param {(dx: number, dy: number) => void} listener */
  onDrag(listener) {
    /** @type {PointerEvent} */
    let last;
    this.canvas.addEventListener("pointerdown", (event) => {
      this.canvas.setPointerCapture(event.pointerId);
      last = event;
    });
    this.canvas.addEventListener("pointermove", (event) => {
      if (!this.canvas.hasPointerCapture(event.pointerId)) return;
      listener(event.clientX - last.clientX, event.clientY - last.clientY);
      last = event;
    });
  }

  /** @param {(factor: number, point: Point) => void} listener a factor above 1 zooms in */
  onZoom(listener) {
    const zoom = (/** @type {WheelEvent} */ event) => {
      event.preventDefault();
      listener(1.2 ** -Math.sign(event.deltaY), { x: event.offsetX, y: event.offsetY });
    };
    this.canvas.addEventListener("wheel", zoom, { passive: false });
  }

  /**
   * @param {string} text
   * @param {number} x
   * @param {number} y of its middle
   * @param {TextStyle} style
   */
  text(text, x, y, { colour = INK.muted, align = "center", bold = false } = {}) {
    const { context } = this;
    context.font = `${bold ? 600 : 400} ${LABEL_REM * this.rem}px ${FONT}`;
    context.textAlign = align;
    context.textBaseline = "middle";
    context.fillStyle = colour;
    context.fillText(text, x, y);
  }

  /**
   * Text on a plate, moved as needed to stay between `left` and `right`.
   * @param {string} text
   * @param {Point} centre
   * @param {string} colour
   * @param {{solid?: boolean, left?: number, right?: number}} options
   */
  tag(text, centre, colour, { solid = false, left = 0, right = this.width } = {}) {
    const { context, rem } = this;
    context.font = `600 ${LABEL_REM * rem}px ${FONT}`;
    const half = context.measureText(text).width / 2 + 0.35 * rem;
    const x = Math.max(left + half, Math.min(right - half, centre.x));
    context.fillStyle = solid ? colour : `${INK.well}d8`;
    context.beginPath();
    context.roundRect(x - half, centre.y - 0.62 * rem, 2 * half, 1.24 * rem, 0.2 * rem);
    context.fill();
    this.text(text, x, centre.y + 0.05 * rem, { colour: solid ? INK.well : colour, bold: true });
  }

  /**
   * @param {Point[]} points
   * @param {string} colour
   * @param {{weight?: number, dashed?: boolean}} options
   */
  line(points, colour, { weight = 1, dashed = false } = {}) {
    const { context } = this;
    context.beginPath();
    for (const { x, y } of points) context.lineTo(x, y);
    context.setLineDash(dashed ? [0.3 * this.rem, 0.3 * this.rem] : []);
    this.#stroke(colour, weight);
    context.setLineDash([]);
  }

  /**
   * @param {Point} centre
   * @param {number} radiusRem
   * @param {string} colour
   * @param {{hollow?: boolean, sides?: number}} options a polygon stands on its point
   */
  marker({ x, y }, radiusRem, colour, { hollow = false, sides = 0 } = {}) {
    const { context } = this;
    const radius = radiusRem * this.rem;
    context.beginPath();
    if (!sides) context.arc(x, y, radius, 0, 2 * Math.PI);
    for (let corner = 0; corner < sides; corner++) {
      const angle = (2 * Math.PI * corner) / sides;
      context.lineTo(x + radius * Math.sin(angle), y + radius * Math.cos(angle));
    }
    context.closePath();
    context.fillStyle = colour;
    if (hollow) this.#stroke(colour, 1.3);
    else context.fill();
  }

  /**
   * @param {string} colour
   * @param {number} weight
   */
  #stroke(colour, weight) {
    this.context.strokeStyle = colour;
    this.context.lineWidth = weight * Math.max(1, this.rem / 14);
    this.context.stroke();
  }

  /** @param {Point | null} pointer */
  #point(pointer) {
    this.pointer = pointer;
    this.redraw();
  }

  /** @param {DOMRectReadOnly} box */
  #resize({ width, height }) {
    this.width = width;
    this.height = height;
    this.rem = Number.parseFloat(getComputedStyle(document.documentElement).fontSize);
    this.canvas.width = Math.round(width * devicePixelRatio);
    this.canvas.height = Math.round(height * devicePixelRatio);
    this.#paint();
  }

  #paint() {
    if (!this.width || !this.height) return;
    this.context.reset();
    this.context.scale(this.canvas.width / this.width, this.canvas.height / this.height);
    this.context.fillStyle = INK.panel;
    this.context.fillRect(0, 0, this.width, this.height);
    this.#draw();
  }
}
