// The daemon when no process fails.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import {constants} from 'node:os';
import path from 'node:path';
import test from 'node:test';
import {binary, build, waitUntil, getFixturePath, isSanitized, root} from '../support/cli.js';
import {Host, range} from '../support/daemon.js';
import {decodeOtlp, decodePprof, sumByStack} from '../support/decode.js';
import {createHeapNode, createSmallProfile} from '../support/trees.js';

const {EREMOTEIO = 121, EMSGSIZE, ENOSPC, ENOTCONN} = constants.errno;
const OWN_TENANT = `uid-${process.getuid()}`;
const TWO_TENANTS = '[tenant a]\nsocket = a.sock\n[tenant b]\nsocket = b.sock\n';
const getMode = file => fs.statSync(file).mode & 0o777;

for (const wrapper of [[], [getFixturePath('without-io-uring')]]) {
  test(`send stores each input, privately, in every format${wrapper.length ? ', with io_uring denied' : ''}`, async t => {
    const host = new Host(t);
    await host.serve({args: ['--format', 'pprof,otlp'], wrapper});
    host.write('in/time.json', createSmallProfile());
    host.write(
      'in/heap.json',
      createHeapNode('', [], createHeapNode('f', [{count: 2, sizeBytes: 8}])),
    );
    host.run(
      'send',
      '--socket',
      host.socket,
      '--service',
      'shop',
      '--time',
      '2027-01-02T03:04:05.5Z',
      'in',
    );

    const files = host.list('out');
    const patterns = files.map(name => name.replace(/-[0-9a-f]{32}/, '-ID'));
    assert.deepEqual(
      patterns,
      ['heap', 'time'].flatMap(kind =>
        ['otlp', 'pb.gz'].map(
          extension => `${OWN_TENANT}/shop/${kind}/20270102T030405.500000000Z-ID.${extension}`,
        ),
      ),
    );
    assert.deepEqual(
      [`out/${files[0]}`, `out/${OWN_TENANT}`, 'socket'].map(name => getMode(host.path(name))),
      [0o600, 0o700, 0o666],
    );
    const [otlp] = decodeOtlp(host.path(`out/${files[2]}`));
    assert.deepEqual(sumByStack(otlp), sumByStack(decodePprof(host.path(`out/${files[3]}`))));
    assert.deepEqual(otlp.resource, {'stackpipe.tenant': OWN_TENANT, 'service.name': 'shop'});
    assert.equal(host.getTenant().stored, 2);
    await host.stop();
    assert.ok(!fs.existsSync(host.socket));
    host.expectFailure(1, /no daemon at/, 'send', '--socket', host.socket, 'in');
  });
}

test('a service cannot leave its directory, or claim a tenant', async t => {
  const host = new Host(t);
  await host.serve();
  const services = [
    '../../x',
    '..',
    '/etc',
    '.hidden',
    '-rf',
    'a\nb',
    `${'é'.repeat(60)}1`,
    `${'é'.repeat(60)}2`,
  ];
  for (const service of services) {
    assert.equal(
      await host
        .startProducer({
          service,
          env: {OTEL_RESOURCE_ATTRIBUTES: 'stackpipe.tenant=other,team=a%20b'},
        })
        .store(1),
      0,
    );
  }
  const files = host.list('out');
  assert.equal(new Set(files.map(path.dirname)).size, services.length);
  for (const name of files)
    assert.match(name, new RegExp(`^${OWN_TENANT}/[\\w%][\\w%.~]*/time/[^/]+$`));
  const {comments} = decodePprof(host.path(`out/${files[0]}`));
  assert.deepEqual(
    comments.filter(text => /tenant|team/.test(text)),
    [`resource:stackpipe.tenant=${OWN_TENANT}`, 'resource:team=a b'],
  );
});

test('a tenant with a socket of its own sees only its own statistics', async t => {
  const host = new Host(t);
  await host.serve({config: `${TWO_TENANTS}group = ${process.getgid()}`});
  await host.startProducer({socket: 'a.sock'}).store(1);
  await host.startProducer({socket: 'b.sock'}).store(2);
  assert.deepEqual([host.readMarks('out/a'), host.readMarks('out/b')], [[1], [2]]);
  assert.deepEqual(
    Object.entries(host.getStats('a.sock')).map(([key, list]) => [
      key,
      list.map(each => each.name),
    ]),
    [['tenants', ['a']]],
  );
  assert.deepEqual(
    ['a.sock', 'out/b', `out/b/${host.list('out/b')[0]}`].map(name => getMode(host.path(name))),
    [0o660, 0o750, 0o640],
  );
  assert.match(
    host.run('stats', '--socket', host.socket, '--detail').stdout,
    /tenant b\n {2}committed +1\n.*worker normalizer/s,
  );
});

test("the client's uid decides the tenant", {skip: process.getuid() !== 0}, async t => {
  const host = new Host(t);
  fs.chmodSync(host.dir, 0o755);
  fs.copyFileSync(binary, host.path('stackpipe'));
  await host.serve({config: '[tenant web]\nuid = 60001, 60002'});
  const runAsUid = (uid, ...args) =>
    host.execChecked('./stackpipe', [...args, '--socket', host.socket], {uid, gid: uid});
  for (const uid of [60001, 60002, 60003])
    runAsUid(uid, 'send', host.write('in.json', createSmallProfile()));
  assert.deepEqual(
    host.list('out').map(name => name.split('/')[0]),
    ['uid-60003', 'web', 'web'],
  );
  assert.deepEqual(
    JSON.parse(runAsUid(60003, 'stats', '--json').stdout).tenants.map(tenant => tenant.name),
    ['uid-60003'],
  );
  assert.notEqual(host.exec('ls', ['out/web'], {uid: 60003, gid: 60003}).status, 0);
});

test('threads and a forked child share a producer', async t => {
  const host = new Host(t);
  await host.serve();
  const producer = host.startProducer();
  assert.equal(await producer.sendCommand('threads', 0, 25), 0);
  await producer.sendCommand('begin', 100, 100);
  assert.equal(await producer.sendCommand('fork', 101, 100), 0);
  assert.equal(await producer.sendCommand('flush', 60_000), 0);
  assert.deepEqual(host.readMarks(), range(102));
});

test('quotas on connections, profile size, output and services', async t => {
  const host = new Host(t);
  await host.serve({
    config:
      '[defaults]\nmax_connections = 2\nmax_profile_size = 64K\nmax_output_size = 8K\nmax_services = 1',
  });
  const first = host.startProducer();
  assert.equal(await first.store(1), 0);
  assert.equal(await first.sendCommand('commit', 2, 3000), -EMSGSIZE);
  assert.equal(await first.store(3, 1000), -EREMOTEIO);
  assert.match(await first.sendCommand('error'), /expands past the limit/);
  const second = host.startProducer({service: 'other'});
  assert.equal(await second.store(4), -EREMOTEIO);
  assert.match(await second.sendCommand('error'), /max_services/);

  const third = host.startProducer();
  await third.sendCommand('commit', 5, 100);
  assert.equal(await third.sendCommand('flush', 100), -ENOTCONN);
  assert.match(await third.sendCommand('error'), /max_connections/);
  second.stdin.end();
  assert.equal(await third.sendCommand('flush', 60_000), 0);

  assert.deepEqual(host.readMarks(), [1, 5]);
  const {
    dropped_by_cause: dropped,
    rejected_by_cause: rejected,
    refused_connections: refused,
  } = host.getTenant();
  assert.deepEqual(
    [dropped.too_large, rejected.over_limit, rejected.services, refused > 0],
    [1, 1, 1, true],
  );
});

test('a full ring drops, and a tenant over its memory is rejected, each counted', async t => {
  const host = new Host(t);
  await host.serve({
    config:
      '[daemon]\nmax_pipelines = 1\n[defaults]\nmax_profile_size = 64K\nmax_ring_memory = 64K',
  });
  await waitUntil(() => host.signalWorker('sp-normalizer', 'SIGSTOP'));
  const producer = host.startProducer();
  const committed = await producer.sendCommand('flood', 100, 50);
  assert.equal(await producer.sendCommand('commit', 99, 100), -ENOSPC);
  await waitUntil(() => host.getTenant().dropped === 51 - committed);
  assert.ok(host.getTenant().lag_seconds > 0);
  host.signalWorker('sp-normalizer', 'SIGCONT');
  assert.equal(await producer.sendCommand('flush', 60_000), -EREMOTEIO);
  const tenant = host.getTenant();
  assert.deepEqual(
    [tenant.stored, tenant.rejected_by_cause.ring_memory],
    [host.readMarks().length, committed - tenant.stored],
  );
});

test('a tenant at its disk quota loses its own oldest files, and nothing else', async t => {
  const host = new Host(t);
  await host.serve({config: `${TWO_TENANTS}max_disk = 40K`});
  await host.startProducer({socket: 'a.sock'}).store(0);
  const foreign = ['notes.txt', `20200101T000000.000000000Z-${'0'.repeat(32)}.pb.gz.keep`].map(
    name => host.write(`out/b/app/time/${name}`, 'mine'),
  );
  const producer = host.startProducer({socket: 'b.sock'});
  for (const mark of range(40)) await producer.store(mark);
  await waitUntil(() => host.getTenant('b').disk_bytes <= 40 * 1024);
  const remaining = host.readMarks('out/b');
  assert.deepEqual(remaining, range(remaining.length, 40 - remaining.length));
  assert.ok(remaining.length >= 5 && remaining.length <= 10);
  assert.deepEqual(
    [host.getTenant('b').evicted_files, host.readMarks('out/a'), foreign.every(fs.existsSync)],
    [40 - remaining.length, [0], true],
  );
});

test('files expire, also those of an earlier daemon', async t => {
  const host = new Host(t);
  await host.serve();
  for (const mark of [1, 2]) await host.startProducer().store(mark);
  await host.stop();
  const monthAgo = Date.now() / 1000 - 31 * 86400;
  fs.utimesSync(host.path(`out/${host.list('out')[0]}`), monthAgo, monthAgo);
  await host.serve();
  await waitUntil(() => host.getTenant().expired_files === 1);
  assert.deepEqual(host.readMarks(), [2]);
  await host.stop();
  await host.serve({config: '[defaults]\nmax_age = 1s'});
  await host.startProducer().store(3);
  await waitUntil(() => host.getTenant().expired_files === 2);
  assert.deepEqual(host.readMarks(), []);
});

test("/metrics has each tenant's statistics", async t => {
  const host = new Host(t);
  const daemon = await host.serve({config: TWO_TENANTS, args: ['--metrics', '0']});
  await host.startProducer({socket: 'a.sock'}).store(1);
  const [url] = daemon.log.match(/http:\/\/127.0.0.1:\d+\/metrics/);
  const text = await (await fetch(url)).text();
  for (const line of [
    'stored_total{tenant="a"} 1',
    'stored_total{tenant="b"} 0',
    'rejected_total{tenant="a",cause="disk"} 0',
  ]) {
    assert.ok(text.includes(`\nstackpipe_${line}\n`), line);
  }
  assert.equal((await fetch(`${url}/other`)).status, 404);
});

test('a live socket is refused, a stale one replaced, and any other file left alone', async t => {
  const host = new Host(t);
  const first = await host.serve();
  host.expectFailure(
    1,
    /another daemon is listening/,
    'serve',
    '--socket',
    host.socket,
    '--out-dir',
    'other',
  );
  assert.equal(await host.startProducer().store(1), 0);
  first.kill('SIGKILL');
  await first.ended;
  await host.serve();
  assert.equal(await host.startProducer().store(2), 0);
  host.expectFailure(
    1,
    /is not a socket/,
    'serve',
    '--socket',
    host.write('file', 'x'),
    '--out-dir',
    'other',
  );
});

test('SIGTERM stores what was committed', async t => {
  const host = new Host(t);
  await host.serve();
  await waitUntil(() => host.signalWorker('sp-pprof', 'SIGSTOP'));
  assert.equal(await host.startProducer().sendCommand('flood', 100, 400), 400);
  host.daemon.kill('SIGTERM');
  await waitUntil(() => !fs.existsSync(host.socket));
  host.signalWorker('sp-pprof', 'SIGCONT');
  assert.equal(await host.daemon.ended, 0);
  assert.deepEqual(host.readMarks(), range(400));
});

test(
  'the examples build against the installed files alone, and work',
  {skip: isSanitized},
  async t => {
    const host = new Host(t);
    host.execChecked('cmake', ['--install', build, '--prefix', 'usr']);
    const flags = ['-Wall', '-Werror', '-Iusr/include'];
    host.execChecked('cc', [
      ...flags,
      '-shared',
      '-fPIC',
      path.join(root, 'examples/totals_encoder.c'),
      '-o',
      'totals.so',
    ]);
    host.execChecked('cc', [
      ...flags,
      path.join(root, 'examples/producer.c'),
      '-o',
      'producer',
      '-Lusr/lib',
      '-lstackpipe-producer',
    ]);
    assert.deepEqual(
      host
        .execChecked('readelf', ['-d', 'usr/lib/libstackpipe-producer.so'])
        .stdout.match(/(?<=Shared library: \[)lib[^.]+/g),
      ['libc'],
    );

    await host.serve({args: ['--encoder', 'totals.so', '--format', 'otlp']});
    host.execChecked('./producer', [], {
      env: {STACKPIPE_SOCKET: host.socket, LD_LIBRARY_PATH: 'usr/lib'},
    });
    await host.stop();
    const [otlp, text] = host.list('out').map(name => host.path(`out/${name}`));
    const [profile] = decodeOtlp(otlp);
    assert.deepEqual(sumByStack(profile), {
      'cpu main shop.c:40;lookup shop.c:21;hash shop.c:7 {route=/cart}': 1e7,
    });
    assert.equal(
      profile.samples[0].stack[0].attributes['process.executable.build_id.gnu'],
      'c0ffee',
    );
    assert.equal(host.read(text, 'utf8'), 'cpu 10000000\n');

    host.run(
      'convert',
      host.write('in.json', createSmallProfile()),
      '--encoder',
      'totals.so',
      '-o',
      'x.totals',
    );
    assert.equal(host.read('x.totals', 'utf8'), 'sample 4\nwall 4000000\n');
    host.expectFailure(
      1,
      /not an encoder/,
      'convert',
      'in.json',
      '--encoder',
      'in.json',
      '-o',
      'x.pb',
    );
  },
);

test('SIGHUP does not stop the daemon', async t => {
  const host = new Host(t);
  (await host.serve()).kill('SIGHUP');
  await waitUntil(() => host.daemon.log.includes('started without --config'));
  assert.equal(await host.startProducer().store(1), 0);
  await host.stop();
});

test('SIGHUP does not cut a drain short', async t => {
  const host = new Host(t);
  await host.serve();
  const producer = host.startProducer();
  await producer.store(1);
  host.signalWorker('sp-normalizer', 'SIGSTOP');
  await producer.sendCommand('commit', 2, 100);
  host.daemon.kill('SIGTERM');
  await waitUntil(() => host.exec(binary, ['stats', '--socket', host.socket]).status);
  host.daemon.kill('SIGHUP');
  await waitUntil(() => host.daemon.log.includes('SIGHUP') || host.daemon.exitCode !== null);
  host.signalWorker('sp-normalizer', 'SIGCONT');
  assert.equal(await host.daemon.ended, 0, host.daemon.log);
  assert.deepEqual(host.readMarks(), [1, 2]);
});
