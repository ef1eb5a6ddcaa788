// No profile, worker, tenant or disk can make the daemon unavailable to the other tenants.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import test from 'node:test';
import {getFixturePath, listChildren, waitUntil} from '../support/cli.js';
import {Host, range} from '../support/daemon.js';
import {startReceiver} from '../support/receivers.js';

const EREMOTEIO = 121;
const MAX_STRIKES = 6;
const FAULT_ENV = {
  LD_PRELOAD: getFixturePath('libpersistent-faults.so'),
  ASAN_OPTIONS: 'verify_asan_link_order=0',
};

const configureTenants = (...names) =>
  names.map(name => `[tenant ${name}]\nsocket = ${name}.sock\n`).join('');
const getRestartCount = (host, name) =>
  host.getStats().workers.find(worker => worker.name === name).restarts;

for (const worker of ['normalizer', 'pprof']) {
  test(`only the profile that always gets sp-${worker} killed is rejected`, async t => {
    const host = new Host(t);
    await host.serve({env: {...FAULT_ENV, KILL_PROCESS: `sp-${worker}`, KILL_SERVICE: 'fatal'}});
    const [fatal, other] = [host.startProducer({service: 'fatal'}), host.startProducer()];
    const fatalResult = fatal.store(99);
    await waitUntil(() => host.getTenant().restarts);
    for (const mark of range(10)) assert.equal(await other.store(mark), 0);

    assert.equal(await fatalResult, -EREMOTEIO);
    assert.match(await fatal.sendCommand('error'), /killed by signal 9.*only this profile/);
    assert.deepEqual(host.readMarks(), range(10));
    assert.equal(host.getTenant().rejected_by_cause.crash, 1);
    assert.equal(getRestartCount(host, worker), 1 + MAX_STRIKES);
  });
}

test('only the profile that always gets the exporter killed is not exported', async t => {
  const host = new Host(t);
  const {url, requests} = await startReceiver(t);
  await host.serve({
    args: ['--export', `${url}#compression=none&max_samples=100000`],
    env: {...FAULT_ENV, KILL_PROCESS: 'sp-export', KILL_SERVICE: 'fatal'},
  });
  assert.equal(await host.startProducer({service: 'fatal'}).store(99), 0);
  const other = host.startProducer();
  for (const mark of range(10)) assert.equal(await other.store(mark), 0);

  await waitUntil(() => host.getTenant().exported === 10 && host.getTenant().unexported === 1);
  assert.equal(requests.length, 10);
  assert.match(host.daemon.log, /refused a profile: .* ended the exporter 6 times in a row/);
  assert.deepEqual(host.readMarks(), [...range(10), 99]);
});

for (const worker of ['normalizer', 'pprof']) {
  test(`a stopped sp-${worker} is replaced and counted, and nothing is lost`, async t => {
    const host = new Host(t);
    await host.serve({config: '[daemon]\nworker_timeout = 1s'});
    const producer = host.startProducer();
    assert.equal(await producer.store(1), 0);
    assert.ok(host.signalWorker(`sp-${worker}`, 'SIGSTOP'));
    assert.equal(await producer.store(2), 0);
    assert.deepEqual(host.readMarks(), [1, 2]);
    assert.ok(getRestartCount(host, worker) >= 1);
    assert.match(host.daemon.log, /made no progress within the worker_timeout of 1 s/);
  });
}

test('a stopped service directory worker is replaced and counted', async t => {
  const host = new Host(t);
  await host.serve({config: '[daemon]\nworker_timeout = 1s'});
  assert.equal(await host.startProducer().store(1), 0);
  assert.ok(host.signalWorker('sp-services', 'SIGSTOP'));
  assert.equal(await host.startProducer().store(2), 0);
  assert.ok(host.getTenant().restarts >= 1);
});

test('a stopped metrics endpoint is replaced', async t => {
  const host = new Host(t);
  const daemon = await host.serve({
    config: '[daemon]\nworker_timeout = 1s',
    args: ['--metrics', '0'],
  });
  await waitUntil(() => host.signalWorker('sp-metrics', 'SIGSTOP'));
  const [url] = daemon.log.match(/http:\/\/127.0.0.1:\d+\/metrics/);
  assert.equal((await fetch(url)).status, 200);
});

test('a tenant gets its share of connections when others use them all', async t => {
  const host = new Host(t);
  await host.serve({config: `[daemon]\nmax_connections = 6\n${configureTenants('a', 'b', 'c')}`});
  const earlier = range(6).map(index =>
    host.startProducer({socket: index < 4 ? 'a.sock' : 'b.sock'}),
  );
  for (const [mark, producer] of earlier.entries()) assert.equal(await producer.store(mark), 0);

  for (const mark of [6, 7])
    assert.equal(await host.startProducer({socket: 'c.sock'}).store(mark), 0);
  assert.deepEqual(
    ['a', 'b', 'c'].map(name => host.getTenant(name)).map(tenant => tenant.connections),
    [2, 2, 2],
  );
  assert.equal(host.getTenant('a').evicted_connections, 2);
  assert.deepEqual(host.readMarks(), range(8));

  const aboveShare = host.startProducer({socket: 'c.sock'});
  await aboveShare.sendCommand('commit', 8, 100);
  await waitUntil(async () => {
    await aboveShare.sendCommand('flush', 100);
    return /equal share of 2/.test(await aboveShare.sendCommand('error'));
  });
});

test('a tenant gets its share of ring memory when another uses it all', async t => {
  const host = new Host(t);
  await host.serve({
    config: `[daemon]\nmax_pipelines = 1\nmax_ring_memory = 128K\n${configureTenants('a', 'b')}`,
  });
  await waitUntil(() => host.signalWorker('sp-normalizer', 'SIGSTOP'));
  assert.equal(await host.startProducer({socket: 'a.sock'}).sendCommand('flood', 100, 100), 100);
  await waitUntil(() => host.getTenant('a').committed === 100);
  assert.ok(host.getTenant('a').rejected_by_cause.ring_memory > 0);

  const producer = host.startProducer({socket: 'b.sock'});
  for (const mark of range(5)) await producer.sendCommand('commit', mark, 100);
  await waitUntil(() => host.getTenant('b').committed === 5);
  assert.ok(host.getTenant('a').ring_bytes + host.getTenant('b').ring_bytes <= 128 * 1024);
  host.signalWorker('sp-normalizer', 'SIGCONT');
  assert.equal(await producer.sendCommand('flush', 60_000), 0);
  assert.deepEqual(host.readMarks('out/b'), range(5));
});

test("a tenant gets its share of services when another uses the host's", async t => {
  const host = new Host(t);
  await host.serve({config: `[daemon]\nmax_services = 3\n${configureTenants('a', 'b')}`});
  const storeAs = (name, index) =>
    host.startProducer({socket: `${name}.sock`, service: `service-${index}`}).store(index);
  for (const index of range(3)) assert.equal(await storeAs('a', index), 0);
  assert.equal(await storeAs('a', 3), -EREMOTEIO);
  assert.equal(await storeAs('b', 4), 0);
  assert.equal(await storeAs('b', 5), -EREMOTEIO);
});

test('the event loop responds while the disk blocks', async t => {
  const host = new Host(t);
  await host.serve({env: {...FAULT_ENV, DISK_BLOCK_FILE: host.path('blocked')}});
  const existing = host.startProducer();
  assert.equal(await existing.store(1), 0);
  host.write('blocked', '');
  const added = host.startProducer({service: 'added'});
  await existing.sendCommand('commit', 2, 100);
  await added.sendCommand('commit', 3, 100);
  await waitUntil(() => host.getTenant().committed === 3);
  assert.ok(host.getTenant().in_flight >= 1);

  fs.rmSync(host.path('blocked'));
  for (const producer of [existing, added])
    assert.equal(await producer.sendCommand('flush', 60_000), 0);
  assert.deepEqual(host.readMarks(), [1, 2, 3]);
});

test('one profile cannot have more than 32 outputs', t => {
  const host = new Host(t);
  const urls = range(32).map(index => `http://127.0.0.1:1/${index}`);
  const config = host.write(
    'stackpipe.ini',
    configureTenants('a') + urls.map(url => `export = ${url}\n`).join(''),
  );
  const serveArgs = ['serve', '--socket', host.socket, '--out-dir', 'out', '--config', config];
  host.expectFailure(1, /tenant a can have at most 32/, ...serveArgs);
  const exportArgs = urls.flatMap(url => ['--export', url]);
  host.expectFailure(2, /at most 32 .* not 33/, 'convert', config, '-o', 'x.pb', ...exportArgs);
});

test('100 tenants have 100 destinations, which share one encoder', async t => {
  const host = new Host(t);
  const collector = await startReceiver(t);
  const config = range(100)
    .map(index => `${configureTenants(`t${index}`)}export = ${collector.url}/t${index}\n`)
    .join('');
  const daemon = await host.serve({config});
  const senders = [0, 31, 32, 99];
  for (const index of senders)
    assert.equal(await host.startProducer({socket: `t${index}.sock`}).store(index), 0);
  await waitUntil(() => senders.every(index => host.getTenant(`t${index}`).exported === 1));

  assert.deepEqual(
    collector.requests
      .map(({url, body}) => [url.match(/^\/t(\d+)/)[1], String(body).match(/mark-(\d+)/)[1]])
      .sort(([left], [right]) => left - right),
    senders.map(index => [`${index}`, `${index}`]),
  );
  assert.deepEqual(
    [...listChildren(daemon.pid).keys()].filter(name => name.startsWith('sp-spool')),
    ['sp-spool-1'],
  );
});
