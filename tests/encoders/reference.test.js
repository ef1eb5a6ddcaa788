// stackpipe against @datadog/pprof, on seeded random trees and on profiles of real Node.
import assert from 'node:assert/strict';
import test from 'node:test';
import zlib from 'node:zlib';
import ts from 'typescript-workload';
import {captureHeap, captureTime} from '../support/capture.js';
import {Sandbox, TIME} from '../support/cli.js';
import {range} from '../support/daemon.js';
import {decodeOtlp, decodePprof, sumByStack} from '../support/decode.js';
import {
  createRandomHeapProfile,
  createRandomTimeProfile,
  serializeWithReference,
} from '../support/trees.js';

function compareWithReference(t, profiles) {
  const box = new Sandbox(t);
  profiles.forEach((raw, i) => box.write(`in/${i}.json`, raw));
  const convert = (directory, ...options) =>
    box.run(
      'convert',
      'in',
      '--out-dir',
      directory,
      '--time',
      TIME,
      '--format',
      'pprof,otlp',
      ...options,
    );
  convert('datadog', '--pprof-dialect', 'datadog');
  convert('standard');
  convert('timeline', '--sample-per-context');
  const [otlp, timelines] = ['standard', 'timeline'].map(directory =>
    decodeOtlp(...profiles.map((_, i) => box.path(`${directory}/${i}.otlp`))),
  );

  profiles.forEach((raw, i) => {
    const bytes = serializeWithReference(raw);
    const expected = decodePprof(bytes);
    const datadog = decodePprof(box.path(`datadog/${i}.pb.gz`));
    assert.deepEqual(datadog.samples, expected.samples, `profile ${i}`);
    assert.ok(
      bytes.equals(zlib.gunzipSync(box.read(`datadog/${i}.pb.gz`))),
      `the bytes of profile ${i}`,
    );
    assert.deepEqual(
      sumByStack(decodePprof(box.path(`standard/${i}.pb.gz`))),
      sumByStack(expected),
    );
    assert.deepEqual(sumByStack(otlp[i]), sumByStack(expected));
    assert.deepEqual(sumByStack(timelines[i]), sumByStack(expected));
  });
}

test('random time profiles', t => compareWithReference(t, range(40).map(createRandomTimeProfile)));
test('random heap profiles', t => compareWithReference(t, range(20).map(createRandomHeapProfile)));

test('--ignore-path on a heap profile', t => {
  const box = new Sandbox(t);
  const raw = createRandomHeapProfile(3);
  box.run(
    'convert',
    box.write('in.json', raw),
    '-o',
    'out.pb',
    '--time',
    TIME,
    '--pprof-dialect',
    'datadog',
    '--ignore-path',
    'node_modules',
  );
  assert.deepEqual(box.read('out.pb'), serializeWithReference(raw, {ignorePath: 'node_modules'}));
  assert.notDeepEqual(box.read('out.pb'), serializeWithReference(raw));
});

test('profiles of the TypeScript compiler', async t => {
  const compile = round =>
    ts.transpileModule(
      `class A${round} { async f(x: number) { for (const y of [x]) await y; } }`.repeat(40),
      {},
    );
  const plain = await captureTime(() => range(10).map(compile));
  const labelled = await captureTime(
    setLabels =>
      range(20).forEach(round => {
        setLabels({round, kind: `kind ${round % 3}`});
        compile(round);
      }),
    {withContexts: true},
  );
  const heap = await captureHeap(() => range(3).map(compile));
  assert.match(JSON.stringify(labelled), /"kind 1"/);
  compareWithReference(t, [plain, labelled, heap]);
});
