// No typo, clock step or other tenant makes a tenant lose data within its quota and its share.
import assert from 'node:assert/strict';
import {spawnSync} from 'node:child_process';
import fs from 'node:fs';
import test from 'node:test';
import {isSanitized, root, waitUntil} from '../support/cli.js';
import {Host, range} from '../support/daemon.js';
import {respondWithStatus, startReceiver} from '../support/receivers.js';

const TWO_TENANTS = '[tenant a]\nsocket = a.sock\n[tenant b]\nsocket = b.sock\n';
const DAY_SECONDS = 86400;

const cannotMount =
  spawnSync('unshare', ['-rm', 'mount', '-t', 'tmpfs', 'small', '/mnt']).status !== 0 &&
  'a tmpfs cannot be mounted here';

// Returns the path of the store, which is a tmpfs in the daemon's own mount namespace.
async function serveOnTmpfs(host, mountOptions, options) {
  fs.mkdirSync(host.path('out'));
  const script = `mount -t tmpfs -o ${mountOptions} small out && exec "$@"`;
  const {pid} = await host.serve({
    wrapper: ['unshare', '-rm', 'sh', '-c', script, '-'],
    ...options,
  });
  return `/proc/${pid}/cwd/out`;
}

async function storeAll(producer, marks) {
  for (const mark of marks)
    assert.equal(await producer.store(mark), 0, await producer.sendCommand('error'));
}

// Dates every file under `directory` `days` ago.
function ageFiles(host, directory, days) {
  const time = Date.now() / 1000 - days * DAY_SECONDS;
  for (const name of host.list(directory))
    fs.utimesSync(host.path(`${directory}/${name}`), time, time);
}

for (const [limit, mountOptions, daemonSection] of [
  ['space', 'size=1m', ''],
  ['inodes', 'size=64m,nr_inodes=250', ''],
  ["the host's max_files", 'size=64m', '[daemon]\nmax_files = 250\n'],
]) {
  test(
    `the tenant that exhausts ${limit} loses its oldest files, and others keep storing`,
    {skip: cannotMount},
    async t => {
      const host = new Host(t);
      const out = await serveOnTmpfs(host, mountOptions, {config: daemonSection + TWO_TENANTS});
      const [small, large] = ['a.sock', 'b.sock'].map(socket => host.startProducer({socket}));
      await storeAll(small, range(10));
      await storeAll(large, range(400));
      await storeAll(small, range(60, 10));

      const [a, b] = [host.getTenant('a'), host.getTenant('b')];
      assert.deepEqual([a.rejected, a.evicted_files, b.rejected], [0, 0, 0]);
      await waitUntil(() => host.list(`${out}/b`).length === host.getTenant('b').files);
      assert.equal(host.list(`${out}/a`).length, 70);
      const fileCount = host.list(`${out}/b`).length;
      assert.ok(fileCount >= 110 && fileCount <= 180, `${fileCount} files remain`);
    },
  );
}

test('concurrent bursts on a small volume cause no rejection', {skip: cannotMount}, async t => {
  const host = new Host(t);
  const names = ['a', 'b', 'c', 'd', 'e'];
  const config = names.map(name => `[tenant ${name}]\nsocket = ${name}.sock\n`).join('');
  await serveOnTmpfs(host, 'size=4m', {config});
  const [small, ...large] = names.map(name => host.startProducer({socket: `${name}.sock`}));
  const flood = async producer => {
    for (let round = 0; round < 2; round++) {
      assert.equal(await producer.sendCommand('flood', 100, 400), 400);
      assert.equal(
        await producer.sendCommand('flush', 60_000),
        0,
        await producer.sendCommand('error'),
      );
    }
  };
  await Promise.all([storeAll(small, range(100)), ...large.map(flood)]);
  assert.deepEqual(
    names.map(name => host.getTenant(name).evicted_files > 0),
    [false, true, true, true, true],
  );
});

test('nothing is deleted when another program fills the volume', {skip: cannotMount}, async t => {
  const host = new Host(t);
  const out = await serveOnTmpfs(host, 'size=1m', {config: TWO_TENANTS});
  await storeAll(host.startProducer({socket: 'a.sock'}), [0]);
  const producer = host.startProducer({socket: 'b.sock'});
  await storeAll(producer, range(170));
  assert.throws(() => fs.writeFileSync(`${out}/filler`, Buffer.alloc(2 << 20)), /ENOSPC/);
  await waitUntil(
    async () =>
      (await producer.store(200)) !== 0 &&
      /min_free_disk/.test(await producer.sendCommand('error')),
  );

  fs.rmSync(`${out}/filler`);
  await waitUntil(async () => (await producer.store(201)) === 0);
  const tenant = host.getTenant('b');
  assert.deepEqual([tenant.evicted_files, host.list(`${out}/b`).length], [0, 171]);
  assert.equal(tenant.rejected_by_cause.disk, tenant.committed - 171);
});

test(
  "one tenant's backlog leaves space for the others, and is never evicted",
  {skip: cannotMount},
  async t => {
    const host = new Host(t);
    const server = await startReceiver(t, {respond: respondWithStatus(503)});
    const out = await serveOnTmpfs(host, 'size=1m', {
      config: `${TWO_TENANTS}export = ${server.url}`,
    });
    await storeAll(host.startProducer({socket: 'b.sock'}), range(300));
    await storeAll(host.startProducer({socket: 'a.sock'}), range(50));
    const [a, b] = [host.getTenant('a'), host.getTenant('b')];
    assert.deepEqual([a.files, a.evicted_files, b.evicted_files > 0], [50, 0, true]);
    assert.equal(host.list(`${out}/.spool`).length, 300 - b.unexported_by_cause.overflow);
  },
);

test(
  'a step of the wall clock neither expires files nor reorders them',
  {skip: isSanitized},
  async t => {
    const host = new Host(t);
    const source = `${root}/tests/storage/clock_step.c`;
    host.execChecked('cc', ['-shared', '-fPIC', source, '-o', 'clock_step.so']);
    const stepTo = days => host.write('step', String(days * DAY_SECONDS));
    const options = {
      config: '[defaults]\nmax_files = 10',
      env: {LD_PRELOAD: host.path('clock_step.so'), CLOCK_STEP_FILE: stepTo(0)},
    };
    await host.serve(options);
    const producer = host.startProducer();
    let markCount = 0;
    const storeAndExpectNewest = async () => {
      await storeAll(producer, range(4, markCount));
      markCount += 4;
      await waitUntil(
        () => host.getTenant().files <= 10 && host.getTenant().files === host.list('out').length,
      );
      const marks = host.readMarks();
      assert.ok(marks.length >= Math.min(markCount, 8));
      assert.deepEqual(
        [marks, host.getTenant().expired_files],
        [range(marks.length, markCount - marks.length), 0],
      );
    };
    for (const days of [0, 400, 0, -400, 0]) {
      stepTo(days);
      await storeAndExpectNewest();
    }
    for (const days of [400, 0]) {
      await host.stop();
      stepTo(days);
      await host.serve(options);
      await storeAndExpectNewest();
    }
  },
);

test('the files of a renamed tenant are reported, and never deleted', async t => {
  const host = new Host(t);
  await host.serve({config: TWO_TENANTS});
  await storeAll(host.startProducer({socket: 'a.sock'}), [1, 2]);
  await storeAll(host.startProducer({socket: 'b.sock'}), [3]);
  await storeAll(host.startProducer(), [4]);
  await host.stop();
  ageFiles(host, 'out', 100);
  host.write('out/notes/readme.txt', 'not a tenant');

  const config = `${TWO_TENANTS.replace('tenant a', 'tenant aa')}[tenant me]\nuid = ${process.getuid()}`;
  const daemon = await host.serve({config, args: ['--metrics', '0']});
  await waitUntil(() => host.getStats().orphans.length && host.getTenant('b').expired_files);
  assert.deepEqual(
    host.getStats().orphans.toSorted((left, right) => left.name.localeCompare(right.name)),
    [
      {type: 'tenant', name: 'a', disk_bytes: 8192, files: 2, expired_files: 0},
      {
        type: 'tenant',
        name: `uid-${process.getuid()}`,
        disk_bytes: 4096,
        files: 1,
        expired_files: 0,
      },
    ],
  );
  await waitUntil(() =>
    daemon.log.includes('the tenant directory a belongs to no configured tenant'),
  );
  assert.match(
    host.run('stats', '--socket', host.socket, '--detail').stdout,
    /^orphaned tenant a: 8192 bytes/m,
  );
  const metrics = await (await fetch(daemon.log.match(/http:\S+\/metrics/)[0])).text();
  assert.match(metrics, /^stackpipe_orphan_disk_bytes{type="tenant",name="a"} 8192$/m);
  assert.equal(host.getStats('a.sock').orphans, undefined);
  assert.deepEqual(host.readMarks(), [1, 2, 4]);
});

test('a second daemon on the same directory is refused with the pid of the first', async t => {
  const host = new Host(t);
  const server = await startReceiver(t);
  const exportArgs = ['--spool-dir', 'spool', '--export', server.url];
  const {pid} = await host.serve({args: exportArgs});
  for (const args of [['--out-dir', 'out'], exportArgs, ['--out-dir', 'other', ...exportArgs]])
    host.expectFailure(
      1,
      new RegExp(`in use by another daemon, with pid ${pid}\\b`),
      'serve',
      '--socket',
      'second.sock',
      ...args,
    );
  await storeAll(host.startProducer(), [1]);
});

test('a removed store and spool are created and locked again', async t => {
  const host = new Host(t);
  const server = await startReceiver(t);
  const {pid} = await host.serve({args: ['--export', server.url]});
  const producer = host.startProducer();
  for (const mark of [1, 2, 3]) {
    await storeAll(producer, [mark]);
    await waitUntil(() => host.getTenant().exported === mark && host.getTenant().files === 1);
    assert.deepEqual(host.readMarks(), [mark]);
    assert.equal(fs.statSync(host.path('out')).mode & 0o777, 0o711 & ~process.umask());
    host.expectFailure(
      1,
      new RegExp(`pid ${pid}\\b`),
      'serve',
      '--socket',
      's2',
      '--out-dir',
      'out',
    );
    fs.rmSync(host.path('out'), {recursive: true, maxRetries: 5});
  }
});

test('a spool file that is removed by hand stops counting against max_spool', async t => {
  const host = new Host(t);
  const server = await startReceiver(t, {respond: respondWithStatus(503)});
  await host.serve({config: '[defaults]\nmax_spool = 12K', args: ['--export', server.url]});
  const producer = host.startProducer();
  await storeAll(producer, range(4));
  assert.equal(host.getTenant().unexported_by_cause.overflow, 1);
  fs.rmSync(host.path(`out/.spool/${host.list('out/.spool').at(-1)}`));
  await waitUntil(() => host.getTenant().spool_bytes === 8192);
  await storeAll(producer, [4]);
  assert.deepEqual(
    [host.getTenant().unexported_by_cause.overflow, host.list('out/.spool').length],
    [1, 3],
  );
});

test('the spool of a removed destination is reported, and expires with max_age', async t => {
  const host = new Host(t);
  const server = await startReceiver(t, {respond: respondWithStatus(503)});
  const args = ['--export', `${server.url}/kept`];
  await host.serve({config: TWO_TENANTS, args: [...args, '--export', `${server.url}/removed`]});
  for (const socket of ['a.sock', 'b.sock']) await storeAll(host.startProducer({socket}), [1]);
  await host.stop();
  ageFiles(host, 'out/.spool', 40);

  const daemon = await host.serve({config: `${TWO_TENANTS}max_age = 50d`, args});
  await waitUntil(
    () => host.getStats().orphans.length && daemon.log.includes('no configured destination'),
  );
  const [{name, ...orphan}] = host.getStats().orphans;
  assert.deepEqual(orphan, {type: 'spool', disk_bytes: 4096, files: 1, expired_files: 1});
  assert.match(host.list(`out/.spool/v1/${name}`).join(), /^[^,]+@b@[^,]+$/);
  assert.equal(host.list('out/.spool').length, 3);
});

for (const worker of ['sp-volume', 'sp-retention']) {
  for (const signal of ['SIGKILL', 'SIGSTOP']) {
    test(`retention goes on after ${signal} to ${worker}`, async t => {
      const host = new Host(t);
      await host.serve({config: '[daemon]\nworker_timeout = 500ms\n[defaults]\nmax_files = 4'});
      await waitUntil(() => host.signalWorker(worker, signal));
      await storeAll(host.startProducer(), range(8));
      await waitUntil(() => host.getTenant().files <= 4 && host.daemon.log.includes(worker));
    });
  }
}

test('mistakes in the options and the configuration of serve are refused', t => {
  const host = new Host(t);
  const serve = ['serve', '--socket', 'socket', '--spool-dir', 'spool'];
  host.expectFailure(2, /--encoder needs --out-dir/, ...serve, '--encoder', 'x.so');
  host.write('typo.ini', Buffer.from('\ufeff[defaults]\r\nmax_age = 6M', 'utf16le'));
  host.expectFailure(
    1,
    /typo.ini: line 2: max_age .*minutes or months/,
    ...serve,
    '--config',
    'typo.ini',
  );
  assert.ok(!fs.existsSync(host.path('spool')));
});

test('a duration option with the unit M is refused as ambiguous', t => {
  const host = new Host(t);
  host.expectFailure(
    2,
    /--interval .*minutes or months.*"6M"/,
    'convert',
    'in',
    '--interval',
    '6M',
  );
});
