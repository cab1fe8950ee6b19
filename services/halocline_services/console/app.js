/** What all panels share: the situation, and the route, which lives in the URL and holds the selection. */

/** @import { Alarm, AlarmSummary, Contact, Health, Role, Sensor, Source, Update } from "./data/api.js" */
/**
 * @typedef {Partial<Record<
 *   "view" | "sensor" | "beam" | "alarm" | "sound" | "filtered" | "span" | "band" | "cursor" | "show" | "kind" | "from" | "find"
 *   | "class" | "since" | "until" | "at",
 *   string
 * >>} Route
 */

/** A contact between two beams would otherwise flip the lofargram from one to the other. */
const FOLLOW_BEAMS = 0.75;
const BY_NAME = new Intl.Collator("en", { numeric: true });

export class App {
  /** @type {Route} */
  route = readRoute();
  /** @type {Role} */
  role = "viewer";
  /** @type {number | null} Unix seconds at which the connection was lost. */
  lostAt = null;
  /** @type {Health | null} */
  health = null;
  /** @type {Sensor[] | null} */
  sensors = null;
  /** @type {Alarm[]} The active ones; in a report, all. */
  alarms = [];
  /** @type {string | null} Why `alarms` cannot be trusted. */
  alarmsProblem = "The alarms are not known yet.";
  /** @type {AlarmSummary | null} */
  summary = null;
  /** @type {Map<string, string>} By kind, the sensor that is shown while the route names none of that kind. */
  shownSensors = new Map();
  #changes = new EventTarget();
  #changePending = false;
  /** @type {Map<string, {id: string, beam: number}>} By sensor, the chosen contact and the beam shown for it. */
  #followedBeams = new Map();

  /** @param {Source} source */
  constructor(source) {
    this.source = source;
    addEventListener("popstate", () => {
      this.route = readRoute();
      this.changed();
    });
    this.follow("/api/health", (/** @type {Update<Health>} */ { data }) => {
      this.health = data;
      this.lostAt = null;
      this.changed();
    });
    this.follow("/api/sensors", (/** @type {Update<Sensor[]>} */ { data }) => {
      this.sensors = data?.toSorted((a, b) => BY_NAME.compare(a.id, b.id)) ?? this.sensors;
      this.changed();
    });
    this.follow("/api/alarms", (/** @type {Update<Alarm[]>} */ { data, detail }) => {
      this.alarms = data ?? this.alarms;
      this.alarmsProblem = detail ?? null;
      this.changed();
    });
    this.follow("/api/alarms/summary", (/** @type {Update<AlarmSummary>} */ { data }) => {
      this.summary = data ?? this.summary;
      this.changed();
    });
  }

  /** Whether the sonar view shows the past, up to the route's `at`. */
  get lookingBack() {
    const end = Number(this.route.at);
    return this.source.live && this.route.view === "sonar" && end > 0 && end < 1e11;
  }

  get canCommand() {
    return this.role === "operator" && this.lostAt === null;
  }

  changed() {
    if (this.#changePending) return;
    this.#changePending = true;
    queueMicrotask(() => {
      this.#changePending = false;
      this.#changes.dispatchEvent(new Event("change"));
    });
  }

  /**
   * Calls `listener` now, and whenever the situation or the route changes.
   * @param {() => void} listener
   * @param {AbortSignal} [signal]
   */
  watch(listener, signal) {
    this.#changes.addEventListener("change", listener, { signal });
    listener();
  }

  /**
   * Stays subscribed to whatever `path` gives. Each new path starts with an update that has no data.
   * @template Data
   * @param {string | (() => string | null)} path
   * @param {(update: Update<Data>) => void} listener
   * @param {AbortSignal} [signal]
   */
  follow(path, listener, signal) {
    /** @type {string | null} */
    let followed = null;
    let unsubscribe = () => {};
    signal?.addEventListener("abort", () => unsubscribe());
    this.watch(() => {
      const wanted = typeof path === "string" ? path : path();
      if (wanted === followed) return;
      unsubscribe();
      listener({ data: null, detail: "Loading…" });
      followed = wanted;
      unsubscribe = wanted
        ? this.source.subscribe(wanted, /** @type {(update: Update) => void} */ (listener))
        : () => {};
    }, signal);
  }

  /** @param {Route} changes an undefined or empty value leaves the URL */
  navigate(changes) {
    const { view, sensor } = this.route;
    const elsewhere = sensor && changes.sensor && changes.sensor !== sensor;
    const forgotten = elsewhere ? { beam: "", alarm: "", sound: "", band: "", cursor: "" } : {};
    const entries = Object.entries({ ...this.route, ...forgotten, ...changes }).filter(([, value]) => value);
    this.route = Object.fromEntries(entries);
    const url = `#${new URLSearchParams(entries)}`;
    if (this.route.view === view) history.replaceState(null, "", url);
    else history.pushState(null, "", url);
    this.changed();
  }

  /**
   * @param {Alarm} alarm
   * @param {string} [view]
   */
  selectAlarm(alarm, view = this.route.view) {
    const beam = alarm.kind === "sonar_contact" ? String(this.#beamOf(alarm)) : "";
    const sensor = this.sensor(alarm.sensor)?.id ?? this.route.sensor;
    this.navigate({ view, sensor, alarm: alarm.id, beam, at: "" });
  }

  /**
   * A beam that a contact is on selects that contact, and then moves with it.
   * @param {string} sensor
   * @param {number} beam
   */
  selectBeam(sensor, beam) {
    if (this.lookingBack) return this.navigate({ sensor, beam: String(beam) });
    const contact = this.contacts(sensor).find((other) => Math.abs(other.beam - beam) <= FOLLOW_BEAMS);
    if (contact) this.#followedBeams.set(sensor, { id: contact.id, beam });
    this.navigate({ sensor, beam: String(beam), alarm: contact?.id });
  }

  /**
   * The route, unless what it holds is about another sensor.
   * @param {string} sensor
   */
  routeOf(sensor) {
    return (this.route.sensor ?? sensor) === sensor ? this.route : {};
  }

  /** @param {string} id */
  sensor(id) {
    return this.sensors?.find((sensor) => sensor.id === id);
  }

  /**
   * Whether more data is expected of it.
   * @param {string} sensor
   */
  isRunning(sensor) {
    return this.source.live && this.sensor(sensor)?.state !== "ended";
  }

  /** @param {string} sensor */
  contacts(sensor) {
    return this.alarms
      .filter((alarm) => alarm.kind === "sonar_contact")
      .filter((alarm) => alarm.sensor === sensor);
  }

  /**
   * The chosen beam and contact. Until the operator chooses, they are the oldest contact's.
   * @param {string} sensor
   * @returns {{beam: number, contact?: Contact}}
   */
  selection(sensor) {
    const contacts = this.contacts(sensor);
    const route = this.routeOf(sensor);
    const beam = Number.parseInt(route.beam ?? "", 10) || 0;
    if (this.lookingBack) return { beam: this.#withinArray(sensor, beam) };
    const contact = contacts.find(({ id }) => id === route.alarm) ?? (route.beam ? undefined : contacts[0]);
    if (contact) return { beam: this.#beamOf(contact), contact };
    // When the chosen contact clears, the beam stays where it was last heard.
    const lastHeard = this.#followedBeam(sensor, route.alarm);
    return { beam: this.#withinArray(sensor, lastHeard ?? beam) };
  }

  /** @param {string} sensor */
  channelNoun(sensor) {
    return this.sensor(sensor)?.channel_kind === "hydrophones" ? "hydrophone" : "beam";
  }

  /**
   * The chosen beam or hydrophone, in words.
   * @param {string} sensor
   */
  channelName(sensor) {
    return `${this.channelNoun(sensor)} ${this.selection(sensor).beam}`;
  }

  /**
   * Where the chosen beam's lofargram or DEMON spectrum is. A report keeps them by contact.
   * @param {string} sensor
   * @param {"lofargram" | "demon"} name
   */
  beamPath(sensor, name) {
    const { beam, contact } = this.selection(sensor);
    if (contact && !this.source.live) return `/api/alarms/${contact.id}/evidence/${name}`;
    const aimed = contact && name === "demon" ? "?aimed=true" : "";
    return `/api/sensors/${sensor}/beams/${beam}/${name}${aimed}`;
  }

  /** Where the chosen alarm is, if there is one. */
  alarmPath(rest = "") {
    return this.route.alarm ? `/api/alarms/${encodeURIComponent(this.route.alarm)}${rest}` : null;
  }

  /** @param {Contact} contact */
  #beamOf({ id, sensor, beam }) {
    const held = this.#followedBeam(sensor, id) ?? Number.NaN;
    const followed =
      Math.abs(held - beam) <= FOLLOW_BEAMS ? held : this.#withinArray(sensor, Math.round(beam));
    this.#followedBeams.set(sensor, { id, beam: followed });
    return followed;
  }

  /**
   * @param {string} sensor
   * @param {string | undefined} id
   */
  #followedBeam(sensor, id) {
    const followed = this.#followedBeams.get(sensor);
    return followed?.id === id ? followed?.beam : undefined;
  }

  /**
   * @param {string} sensor
   * @param {number} beam
   */
  #withinArray(sensor, beam) {
    return Math.max(0, Math.min(beam, (this.sensor(sensor)?.channels ?? 1) - 1));
  }
}

function readRoute() {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}
