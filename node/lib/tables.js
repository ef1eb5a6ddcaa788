// Converts between raw trees of objects and the tables of <stackpipe/writer.h>.
'use strict';
const {getSamplingAddon} = require('./addons');
const {RowWriter, mapRows, toBigInt} = require('./rows');

/** @import * as api from '../index' */
/** @import {InputTables, Layout, OutputTables} from './native' */
/** @typedef {api.RawTimeProfile | api.RawHeapProfile} RawProfile */
/** @typedef {api.RawNode & Partial<api.TimeNode & api.HeapNode>} AnyNode */

/** @type {never[]} */
const NO_ITEMS = [];
// Few enough that their objects stay in the CPU cache between two loops.
const BATCH_NODE_COUNT = 512;

/** @type {Layout | undefined} */
let cachedLayout;
// V8 keeps the native object's properties in a dictionary, so a parsed copy is faster to read.
/** @returns {Layout} */
const getLayout = () =>
  (cachedLayout ??= JSON.parse(JSON.stringify(getSamplingAddon().getLayout())));

/** @param {RawProfile} raw @param {number} kind @param {api.NormalizeOptions} options */
function createInfoRow(raw, kind, {timeNanos, intervalBytes}) {
  const {info, constants} = getLayout();
  const row = new RowWriter(info).addRow().setUint32(info.kind, kind);
  const nowNanos = toBigInt(Date.now()) * 1_000_000n;
  if (!('topDownRoot' in raw))
    return row
      .setInt64(info.time_nanos, timeNanos ?? nowNanos)
      .setInt64(info.interval, intervalBytes ?? raw.intervalBytes);

  const [start, end, offset] = [raw.startTime, raw.endTime, raw.epochOffset].map(
    micros => toBigInt(micros) * 1000n,
  );
  const isDated = raw.epochOffset !== undefined;
  return row
    .setUint32(info.flags, raw.hasCpuTime ? constants.HAS_CPU_TIME : 0)
    .setInt64(info.time_nanos, timeNanos ?? (isDated ? end + offset : nowNanos))
    .setInt64(info.start_time_nanos, isDated ? start + offset : 0)
    .setInt64(info.duration_nanos, end - start)
    .setInt64(info.interval, toBigInt(raw.intervalMicros) * 1000n)
    .setInt64(info.non_js_cpu_nanos, Math.max(Number(raw.nonJSThreadsCpuTime ?? 0), 0));
}

/** Collects the rows of one tree. */
class TableBuilder {
  layout = getLayout();
  stringIds = new Map([['', 0]]);
  nodeRows = new RowWriter(this.layout.node);
  lineHitRows = new RowWriter(this.layout.line_hits);
  contextRows = new RowWriter(this.layout.context);
  allocationRows = new RowWriter(this.layout.allocation);
  /** @type {AnyNode[]} */ nodes = [];
  /** @type {api.TimeContext[]} */ contexts = [];
  /** @type {api.Labels[]} */ labelSets = [];
  hasHeapStatistics = false;
  // Most nodes are in the script of the previous node.
  /** @type {string | undefined} */ scriptName;
  scriptNameId = 0;

  /** @param {string | undefined} value */
  internString(value) {
    const text = typeof value === 'string' ? value : String(value ?? '');
    const ids = this.stringIds;
    return ids.get(text) ?? ids.set(text, ids.size).size - 1;
  }

  /** @param {AnyNode} node @param {number} id @param {number} parentId */
  addNode(node, id, parentId) {
    if (node.scriptName !== this.scriptName)
      this.scriptNameId = this.internString((this.scriptName = node.scriptName));
    const fields = this.layout.node;
    this.nodeRows
      .addRow()
      .setUint32(fields.parent, parentId)
      .setUint32(fields.name, this.internString(node.name))
      .setUint32(fields.script, this.scriptNameId)
      .setUint32(fields.script_id, node.scriptId ?? 0)
      .setUint32(fields.line, Math.max(node.lineNumber ?? 0, 0))
      .setUint32(fields.column, Math.max(node.columnNumber ?? 0, 0))
      .setInt64(fields.hits, node.hitCount);
    for (const tick of node.lineTicks ?? NO_ITEMS) this.addLineTick(tick, id);
    for (const context of node.contexts ?? NO_ITEMS) this.addContext(context, id);
    for (const allocation of node.allocations ?? NO_ITEMS) this.addAllocation(allocation, id);
  }

  /** @param {api.LineTick} tick @param {number} nodeId */
  addLineTick(tick, nodeId) {
    const fields = this.layout.line_hits;
    this.lineHitRows
      .addRow()
      .setUint32(fields.node, nodeId)
      .setUint32(fields.line, Math.max(tick.line, 0))
      .setUint32(fields.column, Math.max(tick.column ?? 0, 0))
      .setInt64(fields.hits, tick.hitCount);
  }

  /** @param {api.TimeContext} context @param {number} nodeId */
  addContext(context, nodeId) {
    const fields = this.layout.context;
    this.contexts.push(context);
    this.contextRows
      .addRow()
      .setUint32(fields.node, nodeId)
      .setUint32(fields.labels, context.context ? this.labelSets.push({...context.context}) : 0)
      .setInt64(fields.timestamp_nanos, toBigInt(context.timestamp) * 1000n)
      .setInt64(fields.cpu_nanos, context.cpuTime);
  }

  /** @param {api.Allocation} allocation @param {number} nodeId */
  addAllocation(allocation, nodeId) {
    const fields = this.layout.allocation;
    const row = this.allocationRows.addRow().setInt64(fields.node, nodeId);
    if ('count' in allocation) {
      row
        .setInt64(fields.inuse_objects, allocation.count)
        .setInt64(fields.inuse_bytes, toBigInt(allocation.count) * toBigInt(allocation.sizeBytes));
      return;
    }
    this.hasHeapStatistics = true;
    row
      .setInt64(fields.inuse_objects, allocation.inuseObjects)
      .setInt64(fields.inuse_bytes, allocation.inuseSpaceBytes)
      .setInt64(fields.alloc_objects, allocation.allocObjects)
      .setInt64(fields.alloc_bytes, allocation.allocSpaceBytes);
  }

  /**
   * Adds the nodes in breadth-first order. Reading an object is usually a cache miss, and in this
   * order the CPU overlaps the misses of neighbouring nodes.
   * @param {AnyNode} root
   */
  addTree(root) {
    const {nodes} = this;
    const parentIds = [0];
    const maxCount = this.layout.constants.MAX_NODES;
    nodes.push(root);
    for (let start = 0, end; start < nodes.length; start = end) {
      end = Math.min(nodes.length, start + BATCH_NODE_COUNT);
      for (let id = start; id < end; id++) {
        const children = nodes[id].children ?? NO_ITEMS;
        if (nodes.length + children.length > maxCount)
          throw new RangeError(`the tree has a cycle, or exceeds the limit of ${maxCount} nodes`);
        for (let i = 0; i < children.length; i++) {
          nodes.push(children[i]);
          parentIds.push(id);
        }
      }
      for (let id = start; id < end; id++) this.addNode(nodes[id], id, parentIds[id]);
    }
  }
}

/**
 * Also returns the node and context objects by id, for a label function.
 * @param {RawProfile} raw
 * @param {api.NormalizeOptions} options
 */
function flattenTree(raw, options) {
  const root = /** @type {api.RawTimeProfile | undefined} */ (raw)?.topDownRoot ?? raw;
  if (!Array.isArray(/** @type {AnyNode} */ (root)?.children))
    throw new TypeError('not a raw profile: it has no topDownRoot and no children');
  const builder = new TableBuilder();
  builder.addTree(/** @type {AnyNode} */ (root));

  const {TIME, HEAP, HEAP_STATS} = builder.layout.constants;
  const heapKind = builder.hasHeapStatistics ? HEAP_STATS : HEAP;
  /** @type {InputTables} */
  const tables = {
    strings: [...builder.stringIds.keys()].slice(1),
    labelSets: builder.labelSets,
    nodes: builder.nodeRows.getBytes(),
    lineHits: builder.lineHitRows.getBytes(),
    contexts: builder.contextRows.getBytes(),
    allocations: builder.allocationRows.getBytes(),
    info: createInfoRow(raw, root === raw ? heapKind : TIME, options).getBytes(),
  };
  return {tables, nodes: builder.nodes, contexts: builder.contexts};
}

/** @param {OutputTables} tables @returns {api.Labels[]} */
function readLabelSets({strings, labels, labelSetSizes}) {
  const {label, constants} = getLayout();
  /** @param {bigint} value */
  const narrowIfSafe = value => (Number.isSafeInteger(Number(value)) ? Number(value) : value);
  const entries = mapRows(labels, label, (getUint32, getInt64) => [
    strings[getUint32(label.key)],
    getUint32(label.kind) === constants.LABEL_NUMBER
      ? narrowIfSafe(getInt64(label.number))
      : strings[getUint32(label.text)],
  ]);
  let end = 0;
  return Array.from(new Uint32Array(labelSetSizes), size =>
    Object.fromEntries(entries.slice(end, (end += size))),
  );
}

/** Returns the nodes by id. @param {OutputTables} tables @param {boolean} isTime */
function readNodes({strings, nodes: table}, isTime) {
  const fields = getLayout().node;
  const nodes = /** @type {AnyNode[]} */ ([]);
  mapRows(table, fields, (getUint32, getInt64) => {
    const node = Object.assign(
      {
        name: strings[getUint32(fields.name)],
        scriptName: strings[getUint32(fields.script)],
        scriptId: getUint32(fields.script_id),
        lineNumber: getUint32(fields.line),
        columnNumber: getUint32(fields.column),
        children: [],
      },
      isTime ? {hitCount: Number(getInt64(fields.hits)), contexts: []} : {allocations: []},
    );
    /** @type {AnyNode[] | undefined} */ (nodes[getUint32(fields.parent)]?.children)?.push(node);
    nodes.push(node);
  });
  return nodes;
}

/** @param {OutputTables} tables */
function readTimeTree(tables) {
  const {context, line_hits: lineHits} = getLayout();
  const [nodes, labelSets] = [readNodes(tables, true), readLabelSets(tables)];
  mapRows(tables.lineHits, lineHits, (getUint32, getInt64) =>
    (nodes[getUint32(lineHits.node)].lineTicks ??= []).push({
      line: getUint32(lineHits.line),
      column: getUint32(lineHits.column),
      hitCount: Number(getInt64(lineHits.hits)),
    }),
  );
  mapRows(tables.contexts, context, (getUint32, getInt64) =>
    nodes[getUint32(context.node)].contexts?.push({
      timestamp: Number(getInt64(context.timestamp_nanos) / 1000n),
      cpuTime: Number(getInt64(context.cpu_nanos)),
      context: labelSets[getUint32(context.labels) - 1],
    }),
  );
  return /** @type {api.TimeNode} */ (nodes[0]);
}

/** @param {OutputTables} tables */
function readHeapTree(tables) {
  const {allocation} = getLayout();
  const nodes = readNodes(tables, false);
  mapRows(tables.allocations, allocation, (getUint32, getInt64) => {
    const count = getInt64(allocation.inuse_objects);
    nodes[getUint32(allocation.node)].allocations?.push({
      count: Number(count),
      sizeBytes: Number(getInt64(allocation.inuse_bytes) / (count || 1n)),
    });
  });
  return /** @type {api.HeapNode} */ (nodes[0]);
}

/**
 * @param {Buffer} bytes a profile that the sampling add-on wrote
 * @returns {RawProfile}
 */
function inflateTree(bytes) {
  const {info, constants} = getLayout();
  const tables = getSamplingAddon().splitTables(bytes);
  return mapRows(tables.info, info, (getUint32, getInt64) => {
    if (getUint32(info.kind) !== constants.TIME)
      return Object.assign(readHeapTree(tables), {intervalBytes: Number(getInt64(info.interval))});

    /** @param {number} offset */
    const getMicros = offset => Number(getInt64(offset) / 1000n);
    // Any offset dates the profile correctly, since the start time is derived from it.
    const epochOffset = Date.now() * 1000 - Number(process.hrtime.bigint() / 1000n);
    const startTime = getMicros(info.start_time_nanos) - epochOffset;
    return {
      topDownRoot: readTimeTree(tables),
      startTime,
      endTime: startTime + getMicros(info.duration_nanos),
      epochOffset,
      intervalMicros: getMicros(info.interval),
      hasCpuTime: true,
      nonJSThreadsCpuTime: Number(getInt64(info.non_js_cpu_nanos)),
    };
  })[0];
}

module.exports = {flattenTree, inflateTree};
