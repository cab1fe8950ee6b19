/** The bearing-time record: where sound has stood out, with the contacts' tracks. */

import { choice, patch } from "../dom.js";
import { bearing, clock, duration, fixed, signed } from "../format.js";
import { Axes } from "../plot/axes.js";
import { INK } from "../plot/colours.js";
import { wholeTicks } from "../plot/scale.js";
import { Surface } from "../plot/surface.js";
import { Waterfall } from "../plot/waterfall.js";
import { alarmNumber } from "./alarm-text.js";
import {
  followPastAlarm,
  lookBackBar,
  lookBackButton,
  lookCloser,
  markAlarmTimes,
  pastCaption,
  pastSpan,
} from "./look-back.js";
import { Panel } from "./panel.js";

/** @import { BearingTime, Contact, Track } from "../data/api.js" */

const RECORD_S = 600;
const SPANS_S = [60, 120, 300, RECORD_S];
const SPAN_CHOICES = { "": "Auto", 120: "2", 300: "5", 600: "10 min" };
/** @type {[number, number]} From the noise upwards. It is fixed, so that a new ship dims no other. */
const BEAMS_SHOWN_DB = [4, 32];
const TRACK_BREAK_S = 15;

/**
 * @param {import("./panel.js").Scope} scope
 * @param {string} [openView] where a click leads, for the small copy on the overview
 */
export function bearingTimePanel(scope, openView) {
  const { app, sensor, signal } = scope;
  const hydrophones = app.sensor(sensor)?.channel_kind === "hydrophones";
  const panel = hydrophones
    ? new Panel(scope, "bearing-time hydrophones", "Level record")
    : new Panel(scope, "bearing-time", "Bearing-time record");
  // With no direction to look in, how loud it is is all that a hydrophone's column can show.
  /** @type {Waterfall<BearingTime>} */
  const waterfall = new Waterfall(
    RECORD_S,
    () => (hydrophones && waterfall.newest?.level_range) || BEAMS_SHOWN_DB,
  );
  /** @type {Map<string, Track>} */
  const tracks = new Map();
  /** @type {Axes | undefined} */
  let axes;
  const surface = new Surface("Level against beam and time, with contact tracks", draw, signal);
  const browsable = app.source.live && !openView;
  const pastAlarm = followPastAlarm(scope, () => surface.redraw());
  panel.body.append(surface.canvas, ...(browsable ? [lookBackBar(scope, pastAlarm)] : []));
  const contacts = () => (pastSpan(app) ? [] : app.contacts(sensor));

  panel.follow(
    () => `/api/sensors/${sensor}/bearing-time${pastSpan(app)?.path ?? ""}`,
    (/** @type {BearingTime | null} */ record) => {
      if (record?.record !== waterfall.newest?.record) tracks.clear();
      waterfall.add(record);
      if (record) {
        extendTracks(tracks, record);
        const past = pastSpan(app);
        const rows = record.row_s ? `${duration(record.row_s)} a row` : "";
        panel.caption(past && pastCaption(past), past || !rows ? rows : `whole recording, ${rows}`);
      }
      surface.redraw();
    },
    { grows: true, ages: () => !pastSpan(app) },
  );
  app.watch(() => {
    const choose = (/** @type {string} */ span) => app.navigate({ span });
    const present = app.source.live && !pastSpan(app);
    patch(
      panel.controls,
      present && choice("Time span", SPAN_CHOICES, app.route.span ?? "", choose),
      browsable && lookBackButton(scope),
    );
    const { beam, contact } = app.selection(sensor);
    surface.redrawFor(
      app.isRunning(sensor),
      app.route.span,
      beam,
      contact?.id,
      app.contacts(sensor).map(({ id }) => id),
    );
  }, signal);
  surface.onPick((point) => {
    if (!axes || point.x < axes.left || point.x >= axes.right) return;
    const [beam, time] = [axes.x.valueAt(point.x), axes.y.valueAt(point.y)];
    const reach = Math.max(0.5, (0.6 * surface.rem) / axes.x.pixelsPerUnit);
    const contact = contacts().find((one) => Math.abs(beamAt(trackOf(one), time) - beam) < reach);
    if (contact && !hydrophones) app.selectAlarm(contact);
    else app.selectBeam(sensor, Math.round(beam));
    if (openView) app.navigate({ view: openView, at: "" });
  });
  surface.canvas.ondblclick = ({ offsetY }) => axes && lookCloser(scope, axes.y.valueAt(offsetY));

  /**
   * Live tracks are keyed by the detector and not by alarm, so the one that ends nearest is the contact's.
   * @param {Contact} contact
   */
  function trackOf(contact) {
    const apart = (/** @type {Track} */ track) =>
      Math.abs(track.beams[track.beams.length - 1] - contact.beam);
    const recent = (waterfall.newest?.time ?? 0) - TRACK_BREAK_S;
    const current = [...tracks.values()].filter(
      (track) => (track.times.at(-1) ?? 0) > recent && apart(track) < 2,
    );
    return tracks.get(contact.id) ?? current.sort((a, b) => apart(a) - apart(b))[0];
  }

  function spanS() {
    const chosen = SPANS_S.find((span) => span === Number(app.route.span));
    return pastSpan(app)?.spanS ?? chosen ?? waterfall.fittingSpanS(app.isRunning(sensor) ? SPANS_S : []);
  }

  function draw() {
    const record = waterfall.newest;
    if (!record || !waterfall.rows.length) return;
    const angles =
      record.bearings_deg?.map(bearing) ?? record.elevations_deg?.map((degrees) => `${signed(degrees)}°`);
    const channel = hydrophones ? "Hydrophone" : "Beam";
    const plot = new Axes(surface, {
      x: {
        title: angles ? `Beam · ${record.bearings_deg ? "bearing" : "elevation"}` : channel,
        range: [-0.5, waterfall.columns - 0.5],
        ticks: (range, most) => {
          if (!angles) return wholeTicks(range, most);
          return wholeTicks(range, most / 1.5).map(({ value }) => ({
            value,
            label: `${value} · ${angles[value]}`,
          }));
        },
      },
      y: waterfall.timeAxis(spanS()),
      colour: waterfall.colourAxis(record.level_unit),
      leftRem: 5.8,
      topRem: 2.1,
    });
    axes = plot;
    const chosen = app.selection(sensor);
    plot.draw(() => {
      waterfall.paint(plot, 1, !hydrophones);
      const chosenTrack = chosen.contact && trackOf(chosen.contact);
      const breakS = app.source.live ? TRACK_BREAK_S + 2 * (record.row_s ?? 0) : Number.POSITIVE_INFINITY;
      for (const track of tracks.values()) drawTrack(plot, track, breakS, track === chosenTrack);
      if (!openView) plot.vertical(chosen.beam, `${INK.selected}90`, true);
      markAlarmTimes(plot, pastAlarm());
    });
    for (const contact of contacts()) {
      const track = trackOf(contact);
      if (!track && !app.source.live) continue; // it was heard at another time
      const top = plot.at(track?.beams.at(-1) ?? contact.beam, track?.times.at(-1) ?? record.time);
      const y = app.source.live ? plot.top : Math.max(plot.top, top.y);
      const colour = contact === chosen.contact && !openView ? INK.selected : INK.contact;
      surface.marker({ x: top.x, y: y - 0.4 * surface.rem }, 0.38, colour, { sides: 3 });
      surface.tag(alarmNumber(contact), { x: top.x, y: y - 1.15 * surface.rem }, colour, { solid: true });
    }
    plot.readout((x, time) => {
      const beam = Math.round(x);
      return `${channel} ${fixed(beam)}${angles ? ` · ${angles[beam]}` : ""} · ${clock(time)}`;
    });
  }

  return panel.element;
}

/**
 * @param {Map<string, Track>} tracks
 * @param {BearingTime} record
 */
function extendTracks(tracks, record) {
  for (const { key, times, beams } of record.tracks) {
    const held = tracks.get(key) ?? { key, times: [], beams: [] };
    const kept = held.times.findLastIndex((time) => time < times[0]) + 1;
    if (times.length)
      tracks.set(key, {
        key,
        times: [...held.times.slice(0, kept), ...times],
        beams: [...held.beams.slice(0, kept), ...beams],
      });
  }
  if (record.row_s) return;
  for (const [key, track] of tracks) {
    const first = track.times.findIndex((time) => time > record.time - RECORD_S);
    if (first < 0) tracks.delete(key);
    else for (const values of [track.times, track.beams]) values.splice(0, first);
  }
}

/**
 * NaN before the track began.
 * @param {Track | undefined} track
 * @param {number} time
 */
function beamAt(track, time) {
  return track?.beams[track.times.findLastIndex((other) => other <= time)] ?? Number.NaN;
}

/**
 * @param {Axes} axes
 * @param {Track} track
 * @param {number} breakS
 * @param {boolean} chosen
 */
function drawTrack(axes, { times, beams }, breakS, chosen) {
  /** @type {import("../plot/surface.js").Point[][]} */
  const runs = [];
  times.forEach((time, index) => {
    // A ring's last beam is next to its first: a track across that seam is not drawn over the whole width.
    const acrossSeam = Math.abs(beams[index] - beams[index - 1]) > axes.x.domain[1] / 2;
    if (!index || acrossSeam || time - times[index - 1] > breakS) runs.push([]);
    runs[runs.length - 1].push(axes.at(beams[index], time));
  });
  for (const run of runs) {
    axes.surface.line(run, `${INK.well}b0`, { weight: chosen ? 4 : 3.2 });
    axes.surface.line(run, INK.contact, { weight: chosen ? 2.2 : 1.4 });
    axes.surface.marker(run[0], 0.2, INK.contact);
  }
}
