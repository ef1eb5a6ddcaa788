// The rules of docs/semantics.md that @datadog/pprof lacks or gets wrong.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import test from 'node:test';
import zlib from 'node:zlib';
import {Sandbox, TIME, binary} from '../support/cli.js';
import {sumByName, decodeOtlp, decodePprof, sumValues, sumByStack} from '../support/decode.js';
import {
  createHeapNode,
  createNode,
  createRandomTimeProfile,
  createSmallProfile,
  createTimeProfile,
} from '../support/trees.js';

function convert(t, content, ...options) {
  const box = new Sandbox(t);
  const {stderr} = box.run(
    'convert',
    box.write('in', content),
    '--time',
    TIME,
    '-o',
    'out.pb.gz',
    '-o',
    'out.otlp',
    '-o',
    'out.json',
    ...options,
  );
  return {
    ...decodePprof(box.path('out.pb.gz')),
    stderr,
    json: JSON.parse(box.read('out.json')),
    otlp: () => decodeOtlp(box.path('out.otlp'))[0],
  };
}

const sumHits = profile => sumByStack(profile, {frame: sumByName, only: 'sample'});
const sumWallTime = profile => sumByStack(profile, {frame: sumByName, only: 'wall'});

test('the measured interval is held between the requested one and twice that', t => {
  const getPeriod = (fields, ...options) =>
    convert(t, {...createSmallProfile(), startTime: 0, ...fields}, ...options).json.period;
  assert.equal(getPeriod({endTime: 6003}), 1_500_000);
  assert.equal(getPeriod({endTime: 100}), 1_000_000);
  assert.equal(getPeriod({endTime: 1e6}), 2_000_000);
  assert.equal(getPeriod({endTime: 1e6, intervalMicros: undefined}), 250_000_000);
  assert.equal(getPeriod({endTime: 1e6}, '--interval', '10ms'), 20_000_000);
});

test('idle time is removed and reported, or kept', t => {
  const raw = createTimeProfile([
    createNode('(idle)', {hitCount: 2}),
    createNode('(program)', {hitCount: 1}),
    createNode('f', {hitCount: 1}),
  ]);
  assert.deepEqual(sumWallTime(convert(t, raw)), {f: 1e6});
  assert.match(convert(t, raw).stderr, /removed 75\.0% as idle/);
  assert.deepEqual(sumWallTime(convert(t, raw, '--keep-idle')), {
    f: 1e6,
    '(idle)': 2e6,
    '(program)': 1e6,
  });
});

test('--ignore-path removes subtrees of a time profile, and --trim-path cuts prefixes', t => {
  const raw = createTimeProfile([
    createNode(
      'f',
      {hitCount: 1, scriptName: '/srv/app/f.js'},
      createNode('g', {scriptName: '/lib/g.js'}, createNode('h', {hitCount: 3})),
    ),
  ]);
  assert.deepEqual(
    sumByStack(convert(t, raw, '--ignore-path', '/lib/', '--trim-path', '/srv'), {only: 'sample'}),
    {'f app/f.js:1': 1},
  );
});

test('times and labels stay exact past 2^53', t => {
  const contexts = [
    {timestamp: '1799999999000001', context: {big: 'BIG', half: 0.5, zero: 0, empty: ''}},
    {timestamp: '1799999999000003'},
  ];
  const raw = createTimeProfile([createNode('f', {hitCount: 3, contexts})], {
    epochOffset: '1799999998000001',
  });
  const result = convert(
    t,
    JSON.stringify(raw).replace('"BIG"', '9007199254740993'),
    '--sample-per-context',
  );
  assert.equal(result.message.timeNanos, 1799999998001001000n);
  assert.deepEqual(result.samples[0].labels, {big: 9007199254740993n, zero: 0n});
  const timed = result.otlp().samples.filter(sample => sample.values[0]);
  assert.deepEqual(
    timed.map(sample => sample.time),
    [1799999999000001000n, 1799999999000003000n, undefined],
  );
});

test('trace and span ids are a link in OTLP, and --label fills gaps', t => {
  const context = {trace_id: 'ab'.repeat(16), span_id: 'cd'.repeat(8), env: 'own'};
  const raw = createTimeProfile([createNode('f', {hitCount: 2, contexts: [{context}]})]);
  const {samples, types, resource} = convert(
    t,
    raw,
    '--label',
    'env=ci',
    '--service',
    'shop',
  ).otlp();
  assert.deepEqual(types, ['wall', 'sample']);
  assert.deepEqual(resource, {'service.name': 'shop'});
  assert.deepEqual(
    samples.slice(0, 2).map(({labels, isLinked}) => [labels, isLinked]),
    [
      [context, true],
      [{env: 'ci'}, false],
    ],
  );
  assert.equal(samples[0].stack[0].attributes['profile.frame.type'], 'v8js');
});

test('URLs become paths, and text becomes valid UTF-8', t => {
  const json = JSON.stringify(
    createTimeProfile([
      createNode('a\ud800bX', {hitCount: 1, scriptName: 'file:///my%20app/%C3%A9.js?v=1#top'}),
    ]),
  );
  const bytes = Buffer.from(json).map(byte => (byte === 0x58 ? 0xff : byte));
  assert.deepEqual(sumByStack(convert(t, bytes).otlp(), {only: 'sample'}), {
    'a\ufffdb\ufffd /my app/é.js:1': 1,
  });
});

test('a profile with no samples is no error', t => {
  const result = convert(t, createTimeProfile([]));
  assert.deepEqual(result.samples, []);
  assert.match(result.stderr, /no samples/);
});

const makeNode = (id, functionName, fields) => ({
  id,
  callFrame: {
    functionName,
    url: 'file:///a.js',
    scriptId: '1',
    lineNumber: id - 2,
    columnNumber: 0,
  },
  ...fields,
});
const cpuprofile = {
  nodes: [
    makeNode(1, '(root)', {children: [2, 4]}),
    makeNode(2, 'main', {hitCount: 99, children: [3]}),
    makeNode(3, 'work'),
    makeNode(4, '(idle)'),
  ],
  startTime: 1000,
  endTime: 9000,
  samples: [2, 3, 3, 4, 3],
  timeDeltas: [500, 3000, -1000, 2000, 1000],
};
const CPUPROFILE_WALL = {main: 2e6, 'main;work': 3.25e6};

test('in a .cpuprofile the samples decide, and each lasts until the next', t => {
  const result = convert(t, cpuprofile);
  assert.deepEqual(sumByStack(result, {only: 'sample'}), {
    'main /a.js:1': 1,
    'main /a.js:1;work /a.js:2': 3,
  });
  assert.deepEqual(sumWallTime(result), CPUPROFILE_WALL);
  assert.equal(result.json.period, 1.25e6);
});

test('every form of a .cpuprofile gives the same result', t => {
  const [root, main, work, idle] = cpuprofile.nodes.map(({id, callFrame}) => ({id, callFrame}));
  const nested = ({id, callFrame}, ...children) => ({id, ...callFrame, children});
  const text = JSON.stringify(cpuprofile, null, 1);
  const forms = {
    parents: {
      ...cpuprofile,
      nodes: [{...work, parent: 2}, {...idle, parent: 1}, root, {...main, parent: 1}],
    },
    strings: text.replace(/-?\d+(?=,?$)/gm, '"$&"'),
    head: {
      head: nested(root, nested(main, nested(work)), nested(idle)),
      startTime: 0.001,
      endTime: 0.009,
      samples: cpuprofile.samples,
      timestamps: [1000, 1500, 4500, 3500, 5500, 6500],
    },
    reversed: Object.fromEntries(Object.entries(cpuprofile).reverse()),
    windows: `\ufeff\r\n${text.replaceAll('\n', '\r\n')}\r\n\r\n`,
    utf16: Buffer.from(`\ufeff${text}`, 'utf16le'),
    gzipped: Buffer.concat([zlib.gzipSync(text.slice(0, 99)), zlib.gzipSync(text.slice(99))]),
  };
  for (const [name, content] of Object.entries(forms))
    assert.deepEqual(sumWallTime(convert(t, content)), CPUPROFILE_WALL, name);
});

test('in a trimmed .cpuprofile orphans attach to the root, and lost samples are counted', t => {
  const result = convert(t, {
    ...cpuprofile,
    nodes: [makeNode(1, '(root)'), makeNode(3, 'work', {parent: 2})],
  });
  assert.deepEqual(sumHits(result), {work: 3});
  assert.match(result.stderr, /left out 2 unreadable samples/);
});

test('files that Node writes', t => {
  const box = new Sandbox(t);
  box.write(
    'app.js',
    'function fill() { return Array.from({length: 1e6}, (_, i) => ({i})); } globalThis.kept = fill();',
  );
  box.execChecked(process.execPath, [
    '--cpu-prof',
    '--cpu-prof-name=a.cpuprofile',
    '--heap-prof',
    '--heap-prof-name=a.heapprofile',
    'app.js',
  ]);
  const cpu = JSON.parse(box.read('a.cpuprofile'));
  assert.equal(
    sumValues(convert(t, cpu, '--keep-idle'), 'sample'),
    cpu.samples.filter(id => id !== 1).length,
  );
  const heap = JSON.parse(box.read('a.heapprofile'));
  const size = tree => tree.children.reduce((sum, child) => sum + child.selfSize + size(child), 0);
  assert.deepEqual(convert(t, heap).types, ['inuse_space']);
  assert.equal(sumValues(convert(t, heap), 'inuse_space'), size(heap.head));
});

test('merging ignores script ids, and keeps the common types', t => {
  const box = new Sandbox(t);
  box.write(
    'in/a.json',
    createTimeProfile([createNode('f', {hitCount: 1})], {hasCpuTime: true, epochOffset: 5000}),
  );
  box.write(
    'in/deep/b.json.gz',
    zlib.gzipSync(
      JSON.stringify(
        createTimeProfile([createNode('f', {hitCount: 2, scriptId: 7})], {epochOffset: 1000}),
      ),
    ),
  );
  box.write('in/notes.md', '# Not a profile');
  assert.match(
    box.run('convert', 'in', '-o', 'all.json').stderr,
    /some inputs lack: cpu; skipped 1 other file/,
  );
  const merged = JSON.parse(box.read('all.json'));
  assert.deepEqual(
    [merged.frames.length, merged.samples, merged.startTimeNanos, merged.durationNanos],
    [1, [{stack: 1, values: [3, 3e6]}], '2000000', '2000000'],
  );

  box.write('heap.json', createHeapNode('', [], createHeapNode('f', [{count: 1, sizeBytes: 8}])));
  box.expectFailure(
    1,
    /cannot merge heap.json with in\/a.json: no sample type in common/,
    'convert',
    'in/a.json',
    'heap.json',
    '-o',
    'x.pb',
  );
});

test('the same input gives the same bytes, from a file or a pipe, dated by its mtime', t => {
  const box = new Sandbox(t);
  const input = box.write('in.json', createRandomTimeProfile(5));
  fs.utimesSync(input, 1.8e9, 1.8e9);
  for (const extension of ['pb.gz', 'otlp', 'json']) {
    box.run('convert', input, '-o', `a.${extension}`);
    box.execChecked(
      binary,
      ['convert', '-', '--time', '2027-01-15T09:00:00+01:00', '-o', `b.${extension}`],
      {input: box.read(input)},
    );
    assert.deepEqual(box.read(`a.${extension}`), box.read(`b.${extension}`));
  }
});
