// Where names come from, and what damaged or forbidden files cost.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import {test} from 'node:test';
import {Sandbox, binary, createSeededRandom, defer} from '../../support/cli.js';
import {decodePprof} from '../../support/decode.js';
import {
  NOBODY,
  SCENARIOS,
  asNobody,
  asRoot,
  compileScenarios,
  countSamples,
  hasStack,
  profileCommand,
  sampling,
  shareSandbox,
  startRecorder,
  startWaiting,
} from './support.js';

const BUILD_ID = '00112233445566778899aabbccddeeff01234567';
const WITH_BUILD_ID = ['-g', `-Wl,--build-id=0x${BUILD_ID}`];
const SPIN = ['spin', 100];
const hasSource = ({stack}) =>
  stack.some(
    ({name, file, line}) => name === 'spin' && file.endsWith('programs/scenarios.c') && line > 0,
  );
const isUnnamed = ({stack}) => !stack.some(({name}) => name === 'spin');

function assertMost(profile, filter) {
  assert.ok(countSamples(profile) > 50, `only ${countSamples(profile)} samples`);
  assert.ok(countSamples(profile, filter) > 0.8 * countSamples(profile));
}

function assertUnnamed(profile) {
  assert.ok(countSamples(profile) > 50);
  assert.equal(countSamples(profile, isUnnamed), countSamples(profile));
}

// Moves the debug information of a new program `app` to app.debug.
function splitDebugFile(box, flags, objcopyFlags = ['--add-gnu-debuglink=app.debug']) {
  compileScenarios(box, 'app', ...flags);
  box.execChecked('objcopy', [
    '--only-keep-debug',
    '--compress-debug-sections',
    'app',
    'app.debug',
  ]);
  box.execChecked('objcopy', ['--strip-all', ...objcopyFlags, 'app']);
}

const inMountNamespace = script => ['unshare', '--mount', 'sh', '-ec', script];

test('a debug file is found by debuglink, and must match the build id or the CRC', sampling, t => {
  for (const flags of [WITH_BUILD_ID, ['-g', '-Wl,--build-id=none']]) {
    const box = new Sandbox(t);
    splitDebugFile(box, flags);
    assertMost(profileCommand(box, ['./app', ...SPIN]), hasSource);
    compileScenarios(box, 'app.debug', '-g', '-O1', '-Wl,--build-id');
    assertUnnamed(profileCommand(box, ['./app', ...SPIN]));
  }
});

test('DWARF that dwz has moved to a shared file is read', sampling, t => {
  const box = new Sandbox(t);
  for (const name of ['a', 'b']) compileScenarios(box, name, '-g', '-Wl,--build-id');
  box.execChecked('dwz', ['-m', 'shared.debug', '-r', 'a', 'b']);
  const profile = profileCommand(box, ['./a', 'libraries', 100, 'signal', 100]);
  assert.ok(countSamples(profile, hasSource) > 50);
  assert.ok(profile.message.function.some(({startLine}) => startLine > 0));
});

test('another mount namespace has its own binary and debug directory', asRoot, t => {
  const box = new Sandbox(t);
  splitDebugFile(box, WITH_BUILD_ID, []);
  box.write(`lib/.build-id/00/${BUILD_ID.slice(2)}.debug`, box.read('app.debug'));
  box.write('private/app', 'not the program');
  const script = `mount -t tmpfs none private; cp app private; mount --bind lib /usr/lib/debug
    private/app spin 100`;
  const profile = profileCommand(box, inMountNamespace(script));
  assert.ok(countSamples(profile, hasSource) > 70);
});

test('a binary that is deleted or replaced after it exits keeps its names', sampling, t => {
  const box = new Sandbox(t);
  fs.copyFileSync(SCENARIOS, box.path('app'));
  const profile = profileCommand(box, ['sh', '-c', './app spin 200; rm app; cp /bin/true app']);
  assertMost(profile, hasSource);
});

test('a binary that was deleted before the recording keeps its names', asNobody, async t => {
  for (const uid of [0, NOBODY]) {
    const box = new Sandbox(t);
    const options = {program: shareSandbox(box), uid, gid: uid};
    const app = await startWaiting(box, ['./scenarios', 'wait', 0, ...SPIN], {uid, gid: uid});
    fs.rmSync(box.path('scenarios'));
    const recorder = await startRecorder(box, ['--pid', app.pid, '--interval', '1ms'], options);
    await app.resume();
    assert.equal(await recorder.ended, 0, recorder.log);
    assertMost(decodePprof(box.path('profile.pb.gz')), hasSource);
  }
});

for (const flags of [['-fPIE', '-pie'], ['-no-pie']]) {
  test(`a stripped binary merges across runs, and pprof can name it ${flags}`, sampling, t => {
    const box = new Sandbox(t);
    fs.mkdirSync(box.path('symbols'));
    compileScenarios(box, 'symbols/app', ...WITH_BUILD_ID, ...flags);
    box.execChecked('strip', ['-o', 'app', 'symbols/app']);
    const [first, second] = [1, 2].map(() => {
      const profile = profileCommand(box, ['./app', ...SPIN]);
      assertUnnamed(profile);
      const {mapping, location} = profile.message;
      const {id} = mapping.find(({buildId}) => profile.text(buildId) === BUILD_ID);
      return new Set(location.filter(each => each.mappingId === id).map(each => each.address));
    });
    assert.ok(first.intersection(second).size >= 3);
    const {stdout} = box.execChecked('go', ['tool', 'pprof', '-top', 'symbols/app', 'out.pb.gz']);
    assert.match(stdout, /([89]\d\.\d+|100)% +spin\n/);
  });
}

test('a binary that is truncated or overwritten costs only its names', sampling, t => {
  const box = new Sandbox(t);
  for (const damage of ['truncate -s 100 app', 'cat /bin/sh >app']) {
    fs.copyFileSync(SCENARIOS, box.path('app'));
    assertUnnamed(profileCommand(box, ['sh', '-c', `./app spin 100; ${damage}`]));
  }
});

test('damaged debug information and section headers never cost the profile', sampling, t => {
  const box = new Sandbox(t);
  const original = fs.readFileSync(compileScenarios(box, 'app', '-g'));
  const {stdout} = box.execChecked('readelf', ['-SW', 'app']);
  const start = parseInt(/\.debug_\w+ +PROGBITS +\w+ (\w+)/.exec(stdout)[1], 16);
  const random = createSeededRandom(16);
  const names = Array.from({length: 24}, (_, i) => {
    const bytes = Buffer.from(original);
    for (let count = 1 << (i % 12); count--;)
      bytes[start + random.below(bytes.length - start)] = random.below(256);
    fs.chmodSync(box.write(`app${i}`, bytes), 0o755);
    return `./app${i}`;
  });
  const profile = profileCommand(box, [
    'sh',
    '-c',
    'for app; do $app spin 20; done',
    'sh',
    ...names,
  ]);
  const sampled = new Set(profile.samples.map(({labels}) => labels['process.executable.name']));
  assert.ok(names.every(name => sampled.has(name.slice(2))));
  assert.ok(countSamples(profile, hasSource) > 0);
});

// Runs generated code once after each step. A step gets the path of the process's perf map.
async function profileGeneratedCode(box, steps, {wrapper = [], getMapPath} = {}) {
  const scenarios = steps.flatMap(() => ['wait', 0, 'jit', 200, 'spin', 300]);
  const command = [binary, 'run', '--', ...wrapper, './scenarios', ...scenarios, 'wait', 0];
  shareSandbox(box);
  const run = await startWaiting(box, command);
  const map = getMapPath?.(run.scenarioPid) ?? `/tmp/perf-${run.scenarioPid}.map`;
  defer(box.t, () => fs.rmSync(map, {force: true}));
  for (const step of steps) {
    step(map);
    run.stdin.write('\n');
    await run.readLine();
  }
  await run.resume();
  return decodePprof(box.path('profile.pb.gz'));
}

const countGenerated = (profile, name) =>
  countSamples(profile, hasStack(new RegExp(`^_start;.*;main;run_generated_code;${name}$`)));

test('a reused address in a perf map has the name that it had when sampled', sampling, async t => {
  const profile = await profileGeneratedCode(new Sandbox(t), [
    map =>
      fs.writeFileSync(map, '\ufeff10000000 20 stale\r\n\r\nnot a line\n0x10000000 0x20 first\r\n'),
    map => fs.appendFileSync(map, 'ffffffffffffffff 10 wraps\n10000000 20 second\n1000'),
  ]);
  assert.ok(countGenerated(profile, 'first') > 100);
  assert.ok(countGenerated(profile, 'second') > 100);
  assert.equal(countSamples(profile, 'stale'), 0);
});

test("a perf map is read from the process's own /tmp, by its own pid", asRoot, async t => {
  const box = new Sandbox(t, '/var/tmp');
  fs.mkdirSync(box.path('tmp'));
  const script = 'mount --bind tmp /tmp; exec "$@"';
  const profile = await profileGeneratedCode(
    box,
    [map => fs.writeFileSync(map, '10000000 20 f\n')],
    {
      wrapper: ['unshare', '--pid', '--fork', '--mount', 'sh', '-ec', script, 'sh'],
      getMapPath: pid => box.path(`tmp/perf-${pid}.map`),
    },
  );
  assert.ok(countGenerated(profile, 'f') > 100);
});

test(
  'a perf map that is a link, a FIFO, stale or from another user is not read',
  asRoot,
  async t => {
    const write = map => fs.writeFileSync(map, '10000000 20 secret\n');
    for (const step of [
      (map, box) => (write(box.path('target')), fs.symlinkSync(box.path('target'), map)),
      (map, box) => box.execChecked('mkfifo', [map]),
      map => (write(map), fs.utimesSync(map, 1e9, 1e9)),
      map => (write(map), fs.chownSync(map, 1234, 1234)),
    ]) {
      const box = new Sandbox(t);
      const profile = await profileGeneratedCode(box, [map => step(map, box)]);
      assert.ok(countGenerated(profile, '\\[jit\\]') > 100);
    }
  },
);

test('a root sampler reads only the debug files that each process can read', asRoot, t => {
  const box = new Sandbox(t);
  shareSandbox(box);
  splitDebugFile(box, WITH_BUILD_ID);
  fs.chownSync(box.path('app.debug'), 0, 4321);
  fs.chmodSync(box.path('app.debug'), 0o640);
  const script = `./app spin 100
    setpriv --reuid ${NOBODY} --regid ${NOBODY} --clear-groups ./app signal 100
    setpriv --reuid ${NOBODY} --regid ${NOBODY} --groups 4321 ./app thread 100`;
  const profile = profileCommand(box, ['sh', '-ec', script]);
  assert.ok(countSamples(profile, hasStack(/main;spin/)) > 70);
  assert.ok(countSamples(profile, 'run_thread') > 70);
  assert.equal(countSamples(profile, 'handle_signal'), 0);
  assert.ok(countSamples(profile, isUnnamed) > 70);
});
