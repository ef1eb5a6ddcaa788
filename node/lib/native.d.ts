import type {AsyncLocalStorage} from 'node:async_hooks';
import type {Labels} from '../index';

/** The byte offset of each field of a struct in <stackpipe/writer.h>, and the struct's size. */
type RowLayout<Field extends string> = Record<Field | 'rowSize', number>;

export interface Layout {
  node: RowLayout<'parent' | 'name' | 'script' | 'script_id' | 'line' | 'column' | 'hits'>;
  line_hits: RowLayout<'node' | 'line' | 'column' | 'hits'>;
  context: RowLayout<'node' | 'labels' | 'timestamp_nanos' | 'cpu_nanos'>;
  allocation: RowLayout<'node' | 'inuse_objects' | 'inuse_bytes' | 'alloc_objects' | 'alloc_bytes'>;
  label: RowLayout<'key' | 'kind' | 'text' | 'number'>;
  info: RowLayout<
    | 'kind'
    | 'flags'
    | 'time_nanos'
    | 'start_time_nanos'
    | 'duration_nanos'
    | 'interval'
    | 'non_js_cpu_nanos'
  >;
  constants: Record<
    'TIME' | 'HEAP' | 'HEAP_STATS' | 'HAS_CPU_TIME' | 'LABEL_NUMBER' | 'MAX_NODES',
    number
  >;
}

type RowTableName = 'nodes' | 'lineHits' | 'contexts' | 'allocations' | 'info';

/** The id of a string or a label set is its index plus one. */
export interface InputTables extends Record<RowTableName, Uint8Array> {
  strings: string[];
  labelSets: Labels[];
}

/** The id of a string is its index. */
export interface OutputTables extends Record<
  RowTableName | 'labels' | 'labelSetSizes',
  ArrayBuffer
> {
  strings: string[];
}

export interface ClientConfig {
  socket: string;
  service: string;
  serviceVariable: string;
  attributesVariable: string;
}

export interface TimeOptions {
  intervalMicros: number;
  isMainThread: boolean;
  lines: boolean;
}

/** src/sampling/binding.cpp, which trusts its arguments. A Buffer is a committed raw profile. */
export interface SamplingAddon {
  parseDurationNanos(text: string): number | undefined;
  /** Call it inside `storage.run()`. */
  setLabelStorage(storage: AsyncLocalStorage<Labels>): void;

  /** It also sends heap profiles if `startHeap` was called first. */
  startContinuous(options: {
    client: ClientConfig;
    labels: Labels;
    time: TimeOptions;
    firstPeriodNanos: number;
    periodNanos: number;
  }): void;
  flushAtHeapLimit(hasEarlierCallback: boolean): void;
  stopAtExit(): void;
  flushBeforeSignal(name: string): void;
  prepareForExec(): void;
  resumeAfterFailedExec(): void;

  /** Returns false if the time profiler is running already. */
  startTime(options: TimeOptions): boolean;
  stopTime(restart: boolean): Buffer | undefined;
  /** Returns false if another profiler, or the other mode, uses V8's sampler. */
  startHeap(mode: 'inUse' | 'allocated', intervalBytes: number): boolean;
  stopHeap(): void;
  takeHeapProfile(): Buffer | undefined;

  /** The archive that a sampled profile's in-process source maps are in. */
  getSourceMapFd(): number;

  getLayout(): Layout;
  joinTables(tables: InputTables): Buffer;
  splitTables(profile: Buffer): OutputTables;
  sendTables(tables: InputTables, client: ClientConfig): boolean;
}

export interface NormalizerOptions {
  samplePerContext?: boolean;
  keepIdle?: boolean;
  intervalNanos: number;
  ignorePaths: string[];
  sourceMaps: string[];
  sourceMapFd: number;
  /** A `contextId` of -1 means none. */
  getLabels?: (nodeId: number, contextId: number, name: string) => Labels | undefined;
  format: string;
  dialect?: string;
  columns?: string;
  gzip?: boolean;
  listsStacks: boolean;
}

/** src/normalizing/binding.c. */
export interface NormalizingAddon {
  /** For each stack in the order visited, `stacks` has its id, base, frame count and frames. */
  normalize(raw: Buffer, options: NormalizerOptions): {bytes: Buffer; stacks: Buffer};
}
