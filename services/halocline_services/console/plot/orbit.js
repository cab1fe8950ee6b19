/** A 3-D view of the cube from −1 to 1. Only the user moves it: by dragging, the wheel, or the keys. */

import { significant } from "../format.js";
import { INK } from "./colours.js";

/** @import { Surface } from "./surface.js" */

const HOME = { yaw: -0.6, pitch: 0.38, zoom: 1 };
/** @type {Record<string, [number, number, number]>} yaw, pitch and zoom */
const KEYS = {
  ArrowLeft: [-0.1, 0, 1],
  ArrowRight: [0.1, 0, 1],
  ArrowUp: [0, -0.1, 1],
  ArrowDown: [0, 0.1, 1],
  "+": [0, 0, 1.2],
  "-": [0, 0, 1 / 1.2],
};
/** @type {Map<string, typeof HOME>} Viewpoints outlive a change of view. */
const viewpoints = new Map();

export class Orbit {
  #surface;
  #viewpoint;

  /**
   * @param {Surface} surface
   * @param {string} name
   */
  constructor(surface, name) {
    this.#surface = surface;
    this.#viewpoint = viewpoints.get(name) ?? { ...HOME };
    viewpoints.set(name, this.#viewpoint);
    const { canvas } = surface;
    canvas.tabIndex = 0;
    canvas.className = "orbit";
    canvas.title = "Drag or use the arrow keys to turn; scroll to zoom; double-click to reset";
    surface.onDrag((dx, dy) => this.#move(dx / (8 * surface.rem), dy / (8 * surface.rem), 1));
    surface.onZoom((factor) => this.#move(0, 0, factor));
    canvas.addEventListener("dblclick", () => {
      Object.assign(this.#viewpoint, HOME);
      this.#move(0, 0, 1);
    });
    canvas.addEventListener("keydown", (event) => {
      if (!KEYS[event.key] || event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      this.#move(...KEYS[event.key]);
    });
  }

  /**
   * Draws the floor and the two far walls, and gives the projection into them.
   * @param {string[]} titles of x, y and z (up)
   * @param {import("./scale.js").Range} range the values at −1 and 1, on all three axes
   * @param {number} width of the surface's part to use
   */
  drawBox(titles, range, width) {
    const surface = this.#surface;
    const { yaw, pitch, zoom } = this.#viewpoint;
    const [cosYaw, sinYaw, cosPitch, sinPitch] = [
      Math.cos(yaw),
      Math.sin(yaw),
      Math.cos(pitch),
      Math.sin(pitch),
    ];
    const size =
      zoom * Math.min((width - 8 * surface.rem) / 2.8, (surface.height - 2.2 * surface.rem) / 2.95);
    /** @type {(x: number, y: number, z: number) => import("./surface.js").Point} */
    const project = (x, y, z) => ({
      x: width / 2 + 2 * surface.rem + size * (x * cosYaw - y * sinYaw),
      y:
        surface.height / 2 - 0.5 * surface.rem - size * (z * cosPitch + (x * sinYaw + y * cosYaw) * sinPitch),
    });
    const [farX, farY] = [sinYaw >= 0 ? 1 : -1, cosYaw >= 0 ? 1 : -1];
    for (const at of [-1, -0.5, 0, 0.5, 1]) {
      const colour = Math.abs(at) === 1 ? INK.rule : INK.grid;
      surface.line([project(at, -farY, -1), project(at, farY, -1), project(at, farY, 1)], colour);
      surface.line([project(-farX, at, -1), project(farX, at, -1), project(farX, at, 1)], colour);
      surface.line([project(-farX, farY, at), project(farX, farY, at), project(farX, -farY, at)], colour);
    }
    const outside = 1 + (1.5 * surface.rem) / size;
    /** @type {((at: number) => import("./surface.js").Point)[]} */
    const edges = [
      (at) => project(at, -farY * outside, -outside + 0.1),
      (at) => project(-farX * outside, at, -outside + 0.1),
    ];
    edges.forEach((edge, axis) => {
      surface.text(titles[axis], edge(0).x, edge(0).y + 0.2 * surface.rem);
    });
    const [leftX, leftY] = farX === farY ? [-farX, farY] : [farX, -farY];
    [significant(range[0]), titles[2], significant(range[1])].forEach((label, index) => {
      const { x, y } = project(leftX, leftY, index - 1);
      surface.text(label, x - 0.4 * surface.rem, y, { align: "right" });
    });
    return project;
  }

  /**
   * @param {number} yaw
   * @param {number} pitch
   * @param {number} zoom
   */
  #move(yaw, pitch, zoom) {
    const viewpoint = this.#viewpoint;
    viewpoint.yaw += yaw;
    viewpoint.pitch = Math.min(Math.PI / 2, Math.max(0, viewpoint.pitch + pitch));
    viewpoint.zoom = Math.min(12, Math.max(0.5, viewpoint.zoom * zoom));
    this.#surface.redraw();
  }
}
