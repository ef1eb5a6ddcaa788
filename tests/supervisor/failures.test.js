// Every failure of `convert` gives a clear message, and leaves no partial output or orphan process.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import test from 'node:test';
import zlib from 'node:zlib';
import {Sandbox, binary, listChildren, waitUntil, isRunning, isSanitized} from '../support/cli.js';
import {decodePprof, sumValues} from '../support/decode.js';
import {
  createHeapNode,
  createNode,
  createRandomTimeProfile,
  createSmallProfile,
  createTimeProfile,
} from '../support/trees.js';

const OUTPUTS = ['-o', 'out/old.pb.gz', '-o', 'out/new.otlp'];

function createSandboxWithOldOutput(t) {
  const box = new Sandbox(t);
  box.write('out/old.pb.gz', 'earlier');
  box.assertUntouched = () =>
    assert.deepEqual(
      [box.list('out'), box.read('out/old.pb.gz', 'utf8')],
      [['old.pb.gz'], 'earlier'],
    );
  return box;
}

const makeChainProfile = (depth, hits) =>
  `{"startTime":0,"endTime":1,"topDownRoot":${`{"name":"f","hitCount":${hits},"children":[`.repeat(depth)}{"hitCount":1}${']}'.repeat(depth)}}`;
const validProfile = JSON.stringify(createSmallProfile(), null, 1);
const makeNode = (id, ...children) => ({
  id,
  callFrame: {functionName: id > 1 ? 'f' : '(root)'},
  children,
});

const BAD_INPUTS = [
  ['an empty file', '', /the file is empty/],
  [
    'a truncated file',
    validProfile.slice(0, 300),
    /line \d+, column \d+: .*(truncated|not closed)/,
  ],
  [
    'a truncated gzip',
    zlib.gzipSync(validProfile).subarray(0, 100),
    /byte 100: the gzip data ends early/,
  ],
  ['a damaged gzip', zlib.gzipSync(validProfile).fill(7, 60, 70), /gzip data is damaged/],
  ['two profiles in a row', validProfile + validProfile, /more text follows/],
  ['other JSON', '{"name": "app", "version": "1.0.0"}', /not a profile/],
  ['an image', Buffer.from('89504e470d0a1a0a0000', 'hex'), /not a profile/],
  ['a heap snapshot', '{"snapshot": {}, "nodes": []}', /heap snapshot/],
  [
    'a wrong type',
    validProfile.replace('"hitCount": 3', '"hitCount": "many"'),
    /line \d+, column \d+: "hitCount" should be a number/,
  ],
  [
    'half an escape',
    validProfile.replace('"name": "', String.raw`"name": "\ud80\\",${' '.repeat(1e6)}"x": "`),
    /a string has a bad escape/,
  ],
  [
    'a negative count',
    validProfile.replace('"hitCount": 3', '"hitCount": -3'),
    /should be at least 0/,
  ],
  ['a cycle', {nodes: [makeNode(1), makeNode(2, 3), makeNode(3, 2)]}, /form a cycle/],
  [
    'too large a number',
    validProfile.replace('"hitCount": 3', '"hitCount": 1e30'),
    /does not fit in 64 bits/,
  ],
  [
    'too large a total',
    createTimeProfile([createNode('f', {hitCount: 2 ** 62})]),
    /does not fit in 64 bits/,
  ],
  [
    'too large a size',
    createHeapNode('', [{count: 2 ** 40, sizeBytes: 2 ** 40}]),
    /does not fit in 64 bits/,
  ],
  ['too deep a tree', makeChainProfile(100_001, 0), /deeper than the limit of 100000/],
  [
    'too long a name',
    createTimeProfile([createNode('x'.repeat(2 ** 24 + 1))]),
    /over the limit of 16 MiB/,
  ],
];

for (const [name, content, message] of BAD_INPUTS) {
  test(name, t => {
    const box = createSandboxWithOldOutput(t);
    box.write('bad.json', content);
    box.write('good.json', validProfile);
    box.expectFailure(
      1,
      new RegExp(`bad.json: .*${message.source}`),
      'convert',
      'good.json',
      'bad.json',
      ...OUTPUTS,
    );
    box.assertUntouched();
  });
}

test('a tree 30,000 deep converts, and a comb that expands past the limit is refused', t => {
  const box = createSandboxWithOldOutput(t);
  box.run('convert', box.write('deep.json', makeChainProfile(30_000, 0)), '-o', 'deep.pb.gz');
  assert.equal(decodePprof(box.path('deep.pb.gz')).samples[0].stack.length, 30_000);
  box.expectFailure(
    1,
    /expands past the limit/,
    'convert',
    box.write('comb.json', makeChainProfile(90_000, 1)),
    ...OUTPUTS,
  );
  box.assertUntouched();
});

test('with --out-dir a bad input fails alone', t => {
  const box = new Sandbox(t);
  box.write('in/a.cpuprofile', validProfile.slice(0, 50));
  box.write('in/sub/b.cpuprofile', validProfile);
  box.expectFailure(
    1,
    /1 input failed/,
    'convert',
    'in',
    '--out-dir',
    'out',
    '--format',
    'pprof,json',
  );
  assert.deepEqual(box.list('out'), ['sub/b.json', 'sub/b.pb.gz']);
});

test('wrong usage exits with 2', t => {
  const box = new Sandbox(t);
  box.write('a.json', validProfile);
  box.expectFailure(2, /would overwrite an input/, 'convert', 'a.json', '-o', 'a.json');
  box.expectFailure(2, /cannot tell the format of "x.txt"/, 'convert', 'a.json', '-o', 'x.txt');
  box.expectFailure(
    2,
    /--interval takes a duration with its unit/,
    'convert',
    'a.json',
    '-o',
    'x.pb',
    '--interval',
    '5',
  );
  box.expectFailure(2, /unknown option --frob/, 'convert', '--frob');
  box.expectFailure(1, /no\\x1b\[2J.json: No such file/, 'convert', 'no\x1b[2J.json', '-o', 'x.pb');
  assert.match(box.run('convert', '--help').stdout, /Examples:/);
});

test('a full disk', t => {
  const box = createSandboxWithOldOutput(t);
  box.write('in.json', createRandomTimeProfile(4));
  box.expectFailure(
    1,
    /No space left on device/,
    'convert',
    'in.json',
    ...OUTPUTS,
    '-o',
    '/dev/full',
    '--format',
    'pprof',
  );
  box.assertUntouched();
});

for (const [processName, signal, message, expectedExit] of [
  ['sp-reader', 'SIGKILL', /the reader was killed/, 1],
  ['sp-normalizer', 'SIGKILL', /the normalizer was killed/, 1],
  ['sp-otlp', 'SIGKILL', /the otlp encoder was killed/, 1],
  ['stackpipe', 'SIGINT', /Interrupt/, 'SIGINT'],
  ['stackpipe', 'SIGKILL', /^$/, 'SIGKILL'],
]) {
  test(`${signal} to ${processName}`, async t => {
    const box = createSandboxWithOldOutput(t);
    const child = box.start(binary, ['convert', '-', ...OUTPUTS]);
    child.stdin.write(validProfile.slice(0, 100));
    await waitUntil(
      () => [...listChildren(child.pid).keys()].filter(name => name.startsWith('sp-')).length === 4,
    );
    const workers = listChildren(child.pid);
    process.kill(workers.get(processName) ?? child.pid, signal);
    assert.equal(await child.ended, expectedExit);
    assert.match(child.log, message);
    await waitUntil(() => ![...workers.values()].some(isRunning));
    box.assertUntouched();
  });
}

test('each allocation of each process fails in turn', {skip: isSanitized}, t => {
  const box = new Sandbox(t);
  box.write('in/a.json', validProfile);
  box.write('in/b.json.gz', zlib.gzipSync(validProfile));
  for (const name of ['stackpipe', 'sp-reader', 'sp-normalizer', 'sp-pprof', 'sp-otlp']) {
    for (let step = 1, reached = true; reached; step++) {
      fs.rmSync(box.path('out.pb.gz'), {force: true});
      const fault = box.injectFault('memory', name, step);
      const {status, stderr} = box.exec(
        binary,
        ['convert', 'in', '-o', 'out.pb.gz', '-o', 'out.otlp'],
        {env: fault.env},
      );
      reached = fault.happened();
      assert.ok(reached || step > 3);
      if (status === 0)
        assert.equal(sumValues(decodePprof(box.path('out.pb.gz')), 'sample'), 8, `${name} ${step}`);
      else
        assert.ok(
          /memory/.test(stderr) && status && !fs.existsSync(box.path('out.pb.gz')),
          `${name} ${step}: ${status} ${stderr}`,
        );
    }
  }
});

test('a progress bar shows on a terminal while work is slow, and is then cleared', t => {
  const box = new Sandbox(t);
  box.write('in.json', validProfile);
  const command = `(until grep -qs 'reading [1] of' screen; do sleep 0.05; done; cat in.json) | '${binary}' convert - -o out.pb`;
  assert.match(
    box.execChecked('script', ['-qfec', command, 'screen'], {env: {TERM: 'xterm'}}).stdout,
    /0% {2}reading 1 of 1.*\[Kstackpipe: read 1 profile/s,
  );
});
