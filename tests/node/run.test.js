// `stackpipe run` on real Node programs.
import assert from 'node:assert/strict';
import {once} from 'node:events';
import fs from 'node:fs';
import test from 'node:test';
import esbuild from 'esbuild';
import work from '../programs/work.cjs';
import {captureTime} from '../support/capture.js';
import {binary} from '../support/cli.js';
import {decodeOtlp, decodePprof, sumValues} from '../support/decode.js';
import {
  countSamples,
  createNodeHost,
  readRunOutput,
  testEachNode,
  within,
} from '../support/node.js';
import {serializeWithReference} from '../support/trees.js';

const PHASES = ['spinLong', 'spinShort', 'block'];

function computePercentages(getValue) {
  const sum = PHASES.reduce((partial, name) => partial + getValue(name), 0);
  return PHASES.map(name => (100 * getValue(name)) / sum);
}

// For each phase, the sampled percentage minus the measured one.
function computeErrors(profile, measured, type) {
  const expected = computePercentages(name => measured[type][name]);
  return computePercentages(name => sumValues(profile, type, within(name))).map(
    (actual, index) => actual - expected[index],
  );
}

const assertWithinFivePoints = (actual, expected) =>
  assert.ok(
    actual.every((value, index) => Math.abs(value - expected[index]) <= 5),
    `${actual} differs from ${expected}`,
  );

// A thread that waits for a core takes no samples, so under overload only CPU time is accurate.
const getComparableTypes = (...measurements) =>
  measurements.some(({wall, cpu}) => wall.spinLong * 1e6 > 1.1 * cpu.spinLong)
    ? ['cpu']
    : ['wall', 'cpu'];

testEachNode('wall and CPU shares match a measurement and the reference', async (host, node) => {
  const script = 'console.log(JSON.stringify(require("./work.cjs").measurePhases()))';
  const options = ['--period', '300ms', '--sample-per-context', '-o', 'out.otlp'];
  const startNanos = BigInt(Date.now()) * 1_000_000n;
  const measured = JSON.parse(host.run('run', ...options, '--', node, '-e', script).stdout);
  const endNanos = BigInt(Date.now()) * 1_000_000n;
  const [profile] = decodeOtlp(host.path('out.otlp'));
  for (const type of getComparableTypes(measured))
    assertWithinFivePoints(computeErrors(profile, measured, type), [0, 0, 0]);
  const times = profile.samples.filter(sample => sample.time).map(sample => sample.time);
  assert.ok(times.length > 200 && times.every(time => time > startNanos && time < endNanos));

  // The reference runs at another time, so each is compared with its own measurement.
  let peerMeasured;
  const peerTree = await captureTime(() => (peerMeasured = work.measurePhases()), {
    withContexts: true,
  });
  const peer = decodePprof(serializeWithReference(peerTree));
  for (const type of getComparableTypes(measured, peerMeasured))
    assertWithinFivePoints(
      computeErrors(profile, measured, type),
      computeErrors(peer, peerMeasured, type),
    );
});

testEachNode("the program's threads are charged, and the profiler's are not", (host, node) => {
  const {stdout} = host.run('run', '--interval', '100us', '--period', '50ms', node, 'cpu.cjs');
  const {profilerNanos, poolNanos, otherNanos} = JSON.parse(stdout);
  const charged = sumValues(readRunOutput(host), 'cpu', within('Non JS threads activity'));
  assert.ok(
    charged > 0.9 * poolNanos && charged < poolNanos + otherNanos + profilerNanos / 2,
    `${charged} ns were charged: ${stdout}`,
  );
});

testEachNode('workers, a child process and an inspector', (host, node) => {
  const summary = /^stackpipe: read \d+ profiles[^\n]*\n[^\n]*\n$/;
  host.expectFailure(7, summary, 'run', '--period', '10ms', '--heap', '--', node, 'threads.cjs');
  const {samples} = readRunOutput(host);
  const listValues = (name, key) => samples.filter(within(name)).map(({labels}) => labels[key]);
  assert.equal(new Set(listValues('inWorker', 'thread.id')).size, 13);
  assert.equal(
    new Set(['inWorker', 'inChild'].flatMap(name => listValues(name, 'process.pid'))).size,
    2,
  );
});

testEachNode('workers and children with their own options are profiled', (host, node) => {
  const {stdout} = host.run('run', '--', node, 'own-options.cjs');
  const profile = readRunOutput(host);
  for (const name of ['emptyEnv', 'ownNodeOptions', 'shell', 'workerEnv', 'workerExecArgv'])
    assert.ok(countSamples(profile, name) > 0, name);
  assert.equal(stdout, 'ONLY=1\n', 'a program other than Node keeps its environment');
});

testEachNode('the summary names a Node process that lost the preload', (host, node) => {
  host.write('hidden.cjs', 'require("./work.cjs").spin(1000)');
  const command = `NODE_OPTIONS=--no-warnings ${node} hidden.cjs; ${node} -e 0`;
  const {stderr} = host.run('run', '--', 'sh', '-c', command);
  assert.equal(stderr.match(/not profiled/g)?.length, 1, stderr);
  assert.match(stderr, /process \d+ \(.*node hidden\.cjs\) was not profiled.*NODE_OPTIONS/);
});

for (const [signal, period, script] of [
  ['SIGINT', '1h', 'spin(Infinity)'],
  ['SIGTERM', '1h', 'setInterval(() => {}, 1e6)'],
  [
    'SIGTERM',
    '1h',
    'setInterval(() => {}, 1e6); process.once("SIGTERM", () => process.kill(process.pid))',
  ],
  ['SIGKILL', '20ms', 'spin(Infinity)'],
]) {
  testEachNode(`${signal} during ${script} keeps the profile`, async (host, node) => {
    const program = `const {spin} = require('./work.cjs'); const early = () => spin(400); early(); spin(400);
      setImmediate(() => { require('fs').writeSync(1, String(process.pid)); ${script} })`;
    const child = host.start(binary, ['run', '--period', period, '--', node, '-e', program]);
    const [pid] = await once(child.stdout, 'data');
    process.kill(signal === 'SIGKILL' ? Number(pid) : child.pid, signal);
    assert.equal(await child.ended, signal);
    assert.ok(countSamples(readRunOutput(host), 'early') > 5);
  });
}

testEachNode('exit listeners are profiled, however the program ends', (host, node) => {
  for (const ending of ['', 'process.exit()', 'throw 0']) {
    const script = `process.on('exit', function report() { require('./work.cjs').spin(300); }); ${ending}`;
    host.exec(binary, ['run', '--period', '1h', '--', node, '-e', script]);
    assert.ok(countSamples(readRunOutput(host), 'report') > 5, ending);
    fs.rmSync(host.path('profile.pb.gz'));
  }
});

testEachNode('a program that signals itself and survives is still profiled', (host, node) => {
  const script = `process.kill(process.pid, 'SIGWINCH');
    setTimeout(function later() { require('./work.cjs').spin(300); })`;
  host.run('run', '--period', '1h', '--', node, '-e', script);
  assert.ok(countSamples(readRunOutput(host), 'later') > 5);
});

testEachNode('execve() delivers each thread, and the new program runs', (host, node) => {
  const options = ['--interval', '50us', '--period', '1h'];
  host.run('run', ...options, '--', node, 'execve.cjs', 8);
  const profile = readRunOutput(host);
  for (const name of ['generation8', 'generation4', 'generation0', 'inWorker'])
    assert.ok(countSamples(profile, name) > 0, name);
});

testEachNode('a SIGPROF listener gets no sample, and its removal is harmless', (host, node) => {
  const {stdout} = host.run('run', '--period', '1h', '--', node, 'sigprof.cjs');
  assert.equal(stdout, '1\n');
  for (const name of ['whileListening', 'afterRemoval'])
    assert.ok(countSamples(readRunOutput(host), name) > 5, name);
});

test('run forwards stdio and the exit status, maps sources, and follows npm', async t => {
  const host = createNodeHost(t);
  host.write(
    'src/app.ts',
    'function busy(): void { const end = Date.now() + 200; while (Date.now() < end); }\nbusy(); process.stdin.pipe(process.stdout);',
  );
  await esbuild.build({
    entryPoints: [host.path('src/app.ts')],
    outfile: host.path('app.js'),
    sourcemap: true,
  });
  host.write('package.json', {scripts: {test: 'node app.js'}});
  const {stdout} = host.execChecked(binary, ['run', 'npm', '--silent', 'test'], {input: 'echo'});
  assert.equal(stdout, 'echo');
  const {stack} = readRunOutput(host).samples.find(within('busy'));
  assert.equal(stack.find(frame => frame.name === 'busy').file, host.path('src/app.ts'));

  host.expectFailure(
    1,
    /started no Node process/,
    'run',
    '--sampler',
    'v8',
    '-o',
    'none.pb',
    '--',
    'true',
  );
  host.expectFailure(127, /cannot run no-such-program/, 'run', '-o', 'none.pb', 'no-such-program');
  assert.ok(!fs.existsSync(host.path('none.pb')));
});
