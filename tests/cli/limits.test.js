// Just past each limit of docs/limits.md that failures.test.js does not reach, under a cap on memory.
import assert from 'node:assert/strict';
import test from 'node:test';
import zlib from 'node:zlib';
import {Sandbox, binary, canCapMemory} from '../support/cli.js';
import {range} from '../support/daemon.js';
import {buildPprof} from '../support/pprof_builder.js';
import {createNode, createTimeProfile} from '../support/trees.js';

const MIB = 2 ** 20;
// Gzip members may follow one another, so a huge input is cheap to make.
const gzipRepeated = (head, text, times, tail = '') =>
  Buffer.concat([
    zlib.gzipSync(head),
    ...Array(times).fill(zlib.gzipSync(text)),
    zlib.gzipSync(tail),
  ]);
const makeLabels = count => Object.fromEntries(range(count).map(i => [`k${i}`, 'v']));

for (const [name, makeInput, message] of [
  ['a gzip bomb', () => gzipRepeated('{"topDownRoot":', ' '.repeat(MIB), 20_000), /limit of 2 GiB/],
  [
    'nodes',
    () =>
      gzipRepeated(
        '{"startTime":0,"endTime":1,"topDownRoot":{"children":[',
        '{},'.repeat(MIB),
        16,
        '{}]}}',
      ),
    /nodes.* limit/,
  ],
  [
    'a line',
    () => gzipRepeated('a;b 1\n'.repeat(20_000), 'x'.repeat(MIB), 17),
    /line 20001 is over the limit/,
  ],
  ['a folded stack', () => `a;b 1\n${'a;'.repeat(100_000)}b 1\n`, /limit of 100000/],
  [
    'labels',
    () =>
      createTimeProfile([createNode('f', {hitCount: 1, contexts: [{context: makeLabels(257)}]})]),
    /256/,
  ],
  [
    'sample types',
    () =>
      buildPprof({types: range(33).map(i => `event${i}/count`), samples: [['f', ...range(33)]]}),
    /limit of 32/,
  ],
]) {
  test(name, {skip: !canCapMemory}, t => {
    const box = new Sandbox(t);
    const {status, stderr} = box.exec('prlimit', [
      `--data=${4608 * MIB}`,
      binary,
      'convert',
      box.write('in', makeInput()),
      '-o',
      'out.pb.gz',
    ]);
    assert.match(stderr, message);
    assert.deepEqual([status, box.list()], [1, ['in']]);
  });
}

test('outputs', t => {
  const box = new Sandbox(t);
  const outputs = count => range(count).flatMap(i => ['-o', `${i}.pb`]);
  box.write('in', 'a;b 1\n');
  box.expectFailure(2, /at most 32 outputs/, 'convert', 'in', ...outputs(33));
  box.expectFailure(
    2,
    /at most 32 outputs and exports/,
    'convert',
    'in',
    ...outputs(32),
    '--export',
    'otlp',
  );
  box.run('convert', 'in', ...outputs(32));
  assert.equal(box.list().length, 33);
});
