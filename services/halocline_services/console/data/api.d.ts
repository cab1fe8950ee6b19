/** The gateway's answers, as far as the console reads them. docs/api.md has the meaning of each field. */

export type Tone = "ok" | "contact" | "fault" | "waiting" | "idle" | "seen";
export type Origin = "live" | "simulated" | "replay";
export type Role = "viewer" | "operator";

export interface NdArray<Data = Float32Array | Float64Array> {
  shape: number[];
  data: Data;
}

export interface Update<Data = unknown> {
  data: Data | null;
  /** Why there is no data. */
  detail?: string;
  status?: number;
}

/** A running gateway, or the values stored in a report. */
export interface Source {
  live: boolean;
  subscribe(path: string, listener: (update: Update) => void): () => void;
}

export interface Session {
  login_required: boolean;
  role: Role | null;
}

export interface Service {
  name: string;
  problem: string | null;
  notices: string[];
  lag_s: number | null;
  cpu_s: number | null;
  messages: number | null;
  errors: number | null;
  updates_skipped: number | null;
  inputs_lost: number | null;
  frames_dropped: number | null;
}

export interface Health {
  healthy: boolean;
  broker_problem: string | null;
  time: number;
  services: Service[];
}

export interface Sensor {
  id: string;
  kind: "sonar" | "em";
  source: Origin | null;
  state: "live" | "warming_up" | "silent" | "ended" | "stale" | "never_heard";
  reason: string | null;
  time: number | null;
  lag_s: number | null;
  idle_s: number | null;
  frames_received: number;
  frames_lost: number;
  frames_rejected: number;
  frames_repeated: number;
  frames_reordered: number;
  frames_dropped: number;
  restarts: number;
  clock_jumps: number;
  format_changes: number;
  last_rejection: string | null;
  channels: number | null;
  channel_kind: string | null;
  sample_rate_hz: number | null;
  /** In a report. */
  start_time?: number;
  warnings?: string[];
}

interface AlarmHeader {
  id: string;
  sequence: number;
  sensor: string;
  source: Origin;
  time: string;
  raised_time: string;
  active: boolean;
  stale: boolean;
  acknowledged: boolean;
  shelved_until: string | null;
  notes: { time: string; text: string }[];
  reason: string | null;
  raised_sequence?: number;
  /** In a report: where it was raised. */
  file?: string;
  file_offset_s?: number;
}

export interface Contact extends AlarmHeader {
  kind: "sonar_contact";
  beam: number;
  beams: number[];
  bearing_deg: number | null;
  mirror_bearing_deg: number | null;
  beam_rate_per_s: number | null;
  bearing_rate_deg_s: number | null;
  tonals_hz: number[];
  harmonic_families: { fundamental_hz: number; tonals_hz: number[] }[];
  snr_db: number;
  shaft_rate_hz: number | null;
  blade_rate_hz: number | null;
  band_hz: [number, number];
}

export interface Body {
  kind: "em_body";
  x_m: number;
  depth_m: number;
  x_sd_m: number;
  depth_sd_m: number;
  contrast: "conductive" | "resistive";
  x_speed_m_s: number | null;
  depth_speed_m_s: number | null;
}

export interface Fault extends AlarmHeader {
  kind: "sensor_fault" | "service_fault";
  fault: string;
  cause: string;
}

export type Alarm = Contact | (Body & AlarmHeader) | Fault;

export interface Picture {
  time: number;
}

export interface WaterfallRows extends Picture {
  record: string;
  times: NdArray;
  levels: NdArray<Uint8Array>;
  level_range: [number, number];
  level_unit: string;
  /** In a report, where a long recording's rows are averaged. */
  row_s?: number;
}

export interface Track {
  key: string;
  times: number[];
  beams: number[];
}

export interface BearingTime extends WaterfallRows {
  bearings_deg: number[] | null;
  tracks: Track[];
}

export interface Lofargram extends WaterfallRows {
  beam: number;
  bin_hz: number;
}

export interface Spectrum extends Picture {
  bin_hz: number;
  level_db: NdArray;
  peak_db: NdArray | null;
  filter_db: NdArray | null;
}

export interface Demon extends Picture {
  frequency_hz: NdArray;
  level_db: NdArray;
}

export interface Sound extends Picture {
  sample_rate_hz: number;
  samples: NdArray<Int16Array>;
  scale: number;
}

export interface Filter extends Picture {
  version: number;
  sample_rate_hz: number;
  taps: NdArray;
  lines_hz: number[];
  learning: boolean;
}

export interface NeuroScaleMap extends Picture {
  dissimilarity: "euclidean" | "kl";
  points: NdArray;
  variance: NdArray;
  novelty: NdArray;
  novelty_threshold: number;
}

export interface BeamDissimilarity {
  points: NdArray;
  prototypes: number[];
}

export interface DissimilarityMap extends BeamDissimilarity, Picture {
  alarm_beams: number[];
  dead_beams: number[];
  filtered: BeamDissimilarity | null;
}

export interface SomMap extends Picture {
  rows: number;
  columns: number;
  features: string[];
  units: NdArray;
  u_matrix: NdArray;
  hits: NdArray;
  quantisation_error: number;
  topographic_error: number;
}

export interface Sections extends Picture {
  receiver_x_m: NdArray;
  frequency_hz: NdArray;
  apparent_resistivity_ohm_m: NdArray;
  phase_deg: NdArray;
  depth_m: NdArray;
}

export interface TrackedBody extends Body {
  x_depth_correlation: number;
  track: NdArray;
}

export interface BodiesMap extends Picture {
  state: "locating" | "unexplained" | "refused";
  reason: string | null;
  bodies: TrackedBody[];
  receiver_x_m: NdArray;
  sea_resistivity_ohm_m: number | null;
  water_depth_m: number | null;
  seabed_resistivity_ohm_m: number | null;
}
