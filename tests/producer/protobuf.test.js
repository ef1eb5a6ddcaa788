// The corners of pprof and OTLP files that other programs write.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import test from 'node:test';
import {Sandbox, binary, pinToOneCore} from '../support/cli.js';
import {range} from '../support/daemon.js';
import {decodeOtlp, decodePprof} from '../support/decode.js';
import {createLabelledPprof, encodeMessage, encodePacked} from '../support/protobuf.js';

const STRINGS = [
  '',
  'cpu',
  'ns',
  'ms',
  'count',
  '/bin/app',
  '/lib/libc.so',
  'pprof.profile.comment',
  'inuse_space',
];
const s = text => STRINGS.indexOf(text);
const type = (unit, name = 'cpu') => encodeMessage([1, s(name)], [2, s(unit)]);
const pprof = (...fields) => encodeMessage(...fields, ...STRINGS.map(text => [6, text]));

const comment = text => [
  6,
  encodeMessage(
    [1, s('pprof.profile.comment')],
    [2, encodeMessage([5, encodeMessage([1, encodeMessage([1, text])])])],
  ),
];
const dictionary = encodeMessage(
  ...[1, 2, 3, 4, 6, 7].map(table => [table, '']),
  ...STRINGS.map(text => [5, text]),
  comment('first'),
  comment('second'),
);
const profile = ({id, value, name, unit = 'ns', period = 1, time = 0, chunk = 1}) => [
  2,
  encodeMessage(
    [1, type(unit, name)],
    [2, encodeMessage([4, encodePacked(value)])],
    [3, {fixed64: String(time)}],
    [5, type('ns')],
    [6, period],
    [7, Buffer.alloc(16, chunk).fill(1, 8).fill(id, 15)],
    ...(id < 3 ? [[11, encodePacked(id)]] : []),
  ),
];
const otlp = (...profiles) =>
  encodeMessage([1, encodeMessage([2, encodeMessage(...profiles.map(profile))])], [2, dictionary]);

const getTotal = (box, ...inputs) => JSON.parse(box.run('top', '--json', ...inputs).stdout).total;

function convertThroughOtlp(box, content) {
  box.run('convert', box.write('in.pb', content), '-o', 'between.otlp');
  box.run('convert', 'between.otlp', '-o', 'back.pb');
  return decodePprof(box.path('back.pb'));
}

test("an OTLP file's Profiles merge as files do", t => {
  const box = new Sandbox(t);
  const [first, second] = [
    {id: 1, value: 5},
    {id: 2, value: 7, unit: 'ms', period: 9},
  ];
  box.run('convert', box.write('both', otlp(first, second, first)), '-o', 'out.pb');
  const {samples, comments, message: whole} = decodePprof(box.path('out.pb'));
  assert.deepEqual(
    [samples[0].values, comments.slice(0, -1), Number(whole.period)],
    [[7_000_005n], ['first', 'second'], 9],
  );
  assert.equal(getTotal(box, 'both', 'both'), 7_000_005);
  box.write('first', otlp(first));
  box.run('convert', 'first', '-o', 'first.pb');
  box.write('reversed', otlp(second, first));
  for (const inputs of ['first both', 'both first', 'first.pb both', 'both reversed'])
    assert.equal(getTotal(box, ...inputs.split(' ')), 7_000_005, inputs);
  assert.deepEqual(samples[0].labels, {});
  box.write('counted', otlp(...[1, 2, 3].map(id => ({id, value: 10 ** id}))));
  assert.equal(getTotal(box, box.write('second', otlp({id: 2, value: 100})), 'counted'), 1110);
});

test("in OTLP files of several processes, what is in use is each one's last", t => {
  const box = new Sandbox(t);
  const heap = (id, time, value) => ({id, time, value, name: 'inuse_space'});
  const of = (process, ...profiles) => {
    const attribute = encodeMessage([1, 'stackpipe.process.id'], [2, encodeMessage([1, process])]);
    return [
      1,
      encodeMessage(
        [1, encodeMessage([1, attribute])],
        [2, encodeMessage(...profiles.map(profile))],
      ),
    ];
  };
  const write = (name, ...resources) =>
    box.write(name, encodeMessage(...resources, [2, dictionary]));
  write('early', of('a', heap(3, 20, 1), heap(4, 10, 2)), of('b', heap(5, 10, 40)));
  write('late', of('b', heap(6, 30, 500)), of('a', {id: 7, time: 40, value: 9}));
  write('alone', of('a', heap(8, 25, 6000)));
  const inUse = (...inputs) => getTotal(box, '--sample-type', 'inuse_space', ...inputs);
  assert.deepEqual(
    [inUse('early'), inUse('early', 'late'), inUse('late', 'alone', 'early')],
    [41, 501, 6500],
  );

  const chunks = [2, 3].map(chunk => of('a', {...heap(9, 50, 10 * chunk), chunk}));
  write('chunks', ...chunks);
  const apart = chunks.map((chunk, i) => write(`chunk${i}`, chunk));
  assert.deepEqual([inUse('chunks'), inUse('alone', ...apart)], [50, 50]);
});

test('a file of several profiles is counted once, whichever core reads it', t => {
  const box = new Sandbox(t);
  const padding = encodeMessage([1, encodeMessage([3, 'x'.repeat(40_000)])]);
  const single = id => Buffer.concat([padding, otlp({id, value: 1})]);
  for (const id of range(16, 10)) box.write(`in/${id}`, single(id));
  for (const name of ['in/0', 'in/9']) {
    box.write(name, otlp({id: 11, value: 1}, {id: 24, value: 1}, {id: 50, value: 100}));
    assert.equal(getTotal(box, 'in'), 116);
    fs.rmSync(box.path(name));
  }
});

test('two sample types of one name stay apart, and the first is shown', t => {
  const box = new Sandbox(t);
  const back = convertThroughOtlp(
    box,
    pprof([1, type('ns')], [1, type('ns')], [2, encodeMessage([2, encodePacked(10, 300)])]),
  );
  assert.deepEqual(
    [back.samples[0].values, getTotal(box, 'in.pb'), getTotal(box, 'back.pb')],
    [[10n, 300n], 10, 10],
  );
  box.run('diff', 'in.pb', '--against', 'in.pb', '--fail-above', 0);
});

test('the main binary stays the first mapping', t => {
  const mapping = (id, file) => [
    3,
    encodeMessage([1, id], [2, id * 16], [3, id * 16 + 8], [5, s(file)]),
  ];
  const back = convertThroughOtlp(
    new Sandbox(t),
    pprof(
      [1, type('ns')],
      mapping(1, '/bin/app'),
      mapping(2, '/lib/libc.so'),
      [4, encodeMessage([1, 1], [2, 2], [3, 33])],
      [4, encodeMessage([1, 2], [2, 1], [3, 17])],
      [2, encodeMessage([1, encodePacked(1, 2)], [2, encodePacked(1)])],
    ),
  );
  assert.deepEqual(
    back.message.mapping.map(each => back.text(each.filename)),
    ['/bin/app', '/lib/libc.so'],
  );
});

test('labels of zeros survive OTLP', t => {
  const box = new Sandbox(t);
  const ids = {trace_id: '0'.repeat(32), span_id: '0'.repeat(16)};
  const back = convertThroughOtlp(
    box,
    createLabelledPprof(
      [
        ['bytes', 0, 'bytes'],
        ['bytes', 5, 'bytes'],
      ],
      Object.entries(ids),
    ),
  );
  for (const {samples} of [back, ...decodeOtlp(box.path('between.otlp'))])
    assert.deepEqual(
      samples.map(sample => sample.labels),
      [{bytes: [0n, 5n]}, ids],
    );
});

test("a merge's period is the same on one core and on all", t => {
  const box = new Sandbox(t);
  for (const between of [0, 3]) {
    for (const i of range(16)) {
      const isBetween = i === 8 || i === 9;
      box.write(
        `in/${100 + i}.pb`,
        pprof(
          [1, type('ns')],
          [2, encodeMessage([2, encodePacked(1)])],
          [11, type(isBetween ? 'count' : 'ns')],
          [12, isBetween ? between : i],
          [99, 'x'.repeat(40_000)],
        ),
      );
    }
    box.run('convert', 'in', '-o', 'all.pb');
    box.execChecked(...pinToOneCore(binary, 'convert', 'in', '-o', 'one.pb'));
    assert.deepEqual(
      ['all.pb', 'one.pb'].map(name => Number(decodePprof(box.path(name)).message.period)),
      [15, 15],
    );
  }
});
