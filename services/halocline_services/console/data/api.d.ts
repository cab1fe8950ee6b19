/** The gateway's answers as the console gets them. `npm run types` writes openapi.d.ts from the gateway's own description. */

import type { App } from "../app.js";
import type { components } from "./openapi.js";

type Schemas = components["schemas"];

/** In msgpack every key is present, and an array of samples is typed. */
type Decoded<T> = unknown[] extends T
  ? T extends unknown[]
    ? NdArray
    : T
  : T extends object
    ? { -readonly [Key in keyof T]-?: Decoded<T[Key]> }
    : T;

/** Any of the gateway's models, by its name in Python. */
export type Model<Name extends keyof Schemas> = Decoded<Schemas[Name]>;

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

export type Tone = "ok" | "contact" | "fault" | "waiting" | "idle" | "seen";
export type Facts = Record<string, string | false | null | undefined>;

export interface AlarmKind<Kind> {
  name: string;
  plural?: string;
  /** The view that opens when it is chosen. */
  view: string;
  /** Lower ones are listed first. */
  rank: number;
  /** What it is called by, if not by the number in its id. */
  number?(alarm: Kind): number;
  place(alarm: Kind, app: App): string;
  gist(alarm: Kind): string;
  measurements(alarm: Kind): Facts;
  /** Whether `other` belongs under it, as one item for the operator. */
  covers?(alarm: Kind, other: Alarm): boolean;
}

export type Session = Model<"Session">;
export type Role = NonNullable<Session["role"]>;
export type Service = Model<"Service">;
export type Health = Model<"Health">;
export type Origin = NonNullable<Model<"Sensor">["source"]>;
/** A report adds the optional keys. */
export type Sensor = Model<"Sensor"> & {
  start_time?: number;
  warnings?: string[];
  /** Whether all its input was judged. */
  whole?: boolean;
  recorded_s?: number;
  /** By kind, with those that are not listed. */
  alarm_counts?: Record<string, number>;
  held_back?: number;
  /** Only its most prominent passages have pictures. */
  in_excerpts?: boolean;
  most_prominent?: string | null;
};

/** What the history and a report add to an event. */
interface Listed {
  raised_sequence?: number;
  file?: string;
  file_offset_s?: number;
  duration_s?: number;
  began_time?: string;
  clearest_time?: string;
  /** Its place among a deployment's passages. */
  passage?: number;
  /** A passage that raised none. */
  no_alarm?: boolean;
}

export type Contact = Model<"SonarContactEvent"> & Listed;
export type Body = Model<"EmBodyEvent"> & Listed;
export type Fault = Model<"FaultEvent"> & Listed;
/** Its `kind` is any other text; a literal here lets a test of `kind` narrow an alarm. */
type OtherAlarm = Omit<Fault, "kind" | "fault" | "cause" | "channels"> & { kind: "other" };
export type Alarm = Contact | Body | Fault | OtherAlarm;

export type AlarmSummary = Omit<Model<"AlarmSummary">, "last_cleared"> & { last_cleared: Alarm[] };

export interface Picture {
  time: number;
}

type Rows<View> = Omit<View, "levels" | "level_range"> & {
  levels: NdArray<Uint8Array>;
  level_range: [number, number];
  averaged_s?: number | null;
};

export type BearingTime = Rows<Model<"BearingTime">>;
export type Lofargram = Rows<Model<"Lofargram">>;
export type WaterfallRows = BearingTime | Lofargram;
export type Track = Model<"ContactTrack">;
export type Spectrum = Model<"Spectrum">;
export type Demon = Model<"Demon">;
export type Sound = Omit<Model<"Audio">, "samples"> & { samples: NdArray<Int16Array> };
export type Filter = Model<"FilterInUse">;
export type NeuroScaleMap = Model<"NeuroScaleMap">;
export type BeamDissimilarity = Model<"BeamDissimilarity">;
export type DissimilarityMap = Model<"DissimilarityMap">;
export type SomMap = Model<"SomMap">;
export type Sections = Model<"EmSections">;
export type TrackedBody = Model<"TrackedBody">;
export type BodiesMap = Model<"BodiesMap">;

/** In a report. Levels are NaN where nothing was measured. */
export interface SpectralSummary {
  unit: string;
  edges_hz: NdArray;
  column_s: number;
  starts: NdArray<Float64Array>;
  levels_db: NdArray;
  range_db: [number, number];
  percentiles: number[];
  percentiles_db: NdArray;
  mean_db: NdArray;
}

/** In a report. */
export interface Deployment {
  /** The start and end of each stretch. */
  recorded: NdArray<Float64Array>;
  long_term: SpectralSummary | null;
  hours: Record<"starts" | "recorded_s" | "judged_s" | "vessel_s", NdArray<Float64Array>>;
  passages: [
    peakTime: number,
    heardS: number,
    levelDbRe1uPa: number | null,
    snrDb: number,
    isVessel: boolean,
    what: string,
    file: string,
    fileOffsetS: number,
  ][];
}
