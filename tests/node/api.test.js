// The npm package's API, in this process.
import assert from 'node:assert/strict';
import {createRequire} from 'node:module';
import path from 'node:path';
import {describe, test} from 'node:test';
import {setTimeout as sleep} from 'node:timers/promises';
import work from '../programs/work.cjs';
import {TIME, build, waitUntil, isSanitized} from '../support/cli.js';
import {Host, range} from '../support/daemon.js';
import {sumByName, decodePprof, sumValues, sumByStack} from '../support/decode.js';
import {within} from '../support/node.js';
import {
  createHeapNode,
  createNode,
  createRandomHeapProfile,
  createRandomTimeProfile,
  serializeWithReference,
  createSmallProfile,
  createTimeProfile,
} from '../support/trees.js';

const stackpipe = createRequire(import.meta.url)(path.join(build, 'node'));
const {time, heap, withLabels} = stackpipe;
const listNodes = tree => [tree, ...tree.children.flatMap(listNodes)];

describe('the API', {skip: isSanitized}, () => {
  test('serializes random trees as @datadog/pprof does', () => {
    for (const seed of range(15)) {
      const [timeTree, heapTree] = [createRandomTimeProfile(seed), createRandomHeapProfile(seed)];
      assert.ok(
        stackpipe
          .serializeTimeProfile(timeTree, 1000, {dialect: 'datadog', timeNanos: BigInt(TIME)})
          .equals(serializeWithReference(timeTree)),
      );
      assert.ok(
        stackpipe
          .serializeHeapProfile(heapTree, seed % 2 ? BigInt(TIME) : Number(TIME), 4096, {
            dialect: 'datadog',
          })
          .equals(serializeWithReference(heapTree)),
      );
    }
  });

  test('stopRaw has a dated context with CPU time and labels for each sample', () => {
    const before = Date.now() * 1000;
    time.start({intervalMicros: 500});
    assert.throws(() => time.start(), /running already/);
    withLabels({route: '/a', big: 2n ** 60n, skipped: 0.5}, work.spinForCpuTime, 100);
    const raw = time.stopRaw({restart: true});
    const contexts = listNodes(raw.topDownRoot).flatMap(each => each.contexts);
    const [start, end] = [raw.startTime + raw.epochOffset, raw.endTime + raw.epochOffset];
    assert.ok(start >= before && end <= Date.now() * 1000 + 1000 && contexts.length > 10);
    assert.ok(
      contexts.every(
        ({timestamp, cpuTime}) => timestamp >= start && timestamp < end && cpuTime > 0,
      ),
    );
    assert.deepEqual(contexts.find(each => each.context).context, {route: '/a', big: 2n ** 60n});

    withLabels({route: '/b'}, work.spinForCpuTime, 50);
    const generateLabels = ({node: own, context}) =>
      context?.context && {both: `${context.context.route} ${own.name}`};
    const {metadata, samples} = time.stopNormalized({
      restart: true,
      generateLabels,
      samplePerContext: true,
    });
    assert.ok(
      metadata.timeNanos > metadata.startTimeNanos &&
        samples.some(
          each => each.labels.both === '/b spin' && each.timestampNanos > metadata.startTimeNanos,
        ),
    );
    work.spinForCpuTime(50);
    assert.ok(sumValues(decodePprof(time.stop({gzip: true})), 'cpu', within('spin')) > 0);
    assert.throws(() => time.stop(), /not running/);
  });

  test('heap profiles', () => {
    heap.start({intervalBytes: 1024});
    const retain = () => range(1e5).map(i => ({i}));
    const retained = retain();
    const {frames, metadata} = heap.normalizedProfile();
    assert.deepEqual(
      [frames[0].name, metadata.period, metadata.kind],
      ['(external)', 1024n, 'heap'],
    );
    assert.ok(
      sumValues(
        decodePprof(stackpipe.serializeHeapProfile(heap.rawProfile())),
        'inuse_space',
        within('retain'),
      ) >
        16 * retained.length,
    );
    heap.stop();
    assert.throws(() => heap.profile(), /not running/);
  });

  test('a visitor gets each stack with its first sample, and its end after a throw', () => {
    const raw = createRandomTimeProfile(8);
    const [frames, stacks, samples] = [new Map(), new Map([[0, []]]), []];
    const result = stackpipe.visitTimeProfile(raw, {
      frame: frame => frames.set(frame.id, frame),
      stack: ({id, base, frames: frameIds}) =>
        stacks.set(id, [...frameIds.map(each => frames.get(each)), ...stacks.get(base)]),
      sample: sample => samples.push({...sample, stack: stacks.get(sample.stack)}),
    });
    const expected = decodePprof(serializeWithReference(raw));
    assert.deepEqual(
      [result, sumByStack({...expected, samples})],
      [{complete: true, mapsMissing: false}, sumByStack(expected)],
    );

    let endResult;
    const tree = createHeapNode('', [], createHeapNode('f', [{count: 1, sizeBytes: 8}]));
    assert.throws(
      () =>
        stackpipe.visitHeapProfile(tree, {
          sample: () => assert.fail('stop'),
          end: each => (endResult = each),
        }),
      /stop/,
    );
    assert.equal(endResult.complete, false);
  });

  test('bad input throws', () => {
    assert.throws(() => stackpipe.normalizeTimeProfile({}), /not a raw profile/);
    assert.throws(
      () => stackpipe.normalizeTimeProfile(createTimeProfile([createNode('f', {hitCount: -1})])),
      /negative hit count/,
    );
    assert.throws(
      () =>
        stackpipe.normalizeTimeProfile(createSmallProfile(), {
          generateLabels: () => assert.fail('mine'),
        }),
      /mine/,
    );
    assert.throws(
      () => stackpipe.serializeTimeProfile(createSmallProfile(), 1000, {dialect: 'other'}),
      /dialect must be/,
    );
  });

  test('a bad option throws, and does not stop the profiler', () => {
    time.start();
    assert.throws(() => time.stop({format: 'otel'}), /format must be one of pprof, otlp/);
    assert.throws(() => time.stop({sourceMaps: [1]}), /sourceMaps must be an array of strings/);
    assert.throws(() => time.stop(true), /options must be an object, not true/);
    assert.throws(() => time.stopRaw({gzip: true}), /unknown option 'gzip'/);
    assert.ok(time.stop({gzip: undefined}).length);
    assert.throws(() => time.start({intervalMicros: 1}), RangeError);
  });

  test('every function names an unknown option', () => {
    const [options, tree] = [{intervalMicro: 1}, createSmallProfile()];
    heap.start();
    for (const call of [
      ...Object.values(time).map(method => () => method(options)),
      ...[heap.start, heap.profile, heap.normalizedProfile].map(method => () => method(options)),
      () => stackpipe.normalizeTimeProfile(tree, options),
      () => stackpipe.normalizeHeapProfile(tree, options),
      () => stackpipe.visitTimeProfile(tree, {}, options),
      () => stackpipe.visitHeapProfile(tree, {}, options),
      () => stackpipe.serializeTimeProfile(tree, 1000, options),
      () => stackpipe.serializeHeapProfile(tree, 0, 1024, options),
      () => stackpipe.send(tree, options),
    ])
      assert.throws(call, {name: 'TypeError', message: /unknown option 'intervalMicro'/});
    heap.stop();
  });

  test('a label function may return strings and integers, and other values are skipped', () => {
    const expected = {text: 'a', small: -3, large: 2n ** 60n};
    const generateLabels = () => ({...expected, fraction: 0.5, huge: 2n ** 64n, flag: true});
    const {samples} = stackpipe.normalizeTimeProfile(createSmallProfile(), {generateLabels});
    assert.deepEqual(samples[0].labels, expected);
  });

  test('each call reads maps under its own roots', async t => {
    const host = new Host(t);
    const scriptName = host.write('dist/a.js', '//# sourceMappingURL=../maps/a.map');
    host.write('maps/a.map', {version: 3, sources: ['a.ts'], names: [], mappings: 'AAAA'});
    await sleep(30); // or the files are too new to be cached
    const getVerdict = root =>
      stackpipe.normalizeTimeProfile(
        createTimeProfile([createNode('f', {scriptName, hitCount: 1})]),
        {sourceMaps: host.path(root)},
      ).scripts[0].verdict;
    assert.deepEqual(['dist', '.', 'dist'].map(getVerdict), [
      'outside the roots',
      'mapped',
      'outside the roots',
    ]);
  });

  test('what send holds for one service outlasts a call for another', async t => {
    const host = new Host(t);
    const send = service => stackpipe.send(createSmallProfile(), {socket: host.socket, service});
    assert.deepEqual(['a', 'b'].map(send), [false, false]);
    await host.serve();
    await waitUntil(() => send('c') && /\/a\/time.*\/b\/time/.test(host.list('out').join()));
  });

  test('send delivers a tree to the daemon', async t => {
    const host = new Host(t);
    await host.serve();
    assert.equal(
      stackpipe.send(createSmallProfile(), {socket: host.socket, service: 'other'}),
      true,
    );
    const name = await waitUntil(() => host.list('out')[0]);
    assert.match(name, /\/other\/time\//);
    assert.deepEqual(
      sumByStack(decodePprof(host.path(`out/${name}`)), {frame: sumByName, only: 'sample'}),
      {main: 1, 'main;work': 3},
    );
  });
});
