/** Going back in time. While the route has `at`, the sonar view shows the span that ends then. */

import { button, choice, h, patch } from "../dom.js";
import { dateTime, unixSeconds } from "../format.js";
import { INK } from "../plot/colours.js";
import { heardKind } from "../verdict.js";

/** @import { App } from "../app.js" */
/** @import { Alarm, Update } from "../data/api.js" */
/** @import { Scope } from "./panel.js" */

/** @type {Record<number, string>} */
const SPANS = { 120: "2 min", 600: "10 min", 3600: "1 h", 21600: "6 h", 86400: "24 h" };
const SPANS_S = Object.keys(SPANS).map(Number);
const USUAL_SPAN_S = 3600;

/**
 * The stretch of the past that is on show, or null while the pictures are live.
 * @param {App} app
 */
export function pastSpan(app) {
  if (!app.lookingBack) return null;
  const end = Number(app.route.at);
  const spanS = SPANS_S.find((span) => span === Number(app.route.span)) ?? USUAL_SPAN_S;
  return { end, spanS, path: `/past?end=${end}&span_s=${spanS}` };
}

/**
 * Opens the record and the lofargram around an alarm. One that no sonar raised opens those of any sonar.
 * @param {App} app
 * @param {Alarm} alarm
 */
export function atItsTimeButton(app, alarm) {
  const sonars = (app.sensors ?? []).filter((sensor) => heardKind(sensor) === "sonar").map(({ id }) => id);
  const sensor = sonars.find((id) => id === alarm.sensor) ?? sonars[0];
  if (!sensor || !app.source.live) return false;
  const label = sensor === alarm.sensor ? "Show at its time" : `Show ${sensor} at its time`;
  return button(label, () => lookBackAt(app, sensor, alarm));
}

/**
 * @param {App} app
 * @param {string} sensor
 * @param {Alarm} alarm
 */
function lookBackAt(app, sensor, alarm) {
  const start = unixSeconds(alarm.raised_time);
  const lastedS = (alarm.active ? (app.sensor(sensor)?.time ?? 0) : unixSeconds(alarm.time)) - start;
  const spanS = SPANS_S.find((span) => span >= 1.25 * lastedS + 60) ?? Math.max(...SPANS_S);
  const middle = start + Math.min(lastedS / 2, 0.4 * spanS);
  app.navigate({
    view: "sonar",
    sensor,
    alarm: alarm.id,
    beam: alarm.kind === "sonar_contact" ? String(Math.round(alarm.beam)) : "",
    ...spanAround(app, sensor, middle, spanS),
  });
}

/**
 * It ends no later than the data does.
 * @param {App} app
 * @param {string} sensor
 * @param {number} middle
 * @param {number} spanS
 */
function spanAround(app, sensor, middle, spanS) {
  const end = Math.min(middle + spanS / 2, app.sensor(sensor)?.time ?? Number.POSITIVE_INFINITY);
  return { at: String(Math.max(1, Math.ceil(end))), span: String(spanS) };
}

/**
 * One step closer, around `time`.
 * @param {Scope} scope
 * @param {number} time
 */
export function lookCloser({ app, sensor }, time) {
  const past = pastSpan(app);
  const shorter = past && SPANS_S.findLast((span) => span < past.spanS);
  if (shorter) app.navigate(spanAround(app, sensor, time, shorter));
}

/**
 * Gives the chosen alarm while looking back. It may have cleared long ago.
 * @param {Scope} scope
 * @param {() => void} onChange
 */
export function followPastAlarm({ app, signal }, onChange) {
  /** @type {Alarm | null} */
  let alarm = null;
  app.follow(
    () => pastSpan(app) && app.alarmPath(),
    (/** @type {Update<Alarm>} */ { data }) => {
      alarm = data;
      onChange();
    },
    signal,
  );
  return () => alarm;
}

/**
 * @param {import("../plot/axes.js").Axes} axes
 * @param {Alarm | null} alarm
 */
export function markAlarmTimes(axes, alarm) {
  if (!alarm) return;
  for (const [label, time] of Object.entries({
    raised: alarm.raised_time,
    cleared: !alarm.active && alarm.time,
  })) {
    if (!time) continue;
    const y = axes.y.at(unixSeconds(time));
    if (y < axes.top - 1 || y > axes.bottom) continue;
    axes.horizontal(unixSeconds(time), `${INK.selected}90`);
    const below = label === "cleared" && y < axes.top + axes.surface.rem;
    const at = { x: axes.left + 2.2 * axes.surface.rem, y: y + (below ? 0.7 : -0.7) * axes.surface.rem };
    axes.surface.tag(label, at, INK.selected);
  }
}

/**
 * The button that leaves the present, or returns to it.
 * @param {Scope} scope
 */
export function lookBackButton({ app, sensor }) {
  if (app.lookingBack)
    return button("Back to the present", () => app.navigate({ at: "", span: "" }), { className: "primary" });
  return button("Look back", () =>
    app.navigate({ sensor, ...spanAround(app, sensor, Number.POSITIVE_INFINITY, USUAL_SPAN_S) }),
  );
}

/**
 * Shown only while looking back. Another span keeps the chosen alarm in view, or else the same end.
 * @param {Scope} scope
 * @param {() => Alarm | null} chosenAlarm
 */
export function lookBackBar({ app, sensor, signal }, chosenAlarm) {
  const end = h("input", { type: "datetime-local", step: "1" });
  end.onchange = () => {
    if (end.valueAsNumber > 0) app.navigate({ at: String(Math.round(end.valueAsNumber / 1000)) });
  };
  const steps = h("span", "line");
  const bar = h("footer", "look-back", h("label", {}, "Until", end, "UTC"), steps);
  app.watch(() => {
    const past = pastSpan(app);
    bar.hidden = !past;
    if (!past) return;
    if (document.activeElement !== end) end.value = dateTimeValue(past.end);
    const middle = past.end - past.spanS / 2;
    const move = (/** @type {number} */ spans) => () =>
      app.navigate(spanAround(app, sensor, middle + spans * past.spanS, past.spanS));
    patch(
      steps,
      h("span", "choice", button("Earlier", move(-0.5)), button("Later", move(0.5))),
      choice("Time span", SPANS, String(past.spanS), (span) => {
        const raised = unixSeconds(chosenAlarm()?.raised_time ?? "");
        const inView = Math.abs(raised - middle) <= past.spanS / 2;
        app.navigate(inView ? spanAround(app, sensor, raised, Number(span)) : { span });
      }),
    );
  }, signal);
  return bar;
}

/** @param {number} time */
const dateTimeValue = (time) => new Date(time * 1000).toISOString().slice(0, 19);

/** @param {{end: number}} past */
export const pastCaption = ({ end }) => h("strong", "past", `Looking back at ${dateTime(end).slice(0, -3)}`);
