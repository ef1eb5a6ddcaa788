// Lines and names under the real tools that compile code in memory.
import assert from 'node:assert/strict';
import {once} from 'node:events';
import fs from 'node:fs';
import path from 'node:path';
import {isSanitized, root, waitUntil} from '../support/cli.js';
import {decodePprof, sumValues} from '../support/decode.js';
import {readRunOutput, testEachNode, within} from '../support/node.js';

const getToolPath = name => path.join(root, 'node_modules', name);

// Every compiler moves `compute` from line 9, and its loop from line 11.
const TYPESCRIPT_SOURCE = `interface Totals {
  sum: number;
}



// A comment.
type Count = number;
function compute(count: Count): Totals {
  let sum = 1;
  for (let i = 0; i < count; i++) sum = (sum * 1.1 + i) % 7919;
  return {sum};
}
const repeat = (rounds: Count) => {
  while (rounds--) compute(5e5);
  return rounds;
};
`;
const JAVASCRIPT_SOURCE = TYPESCRIPT_SOURCE.replace(/^interface[^]*?}/, '\n\n').replace(
  /^type .*|: (Count|Totals)/gm,
  '',
);

const createVitestProject = (host, pool) => [
  host.write('app.test.ts', `${TYPESCRIPT_SOURCE}test('a', () => void repeat(20), 1e5);`),
  [getToolPath('vitest/vitest.mjs'), 'run', '--globals', '--pool', pool],
];

// Each returns the source file, and the arguments for Node.
const TOOLS = {
  'tsx, CommonJS': host => [
    host.write('app.cts', `${TYPESCRIPT_SOURCE}repeat(20);`),
    [getToolPath('tsx/dist/cli.mjs'), 'app.cts'],
  ],
  'tsx, ES modules': host => [
    host.write('app.mts', `${TYPESCRIPT_SOURCE}repeat(20);`),
    ['--import', getToolPath('tsx/dist/loader.mjs'), 'app.mts'],
  ],
  'ts-node'(host) {
    host.write('tsconfig.json', {compilerOptions: {target: 'es2022', module: 'commonjs'}});
    const options = ['--transpileOnly', '--compiler', getToolPath('typescript-workload')];
    return [
      host.write('app.ts', `${TYPESCRIPT_SOURCE}repeat(20);`),
      [getToolPath('ts-node/dist/bin.js'), ...options, 'app.ts'],
    ];
  },
  Vitest: host => createVitestProject(host, 'forks'),
  "Vitest's vm pool": host => createVitestProject(host, 'vmThreads'),
  Jest(host) {
    host.write('package.json', {jest: {cacheDirectory: host.path('cache')}});
    return [
      host.write('app.test.js', `${JAVASCRIPT_SOURCE}test('a', () => void repeat(20), 1e5);`),
      [getToolPath('jest/bin/jest.js'), '--no-watchman'],
    ];
  },
  'type stripping': host => [host.write('app.ts', `${TYPESCRIPT_SOURCE}repeat(20);`), ['app.ts']],
};

// Returns the distinct `file:line` of the frames that have this name.
function listPositions({samples}, name) {
  const frames = samples.flatMap(({stack}) => stack).filter(frame => frame.name === name);
  return [...new Set(frames.map(({file, line}) => `${file}:${line}`))];
}

for (const [name, createProject] of Object.entries(TOOLS)) {
  testEachNode(`names and lines are right under ${name}`, (host, node, version) => {
    const [file, args] = createProject(host);
    host.run('run', '--lines', '--interval', '2ms', '--', node, ...args);
    const profile = readRunOutput(host);
    const getLeafShare = line =>
      sumValues(profile, 'sample', ({stack}) => stack[0].file === file && stack[0].line === line) /
      sumValues(profile, 'sample', within('compute'));
    assert.ok(
      listPositions(profile, 'repeat').includes(`${file}:14`),
      listPositions(profile, 'repeat').join(),
    );
    // tsx puts a script on one line, and Node 24 reports no columns for lines.
    const hotLine = name.startsWith('tsx') && version.startsWith('v24') ? 9 : 11;
    assert.ok(getLeafShare(hotLine) > 0.8, listPositions(profile, 'compute').join());
  });
}

testEachNode('maps reach a daemon with no roots, also after it restarts', async (host, node) => {
  const file = host.write(
    'app.cts',
    `${TYPESCRIPT_SOURCE}process.stdin.on('data', () => console.log(repeat(10)));`,
  );
  const child = host.start(
    node,
    ['-r', 'stackpipe/register', '-r', getToolPath('tsx/dist/cjs/index.cjs'), file],
    {env: {STACKPIPE_SOCKET: host.socket, STACKPIPE_INTERVAL: '1ms', STACKPIPE_PERIOD: '100ms'}},
  );
  const work = () => (child.stdin.write('\n'), once(child.stdout, 'data'));
  const findStoredPositions = () =>
    host
      .list('out')
      .filter(name => name.endsWith('.pb.gz'))
      .map(name => listPositions(decodePprof(host.path(`out/${name}`)), 'compute'))
      .find(positions => positions.length);

  // First the profile is held until a daemon starts, and then until the next one does.
  for (let restart = 0; restart < 2; restart++) {
    await work();
    await host.serve();
    assert.deepEqual(await waitUntil(findStoredPositions), [`${file}:9`]);
    await host.stop();
    fs.rmSync(host.path('out'), {recursive: true});
  }

  // A normalizer that dies with a job gets the archive again for the replay.
  await host.serve();
  await waitUntil(() => host.list('out').length);
  assert.ok(host.signalWorker('sp-normalizer', 'SIGSTOP'));
  await work();
  host.signalWorker('sp-normalizer', 'SIGKILL');
  assert.deepEqual(await waitUntil(findStoredPositions), [`${file}:9`]);
});

testEachNode(
  "the API's time and heap profiles use the process's maps",
  (host, node) => {
    const file = host.write(
      'app.cts',
      `${TYPESCRIPT_SOURCE}const retain = () => Array.from({length: 1e5}, (_, i) => ({i}));
      module.exports = () => [repeat(10), retain()];`,
    );
    const script = `const {heap, time} = require('stackpipe'); time.start(); heap.start({intervalBytes: 1024});
      globalThis.retained = require('./app.cts')();
      fs.writeFileSync('time.pb', time.stop()); fs.writeFileSync('heap.pb', heap.profile());`;
    host.execChecked(node, ['-r', getToolPath('tsx/dist/cjs/index.cjs'), '-e', script]);
    assert.deepEqual(listPositions(decodePprof(host.path('time.pb')), 'compute'), [`${file}:9`]);
    assert.deepEqual(listPositions(decodePprof(host.path('heap.pb')), 'retain'), [`${file}:18`]);
  },
  {skip: isSanitized},
);
