// `stackpipe record`. Every test samples only processes that it started.
import assert from 'node:assert/strict';
import {test} from 'node:test';
import {Sandbox, binary, getFixturePath, waitUntil} from '../../support/cli.js';
import {Host} from '../../support/daemon.js';
import {decodeOtlp, decodePprof} from '../../support/decode.js';
import {
  NOBODY,
  SCENARIOS,
  asNobody,
  asRoot,
  countSamples,
  createCgroup,
  getNames,
  hasStack,
  inCgroup,
  sampling,
  shareSandbox,
  startRecorder,
  startWaiting,
} from './support.js';

const FAST = ['--interval', '1ms'];
const CONTAINER_ID = 'c0ffee'.repeat(10) + '0123';
const runToExit = (box, [command, ...args], options) => box.execChecked(command, args, options);

// The stored profiles of a tenant's service, merged into one list of samples.
function readStored(host, directory) {
  const files = host.list(`out/${directory}`).filter(name => name.endsWith('.pb.gz'));
  const profiles = files.map(name => decodePprof(host.path(`out/${directory}/${name}`)));
  return {fileCount: files.length, samples: profiles.flatMap(profile => profile.samples)};
}

test('--pid attaches to a process, follows it, and ends when it exits', sampling, async t => {
  const box = new Sandbox(t);
  const app = await startWaiting(box, [
    SCENARIOS,
    'wait',
    0,
    'spin',
    100,
    'thread',
    100,
    'fork',
    100,
  ]);
  const recorder = await startRecorder(box, ['--pid', app.pid, ...FAST, '-o', 'a.pb.gz']);
  await app.resume();
  assert.equal(await recorder.ended, 0, recorder.log);
  const profile = decodePprof(box.path('a.pb.gz'));
  for (const stack of [/^_start;.*;main;spin(;|$)/, /run_thread;spin/, /spin_in_child;spin/])
    assert.ok(countSamples(profile, hasStack(stack)) > 70, String(stack));
});

test('--pid samples a thread that already runs, for --duration', sampling, async t => {
  const box = new Sandbox(t);
  const app = await startWaiting(box, [SCENARIOS, 'wait', 0, 'thread', 1e6]);
  app.stdin.write('\n');
  await waitUntil(() =>
    box.list(`/proc/${app.pid}/task`).some(name => !name.startsWith(`${app.pid}/`)),
  );
  box.run(
    'record',
    '--pid',
    app.pid,
    '--duration',
    '500ms',
    ...FAST,
    '-o',
    'a.pb.gz',
    '-o',
    'a.otlp',
  );
  const profile = decodePprof(box.path('a.pb.gz'));
  const sample = profile.samples.find(each => getNames(each).includes('run_thread'));
  assert.equal(sample.labels['thread.name'], 'second-thread');
  const {resource} = decodeOtlp(box.path('a.otlp'))[0];
  assert.equal(resource['service.name'], 'scenarios');
  assert.equal(Number(resource['process.pid']), app.pid);
});

test('--cgroup samples the processes in the cgroup and no others', inCgroup, async t => {
  const box = new Sandbox(t);
  const cgroup = createCgroup(box);
  const early = await startWaiting(box, cgroup.wrap(SCENARIOS, 'wait', 0, 'thread', 100));
  const recorder = await startRecorder(box, ['--cgroup', cgroup.directory, ...FAST]);
  await early.resume();
  runToExit(box, cgroup.wrap(SCENARIOS, 'signal', 100));
  runToExit(box, [SCENARIOS, 'fork', 100]);
  await recorder.stop();
  const profile = decodePprof(box.path('profile.pb.gz'));
  assert.ok(countSamples(profile, 'run_thread') > 70);
  assert.ok(countSamples(profile, 'handle_signal') > 70);
  assert.equal(countSamples(profile, 'spin_in_child'), 0);
});

// The filter denies host-wide events, so this passes only if the library has confined them.
test('--all samples with host-wide events, here confined to a cgroup', inCgroup, async t => {
  const box = new Sandbox(t);
  const cgroup = createCgroup(box);
  const wrapper = [getFixturePath('restrict'), 'host'];
  const unconfined = box.exec(wrapper[0], ['host', binary, 'record', '--all']);
  assert.match(unconfined.stderr, /perf_event_open is denied/);
  const env = {
    LD_PRELOAD: getFixturePath('libconfine.so'),
    ASAN_OPTIONS: 'verify_asan_link_order=0',
    CONFINE_CGROUP: cgroup.directory,
  };
  const recorder = await startRecorder(box, ['--all', ...FAST], {wrapper, env});
  runToExit(box, cgroup.wrap(SCENARIOS, 'spawn', 200));
  await recorder.stop();
  const profile = decodePprof(box.path('profile.pb.gz'));
  assert.ok(countSamples(profile, hasStack(/^_start;.*;main;spin/)) > 20);
  assert.ok(new Set(profile.samples.map(({labels}) => labels['process.pid'])).size > 50);
});

test("each process's profiles go to the tenant of its uid, once a period", inCgroup, async t => {
  const host = new Host(t);
  shareSandbox(host);
  await host.serve({config: '[tenant shop]\nuid = 1234\n', args: ['--format', 'pprof,otlp']});
  const cgroup = createCgroup(host, `-docker-${CONTAINER_ID}.scope`);
  const target = ['--cgroup', cgroup.directory, '--socket', host.socket];
  const recorder = await startRecorder(host, [...target, ...FAST, '--period', '200ms']);

  const setUser = ['setpriv', '--reuid', 1234, '--regid', 1234, '--clear-groups'];
  const env = {OTEL_SERVICE_NAME: 'cart', OTEL_RESOURCE_ATTRIBUTES: 'service.version=1.2,team=a'};
  const app = await startWaiting(
    host,
    cgroup.wrap(...setUser, './scenarios', 'wait', 0, 'signal', 500),
    {env},
  );
  await app.resume();
  await waitUntil(() => readStored(host, 'shop/cart').fileCount > 0);
  runToExit(host, cgroup.wrap('./scenarios', 'fork', 100, 'user', NOBODY, 'thread', 1500));
  await recorder.stop();
  await host.stop();

  const cart = readStored(host, 'shop/cart');
  assert.ok(cart.fileCount >= 2);
  assert.ok(countSamples(cart, 'handle_signal') > 350);
  assert.equal(countSamples(cart, 'run_thread'), 0);
  assert.ok(countSamples(readStored(host, 'uid-0/scenarios'), 'spin_in_child') > 70);
  assert.ok(countSamples(readStored(host, `uid-${NOBODY}/scenarios`), 'run_thread') > 300);
  assert.equal(countSamples(readStored(host, 'uid-0'), 'handle_signal'), 0);

  const name = host.list('out/shop/cart').findLast(each => each.endsWith('.otlp'));
  const {resource} = decodeOtlp(host.path(`out/shop/cart/${name}`))[0];
  assert.equal(Number(resource['process.pid']), app.pid);
  assert.deepEqual(
    ['service.name', 'service.version', 'team', 'container.id'].map(key => resource[key]),
    ['cart', '1.2', 'a', CONTAINER_ID],
  );
});

test(
  'profiles are held until the daemon starts, also those of unnamed threads',
  sampling,
  async t => {
    const host = new Host(t);
    const app = await startWaiting(host, [
      SCENARIOS,
      'wait',
      0,
      'unnamed',
      0,
      'spin',
      200,
      'wait',
      0,
    ]);
    const args = ['--pid', app.pid, '--socket', host.socket, '--period', '100ms', ...FAST];
    const recorder = await startRecorder(host, args);
    app.stdin.write('\n');
    await app.readLine();
    await waitUntil(() => recorder.log.includes('no daemon at'));
    await host.serve();
    await recorder.stop();
    assert.ok(countSamples(readStored(host, `uid-${process.getuid()}/scenarios`), 'spin') > 140);
  },
);

test('the daemon takes a uid only from root or a configured recorder', asRoot, async t => {
  // The recorder has the privileges to sample and to read files, but it is not root.
  const capabilities = '+perfmon,+sys_ptrace,+setuid,+setgid,+dac_read_search';
  const wrapper = ['setpriv', '--reuid', 4000, '--regid', 4000, '--clear-groups'];
  wrapper.push('--inh-caps', capabilities, '--ambient-caps', capabilities);
  for (const config of ['', '[daemon]\nrecorder = 4000\n']) {
    const host = new Host(t);
    const program = shareSandbox(host);
    await host.serve({config});
    const command = ['./scenarios', 'wait', 0, 'spin', 100];
    const app = await startWaiting(host, command, {uid: NOBODY, gid: NOBODY});
    const args = [
      '--pid',
      app.pid,
      '--socket',
      host.socket,
      '--timeout',
      config ? '60s' : '500ms',
      ...FAST,
    ];
    const recorder = await startRecorder(host, args, {wrapper, program});
    await app.resume();
    assert.equal(await recorder.ended, config ? 0 : 1, recorder.log);
    await host.stop();
    const stored = readStored(host, `uid-${NOBODY}`);
    assert.ok(config ? countSamples(stored, 'spin') > 70 : !stored.fileCount);
    if (!config)
      assert.match(recorder.log, /uid 4000 may not send profiles for uid 65534.*recorder/);
  }
});

test('a refusal names the setting or the capability that is missing', asNobody, async t => {
  const box = new Sandbox(t);
  const program = shareSandbox(box);
  const record = (...args) => box.exec(program, ['record', ...args], {uid: NOBODY, gid: NOBODY});
  const app = await startWaiting(box, [SCENARIOS, 'wait', 0]);
  assert.match(record('--pid', app.pid).stderr, /another user.*CAP_PERFMON and CAP_SYS_PTRACE/);
  if (!inCgroup.skip && Number(box.read('/proc/sys/kernel/perf_event_paranoid', 'utf8')) > 0) {
    const {stderr, status} = record('--cgroup', createCgroup(box).directory);
    assert.match(
      stderr,
      /kernel\.perf_event_paranoid is \d; set it to 0 or lower, or grant CAP_PERFMON/,
    );
    assert.equal(status, 1);
  }
});

test('wrong usage and missing targets are reported', sampling, t => {
  const box = new Sandbox(t);
  box.expectFailure(2, /exactly one of --pid, --cgroup and --all/, 'record');
  box.expectFailure(2, /exactly one of/, 'record', '--pid', 99999999, '--cgroup', box.dir);
  box.expectFailure(2, /-o .* --socket/, 'record', '--pid', 99999999, '-o', 'a', '--socket', 'b');
  box.expectFailure(2, /--interval .* 50us/, 'record', '--pid', 99999999, '--interval', '1us');
  box.expectFailure(1, /process 99999999 does not exist/, 'record', '--pid', 99999999);
  box.expectFailure(1, /cannot open cgroup missing/, 'record', '--cgroup', 'missing');
  box.expectFailure(1, /is not a cgroup|perf_event_paranoid/, 'record', '--cgroup', box.dir);
  assert.deepEqual(box.list(), []);
});
