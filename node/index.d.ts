/// <reference types="node" />

// Every function throws a TypeError for an option that it does not know.

/** Values other than strings and integers are skipped. */
export type Labels = Record<string, string | number | bigint | undefined>;
type Integer = number | bigint | string;

/** Lines and columns count from 1, and 0 is unknown. */
export interface RawNode {
  name?: string;
  scriptName?: string;
  scriptId?: number;
  lineNumber?: number;
  columnNumber?: number;
  children: RawNode[];
}

export interface TimeContext {
  /** Microseconds since the epoch. */
  timestamp?: Integer;
  /** Nanoseconds. */
  cpuTime?: Integer;
  context?: Labels;
}

/** How many of a node's hits were at one line of its function. */
export interface LineTick {
  line: number;
  column?: number;
  hitCount: number;
}

export interface TimeNode extends RawNode {
  hitCount: number;
  lineTicks?: LineTick[];
  contexts?: TimeContext[];
  children: TimeNode[];
}

/** Times are microseconds on a monotonic clock. Adding `epochOffset` dates them. */
export interface RawTimeProfile {
  topDownRoot: TimeNode;
  startTime: Integer;
  endTime: Integer;
  epochOffset?: Integer;
  intervalMicros?: number;
  hasCpuTime?: boolean;
  /** Nanoseconds. */
  nonJSThreadsCpuTime?: Integer;
}

export type Allocation =
  | {count: Integer; sizeBytes: Integer}
  | {
      inuseObjects: Integer;
      inuseSpaceBytes: Integer;
      allocObjects: Integer;
      allocSpaceBytes: Integer;
    };

export interface HeapNode extends RawNode {
  allocations: Allocation[];
  children: HeapNode[];
}

export interface RawHeapProfile extends HeapNode {
  intervalBytes?: number;
}

export interface NormalizeOptions {
  /** Decides each sample's labels. The sample that adds up a node's other hits has no context. */
  generateLabels?: (sample: {node: RawNode; context?: TimeContext}) => Labels | undefined;
  /** Keeps a timestamped sample for each context. */
  samplePerContext?: boolean;
  keepIdle?: boolean;
  ignorePaths?: string[];
  /** Each is `[FROM=]DIR`, as for `--source-maps`. */
  sourceMaps?: string[];
  intervalMicros?: number;
  intervalBytes?: number;
  /** The collection time. By default it is the profile's end, or else now. */
  timeNanos?: number | bigint;
}

export interface SerializeOptions extends NormalizeOptions {
  /** The default is pprof, uncompressed. */
  format?: 'pprof' | 'otlp';
  gzip?: boolean;
  dialect?: 'standard' | 'datadog';
  columns?: 'drop' | 'pack' | 'emit';
}

export interface ValueType {
  type: string;
  unit: string;
}

export interface Metadata {
  kind: 'time' | 'heap';
  sampleTypes: ValueType[];
  periodType: ValueType;
  period: bigint;
  timeNanos: bigint;
  startTimeNanos: bigint;
  durationNanos: bigint;
  mapsMissing: boolean;
}

export interface Frame {
  id: number;
  name: string;
  file: string;
  line: number;
  column: number;
  scriptId?: number;
  mapMissing?: boolean;
}

export interface Sample {
  stack: number;
  /** One for each sample type. */
  values: bigint[];
  labels: Labels;
  timestampNanos?: bigint;
}

/** An id is an index plus one. A stack is its leaf `frame` on top of `parent`, which may be 0. */
export interface NormalizedProfile {
  metadata: Metadata;
  frames: Frame[];
  stacks: {id: number; parent: number; frame: number}[];
  samples: Sample[];
  scripts: {name: string; verdict: string; weight: number}[];
}

export interface VisitResult {
  complete: boolean;
  mapsMissing: boolean;
}

/**
 * A frame arrives before its first use. A stack arrives with its first sample, as `frames` (leaf
 * first) on top of `base`: a stack that has arrived, or 0. `end` is called even after a throw.
 */
export interface Visitor {
  begin?(metadata: Metadata): void;
  frame?(frame: Frame): void;
  stack?(stack: {id: number; base: number; frames: number[]}): void;
  sample?(sample: Sample): void;
  end?(result: VisitResult): void;
}

export interface StopOptions {
  /** Starts the next profile with no gap. */
  restart?: boolean;
}

/** Wall and CPU time of this thread. It may run beside `stackpipe/register`. */
export const time: {
  /** The default interval is 1000. With `lines`, a stack ends at the line that was running. */
  start(options?: {intervalMicros?: number; lines?: boolean}): void;
  stop(options?: StopOptions & SerializeOptions): Buffer;
  stopRaw(options?: StopOptions): RawTimeProfile;
  stopNormalized(options?: StopOptions & NormalizeOptions): NormalizedProfile;
};

/**
 * Objects that are still in use, of those allocated since the start. V8 has one such sampler: if
 * `stackpipe/register` runs it, `start` and `stop` change nothing, and under STACKPIPE_ALLOC
 * `start` throws.
 */
export const heap: {
  /** The default interval is 524288. */
  start(options?: {intervalBytes?: number}): void;
  stop(): void;
  profile(options?: SerializeOptions): Buffer;
  rawProfile(): RawHeapProfile;
  normalizedProfile(options?: NormalizeOptions): NormalizedProfile;
};

/** Labels the samples of `fn` and of the async calls that it starts, on top of the outer labels. */
export function withLabels<Args extends unknown[], Result>(
  labels: Labels,
  fn: (...args: Args) => Result,
  ...args: Args
): Result;

/** What `linkSpans` uses of `@opentelemetry/api`. */
export interface OpenTelemetryApi {
  context: {with(context: any, fn: any, ...rest: any[]): any; bind(context: any, target: any): any};
  trace: {
    getSpanContext(context: any): {traceId: string; spanId: string} | undefined;
    isSpanContextValid(ids: any): boolean;
  };
}

/** Labels samples with the active span's `trace_id` and `span_id`. The returned function undoes that. */
export function linkSpans(api: OpenTelemetryApi): () => void;

export function normalizeTimeProfile(
  raw: RawTimeProfile,
  options?: NormalizeOptions,
): NormalizedProfile;
export function normalizeHeapProfile(
  raw: RawHeapProfile,
  options?: NormalizeOptions,
): NormalizedProfile;
export function visitTimeProfile(
  raw: RawTimeProfile,
  visitor: Visitor,
  options?: NormalizeOptions,
): VisitResult;
export function visitHeapProfile(
  raw: RawHeapProfile,
  visitor: Visitor,
  options?: NormalizeOptions,
): VisitResult;
export function serializeTimeProfile(
  raw: RawTimeProfile,
  intervalMicros?: number,
  options?: SerializeOptions,
): Buffer;
export function serializeHeapProfile(
  raw: RawHeapProfile,
  startTimeNanos?: number | bigint,
  intervalBytes?: number,
  options?: SerializeOptions,
): Buffer;

/**
 * Delivers a tree to the daemon, by default at `STACKPIPE_SOCKET`. Returns whether the daemon has it.
 * If not, it is held for a later call, unless the ring is full or 256 other services are held.
 */
export function send(
  raw: RawTimeProfile | RawHeapProfile,
  options?: {socket?: string; service?: string},
): boolean;
