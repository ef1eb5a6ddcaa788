// Labels and spans, in the samples of real Node programs.
import assert from 'node:assert/strict';
import {decodeOtlp, sumValues} from '../support/decode.js';
import {countSamples, readRunOutput, testEachNode, within} from '../support/node.js';

// Asserts that no sample of a function requestN has another request's label. Returns the labelled.
function checkRequestLabels({samples}) {
  const pairs = samples.flatMap(({stack, labels, values}) =>
    stack.filter(({name}) => /^request\d/.test(name) && values[0]).map(({name}) => [name, labels]),
  );
  // The one sample that V8 processes just after a rotation has no labels.
  const labelled = pairs.filter(([, labels]) => 'request' in labels);
  assert.deepEqual(
    labelled.filter(([name, labels]) => name !== `request${labels.request}`),
    [],
  );
  return labelled;
}

testEachNode('labels follow awaits, timers, ticks and streams', (host, node) => {
  host.run('run', '--period', '50ms', '--', node, 'requests.cjs');
  const profile = readRunOutput(host);
  const labelled = checkRequestLabels(profile);
  assert.ok(new Set(labelled.map(([name]) => name)).size >= 90);
  assert.deepEqual(
    new Set(labelled.map(([, labels]) => labels.step)),
    new Set([undefined, 'immediate', 'stream']),
  );
  assert.deepEqual(
    new Set(profile.samples.filter(within('unlabelled')).map(({labels}) => labels.request)),
    new Set([undefined]),
  );
});

testEachNode('labels stay right while the collector moves their frames', (host, node) => {
  const options = ['--interval', '50us', '--period', '20ms'];
  const flags = ['--max-semi-space-size=1', '--compact-on-every-full-gc', '--expose-gc'];
  host.run('run', ...options, '--', node, ...flags, 'garbage.cjs');
  const profile = readRunOutput(host);
  assert.ok(checkRequestLabels(profile).length > 20);
  assert.ok(
    profile.samples.some(sample => within('Garbage Collection')(sample) && sample.labels.request),
  );
});

testEachNode("labels use no async hook, and keep the program's own storage", (host, node) => {
  const script = `const {AsyncLocalStorage, executionAsyncId} = require('async_hooks');
    const storage = new AsyncLocalStorage();
    storage.run('own', () => require('stackpipe').withLabels({a: 'x'}, async () => {
      await null; require('./work.cjs').spin(200); console.log(storage.getStore(), executionAsyncId()); }))`;
  const {stdout} = host.run('run', '--', node, '-e', script);
  assert.equal(stdout, 'own 0\n'); // a promise has an id only while a hook is enabled
  assert.ok(sumValues(readRunOutput(host), 'sample', ({labels}) => labels.a === 'x') > 5);
});

testEachNode('without context frames, the program is told once', (host, node) => {
  const script = `const {withLabels} = require('stackpipe');
    withLabels({a: 1}, withLabels, {b: 2}, require('./work.cjs').spin, 100)`;
  const {stderr} = host.run('run', '--', node, '--no-async-context-frame', '-e', script);
  assert.equal(stderr.match(/samples have no labels.*--no-async-context-frame/g).length, 1);
  assert.ok(countSamples(readRunOutput(host), 'spin') > 0);
});

testEachNode('labels over a limit are truncated and counted', (host, node) => {
  const script = `const labels = {large: '€'.repeat(2e7), ['k'.repeat(2e7)]: 1};
    for (let i = 0; i < 300; i++) labels['key' + i] = i;
    require('stackpipe').withLabels(labels, require('./work.cjs').spin, 400)`;
  const {stderr} = host.run('run', '--period', '100ms', '--', node, '-e', script);
  assert.equal(stderr.match(/labels were truncated.*128.*4096 bytes/g).length, 1);
  const profile = readRunOutput(host);
  const {labels} = profile.samples.find(sample => sample.labels.large);
  assert.equal(labels.large, '€'.repeat(1365));
  assert.equal(labels['k'.repeat(4096)], 1n);
  assert.equal(Object.keys(labels).length, 128 + ['process.pid', 'thread.id'].length);
  assert.match(profile.comments.join(), /truncated labels: \d+/);
});

testEachNode('the active span becomes a link', (host, node) => {
  host.run('run', '--period', '1h', '-o', 'out.otlp', '--', node, 'spans.cjs');
  const linked = decodeOtlp(host.path('out.otlp'))[0].samples.filter(sample => sample.isLinked);
  const listTraces = name => [
    ...new Set(linked.filter(within(name)).map(({labels}) => labels.trace_id)),
  ];
  assert.deepEqual(['inSpanA', 'inSpanB'].map(listTraces), [['a'.repeat(32)], ['b'.repeat(32)]]);
});

testEachNode('a worker that is terminated keeps its labels', (host, node) => {
  host.write(
    'job.cjs',
    `require('stackpipe').withLabels({job: 'x'}, function job() {
      require('./work.cjs').spin(300); require('worker_threads').parentPort.postMessage(0); for (;;); })`,
  );
  const script = `const worker = new (require('worker_threads').Worker)('./job.cjs');
    worker.on('message', () => worker.terminate())`;
  host.run('run', '--period', '1h', '--', node, '-e', script);
  const samples = readRunOutput(host).samples.filter(within('job'));
  assert.deepEqual(new Set(samples.map(({labels}) => labels.job)), new Set(['x']));
});

testEachNode('a faster profiler beside register costs it no labels', (host, node) => {
  const script = `const {time, withLabels} = require('stackpipe'), {spin} = require('./work.cjs');
    time.start({intervalMicros: 100}); withLabels({a: 'x'}, spin, 1500); time.stopRaw()`;
  host.run('run', '--interval', '20ms', '--period', '1h', '--', node, '-e', script);
  const profile = readRunOutput(host);
  const labelledCount = sumValues(profile, 'sample', ({labels}) => labels.a === 'x');
  assert.ok(labelledCount > 0.8 * countSamples(profile, 'spin'));
});
