// docs/metrics.md lists exactly the metrics and the JSON fields that the daemon reports.
import assert from 'node:assert/strict';
import {spawnSync} from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import test from 'node:test';
import {root, waitUntil} from '../support/cli.js';
import {Host, range} from '../support/daemon.js';
import {respondWithStatus, startReceiver} from '../support/receivers.js';

const manual = fs.readFileSync(path.join(root, 'docs/metrics.md'), 'utf8');
const toSortedSet = items => [...new Set(items)].sort();

// Returns the names in backticks in the first column of the table under `heading`.
function readColumn(heading) {
  const section = manual.split(/^#+ /m).find(text => text.startsWith(`${heading}\n`));
  const cells = section.match(/^\| `.*/gm).map(row => row.split('|')[1]);
  return toSortedSet(cells.flatMap(cell => cell.match(/(?<=`)[\w.]+(?=`)/g) ?? []));
}

async function startDaemonWithProfile(t) {
  const host = new Host(t);
  const {url} = await startReceiver(t);
  await host.serve({args: ['--metrics', '0', '--export', url, '--source-maps', '.']});
  const producer = host.startProducer({env: {MARK_SCRIPT: host.write('app.js', 'work();')}});
  assert.equal(await producer.store(1), 0);
  return host;
}

test('the manual lists every Prometheus metric', async t => {
  const host = await startDaemonWithProfile(t);
  const [url] = host.daemon.log.match(/http:\/\/127.0.0.1:\d+\/metrics/);
  const text = await (await fetch(url)).text();
  assert.deepEqual(
    toSortedSet(manual.match(/(?<=`)stackpipe_\w+(?=`)/g)),
    toSortedSet(text.match(/(?<=^# TYPE )\w+/gm)),
  );
});

test('the manual lists every field of stats --json', async t => {
  const stats = (await startDaemonWithProfile(t)).getStats();
  const [tenant] = stats.tenants;
  const causes = Object.entries(tenant)
    .filter(([key]) => key.endsWith('_by_cause'))
    .flatMap(([key, counts]) => Object.keys(counts).map(cause => `${key}.${cause}`));
  const tenantKeys = Object.keys(tenant).filter(key => !key.endsWith('_by_cause'));

  assert.deepEqual(readColumn('The JSON document'), toSortedSet(Object.keys(stats)));
  assert.deepEqual(readColumn('The daemon'), toSortedSet(Object.keys(stats.daemon)));
  assert.deepEqual(readColumn('Tenants'), toSortedSet(tenantKeys));
  assert.deepEqual(readColumn('Causes'), toSortedSet(causes));
  assert.deepEqual(readColumn('Scripts'), toSortedSet(Object.keys(tenant.scripts[0])));
  assert.deepEqual(readColumn('Destinations'), toSortedSet(Object.keys(stats.destinations[0])));
  assert.deepEqual(readColumn('Workers'), toSortedSet(Object.keys(stats.workers[0])));
});

test('a failing destination shows its backlog and error, but not to other tenants', async t => {
  const host = new Host(t);
  const {url} = await startReceiver(t, {responses: Array(1000).fill(respondWithStatus(503))});
  const config = `[tenant a]\nsocket = a.sock\nexport = ${url}\n[tenant b]\nsocket = b.sock`;
  const daemon = await host.serve({config, args: ['--metrics', '0']});
  assert.equal(await host.startProducer({socket: 'a.sock'}).store(1), 0);

  const destination = await waitUntil(() =>
    host.getStats('a.sock').destinations.find(({state}) => state === 'backing_off'),
  );
  assert.deepEqual([destination.tenant, destination.backlog], ['a', 1]);
  assert.match(destination.last_error, /503/);
  assert.equal(host.getStats('b.sock').destinations, undefined);
  assert.match(
    host.run('stats', '--socket', host.socket, '--detail').stdout,
    /backlog 1.*\n {2}last error.*503/,
  );
  const metrics = await (await fetch(daemon.log.match(/http:\S+\/metrics/)[0])).text();
  assert.match(metrics, /^stackpipe_destination_backlog\{.*tenant="a"\} 1$/m);
});

test('readiness follows the drain, and health stays', async t => {
  const host = new Host(t);
  const daemon = await host.serve({args: ['--metrics', '0']});
  const [origin] = daemon.log.match(/http:\/\/127.0.0.1:\d+/);
  const probe = async name => {
    const response = await fetch(`${origin}/${name}`);
    return `${response.status} ${await response.text()}`;
  };
  assert.deepEqual([await probe('healthz'), await probe('readyz')], ['200 ok\n', '200 ok\n']);

  assert.ok(host.signalWorker('sp-normalizer', 'SIGSTOP'));
  await host.startProducer().sendCommand('commit', 1, 100);
  daemon.kill('SIGTERM');
  await waitUntil(async () => (await probe('readyz')) === '503 the daemon is stopping\n');
  assert.equal(await probe('healthz'), '200 ok\n');
  assert.match(await probe('metrics'), /^stackpipe_ready 0$/m);
});

test('a daemon without disk space is not ready', async t => {
  const host = new Host(t);
  const daemon = await host.serve({
    config: '[daemon]\nmin_free_disk = 10000T',
    args: ['--metrics', '0'],
  });
  const url = `${daemon.log.match(/http:\/\/127.0.0.1:\d+/)[0]}/readyz`;
  await waitUntil(async () => /min_free_disk/.test(await (await fetch(url)).text()));
  await host.reload('[daemon]\nmin_free_disk = 0');
  await waitUntil(async () => (await fetch(url)).status === 200);
});

test('the summary fits a screen, and lists losses and failures first', async t => {
  const host = new Host(t);
  const {url} = await startReceiver(t, {respond: respondWithStatus(503, 'é'.repeat(200))});
  const config = range(30)
    .map(index => `[tenant t${index}]\nsocket = t${index}.sock\nmax_profile_size = 64K\n`)
    .map((text, index) => (index < 24 ? text : `${text}export = ${url}/${'x'.repeat(90)}\n`))
    .join('');
  await host.serve({config});
  for (const index of range(4, 26))
    await host.startProducer({socket: `t${index}.sock`}).store(index);
  const oversized = host.startProducer({socket: 't9.sock'});
  await oversized.sendCommand('commit', 1, 20_000);
  await oversized.sendCommand('flush', 60_000);
  oversized.kill();
  await waitUntil(
    () =>
      host.getTenant('t9').dropped + host.getTenant('t9').rejected &&
      host.getStats().destinations.filter(({state}) => state === 'backing_off').length === 4,
  );

  const summary = host.run('stats', '--socket', host.socket).stdout;
  const lines = summary.trimEnd().split('\n');
  assert.ok(lines.length <= 24 && lines.every(line => line.length <= 80), summary);
  assert.match(summary, /^ready, .*\n\nTENANT .*\nt9 .*\nt26 +1 /);
  assert.match(summary, /^\(all 31 tenants\) +4 /m);
  assert.match(summary, /^6 destinations, .*\n.*backlog 1.*\n {2}last error.*503/m);
  assert.doesNotMatch(host.run('stats', '--socket', 't26.sock').stdout, /t9|t27|pipeline/);
});

const alertsPath = path.join(root, 'packaging/alerts.yaml');

test('the alert rules use only metrics and labels that the daemon reports', async t => {
  const host = await startDaemonWithProfile(t);
  const text = await (await fetch(host.daemon.log.match(/http:\S+\/metrics/)[0])).text();
  const rules = fs.readFileSync(alertsPath, 'utf8').split('- alert:').slice(1);
  const daemonRules = rules.filter(rule => !rule.includes('expr: up{'));
  assert.ok(daemonRules.length > 5);
  for (const rule of daemonRules) {
    const [name] = rule.match(/stackpipe_\w+/);
    const sample = text.split('\n').find(line => line.split(/[{ ]/)[0] === name);
    assert.ok(sample, name);
    for (const [label] of rule.matchAll(/(?<=\$labels\.)(?!instance)\w+/g))
      assert.ok(sample.includes(`${label}="`), `${name} has no label ${label}`);
  }
});

test(
  'promtool accepts the alert rules',
  {skip: Boolean(spawnSync('promtool', ['--version']).error) && 'promtool is not installed'},
  t => void new Host(t).execChecked('promtool', ['check', 'rules', alertsPath]),
);
