/** Draws the chart, from the bottom up: land, zones, bearings, AIS ships, sensors, tracks and the scale. */

import { KNOTS } from "../kinds/track.js";
import { INK } from "./colours.js";

/** @import { Model } from "../data/api.js" */
/** @import { Place, SeaView } from "./sea-view.js" */
/** @import { Point, Surface } from "./surface.js" */
/** @typedef {Model<"SiteChart">} Chart */
/** @typedef {Model<"ChartedTrack">} Vessel */
/** @typedef {{point: Point, text: string, vessel?: Vessel}} Mark what can be pointed at */

export const SEA_INK = {
  dark: "#ff4d9d",
  known: "#45c8a5",
  ship: "#86aefc",
  zone: "#d2a0e8",
  land: "#2b2f2a",
};
const AHEAD_S = 60; // a course line ends where the vessel will be by then
const MOST_SHIP_NAMES = 25;

/** @param {Vessel | undefined} vessel */
const colourOf = (vessel) => (vessel?.dark ? SEA_INK.dark : vessel?.mmsi ? SEA_INK.known : INK.contact);

/**
 * @param {{latitude_deg: number | null, longitude_deg: number | null}} thing
 * @returns {Place[]} none if it has no position
 */
export const placeOf = ({ latitude_deg: latitude, longitude_deg: longitude }) =>
  latitude === null || longitude === null ? [] : [[latitude, longitude]];

export class SiteDrawing {
  /** @type {Mark[]} */
  marks = [];
  #surface;
  #view;

  /**
   * @param {Surface} surface
   * @param {SeaView} view
   */
  constructor(surface, view) {
    this.#surface = surface;
    this.#view = view;
  }

  /**
   * @param {Chart} chart
   * @param {Model<"SiteLayers"> | null} layers
   * @param {number | undefined} chosen a track's number
   */
  draw(chart, layers, chosen) {
    const { context, width, height } = this.#surface;
    context.fillStyle = INK.well;
    context.fillRect(0, 0, width, height);
    this.marks = [];
    if (layers) this.#layers(layers, chart);
    for (const sensor of chart.sensors) this.#bearings(sensor, chart);
    this.#ships(chart);
    for (const sensor of chart.sensors) this.#sensor(sensor);
    for (const vessel of chart.tracks.toSorted((a, b) => Number(a.dark) - Number(b.dark)))
      this.#track(vessel, chart, vessel.track_number === chosen);
    this.#scale();
  }

  /**
   * @param {Model<"SiteLayers">} layers
   * @param {Chart} chart
   */
  #layers({ land, shores, zones }, chart) {
    for (const rings of land) this.#area(rings, SEA_INK.land, INK.missing);
    for (const shore of shores) this.#surface.line(this.#points(shore), INK.missing);
    for (const { name, rules, rings } of zones) {
      const isBroken = chart.tracks.some((one) =>
        one.rules_broken.some((rule) => rule.startsWith(`${name}: `)),
      );
      const colour = isBroken ? SEA_INK.dark : SEA_INK.zone;
      this.#area(rings, `${colour}${isBroken ? "2c" : "12"}`, colour);
      const [corner] = this.#points(rings[0] ?? []).sort((a, b) => a.x + a.y - b.x - b.y);
      if (!corner) continue;
      const text = [name, rules.join(", ")].filter(Boolean).join(": ");
      this.#surface.text(text, corner.x, corner.y - 0.65 * this.#surface.rem, { colour, align: "left" });
    }
  }

  /**
   * A bearing has no range, so its wedge runs off the chart unless a track ends it.
   * @param {Chart["sensors"][number]} sensor
   * @param {Chart} chart
   */
  #bearings(sensor, chart) {
    const [view, surface] = [this.#view, this.#surface];
    const from = view.point(placeOf(sensor)[0]);
    for (const contact of sensor.contacts) {
      const vessel = chart.tracks.find((one) => one.track_number === contact.track_number);
      const [to] = this.#points(vessel ? placeOf(vessel) : []);
      const colour = colourOf(vessel);
      let bearings = [contact.bearing_deg, contact.mirror_bearing_deg].filter((one) => one !== null);
      if (!bearings.length) surface.marker(from, 1.1, colour, { hollow: true });
      const pixels = to
        ? distance(from, to)
        : distance(from, { x: 0, y: 0 }) + surface.width + surface.height;
      const end = (/** @type {number} */ degrees) =>
        view.towards(from, degrees, pixels * view.metresPerPixel);
      if (to) bearings = bearings.sort((a, b) => distance(end(a), to) - distance(end(b), to)).slice(0, 1);
      const halfDeg = Math.min(2 * (contact.bearing_sd_deg ?? 0), 45);
      for (const degrees of bearings) {
        this.#polygon([from, end(degrees - halfDeg), end(degrees + halfDeg)], `${colour}${to ? "1c" : "30"}`);
        surface.line([from, end(degrees)], `${colour}${to ? "50" : "c0"}`, { dashed: bearings.length > 1 });
      }
    }
  }

  /** @param {Chart} chart */
  #ships({ ships, tracks }) {
    const [view, surface] = [this.#view, this.#surface];
    const tracked = new Set(tracks.filter((one) => one.latitude_deg !== null).map((one) => one.mmsi));
    const inSight = ships.mmsi
      .map((mmsi, at) => ({ mmsi, at, point: view.point([ships.latitude_deg[at], ships.longitude_deg[at]]) }))
      .filter(({ point: { x, y } }) => x > 0 && y > 0 && x < surface.width && y < surface.height);
    for (const { mmsi, at, point } of inSight) {
      const [course, speed, name] = [ships.course_deg[at], ships.speed_m_s[at], ships.name[at]];
      const corner = (/** @type {number[]} */ [turn, rems]) =>
        view.towards(point, course + turn, rems * surface.rem * view.metresPerPixel);
      surface.line(
        [
          [0, 0.9],
          [145, 0.65],
          [215, 0.65],
          [0, 0.9],
        ].map(corner),
        SEA_INK.ship,
      );
      if (!tracked.has(mmsi))
        surface.line([point, view.towards(point, course, speed * AHEAD_S)], `${SEA_INK.ship}80`);
      if (inSight.length <= MOST_SHIP_NAMES && !tracked.has(mmsi))
        surface.text(name ?? String(mmsi), point.x, point.y + 1.3 * surface.rem, { colour: SEA_INK.ship });
      this.marks.push({ point, text: `AIS ${name ?? ""} ${mmsi} · ${(speed * KNOTS).toFixed(1)} kn` });
    }
  }

  /** @param {Chart["sensors"][number]} sensor */
  #sensor(sensor) {
    const [surface, point] = [this.#surface, this.#view.point(placeOf(sensor)[0])];
    const colour = sensor.listening ? INK.text : INK.fault;
    surface.marker(point, 0.45, colour, { sides: sensor.kind === "em" ? 6 : 0, hollow: true });
    surface.marker(point, 0.15, colour);
    const text = sensor.listening ? sensor.id : `${sensor.id}: no data`;
    surface.text(text, point.x, point.y + 1.5 * surface.rem, { colour });
  }

  /**
   * @param {Vessel} vessel
   * @param {Chart} chart
   * @param {boolean} isChosen
   */
  #track(vessel, chart, isChosen) {
    const [view, surface, colour] = [this.#view, this.#surface, colourOf(vessel)];
    const { context, rem } = surface;
    const name = vessel.dark ? "DARK" : (vessel.name ?? vessel.mmsi ?? "");
    const label = [
      vessel.track_number,
      name,
      vessel.depth_m !== null && `${Math.round(vessel.depth_m)} m deep`,
    ];
    const [here] = this.#points(placeOf(vessel));
    surface.line([...this.#points(vessel.trail), ...(here ? [here] : [])], `${colour}90`, {
      weight: 1.5,
      dashed: true,
    });
    if (here) {
      const [major, minor] = [vessel.ellipse_major_m, vessel.ellipse_minor_m].map(
        (m) => (m ?? 0) / view.metresPerPixel,
      );
      context.beginPath();
      context.ellipse(
        here.x,
        here.y,
        minor,
        major,
        ((vessel.ellipse_direction_deg ?? 0) * Math.PI) / 180,
        0,
        7,
      );
      this.#finish(`${colour}30`, colour);
      const ahead = view.towards(here, vessel.course_deg ?? 0, (vessel.speed_m_s ?? 0) * AHEAD_S);
      if (vessel.course_deg !== null) surface.line([here, ahead], colour, { weight: 1.5 });
    }
    const points = here ? [here] : this.#points(vessel.possible_positions);
    for (const point of points) {
      surface.marker(point, vessel.dark ? 0.55 : 0.3, colour, { sides: vessel.dark ? 4 : 0, hollow: !here });
      if (vessel.dark) surface.marker(point, 1.25, colour, { sides: 4, hollow: true });
    }
    for (const point of points.length ? points : this.#besideItsSensor(vessel, chart)) {
      if (isChosen) surface.marker(point, 1.6, INK.selected, { hollow: true });
      const text = label.filter(Boolean).join(" ") + (points.length > 1 ? "?" : "");
      // One that has left the picture keeps its label at the edge.
      const y = Math.min(Math.max(point.y - 2.1 * rem, rem), surface.height - rem);
      surface.tag(text, { x: point.x, y }, colour, { solid: Boolean(vessel.dark) });
      this.marks.push({ point, text, vessel });
    }
  }

  /**
   * Where a vessel with no range is labelled. No symbol stands there, since that would read as a position.
   * @param {Vessel} vessel
   * @param {Chart} chart
   */
  #besideItsSensor({ sensors, bearing_deg: bearing }, chart) {
    const reach = bearing === null ? 0 : 7 * this.#surface.rem * this.#view.metresPerPixel;
    const places = chart.sensors.filter(({ id }) => id === sensors[0]).flatMap(placeOf);
    return this.#points(places).map((from) => this.#view.towards(from, bearing ?? 0, reach));
  }

  #scale() {
    const { rem, height, width } = this.#surface;
    const most = Math.min(12 * rem, width / 3) * this.#view.metresPerPixel;
    const decade = 10 ** Math.floor(Math.log10(most));
    const metres = decade * ([5, 2].find((step) => step * decade <= most) ?? 1);
    const [right, y] = [rem + metres / this.#view.metresPerPixel, height - rem];
    const ends = [
      [rem, y - rem / 3],
      [rem, y],
      [right, y],
      [right, y - rem / 3],
    ].map(([x, y]) => ({ x, y }));
    this.#surface.line(ends, INK.text, { weight: 1.5 });
    const text = metres < 1000 ? `${metres} m` : `${metres / 1000} km`;
    this.#surface.text(text, (rem + right) / 2, y - 0.7 * rem, { colour: INK.text });
    this.#surface.text("↑ N", right + 1.5 * rem, y - 0.3 * rem, { colour: INK.text });
  }

  /** @param {Place[]} places */
  #points(places) {
    return places.map((place) => this.#view.point(place));
  }

  /**
   * @param {Place[][]} rings
   * @param {string} inside
   * @param {string} edge
   */
  #area(rings, inside, edge) {
    const { context } = this.#surface;
    context.beginPath();
    for (const points of rings.map((ring) => this.#points(ring)))
      for (const [at, { x, y }] of points.entries()) context[at ? "lineTo" : "moveTo"](x, y);
    this.#finish(inside, edge);
  }

  /**
   * @param {Point[]} points
   * @param {string} inside
   */
  #polygon(points, inside) {
    this.#surface.context.beginPath();
    for (const { x, y } of points) this.#surface.context.lineTo(x, y);
    this.#finish(inside, "#0000");
  }

  /**
   * @param {string} inside
   * @param {string} edge
   */
  #finish(inside, edge) {
    const { context } = this.#surface;
    Object.assign(context, { fillStyle: inside, strokeStyle: edge, lineWidth: 1 });
    context.fill("evenodd");
    context.stroke();
  }
}

/**
 * @param {Point} a
 * @param {Point} b
 */
export const distance = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);
