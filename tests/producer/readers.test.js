// pprof and OTLP as inputs, and directories of inputs.
import assert from 'node:assert/strict';
import test from 'node:test';
import {Sandbox, binary, waitUntil, pinToOneCore} from '../support/cli.js';
import {Host, range} from '../support/daemon.js';
import {sumByName, decodeOtlp, decodePprof, sumValues, sumByStack} from '../support/decode.js';
import {convert, expectFailure} from '../support/inputs.js';
import {
  encodeFixed64,
  createLabelledPprof,
  encodeMessage,
  encodePacked,
  createRichPprof,
} from '../support/protobuf.js';
import {createRandomTimeProfile} from '../support/trees.js';

// Everything in a pprof, with its strings and ids resolved.
function resolvePprof({message: profile, text, samples, comments, types}) {
  const findById = (list, id) => list.find(entry => entry.id === id);
  const mappings = profile.mapping.map(({id, filename, buildId, ...rest}) => ({
    id,
    file: text(filename),
    buildId: text(buildId),
    ...rest,
  }));
  const locations = profile.sample[0].locationId
    .map(id => findById(profile.location, id))
    .map(({address, isFolded, mappingId, line}) => ({
      address,
      isFolded,
      mapping: {...findById(mappings, mappingId), id: 0},
      functions: line
        .map(({functionId}) => findById(profile.function, functionId))
        .map(each => [text(each.systemName), each.startLine]),
    }));
  const {timeNanos, durationNanos, period} = profile;
  const names = [
    profile.dropFrames,
    profile.defaultSampleType,
    profile.periodType.type,
    ...profile.sample[0].label.map(label => label.numUnit),
  ].map(text);
  return {
    samples,
    comments,
    types,
    locations,
    timeNanos,
    durationNanos,
    period,
    names: names.sort(),
  };
}

test('pprof to OTLP to pprof loses nothing', t => {
  const box = new Sandbox(t);
  box.run('convert', box.write('in.pb', createRichPprof()), '-o', 'between.otlp');
  assert.deepEqual(decodeOtlp(box.path('between.otlp'))[0].types, ['hits', 'cpu']);
  assert.deepEqual(
    resolvePprof(convert(t, box.read('between.otlp'))),
    resolvePprof(decodePprof(createRichPprof())),
  );
});

test('a label keeps all its values in order, through pprof, OTLP, a merge and a filter', t => {
  const box = new Sandbox(t);
  const [trace, span] = ['a'.repeat(32), 'b'.repeat(16)];
  box.write(
    'in.pb',
    createLabelledPprof(
      [
        ['k', 'one'],
        ['size', 8, 'bytes'],
        ['k', 'two'],
        ['size', 8, 'bytes'],
      ],
      [
        ['k', 'two'],
        ['k', 'one'],
        ['k', 3],
      ],
      [['k', 'one']],
      [
        ['trace_id', trace],
        ['span_id', span],
        ['span_id', span],
      ],
    ),
  );
  const expected = [
    {k: ['one', 'two'], size: [8n, 8n]},
    {k: ['two', 'one', 3n]},
    {k: 'one'},
    {trace_id: trace, span_id: [span, span]},
  ];
  box.run('convert', 'in.pb', 'in.pb', '--label', 'size=none', '-o', 'merged.pb');
  box.run('convert', 'in.pb', '-o', 'out.otlp');
  const back = convert(t, box.read('out.otlp'));
  const getLabels = ({samples}) => samples.map(sample => sample.labels);
  assert.deepEqual(getLabels(decodeOtlp(box.path('out.otlp'))[0]), expected);
  assert.deepEqual(getLabels(back), expected);
  assert.deepEqual(
    back.message.sample[0].label.map(label => back.text(label.numUnit)),
    ['', '', 'bytes', 'bytes'],
  );
  assert.deepEqual(
    getLabels(decodePprof(box.path('merged.pb'))),
    expected.map(labels => ({size: 'none', ...labels})),
  );
  assert.equal(JSON.parse(box.run('top', 'in.pb', '--json', '--filter', 'k=two').stdout).total, 2);
});

test("OTLP has one unit for a label's values, and formats the others as text", t => {
  const box = new Sandbox(t);
  box.run(
    'convert',
    box.write(
      'in.pb',
      createLabelledPprof([
        ['k', 1, 's'],
        ['k', 2, 'ms'],
        ['k', 3, 's'],
      ]),
    ),
    '-o',
    'out.otlp',
  );
  assert.deepEqual(decodeOtlp(box.path('out.otlp'))[0].samples[0].labels, {k: [1n, '2 ms', 3n]});
});

test('OTLP to OTLP keeps timestamps and links', t => {
  const box = new Sandbox(t);
  box.run(
    'convert',
    box.write('in.json', createRandomTimeProfile(5)),
    '--sample-per-context',
    '-o',
    'first.otlp',
  );
  box.run('convert', 'first.otlp', '-o', 'second.otlp');
  const [first, second] = decodeOtlp(box.path('first.otlp'), box.path('second.otlp'));
  const timeline = ({samples}) => samples.map(({time, isLinked}) => `${time} ${isLinked}`).sort();
  assert.deepEqual(
    [sumByStack(second), new Set(timeline(second))],
    [sumByStack(first), new Set(timeline(first))],
  );
});

const text = value => encodeMessage([1, value]);
const dictionary = encodeMessage(
  ...[1, 2, 3, 4, 6, 7].map(table => [table, '']),
  ...['', 'events', 'count', 'f', 'profile.frame.type'].map(each => [5, each]),
  [3, encodeMessage([1, 3])],
  [6, encodeMessage([1, 4], [2, text('native')])],
  [2, encodeMessage([3, encodeMessage([1, 1])], [4, encodePacked(1)])],
  [7, encodeMessage([1, encodePacked(1)])],
);
const resource = (pid, sample, time = {fixed64: 5}, more = []) => [
  1,
  encodeMessage(
    [
      1,
      encodeMessage(
        [1, encodeMessage([1, 'host.name'], [2, text('h')])],
        [1, encodeMessage([1, 'process.pid'], [2, encodeMessage([3, pid])])],
        ...more,
      ),
    ],
    [
      2,
      encodeMessage([
        2,
        encodeMessage(
          [1, encodeMessage([1, 1], [2, 2])],
          [2, encodeMessage([1, 1], ...sample)],
          [3, time],
        ),
      ]),
    ],
  ),
];
const otlp = (...resources) => encodeMessage(...resources, [2, dictionary]);

test('an OTLP file of several processes, with timestamps alone', t => {
  const result = convert(
    t,
    otlp(resource(7, [[5, encodeFixed64(5, 6, 7)]]), resource(8, [[4, encodePacked(9)]])),
  );
  assert.deepEqual(
    [sumByStack(result, {frame: sumByName}), result.comments],
    [{'events f {process.pid=7}': 3, 'events f {process.pid=8}': 9}, ['resource:host.name=h']],
  );
});

test("a resource's lists, maps and doubles are preserved, as text", t => {
  const list = (field, ...items) =>
    encodeMessage([field, encodeMessage(...items.map(item => [1, item]))]);
  const real = encodeMessage([
    4,
    {fixed64: Buffer.from(Float64Array.of(0.1 + 0.2).buffer).readBigUInt64LE()},
  ]);
  const pair = encodeMessage([2, list(5, encodeMessage([2, 1]), encodeMessage())], [1, 'k']);
  const withResource = (...values) =>
    otlp(
      resource(
        7,
        [[4, encodePacked(9)]],
        undefined,
        values.map((value, i) => [1, encodeMessage([1, `a${i}`], [2, value])]),
      ),
    );
  assert.deepEqual(
    convert(
      t,
      withResource(
        list(5, text('a,"b'), encodeMessage([8, 3]), encodeMessage([3, 1])),
        list(6, pair),
        real,
      ),
    ).comments.slice(2),
    [
      'resource:a0=["a,\\"b","f",1]',
      'resource:a1={"k":[true,null]}',
      'resource:a2=0.30000000000000004',
    ],
  );
  const nested = depth => (depth ? list(5, nested(depth - 1)) : text('x'));
  assert.match(convert(t, withResource(nested(32))).comments[2], /=\[{32}"x"]{32}$/);
  expectFailure(t, withResource(nested(33)), /limit of 32 levels/);
});

test('older layouts and damaged files are refused by name', t => {
  const old = /OTLP layout from before version 1\.10/;
  expectFailure(t, otlp(resource(1, [[2, encodePacked(1)]])), old);
  expectFailure(
    t,
    otlp(
      resource(1, [
        [2, encodePacked(1)],
        [5, encodeFixed64(5)],
      ]),
    ),
    old,
  );
  expectFailure(
    t,
    otlp(
      resource(1, [
        [2, encodePacked(1)],
        [3, encodePacked(1)],
      ]),
    ),
    old,
  );
  expectFailure(t, otlp(resource(1, [[4, encodePacked(1)]], encodePacked(1, 2))), old);
  expectFailure(t, encodeMessage(resource(1, [[4, encodePacked(1)]])), old);
  expectFailure(t, 'heap profile: 1: 2 [3: 4] @ heap/2\n', /legacy pprof/);
  expectFailure(t, encodeFixed64(0, 3, 0, 10000, 0), /legacy pprof/);
  expectFailure(t, 'PERFILE2\0\0', /byte 10: the file is truncated/);
  expectFailure(t, createRichPprof().subarray(0, 200), /byte \d+: the protobuf is truncated/);
  expectFailure(
    t,
    Buffer.concat([createRichPprof(), createRichPprof()]),
    /a second profile follows/,
  );
  expectFailure(
    t,
    Buffer.concat([
      createRichPprof(),
      encodeMessage([2, encodeMessage([1, 5], [2, encodePacked(1, 1)])]),
    ]),
    /location 5 is not in the file/,
  );
});

test('merging converts units', t => {
  const box = new Sandbox(t);
  box.run(
    'convert',
    box.write('a', createRichPprof({unit: 'milliseconds'})),
    box.write('b', createRichPprof({unit: 'us'})),
    '-o',
    'out.pb',
  );
  const merged = decodePprof(box.read('out.pb'));
  assert.deepEqual(
    [
      sumValues(merged, 'cpu'),
      merged.text(merged.message.sampleType[0].unit),
      merged.message.period,
    ],
    [35_035, 'us', 10_000],
  );
});

test('a large merge gives the same bytes on one core and on all', t => {
  const box = new Sandbox(t);
  for (const seed of range(60)) box.write(`in/${seed}.json`, createRandomTimeProfile(3 * seed + 1));
  box.write('in/58.txt', 'not a profile');
  const {stderr} = box.run('convert', 'in', '-o', 'all.pb');
  box.execChecked(...pinToOneCore(binary, 'convert', 'in', '-o', 'one.pb'));
  assert.ok(box.read('all.pb').equals(box.read('one.pb')));
  assert.match(stderr, /read 60 profiles.*skipped 1 other file/);
  box.write('in/59.json', '{"topDownRoot": {');
  box.expectFailure(1, /59.json: .*truncated/, 'convert', 'in', '-o', 'all.pb');
});

test("the daemon's directories count each profile once, in any formats and copies", async t => {
  const host = new Host(t);
  await host.serve({args: ['--format', 'pprof,otlp,folded,json']});
  const producer = host.startProducer();
  for (const mark of range(20)) await producer.store(mark, 4000);
  await waitUntil(() => host.list('out').length === 80);
  for (const name of host.list('out').filter(each => each.endsWith('.pb.gz')))
    host.write(`copies/${name.slice(-20)}`, host.read(`out/${name}`));
  const hits = (...inputs) =>
    JSON.parse(host.run('top', '--json', '--sample-type', 'sample', ...inputs).stdout).total;
  assert.deepEqual(
    [hits('out'), hits('copies'), hits('out', 'copies', 'out')],
    [80_000, 80_000, 80_000],
  );
});

test('a pprof sample with no values, in a file with no types, is refused', t => {
  const box = new Sandbox(t);
  const bytes = encodeMessage([2, encodeMessage([1, ''])], [6, ''], [6, 'a']);
  box.expectFailure(1, /does not have one value for each type/, 'top', box.write('in', bytes));
});

test('OTLP whose repeated fields are not packed', t => {
  const times = [5, 6].map(time => [5, {fixed64: time}]);
  for (const [sample, expected] of [
    [[[4, 9]], 9],
    [[[4, 1]], 1],
    [[[4, 2], [4, 3], ...times], 5],
    [
      [
        [4, 2],
        [5, encodeFixed64(5)],
      ],
      2,
    ],
    [times, 2],
  ])
    assert.equal(sumValues(convert(t, otlp(resource(1, sample))), 'events'), expected);
});
