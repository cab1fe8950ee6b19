/** Every contact, past and present, placed by how it sounds. Hollow points are the site's usual sounds. */

import { dateTime } from "../format.js";
import { Axes } from "../plot/axes.js";
import { INK } from "../plot/colours.js";
import { steadyLimit } from "../plot/scale.js";
import { Surface } from "../plot/surface.js";
import { key, Panel } from "./panel.js";
import { chooseSound } from "./sound-sample.js";
import { CLASSES, classOf, nameOf } from "./sound-text.js";

/** @import { Model } from "../data/api.js" */
/** @import { Point } from "../plot/surface.js" */
/** @typedef {Model<"SoundPoint">} SoundPoint */

const REACH_REM = 1.2;

/** @param {import("./panel.js").Scope} scope */
export function soundMapPanel(scope) {
  const { app, sensor, signal } = scope;
  const panel = new Panel(scope, "sound-map", "Sound map");
  const surface = new Surface(
    "Contacts placed by how they sound. The table beside it lists them.",
    draw,
    signal,
  );
  panel.body.append(surface.canvas);
  /** @type {SoundPoint[]} */
  let points = [];
  /** @type {Axes | undefined} */
  let axes;
  let [halfWidth, halfHeight] = [0, 0];

  panel.follow(
    `/api/sensors/${sensor}/maps/sounds`,
    (/** @type {Model<"SoundMapPicture"> | null} */ map) => {
      points = map?.points ?? [];
      halfWidth = steadyLimit(halfWidth, 0.4 + Math.max(1.5, ...points.map(({ x }) => Math.abs(x))));
      halfHeight = steadyLimit(halfHeight, 0.4 + Math.max(1.5, ...points.map(({ y }) => Math.abs(y))));
      const classes = Object.entries(CLASSES).map(([name, { symbol, colour }]) => key(symbol, colour, name));
      if (map) panel.caption(...classes, key("○", INK.muted, "background"));
      surface.redraw();
    },
    { ages: false },
  );
  app.watch(() => surface.redrawFor(app.routeOf(sensor).sound), signal);
  surface.onPick((at) => {
    const point = nearest(at);
    if (point) chooseSound(scope, point.id);
  });

  /** @param {Point | null} at */
  function nearest(at) {
    const plot = axes;
    if (!at || !plot) return undefined;
    const distance = (/** @type {SoundPoint} */ { x, y }) =>
      Math.hypot(plot.x.at(x) - at.x, plot.y.at(y) - at.y);
    const within = points.filter((point) => distance(point) < REACH_REM * surface.rem);
    // A contact wins over the background that it lies on.
    const rank = (/** @type {SoundPoint} */ point) => distance(point) + 3 * Number(point.background);
    return within.toSorted((a, b) => rank(a) - rank(b))[0];
  }

  function draw() {
    if (!points.length) return;
    const { rem, width, height } = surface;
    const aspect = Math.max(1, width - 5.4 * rem) / Math.max(1, height - 3.6 * rem);
    const half = Math.max(halfHeight, halfWidth / aspect);
    const plot = new Axes(surface, {
      x: {
        title: "Near points sound alike; the directions mean nothing",
        range: [-half * aspect, half * aspect],
      },
      y: { title: "Dissimilarity", range: [-half, half] },
    });
    axes = plot;
    const [hovered, chosenId] = [nearest(surface.pointer), app.routeOf(sensor).sound];
    plot.draw(() => {
      for (const point of points) {
        if (point.active || point === hovered || point.id === chosenId) drawDoubtAndTrail(plot, point);
      }
      for (const point of points) drawPoint(plot, point, point.id === chosenId);
      drawNames(plot, points);
    });
    if (hovered) {
      const words = [
        nameOf(hovered),
        classOf(hovered),
        hovered.held_back && "held back",
        dateTime(hovered.time),
      ];
      plot.readout(() => words.filter(Boolean).join(" · "));
    }
  }

  return panel.element;
}

/**
 * @param {Axes} axes
 * @param {SoundPoint} point
 */
function drawDoubtAndTrail(axes, { x, y, sd, trail, sound_class: soundClass }) {
  const { surface } = axes;
  const { colour } = CLASSES[soundClass];
  surface.marker(axes.at(x, y), (sd * axes.x.pixelsPerUnit) / surface.rem, `${colour}1c`);
  const places = /** @type {number[][]} */ ([...trail, [x, y]]);
  surface.line(
    places.map((place) => axes.at(place[0], place[1])),
    `${colour}90`,
  );
}

/**
 * @param {Axes} axes
 * @param {SoundPoint} point
 * @param {boolean} chosen
 */
function drawPoint(axes, { x, y, active, background, sound_class: soundClass }, chosen) {
  const { colour, sides } = CLASSES[soundClass];
  const radiusRem = (active ? 0.5 : 0.34) * (sides ? 1.2 : 1);
  axes.surface.marker(axes.at(x, y), radiusRem, colour, { sides, hollow: background });
  if (chosen) axes.surface.marker(axes.at(x, y), 0.85, INK.selected, { hollow: true });
}

/**
 * Each name once, over its newest point.
 * @param {Axes} axes
 * @param {SoundPoint[]} points
 */
function drawNames({ surface, x, y, left, right }, points) {
  for (const [name, point] of new Map(points.map((one) => [one.name, one]))) {
    const at = { x: x.at(point.x), y: y.at(point.y) - 1.5 * surface.rem };
    if (name) surface.tag(name, at, INK.bright, { left, right });
  }
}
