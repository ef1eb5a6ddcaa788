// --lines: values by source line inside a function.
import assert from 'node:assert/strict';
import test from 'node:test';
import esbuild from 'esbuild';
import {isSanitized} from '../support/cli.js';
import {decodeOtlp, decodePprof} from '../support/decode.js';
import {createNodeHost, readRunOutput, testEachNode} from '../support/node.js';

// For each line of the function `name`, the sum of the value at `index` of the samples that end there.
function sumByLine({samples}, name, index) {
  const sums = {};
  for (const {stack, values} of samples.filter(sample => sample.stack[0].name === name))
    sums[stack[0].line] = (sums[stack[0].line] ?? 0) + Number(values[index]);
  return sums;
}

function assertHotLines(profile, index) {
  const sums = sumByLine(profile, 'compute', index);
  const total = Object.values(sums).reduce((sum, value) => sum + value);
  assert.ok(sums[4] + sums[5] > 0.9 * total && sums[5] > 1.3 * sums[4], JSON.stringify(sums));
}

testEachNode('run --lines finds the hot lines, in pprof and OTLP', (host, node) => {
  const outputs = ['-o', 'profile.pb.gz', '-o', 'out.otlp'];
  host.run('run', '--lines', '--period', '50ms', ...outputs, '--', node, 'lines.cjs');
  for (const profile of [readRunOutput(host), decodeOtlp(host.path('out.otlp'))[0]])
    profile.types.forEach((_, index) => assertHotLines(profile, index));

  host.run('run', '--', node, 'lines.cjs');
  assert.deepEqual(Object.keys(sumByLine(readRunOutput(host), 'compute', 0)), ['2']);
});

testEachNode('lines are source-mapped', async (host, node, version) => {
  // Only Node 26 gives columns, which a script of one line needs.
  await esbuild.build({
    entryPoints: [host.path('lines.cjs')],
    outfile: host.path('dist/app.cjs'),
    sourcemap: true,
    banner: {js: '\n'.repeat(10)},
    minifyWhitespace: !version.startsWith('v24'),
  });
  host.run('run', '--lines', '--', node, 'dist/app.cjs');
  assertHotLines(readRunOutput(host), 0);
});

testEachNode(
  'the API has lines, directly and through a raw tree',
  (host, node) => {
    const script = `const {time, serializeTimeProfile} = require('stackpipe');
      const work = () => { delete require.cache[require.resolve('./lines.cjs')]; require('./lines.cjs'); };
      time.start({lines: true});
      work(); fs.writeFileSync('direct.pb', time.stop({restart: true}));
      work(); fs.writeFileSync('raw.pb', serializeTimeProfile(time.stopRaw()));`;
    host.execChecked(node, ['-e', script]);
    for (const name of ['direct.pb', 'raw.pb']) assertHotLines(decodePprof(host.path(name)), 0);
  },
  {skip: isSanitized},
);

testEachNode("convert --lines reads the positionTicks of Node's .cpuprofile", (host, node) => {
  host.execChecked(node, ['--cpu-prof', '--cpu-prof-name=app.cpuprofile', 'lines.cjs']);
  host.run('convert', '--lines', 'app.cpuprofile', '-o', 'profile.pb.gz');
  assertHotLines(readRunOutput(host), 0);
});

test("a function's totals stay exact when its positionTicks disagree with its samples", t => {
  const host = createNodeHost(t);
  const createNode = (id, functionName, lineNumber, ticks) => ({
    id,
    parent: 1,
    callFrame: {functionName, lineNumber, url: lineNumber < 0 ? '' : '/app.js'},
    positionTicks: Object.entries(ticks).map(([line, count]) => ({line, ticks: count})),
  });
  const samples = [2, 3, 4].flatMap(id => Array(8).fill(id));
  host.write('app.cpuprofile', {
    nodes: [
      createNode(3, 'shortfall', 19, {21: 1, 22: 4}),
      {id: 1, callFrame: {functionName: '(root)', lineNumber: -1}},
      createNode(2, 'surplus', 9, {11: 4, 12: 12}),
      createNode(4, 'builtIn', -1, {12: 8}),
    ],
    samples,
    timeDeltas: samples.map(() => 1000),
    startTime: 0,
    endTime: 25_000,
  });
  host.run('convert', '--lines', 'app.cpuprofile', '-o', 'profile.pb.gz');
  const profile = readRunOutput(host);
  assert.deepEqual(
    ['surplus', 'shortfall', 'builtIn'].map(name => sumByLine(profile, name, 0)),
    [{11: 2, 12: 6}, {20: 3, 21: 1, 22: 4}, {0: 8}],
  );
  assert.deepEqual(sumByLine(profile, 'surplus', 1), {11: 2e6, 12: 6e6});
});
