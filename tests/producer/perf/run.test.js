// `stackpipe run` with the native sampler: what it follows, and how it chooses a sampler.
import assert from 'node:assert/strict';
import {test} from 'node:test';
import {Sandbox, binary, getFixturePath, listChildren} from '../../support/cli.js';
import {decodeOtlp, decodePprof} from '../../support/decode.js';
import {getNodeCommand} from '../../support/profilers.js';
import {
  NOBODY,
  SCENARIOS,
  asNobody,
  asRoot,
  countSamples,
  getNames,
  hasStack,
  profileCommand,
  sampling,
  shareSandbox,
  startWaiting,
} from './support.js';

const DENIED = [getFixturePath('restrict'), ['all', binary]];
const runDenied = (box, ...args) => box.exec(DENIED[0], [...DENIED[1], 'run', ...args]);

function assertAbout(actual, expected) {
  assert.ok(actual > 0.7 * expected && actual < 1.3 * expected, `${actual} is not ${expected}`);
}

test('threads, forks and execs are followed, and a sample is one interval', sampling, t => {
  const box = new Sandbox(t);
  const script = '"$0" thread 100 fork 200; exec "$0" spin 300';
  const profile = profileCommand(box, ['sh', '-c', script, SCENARIOS]);
  assert.deepEqual(profile.types, ['samples', 'cpu']);
  assert.ok(profile.samples.every(({values}) => values[1] === values[0] * 1_000_000n));
  assertAbout(countSamples(profile, hasStack(/start_thread;run_thread;spin/)), 100);
  assertAbout(countSamples(profile, hasStack(/^_start;.*;main;spin_in_child;spin/)), 200);
  assertAbout(countSamples(profile, hasStack(/^_start;.*;main;spin(;|$)/)), 300);

  const spinning = profile.samples.filter(sample => getNames(sample).includes('spin'));
  assert.equal(new Set(spinning.map(({labels}) => labels['process.pid'])).size, 3);
  const {labels} = spinning.find(sample => getNames(sample).includes('run_thread'));
  assert.equal(labels['thread.name'], 'second-thread');
  assert.equal(labels['process.executable.name'], 'scenarios');
  assert.notEqual(labels['thread.id'], labels['process.pid']);
});

test('stacks pass through signal handlers, the C library, the PLT and the vDSO', sampling, t => {
  const profile = profileCommand(new Sandbox(t), [SCENARIOS, 'signal', 100, 'libraries', 500]);
  assertAbout(countSamples(profile, hasStack(/main;spin_in_handler;.*;handle_signal;spin/)), 100);
  assert.ok(countSamples(profile, hasStack(/call_libraries;.*qsort.*;compare_numbers$/)) > 0);
  assert.ok(profile.message.mapping.some(({filename}) => profile.text(filename) === '[vdso]'));
  assert.ok(countSamples(profile, '[truncated]') <= 0.01 * countSamples(profile));
});

test('a stack that is deeper than its copy is marked and counted', sampling, t => {
  const profile = profileCommand(new Sandbox(t), [SCENARIOS, 'deep', 100]);
  assertAbout(countSamples(profile, hasStack(/^\[truncated\];(recurse;){20,}spin/)), 100);
  assert.match(profile.stderr, new RegExp(`; ${countSamples(profile, '[truncated]')} truncated`));
});

test('kernel frames have names and no addresses', asRoot, t => {
  const profile = profileCommand(new Sandbox(t), [SCENARIOS, 'kernel', 300]);
  assert.ok(countSamples(profile, hasStack(/call_kernel;.*(do_syscall_64|el0_svc)/)) > 0);
  const {mapping, location} = profile.message;
  const kernel = mapping.find(({filename}) => profile.text(filename) === '[kernel.kallsyms]');
  const frames = location.filter(({mappingId}) => mappingId === kernel.id);
  assert.deepEqual([...new Set(frames.map(({address}) => Number(address)))], [0]);
});

test('an unprivileged user samples their own command', asNobody, t => {
  const box = new Sandbox(t);
  const options = {program: shareSandbox(box), uid: NOBODY, gid: NOBODY};
  const flags = ['--sampler', 'native'];
  const profile = profileCommand(box, ['./scenarios', 'thread', 200], {flags, ...options});
  assertAbout(countSamples(profile, hasStack(/run_thread;spin/)), 200);
});

test('samples that do not fit the buffer are counted in the summary', sampling, async t => {
  const box = new Sandbox(t);
  const scenarios = ['wait', 0, 'spin', 1000, 'wait', 0];
  const run = await startWaiting(box, [binary, 'run', '--', SCENARIOS, ...scenarios]);
  const sampler = listChildren(run.pid).get('sp-sampler');
  process.kill(sampler, 'SIGSTOP');
  run.stdin.write('\n');
  await run.readLine();
  process.kill(sampler, 'SIGCONT');
  await run.resume();
  const lost = Number(/lost ([\d,]+) samples/.exec(run.log)[1].replace(',', ''));
  assert.ok(lost > 100, run.log);
  assertAbout(lost + countSamples(decodePprof(box.path('profile.pb.gz'))), 1000);
});

test('--interval, --service, --label and --sample-per-context apply', sampling, t => {
  const box = new Sandbox(t);
  const flags = ['--interval', '5ms', '--service', 'shop', '--label', 'build=7'];
  box.run(
    'run',
    ...flags,
    '--sample-per-context',
    '-o',
    'a.otlp',
    '-o',
    'a.pb.gz',
    SCENARIOS,
    'spin',
    300,
  );
  const profile = decodePprof(box.path('a.pb.gz'));
  assertAbout(countSamples(profile), 60);
  assert.ok(profile.samples.every(({labels}) => labels.build === '7'));
  const [{resource, samples}] = decodeOtlp(box.path('a.otlp'));
  assert.equal(resource['service.name'], 'shop');
  assert.equal(new Set(samples.map(sample => sample.time)).size, countSamples(profile));
});

test('the exit status is that of the command, even with no samples', sampling, t => {
  const box = new Sandbox(t);
  assert.equal(box.exec(binary, ['run', 'sh', '-c', '"$0" spin 20; exit 7', SCENARIOS]).status, 7);
  assert.ok(countSamples(decodePprof(box.path('profile.pb.gz')), 'spin') > 0);
  assert.match(box.run('run', '--interval', '10s', 'true').stderr, /no samples; wrote/);
  assert.equal(countSamples(decodePprof(box.path('profile.pb.gz'))), 0);
});

test('auto keeps V8 profiles in the named output, and puts the others beside it', sampling, t => {
  const box = new Sandbox(t);
  const script = `child_process.execFileSync(${JSON.stringify(SCENARIOS)}, ['spin', '200']);
    for (const end = Date.now() + 100; Date.now() < end; );`;
  const profile = profileCommand(box, [process.execPath, '-e', script]);
  assert.deepEqual(profile.types.slice(0, 2), ['sample', 'wall']);
  const native = decodePprof(box.path('out.native.pb.gz'));
  assertAbout(countSamples(native, 'spin'), 200);
  assert.ok(native.samples.every(({labels}) => labels['process.executable.name'] === 'scenarios'));
});

test('auto writes only the named output for Node alone, and v8 never samples natively', t => {
  const box = new Sandbox(t);
  profileCommand(box, getNodeCommand({iterations: 10}));
  assert.deepEqual(box.list(), ['out.pb.gz']);
  box.expectFailure(1, /started no Node process/, 'run', '--sampler', 'v8', SCENARIOS, 'spin', 20);
});

test('where perf_event_open is denied, Node works and other commands get the cause', t => {
  const box = new Sandbox(t);
  const node = runDenied(box, ...getNodeCommand({iterations: 10}));
  assert.equal(node.status, 0, node.stderr);
  assert.doesNotMatch(node.stderr, /perf_event/);

  const other = runDenied(box, 'touch', 'ran');
  assert.match(other.stderr, /perf_event_open is denied .* seccomp filter.*CAP_PERFMON/);
  assert.equal(other.status, 1);
  const native = runDenied(box, '--sampler', 'native', 'touch', 'never');
  assert.match(native.stderr, /perf_event_open is denied/);
  assert.equal(native.status, 1);
  assert.deepEqual(box.list(), ['profile.pb.gz', 'ran']);
});

test('the command itself does not load the libraries of the native sampler', t => {
  const {stdout} = new Sandbox(t).execChecked('readelf', ['-d', binary]);
  assert.match(stdout, /libc\.so/);
  assert.doesNotMatch(stdout, /libdw|libelf/);
});
