// Heap profiles of real Node programs.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import {binary} from '../support/cli.js';
import {decodePprof, sumValues} from '../support/decode.js';
import {testEachNode, within} from '../support/node.js';

testEachNode('--heap counts what is in use once, however many periods there were', (host, node) => {
  const script = `function retain() { return Array.from({length: 1e6}, (_, i) => ({i})); }
    globalThis.retained = [retain(), Buffer.alloc(5e7)]; require('./work.cjs').spin(300);
    const {heap} = require('stackpipe'); heap.start(); heap.stop()`;
  host.run('run', '--heap', '--period', '20ms', '--', node, '-e', script);
  const profile = decodePprof(host.path('profile.heap.pb.gz'));
  const [retained, external] = ['retain', '(external)'].map(
    name => sumValues(profile, 'inuse_space', within(name)) / 1e6,
  );
  assert.ok(
    retained > 15 && retained < 80 && external >= 50 && external < 60,
    `${retained} and ${external} MB`,
  );
});

testEachNode(
  '--alloc counts collected objects once, however many periods there were',
  (host, node) => {
    // 4,000 arrays of 80 kB are 320 MB, and only the latest is reachable.
    const script = `function churn() { globalThis.latest = new Array(1e4).fill(0); }
    for (let i = 0; i < 4000; i++) { churn(); if (i % 200 === 0) require('./work.cjs').spin(15); }`;
    for (const period of ['1h', '20ms']) {
      host.run('run', '--alloc', '--period', period, '--', node, '--max-opt=0', '-e', script);
      const profile = decodePprof(host.path('profile.alloc.pb.gz'));
      assert.deepEqual(profile.types, ['alloc_objects', 'alloc_space']);
      const megabytes = sumValues(profile, 'alloc_space', within('churn')) / 1e6;
      assert.ok(megabytes > 250 && megabytes < 390, `${megabytes} MB with a period of ${period}`);
    }
    host.expectFailure(2, /--heap and --alloc exclude/, 'run', '--heap', '--alloc', '--', node);
  },
);

testEachNode('the daemon stores allocation profiles that add up', async (host, node) => {
  await host.serve();
  const script = `function churn() { globalThis.latest = new Array(1e4).fill(0); }
    for (let i = 0; i < 4000; i++) { churn(); if (i % 200 === 0) require('./work.cjs').spin(15); }
    assert.throws(require('stackpipe').heap.start, /STACKPIPE_ALLOC/)`;
  host.execChecked(node, ['--max-opt=0', '-r', 'stackpipe/register', '-e', script], {
    env: {STACKPIPE_SOCKET: host.socket, STACKPIPE_ALLOC: '1', STACKPIPE_PERIOD: '30ms'},
  });
  await host.stop();
  const files = host.list('out').filter(name => name.includes('/alloc/'));
  assert.ok(files.length > 1);
  host.run('convert', ...files.map(name => `out/${name}`), '-o', 'sum.pb.gz');
  const megabytes =
    sumValues(decodePprof(host.path('sum.pb.gz')), 'alloc_space', within('churn')) / 1e6;
  assert.ok(megabytes > 250 && megabytes < 390, `${megabytes} MB`);
});

const HEAP_LIMIT = ['--max-old-space-size=40', '--max-semi-space-size=2'];
const getLeakedMegabytes = file =>
  sumValues(decodePprof(file), 'inuse_space', within('leak')) / 1e6;

// Without a core dump.
function runToExhaustion(host, command, env) {
  const {status, signal, stdout, stderr} = host.exec('prlimit', ['--core=0', ...command], {env});
  return {status, signal, stdout, isFatal: /FATAL ERROR.*heap out of memory/.test(stderr)};
}

for (const mode of ['main', 'worker']) {
  testEachNode(
    `at the ${mode} heap limit, run has a last profile and the same exit`,
    (host, node) => {
      const command = [node, ...HEAP_LIMIT, 'leak.cjs', mode];
      const expected = runToExhaustion(host, command);
      assert.ok(mode === 'main' ? expected.isFatal : /OUT_OF_MEMORY/.test(expected.stdout));
      const run = [binary, 'run', '--heap', '--period', '1h', '--'];
      assert.deepEqual(runToExhaustion(host, [...run, ...command]), expected);
      assert.ok(getLeakedMegabytes(host.path('profile.heap.pb.gz')) > 15);
    },
  );
}

testEachNode(
  'at the heap limit, the daemon gets a last profile, and Node its snapshot',
  async (host, node) => {
    await host.serve();
    const flags = [...HEAP_LIMIT, '--heapsnapshot-near-heap-limit=1', '-r', 'stackpipe/register'];
    const {isFatal} = runToExhaustion(host, [node, ...flags, 'leak.cjs', 'main'], {
      STACKPIPE_SOCKET: host.socket,
      STACKPIPE_HEAP: '1',
      STACKPIPE_PERIOD: '1h',
    });
    await host.stop();
    const last = host.list('out').findLast(name => name.includes('/heap/'));
    assert.ok(isFatal && getLeakedMegabytes(host.path(`out/${last}`)) > 15);
    assert.ok(fs.readdirSync(host.dir).some(name => name.endsWith('.heapsnapshot')));
  },
);
