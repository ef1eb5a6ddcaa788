// What a query to Pyroscope returns after an export.
import assert from 'node:assert/strict';
import test from 'node:test';
import {Sandbox, TIME, waitUntil} from '../support/cli.js';
import {Host, range} from '../support/daemon.js';
import {encodeMessage, encodePacked} from '../support/protobuf.js';
import {respondWithStatus, runAsync} from '../support/receivers.js';
import {createHeapNode, createSmallProfile} from '../support/trees.js';
import {
  INJECTED_SERVICE,
  createWideProfile,
  expectDelivery,
  expectExportFailure,
} from './convert.js';
import {PUSH_ERROR, respondWithIngestError, startPyroscope} from './mock_pyroscope.js';

const SAMPLES = 'wall:samples:count:wall:nanoseconds';
const WALL = 'wall:wall:nanoseconds:wall:nanoseconds';
const CPU = 'process_cpu:cpu:nanoseconds:cpu:nanoseconds';
const getNow = () => BigInt(Date.now()) * 1_000_000n;

// A pprof with one sample. Each type is "type/unit".
function createPprof({types, periodType = types.at(-1), values, labels = {}, duration = 0}) {
  const strings = [''];
  const addString = text => strings.push(text) - 1;
  const encodeType = name =>
    encodeMessage(...name.split('/').map((part, i) => [i + 1, addString(part)]));
  const labelFields = Object.entries(labels).map(([key, value]) => [
    3,
    encodeMessage(
      [1, addString(key)],
      typeof value === 'string' ? [2, addString(value)] : [3, value],
    ),
  ]);
  const fields = [
    ...types.map(type => [1, encodeType(type)]),
    [2, encodeMessage([1, encodePacked(1)], [2, encodePacked(...values)], ...labelFields)],
    [4, encodeMessage([1, 1], [4, encodeMessage([1, 1])])],
    [5, encodeMessage([1, 1], [2, addString('main')])],
    [10, duration],
    [11, encodeType(periodType)],
  ];
  return encodeMessage(...fields, ...strings.map(text => [6, text]));
}

const createEntries = (prefix, count, value = 'v') =>
  Object.fromEntries(range(count).map(i => [`${prefix}${i}`, value]));
const formatAttributes = attributes => ({
  OTEL_RESOURCE_ATTRIBUTES: Object.entries(attributes)
    .map(pair => pair.join('='))
    .join(),
});

test('a split profile has its totals under the type ids of the Node SDK', async t => {
  const server = await startPyroscope(t);
  await expectDelivery(new Sandbox(t), server.url, {profile: createWideProfile(20_000)});
  assert.equal(server.requests.length, 2);
  assert.deepEqual(server.queryTotals(), {[SAMPLES]: 40_000, [WALL]: 40_000e6});
});

test('a chunk that is stored but whose response is lost counts once', async t => {
  const storeAndReset = (response, request) =>
    server.ingest({writeHead: () => ({end: () => response.socket.resetAndDestroy()})}, request);
  const store = (...args) => server.ingest(...args);
  const server = await startPyroscope(t, {responses: [store, storeAndReset, store, storeAndReset]});
  await expectDelivery(new Sandbox(t), `${server.url}#max_samples=25`, {
    profile: createWideProfile(100),
  });
  assert.deepEqual([server.requests.length, server.queryTotals()[SAMPLES]], [6, 200]);
});

test('different profiles with the same labels and time all count', async t => {
  const box = new Sandbox(t);
  const server = await startPyroscope(t);
  for (const i of range(5)) box.write(`inputs/${i}.json`, createWideProfile(i + 1));
  const args = ['--out-dir', 'out', '--time', TIME, '--export', `${server.url}#max_samples=2`];
  const {status, log} = await runAsync(box, ['convert', 'inputs', ...args]);
  assert.equal(status, 0, log);
  assert.equal(server.queryTotals()[SAMPLES], 30);
});

for (const limits of [{maxSamples: 7}, {maxSize: 9000}]) {
  test(`a profile over a lower ${Object.keys(limits)} is split after the 422`, async t => {
    const server = await startPyroscope(t, limits);
    await expectDelivery(new Sandbox(t), server.url, {
      profile: createWideProfile(400),
      env: formatAttributes(createEntries('long', 5, 'x'.repeat(200))),
    });
    assert.equal(server.queryTotals()[SAMPLES], 800);
  });
}

test('a 422 for an outage is retried, and one for the content is not', async t => {
  const box = new Sandbox(t);
  const outage = `${PUSH_ERROR}: unknown: rpc error: code = Unavailable desc = service is unavailable`;
  const server = await startPyroscope(t, {responses: [respondWithIngestError(outage)]});
  await expectDelivery(box, server.url);
  assert.equal(server.queryTotals()[SAMPLES], 4);

  server.respond = respondWithIngestError('parsing IngestInput-pprof failed unexpected EOF');
  await expectExportFailure(/refused a profile: HTTP 422.*unexpected EOF/, box, server.url);
  assert.equal(server.requests.length, 3);
});

for (const [type, expected] of [
  ['cycles:u/count', 'cycles_u:cycles_u:count:cycles_u:count'],
  ['page-faults:k/per:page', 'page_faults_k:page_faults_k:per_page:page_faults_k:per_page'],
]) {
  test(`the sample type ${type} can be queried`, async t => {
    const server = await startPyroscope(t);
    const profile = createPprof({types: [type], values: [7]});
    await expectDelivery(new Sandbox(t), server.url, {profile});
    assert.deepEqual(server.queryTotals(), {[expected]: 7});
  });
}

test('a V8 heap profile with allocation statistics has the type ids of the Node SDK', async t => {
  const server = await startPyroscope(t);
  const allocation = {inuseObjects: 1, inuseSpaceBytes: 10, allocObjects: 3, allocSpaceBytes: 30};
  await expectDelivery(new Sandbox(t), server.url, {
    profile: createHeapNode('(root)', [], createHeapNode('main', [allocation])),
  });
  assert.deepEqual(server.queryTotals(), {
    'memory:inuse_objects:count:inuse_space:bytes': 1,
    'memory:inuse_space:bytes:inuse_space:bytes': 10,
    'memory:alloc_objects:count:inuse_space:bytes': 3,
    'memory:alloc_space:bytes:inuse_space:bytes': 30,
  });
});

test("Go's cumulative values are never summed, and deltas pass unchanged", async t => {
  const box = new Sandbox(t);
  const server = await startPyroscope(t);
  const heap = {
    types: ['alloc_space/bytes', 'inuse_space/bytes'],
    periodType: 'space/bytes',
    values: [100, 5],
  };
  const exportTwice = async (service, profile, env) => {
    for (const time of [BigInt(TIME), BigInt(TIME) + 10n ** 10n])
      await expectDelivery(box, server.url, {profile, env, time, args: ['--service', service]});
    return server.queryTotals({service_name: service});
  };
  const inUse = {'memory:inuse_space:bytes:space:bytes': 10};
  const all = {...inUse, 'memory:alloc_space:bytes:space:bytes': 200};
  assert.deepEqual(await exportTwice('runtime', createPprof(heap)), inUse);
  assert.deepEqual(await exportTwice('timed', createPprof({...heap, duration: 1e10})), all);
  const delta = formatAttributes({'stackpipe.temporality': 'delta'});
  assert.deepEqual(await exportTwice('sdk', createPprof(heap), delta), all);

  assert.match(
    await expectDelivery(box, server.url, {profile: createPprof(heap)}),
    /warning: omitted the cumulative sample type alloc_space/,
  );
  await expectExportFailure(/every sample type is cumulative/, box, server.url, {
    profile: createPprof({types: ['contentions/count', 'delay/nanoseconds'], values: [1, 2]}),
  });
});

for (const [attributeCount, labels, omitted] of [
  [22, {...createEntries('label', 4), span_id: 'a', trace_id: 'b'}, null],
  [23, createEntries('label', 4), /omitted the resource attributes attribute\d+ /],
  [0, createEntries('label', 27), /omitted the sample label label\d+ /],
  [40, createEntries('label', 40), /omitted the resource attributes.*omitted the sample label/],
  [0, {label0: 'v', query: 'x'.repeat(3000)}, /omitted the sample label query \(too long/],
  [0, {label0: 'v', ...createEntries('number', 120, 1)}, null],
]) {
  const labelCount = Object.keys(labels).length;
  test(`${attributeCount} attributes and ${labelCount} labels fit the label limits`, async t => {
    const server = await startPyroscope(t);
    const identity = attributeCount ? {'host.name': 'host'} : {};
    const log = await expectDelivery(new Sandbox(t), server.url, {
      profile: createPprof({types: ['cpu/nanoseconds'], values: [9], labels}),
      env: formatAttributes({
        ...createEntries('attribute', Math.max(attributeCount - 1, 0)),
        ...identity,
      }),
    });
    assert.deepEqual(server.queryTotals(attributeCount ? {host_name: 'host'} : {}), {[CPU]: 9});
    if (omitted) assert.match(log, omitted);
    else
      assert.deepEqual(
        [/omitted/.test(log), server.queryTotals({label0: 'v'})],
        [false, {[CPU]: 9}],
      );
  });
}

test('a service name cannot add a tag or a header', async t => {
  const server = await startPyroscope(t);
  await expectDelivery(new Sandbox(t), server.url, {
    profile: createSmallProfile(),
    args: INJECTED_SERVICE,
  });
  const [{url, headers}] = server.requests;
  const parameters = new URL(url, 'http://pyroscope').searchParams;
  assert.match(parameters.get('name'), /^shop[\w-]+\{\}$/);
  assert.deepEqual([parameters.get('until'), headers['x-added']], [TIME.slice(0, -9), undefined]);
});

test('a profile outside the ingestion window has its own cause, and names the setting', async t => {
  const host = new Host(t);
  const server = await startPyroscope(t, {now: getNow() + 2n * 3600n * 10n ** 9n});
  await host.serve({args: ['--export', server.url]});
  const env = formatAttributes(createEntries('long', 5, 'x'.repeat(200)));
  await host.startProducer({env}).store(1);
  await waitUntil(() => /reject_older_than.*outside of ingestion window/.test(host.daemon.log));
  const {outside_window, refused} = host.getTenant().unexported_by_cause;
  assert.deepEqual([outside_window, refused], [1, 0]);
});

for (const status of [429, 401]) {
  test(`a tenant that gets ${status} delays no other`, async t => {
    const host = new Host(t);
    const server = await startPyroscope(t, {now: getNow()});
    server.respond = (response, request) =>
      request.headers['x-scope-orgid'] === 'a'
        ? respondWithStatus(status, '', {'retry-after': '3600'})(response)
        : server.ingest(response, request);
    await host.serve({
      config: '[tenant a]\nsocket = a.sock\n[tenant b]\nsocket = b.sock\n',
      args: ['--export', server.url],
    });
    for (const name of 'aaab')
      await host.startProducer({socket: host.path(`${name}.sock`)}).store(1);
    await waitUntil(() => host.getTenant('b').exported === 1);
    assert.equal(server.queryTotals({stackpipe_tenant: 'b'})[SAMPLES], 100);
    assert.deepEqual([host.getTenant('a').unexported, host.getTenant('a').exported], [0, 0]);
  });
}
