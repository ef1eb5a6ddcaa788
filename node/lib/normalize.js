// Calls the C normalizer, and converts its results to JavaScript objects.
'use strict';
const {getNormalizingAddon, getSamplingAddon} = require('./addons');
const {flattenTree, inflateTree} = require('./tables');

/** @import * as api from '../index' */
/** @typedef {Buffer | api.RawTimeProfile | api.RawHeapProfile} Source */

/**
 * @param {Source} source
 * @param {api.SerializeOptions} options
 * @param {{format: string, listsStacks?: boolean}} output
 */
function runNormalizer(source, options, {format, listsStacks = false}) {
  const {generateLabels} = options;
  // A sampled profile becomes objects only for the options that need them.
  const raw =
    Buffer.isBuffer(source) && (generateLabels || options.timeNanos) ? inflateTree(source) : source;
  const flattened = Buffer.isBuffer(raw) ? undefined : flattenTree(raw, options);
  const bytes = flattened ? getSamplingAddon().joinTables(flattened.tables) : raw;
  return getNormalizingAddon().normalize(/** @type {Buffer} */ (bytes), {
    samplePerContext: options.samplePerContext,
    keepIdle: options.keepIdle,
    intervalNanos: (options.intervalMicros ?? 0) * 1000,
    ignorePaths: [options.ignorePaths ?? []].flat(),
    sourceMaps: [options.sourceMaps ?? []].flat(),
    sourceMapFd: Buffer.isBuffer(source) ? getSamplingAddon().getSourceMapFd() : 0,
    getLabels:
      generateLabels &&
      ((nodeId, contextId, name) =>
        generateLabels({
          node: flattened?.nodes[nodeId] ?? {name, children: []},
          context: flattened?.contexts[contextId],
        })),
    format,
    dialect: options.dialect,
    columns: options.columns,
    gzip: options.gzip,
    listsStacks,
  });
}

/** @param {{key: string, text?: string, number?: number | string}[]} labels */
function convertLabels(labels = []) {
  return Object.fromEntries(
    labels.map(({key, text, number}) => [
      key,
      text ?? (typeof number === 'string' ? BigInt(number) : number),
    ]),
  );
}

/**
 * @param {Buffer} json the output of the JSON encoder
 * @returns {api.NormalizedProfile}
 */
function parseNormalizedProfile(json) {
  const {frames, stacks, samples, scripts, ...header} = JSON.parse(json.toString());
  for (const sample of samples) {
    sample.values = sample.values.map(BigInt);
    sample.labels = convertLabels(sample.labels);
    sample.timestampNanos &&= BigInt(sample.timestampNanos);
  }
  const metadata = {
    kind: header.kind,
    sampleTypes: header.sampleTypes,
    periodType: header.periodType,
    period: BigInt(header.period),
    timeNanos: BigInt(header.timeNanos),
    startTimeNanos: BigInt(header.startTimeNanos),
    durationNanos: BigInt(header.durationNanos),
    mapsMissing: header.mapsMissing,
  };
  return {metadata, frames, stacks, samples, scripts};
}

/** @param {Source} source @param {api.NormalizeOptions} [options] */
const normalizeProfile = (source, options) =>
  parseNormalizedProfile(runNormalizer(source, options ?? {}, {format: 'json'}).bytes);

/** @param {Source} source @param {api.SerializeOptions} [options] */
const serializeProfile = (source, options) =>
  runNormalizer(source, options ?? {}, {format: options?.format ?? 'pprof'}).bytes;

/** @param {Source} source @param {api.Visitor} visitor @param {api.NormalizeOptions} options */
function visitProfile(source, visitor, options) {
  const {bytes, stacks} = runNormalizer(source, options, {format: 'json', listsStacks: true});
  const {metadata, frames, samples} = parseNormalizedProfile(bytes);
  const stackWords = new Uint32Array(Uint8Array.from(stacks).buffer);
  const result = {complete: false, mapsMissing: metadata.mapsMissing};
  try {
    visitor.begin?.(metadata);
    for (const frame of frames) visitor.frame?.(frame);
    let index = 0;
    for (const sample of samples) {
      if (stackWords[index] === sample.stack) {
        const [id, base, frameCount] = stackWords.subarray(index, (index += 3));
        const frameIds = [...stackWords.subarray(index, (index += frameCount))];
        visitor.stack?.({id, base, frames: frameIds});
      }
      visitor.sample?.(sample);
    }
    result.complete = true;
  } finally {
    visitor.end?.(result);
  }
  return result;
}

module.exports = {normalizeProfile, serializeProfile, visitProfile};
