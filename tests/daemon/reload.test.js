// `serve --check`, and reloading the configuration on SIGHUP.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import test from 'node:test';
import {getFixturePath, listChildren, waitUntil} from '../support/cli.js';
import {Host, range} from '../support/daemon.js';
import {respondWithStatus, startReceiver} from '../support/receivers.js';

const EREMOTEIO = 121;

const formatTenant = (name, ...settings) =>
  [`[tenant ${name}]`, `socket = ${name}.sock`, ...settings, ''].join('\n');
const listTenants = host => host.getStats().tenants.map(tenant => tenant.name);
const listExportedMarks = (receiver, prefix = '/') =>
  receiver.requests
    .filter(({url}) => url.startsWith(prefix))
    .map(({body}) => Number(String(body).match(/mark-(\d+)/)[1]))
    .sort((a, b) => a - b);

test('--check reports a mistake with its line, and creates nothing', t => {
  const host = new Host(t);
  const checkArgs = config => ['serve', '--check', '--config', host.write('check.ini', config)];
  const validConfig = formatTenant('a', 'export = http://127.0.0.1:1');
  const result = host.run(...checkArgs(validConfig), '--socket', host.socket, '--out-dir', 'out');
  assert.match(result.stderr, /valid, with 1 tenant and 1 destination\n/);
  assert.deepEqual(fs.readdirSync(host.dir), ['check.ini']);

  host.expectFailure(
    1,
    /check.ini: line 3: max_age/,
    ...checkArgs(formatTenant('a', 'max_age = x')),
  );
  const exportLines = range(32).map(index => `export = http://127.0.0.1:1/${index}`);
  host.expectFailure(1, /at most 32/, ...checkArgs(formatTenant('a', ...exportLines)));
});

test('--check works beside the daemon that uses the file', async t => {
  const host = new Host(t);
  await host.serve({config: formatTenant('a')});
  host.run(
    'serve',
    '--check',
    '--socket',
    host.socket,
    '--out-dir',
    'out',
    '--config',
    'stackpipe.ini',
  );
  assert.equal(await host.startProducer({socket: 'a.sock'}).store(1), 0);
});

test('a reload adds and removes tenants, and changes quotas and socket modes', async t => {
  const host = new Host(t);
  await host.serve({config: formatTenant('kept', 'max_services = 1') + formatTenant('removed')});
  const storeAs = (name, mark) =>
    host.startProducer({socket: `${name}.sock`, service: `service-${mark}`}).store(mark);
  assert.deepEqual(
    [await storeAs('kept', 1), await storeAs('kept', 2), await storeAs('removed', 3)],
    [0, -EREMOTEIO, 0],
  );

  await host.reload(formatTenant('added') + formatTenant('kept', 'socket_mode = 0600'));
  assert.deepEqual([await storeAs('kept', 4), await storeAs('added', 5)], [0, 0]);
  assert.equal(fs.statSync(host.path('kept.sock')).mode & 0o777, 0o600);
  assert.equal(fs.existsSync(host.path('removed.sock')), false);
  assert.equal(listTenants(host).includes('removed'), false);
  assert.equal(host.getTenant('kept').committed, 3);
  await waitUntil(() => host.getStats().orphans.some(orphan => orphan.name === 'removed'));
  assert.deepEqual(host.readMarks(), [1, 3, 4, 5]);

  await host.reload(formatTenant('kept', 'max_files = 1') + formatTenant('removed'));
  await waitUntil(
    () => host.getTenant('kept').evicted_files && host.getTenant('removed').files === 1,
  );
  await host.stop();
});

test("a removed tenant's queued profiles are stored first", async t => {
  const host = new Host(t);
  await host.serve({config: `[daemon]\nmax_pipelines = 1\n${formatTenant('a')}`});
  await waitUntil(() => host.signalWorker('sp-normalizer', 'SIGSTOP'));
  assert.equal(await host.startProducer({socket: 'a.sock'}).sendCommand('flood', 100, 20), 20);
  await waitUntil(() => host.getTenant('a').committed === 20);
  const reloaded = host.reload(formatTenant('b'));
  await waitUntil(() => fs.existsSync(host.path('b.sock')));
  host.signalWorker('sp-normalizer', 'SIGCONT');
  await reloaded;
  assert.deepEqual(host.readMarks('out/a'), range(20));
});

test('a connected producer follows its uid and its socket to another tenant', async t => {
  const host = new Host(t);
  await host.serve({config: formatTenant('a') + formatTenant('b')});
  const [byUid, bySocket] = [host.startProducer(), host.startProducer({socket: 'a.sock'})];
  assert.deepEqual([await byUid.store(1), await bySocket.store(2)], [0, 0]);
  await host.reload(`[tenant a]\nuid = ${process.getuid()}\n[tenant b]\nsocket = a.sock`);
  assert.deepEqual([await byUid.store(3), await bySocket.store(4)], [0, 0]);
  assert.deepEqual(
    [`uid-${process.getuid()}`, 'a', 'b'].map(name => host.readMarks(`out/${name}`)),
    [[1], [2, 3], [4]],
  );
});

test('a higher max_profile_size applies to a connected producer', async t => {
  const host = new Host(t);
  await host.serve({config: '[defaults]\nmax_profile_size = 64K'});
  const producer = host.startProducer();
  assert.equal(await producer.store(1), 0);
  await host.reload('[defaults]\nmax_profile_size = 8M');
  assert.equal(await producer.store(2), 0);
  assert.equal(await producer.store(3, 20_000), 0);
});

test('a reload adds, keeps and removes destinations', async t => {
  const host = new Host(t);
  const receiver = await startReceiver(t);
  const formatExports = (...names) =>
    formatTenant('a', ...names.map(name => `export = ${receiver.url}/${name}`));
  const daemon = await host.serve({config: formatExports()});
  const producer = host.startProducer({socket: 'a.sock'});
  assert.equal(await producer.store(1), 0);
  for (const [mark, names, exportCount] of [
    [2, ['first'], 1],
    [3, ['second', 'first'], 3],
    [4, ['second'], 4],
  ]) {
    await host.reload(formatExports(...names));
    assert.equal(await producer.store(mark), 0);
    await waitUntil(() => host.getTenant('a').exported === exportCount);
  }
  assert.deepEqual(listExportedMarks(receiver, '/first'), [2, 3]);
  assert.deepEqual(listExportedMarks(receiver, '/second'), [3, 4]);

  const exporterPid = listChildren(daemon.pid).get('sp-export');
  await host.reload(formatExports('second'));
  assert.equal(listChildren(daemon.pid).get('sp-export'), exporterPid);
  await waitUntil(() => host.getTenant('a').spool_bytes === 0);
});

test("a destination's backlog is sent with its new credentials", async t => {
  const host = new Host(t);
  const receiver = await startReceiver(t, {respond: respondWithStatus(401)});
  const formatConfig = token => `[daemon]\nexport = ${receiver.url}#header=X-Token:${token}`;
  await host.serve({config: formatConfig('old')});
  assert.equal(await host.startProducer().store(1), 0);
  await waitUntil(() => host.getStats().destinations[0].last_error);
  await host.reload(formatConfig('new'));
  receiver.respond = respondWithStatus(200);
  await waitUntil(() => host.getTenant().exported === 1);
  assert.equal(receiver.requests.at(-1).headers['x-token'], 'new');
});

test('a bad file keeps the old settings, and the reason is reported', async t => {
  const host = new Host(t);
  await host.serve({config: formatTenant('a')});
  const producer = host.startProducer({socket: 'a.sock'});
  const badConfigs = [
    [`${formatTenant('b')}max_age = soon`, /stackpipe.ini: line 3: max_age/],
    [`${formatTenant('b')}[tenant c]\nsocket = missing/c.sock`, /cannot listen on missing\/c.sock/],
    ['', /stackpipe.ini is empty/],
  ];
  for (const [mark, [config, reason]] of badConfigs.entries()) {
    host.write('stackpipe.ini', config);
    host.daemon.kill('SIGHUP');
    await waitUntil(() => reason.test(host.daemon.log));
    assert.match(host.getStats().daemon.reload_error, reason);
    assert.equal(fs.existsSync(host.path('b.sock')), false);
    assert.equal(await producer.store(mark), 0);
  }
  await host.reload(formatTenant('b'));
  const {reloads, reload_error: reloadError} = host.getStats().daemon;
  assert.deepEqual([reloads, reloadError], [1, null]);
});

test('reloads under load store and export each profile once', async t => {
  const host = new Host(t);
  const receiver = await startReceiver(t);
  const formatConfig = turn =>
    `[daemon]\nmax_pipelines = ${1 + (turn % 5)}\n` +
    (turn % 2 ? `export = ${receiver.url}/other#compression=none\n` : '') +
    `export = ${receiver.url}/kept\n`;
  await host.serve({
    config: formatConfig(0),
    args: ['--encoder', getFixturePath('libcrashing-encoder.so')],
  });
  const producer = host.startProducer();
  const expectedMarks = range(120, 100);
  for (const turn of range(10)) {
    const committed = producer.sendCommand('threads', 100 + 12 * turn, 3);
    await host.reload(formatConfig(turn + 1));
    assert.equal(await committed, 0);
  }
  assert.equal(await producer.sendCommand('flush', 60_000), 0);
  await waitUntil(() => listExportedMarks(receiver, '/kept').length >= expectedMarks.length);
  await host.stop();
  assert.deepEqual(listExportedMarks(receiver, '/kept'), expectedMarks);
  for (const extension of ['.pb.gz', '.crashing'])
    assert.equal(
      host.list('out').filter(name => name.endsWith(extension) && !name.startsWith('.')).length,
      expectedMarks.length,
    );
});
