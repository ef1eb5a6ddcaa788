// Raw V8 profiles: by hand, at random, and as @datadog/pprof serializes them.
import serializer from '@datadog/pprof/out/src/profile-serializer.js';
import {TIME, createSeededRandom} from './cli.js';

const PLACE = {scriptName: '/app.js', scriptId: 1, lineNumber: 1, columnNumber: 1};

export function createNode(name, fields = {}, ...children) {
  return {name, ...PLACE, hitCount: 0, contexts: [], ...fields, children};
}

export function createTimeProfile(children, fields = {}) {
  return {
    intervalMicros: 1000,
    startTime: 1000,
    endTime: 2000,
    topDownRoot: createNode('(root)', {}, ...children),
    ...fields,
  };
}

export function createHeapNode(name, allocations, ...children) {
  return {name, ...PLACE, allocations, children};
}

export const createSmallProfile = (hits = 3) =>
  createTimeProfile([createNode('main', {hitCount: 1}, createNode('work', {hitCount: hits}))]);

const NAMES = [
  '',
  '',
  'a',
  'b',
  'größe',
  '日本語',
  '<static_initializer>',
  '(idle)',
  '(program)',
  '(garbage collector)',
];
const SCRIPTS = ['', '/a.js', 'file:///srv/b.mjs', 'node:fs', '/node_modules/c/index.js'];

// As in V8, a script id has one name, and a script that is loaded twice has two ids.
function pickScript(random) {
  const index = random.below(SCRIPTS.length);
  return {scriptName: SCRIPTS[index], scriptId: 2 * (index + 1) + random.below(2)};
}

function createRandomNodes(random, fields, depth) {
  return random.times(depth ? 4 : 0, () => ({
    name: random.pick(NAMES),
    ...pickScript(random),
    lineNumber: random.pick([0, 1, 200]),
    columnNumber: random.below(3),
    ...fields(),
    children: createRandomNodes(random, fields, depth - 1),
  }));
}

export function createRandomTimeProfile(seed) {
  const random = createSeededRandom(seed);
  const hexDigits = count => Array.from({length: count}, () => random.pick(['1', 'a'])).join('');
  const context = () => ({
    timestamp: 1_799_999_999_000_000 + random.below(1e6),
    cpuTime: random.pick([0, 900_000, 2 ** 33]),
    context: random.pick([
      undefined,
      {},
      {route: random.pick(['/a', '/b'])},
      {n: random.below(3) - 1, route: '/a'},
      {trace_id: hexDigits(32), span_id: hexDigits(16)},
    ]),
  });
  const fields = () => ({hitCount: random.below(4), contexts: random.times(3, context)});
  // V8 gives the root at most one child of each name.
  const children = [
    ...createRandomNodes(random, fields, 5),
    ...createRandomNodes(random, fields, 4),
    createNode('last', {hitCount: 1}),
  ].filter((child, i, all) => all.findIndex(other => other.name === child.name) === i);
  return createTimeProfile(children, {
    endTime: 1000 + random.below(1e6),
    hasCpuTime: seed % 3 > 0,
    nonJSThreadsCpuTime: seed % 3 > 1 ? 5000 : 0,
  });
}

export function createRandomHeapProfile(seed) {
  const random = createSeededRandom(seed);
  const amount = () => random.pick([1, 7, 4096, 1e6]);
  const allocation =
    seed % 2
      ? () => ({count: amount(), sizeBytes: amount()})
      : () => ({
          inuseObjects: amount(),
          inuseSpaceBytes: amount(),
          allocObjects: amount(),
          allocSpaceBytes: amount(),
        });
  const children = createRandomNodes(random, () => ({allocations: random.times(2, allocation)}), 5);
  return {
    ...createHeapNode('(root)', [], ...children, createHeapNode('last', [allocation()])),
    intervalBytes: 4096,
  };
}

const hasStatistics = tree =>
  tree.allocations.some(entry => 'allocObjects' in entry) || tree.children.some(hasStatistics);

export function serializeWithReference(raw, {maps, columns = 'drop', ignorePath} = {}) {
  const profile = raw.topDownRoot
    ? serializer.serializeTimeProfile(raw, raw.intervalMicros, maps, true, undefined, [], columns)
    : serializer.serializeHeapProfile(
        raw,
        0,
        raw.intervalBytes,
        ignorePath,
        maps,
        undefined,
        hasStatistics(raw),
        columns,
      );
  profile.timeNanos = BigInt(TIME);
  return Buffer.from(profile.encode());
}
