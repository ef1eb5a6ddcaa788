// The daemon's guarantees when processes are killed or send invalid data. SOAK_KILLS lengthens the soak.
import assert from 'node:assert/strict';
import {spawnSync} from 'node:child_process';
import fs from 'node:fs';
import test from 'node:test';
import {setTimeout as sleep} from 'node:timers/promises';
import {waitUntil, getFixturePath, createSeededRandom} from '../support/cli.js';
import {Host, range} from '../support/daemon.js';

const RESULT_REJECTED = -121;
const RESULT_BUFFERED = 1;
const TWO_FORMAT_ARGS = ['--format', 'pprof,otlp'];

function assertBothFormats(host) {
  const listStems = extension =>
    host
      .list('out')
      .filter(name => name.endsWith(extension))
      .map(name => name.slice(0, -extension.length));
  assert.deepEqual(listStems('.otlp'), listStems('.pb.gz'));
  assert.equal(host.list('out').length, 2 * listStems('.otlp').length);
}

for (const [victim, wrapper] of [
  ['sp-normalizer', []],
  ['sp-pprof', []],
  ['sp-otlp', [getFixturePath('without-io-uring')]],
  ['stackpipe', []],
]) {
  test(`kill -9 of ${victim} at each step stores every profile once`, async t => {
    let step = 1;
    for (let isFaultReached = true; isFaultReached; step++) {
      const host = new Host(t);
      const fault = host.injectFault('kill', victim, step);
      const daemon = await host.serve({args: TWO_FORMAT_ARGS, env: fault.env, wrapper});
      const replaced = daemon.ended.then(
        exitStatus =>
          exitStatus === 'SIGKILL' && !host.isDone && host.serve({args: TWO_FORMAT_ARGS}),
      );
      const producer = host.startProducer();
      for (const mark of [1, 2]) assert.equal(await producer.store(mark), 0, `step ${step}`);
      isFaultReached = fault.happened();
      assert.deepEqual(host.readMarks(), [1, 2], `step ${step}`);
      assertBothFormats(host);
      host.isDone = true;
      daemon.kill('SIGKILL');
      producer.kill('SIGKILL');
      await replaced;
    }
    assert.ok(step > 8);
  });
}

test('kill -9 of a producer at each step loses nothing that it committed', async t => {
  const host = new Host(t);
  await host.serve();
  const committed = [];
  for (let step = 1, isFaultReached = true; isFaultReached; step++) {
    const fault = host.injectFault('kill', 'test-producer', step);
    const producer = host.startProducer({env: fault.env});
    if ((await producer.sendCommand('commit', step, 100)) === 0) committed.push(step);
    await producer.sendCommand('flush', 60_000);
    isFaultReached = fault.happened();
  }
  const uncommitted = host.startProducer();
  await uncommitted.sendCommand('begin', 999, 100);
  uncommitted.kill('SIGKILL');
  await host.stop();
  const stored = host.readMarks();
  assert.ok(
    committed.length > 1 && committed.every(mark => stored.includes(mark)) && !stored.includes(999),
  );
});

test('a soak with seeded kills stores every committed profile once', async t => {
  const host = new Host(t);
  const random = createSeededRandom(Number(process.env.SOAK_SEED ?? 1));
  await host.serve({args: TWO_FORMAT_ARGS});
  const committed = [];
  const outputReaders = [];
  const startProducer = () => {
    const producer = host.startProducer();
    producer.stdin.write(`stream ${outputReaders.length * 1e6} 5000\n`);
    outputReaders.push(
      (async () => {
        for await (const line of producer.lines) committed.push(Number(line));
      })(),
    );
    return producer;
  };
  const producers = range(3).map(startProducer);
  const deadline = Date.now() + 60_000;
  for (
    let kills = 0;
    kills < Number(process.env.SOAK_KILLS ?? 100) ||
    (committed.length <= 20 && Date.now() < deadline);
    await sleep(random.below(25))
  ) {
    for (const victim of random.times(3, () =>
      random.pick([
        0,
        1,
        2,
        'sp-normalizer',
        'sp-pprof',
        'sp-otlp',
        'sp-normalizer.2',
        'sp-otlp.2',
      ]),
    )) {
      if (typeof victim === 'string') {
        kills += host.signalWorker(victim, 'SIGKILL');
      } else {
        kills += producers[victim].kill('SIGKILL');
        producers[victim] = startProducer();
      }
    }
  }
  producers.forEach(producer => producer.kill('SIGKILL'));
  await Promise.all(outputReaders);
  const tenant = await waitUntil(() => !host.getTenant().connections && host.getTenant());
  await host.stop();

  const stored = new Set(host.readMarks());
  assert.deepEqual(
    committed.filter(mark => !stored.has(mark)),
    [],
  );
  assert.deepEqual([tenant.stored, tenant.rejected, committed.length > 20], [stored.size, 0, true]);
  assertBothFormats(host);
  t.diagnostic(`${stored.size} profiles stored, with ${tenant.restarts} replays`);
});

test('live producers lose nothing to a daemon that is killed, or is not there yet', async t => {
  const host = new Host(t);
  const producer = host.startProducer();
  assert.equal(await producer.sendCommand('commit', 1, 100), RESULT_BUFFERED);
  await host.serve();
  assert.equal(await producer.store(2), 0);
  await waitUntil(() => host.signalWorker('sp-pprof', 'SIGSTOP'));
  assert.equal(await producer.sendCommand('commit', 3, 100), 0);
  host.daemon.kill('SIGKILL');
  await host.daemon.ended;
  assert.equal(await producer.sendCommand('commit', 4, 100), RESULT_BUFFERED);
  await host.serve();
  assert.equal(await producer.sendCommand('flush', 60_000), 0);
  assert.deepEqual(host.readMarks(), [1, 2, 3, 4]);
});

test('a producer that writes garbage, rewrites, stalls or floods harms only itself', async t => {
  const host = new Host(t);
  await host.serve({config: '[tenant bad]\nsocket = bad.sock\n[tenant good]\nsocket = good.sock'});
  const runInvalidProducer = (...command) =>
    host.startProducer({socket: 'bad.sock'}).sendCommand(...command);
  await runInvalidProducer('begin', 1, 1000);
  const invalidResults = Promise.all([
    runInvalidProducer('garbage', 1, 300),
    runInvalidProducer('rewrite', 2, 40),
    runInvalidProducer('flood', 20_000, 100),
  ]);
  const good = host.startProducer({socket: 'good.sock'});
  for (const mark of range(30)) assert.equal(await good.store(mark), 0);
  assert.deepEqual((await invalidResults).slice(0, 2), [300, 40]);
  await waitUntil(() => !host.getTenant('bad').in_flight);
  assert.deepEqual(host.readMarks('out/good'), range(30));
  assert.ok(host.getTenant('bad').rejected_by_cause.invalid > 100);
  assert.deepEqual(
    host.getStats().workers.map(worker => worker.restarts),
    [0, 0],
  );
});

test("a quiet tenant does not wait for another's backlog", async t => {
  const host = new Host(t);
  // A second pipeline would store the quiet tenant's profile without its being queued.
  await host.serve({config: '[daemon]\nmax_pipelines = 1\n[tenant busy]\nsocket = busy.sock'});
  await waitUntil(() => host.signalWorker('sp-normalizer', 'SIGSTOP'));
  const [busy, quiet] = [host.startProducer({socket: 'busy.sock'}), host.startProducer()];
  await busy.sendCommand('flood', 30_000, 60);
  await quiet.sendCommand('commit', 1, 100);
  await waitUntil(() => host.getTenant().in_flight);
  host.signalWorker('sp-normalizer', 'SIGCONT');
  await host.stop();
  const order = host
    .list('out')
    .map(name => [fs.statSync(host.path(`out/${name}`)).mtimeMs, name])
    .sort(([a], [b]) => a - b);
  assert.ok(order.findIndex(([, name]) => name.startsWith('uid-')) < 15 && order.length === 61);
});

test('only a profile that is over its CPU budget when alone is rejected', async t => {
  const host = new Host(t);
  await host.serve({config: '[daemon]\ncpu_budget = 40ms'});
  const [heavy, light] = [host.startProducer({service: 'heavy'}), host.startProducer()];
  const heavyResult = heavy.store(0, 2_000_000);
  await waitUntil(() => host.getTenant().committed);
  for (const mark of range(10)) assert.equal(await light.store(mark), 0);
  assert.equal(await heavyResult, RESULT_REJECTED);
  assert.match(await heavy.sendCommand('error'), /CPU budget/);
  assert.deepEqual([host.readMarks(), host.getTenant().rejected_by_cause.crash], [range(10), 1]);
});

test('a plug-in that crashes or hangs is restarted and its losses are counted', async t => {
  const host = new Host(t);
  await host.serve({
    config: '[daemon]\nplugin_timeout = 2s',
    args: ['--encoder', getFixturePath('libcrashing-encoder.so')],
  });
  const producer = host.startProducer();
  for (const mark of range(5, 12)) assert.equal(await producer.store(mark), 0);
  assert.deepEqual(host.readMarks(), range(5, 12));
  const readPluginFiles = () =>
    host
      .list('out')
      .filter(name => name.endsWith('.crashing'))
      .map(name => host.read(`out/${name}`, 'utf8'));
  await waitUntil(() => readPluginFiles().length === 3);
  assert.deepEqual(readPluginFiles(), ['mark-12', 'mark-15', 'mark-16']);
  assert.deepEqual(
    [host.getTenant().plugin_losses, host.getStats().workers.map(worker => worker.restarts)],
    [2, [0, 2, 0]],
  );
});

const canMount =
  spawnSync('unshare', ['-rm', 'mount', '-t', 'tmpfs', 'small', '/mnt']).status === 0;

for (const reserve of ['0', '64K']) {
  test(
    `a full disk is counted and recovers by itself, with ${reserve} reserved`,
    {skip: !canMount},
    async t => {
      const host = new Host(t);
      fs.mkdirSync(host.path('out'));
      const wrapper = [
        'unshare',
        '-rm',
        'sh',
        '-c',
        'mount -t tmpfs -o size=1m small out && exec "$@"',
        '-',
      ];
      const {pid} = await host.serve({wrapper, config: `[daemon]\nmin_free_disk = ${reserve}`});
      const out = `/proc/${pid}/cwd/out`;
      assert.throws(() => fs.writeFileSync(`${out}/filler`, Buffer.alloc(2 << 20)), /ENOSPC/);
      const producer = host.startProducer();
      assert.equal(await producer.store(1), RESULT_REJECTED);
      assert.match(
        await producer.sendCommand('error'),
        reserve === '0' ? /No space left/ : /min_free_disk/,
      );
      fs.rmSync(`${out}/filler`);
      await waitUntil(async () => (await producer.store(2)) === 0);
      const [tenant] = host.getStats().tenants;
      assert.deepEqual(
        [host.readMarks(out), tenant.rejected_by_cause.disk],
        [[2], tenant.committed - 1],
      );
    },
  );
}
