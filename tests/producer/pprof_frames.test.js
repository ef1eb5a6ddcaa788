// What happens to the frames of stack samples after they are read: pruning and source mapping.
import assert from 'node:assert/strict';
import test from 'node:test';
import {Sandbox, createSeededRandom} from '../support/cli.js';
import {decodePprof, sumByStack} from '../support/decode.js';
import {convert} from '../support/inputs.js';
import {encodeMessage, encodePacked} from '../support/protobuf.js';

// A stack is a list of locations from the root, and a location is a list of names from the caller.
function encodePprof(stacks, dropFrames, keepFrames = '') {
  const names = [...new Set(stacks.flat(2))];
  const strings = [...new Set(['', 'samples', dropFrames, keepFrames, ...names])];
  const locations = stacks.flat();
  const encodeLine = name => [4, encodeMessage([1, names.indexOf(name) + 1])];
  let locationCount = 0;
  const encodeSample = (stack, i) => [
    2,
    encodeMessage(
      [1, encodePacked(...stack.map(() => ++locationCount).reverse())],
      [2, encodePacked(i + 1)],
    ),
  ];
  return encodeMessage(
    [1, encodeMessage([1, 1])],
    ...stacks.map(encodeSample),
    ...locations.map((lines, i) => [
      4,
      encodeMessage([1, i + 1], ...lines.map(encodeLine).reverse()),
    ]),
    ...names.map((name, i) => [5, encodeMessage([1, i + 1], [2, strings.indexOf(name)])]),
    ...strings.map(text => [6, text]),
    [7, strings.indexOf(dropFrames)],
    [8, strings.indexOf(keepFrames)],
  );
}

test('drop_frames and keep_frames hide the same frames as in go tool pprof', t => {
  const box = new Sandbox(t);
  const random = createSeededRandom(7);
  const names = ['main', 'parse', 'log', 'malloc', 'xmalloc', 'tc_new(int)', 'tc_keep', '.malloc'];
  names.push('(anonymous namespace)::grow(int)', 'Pool::operator()(int)');
  const makeLocation = () => [random.pick(names), ...random.times(2, () => random.pick(names))];
  const stacks = Array.from({length: 200}, () => [
    makeLocation(),
    ...random.times(4, makeLocation),
  ]);
  const pattern = String.raw`(?:m|c)alloc|tc_\w+|\(anonymous namespace\)::grow|Pool::operator\(\)`;
  box.write('in.pb', encodePprof(stacks, pattern, 'tc_keep'));
  box.execChecked('go', ['tool', 'pprof', '-symbolize=none', '-proto', '-output=go.pb', 'in.pb']);

  const expected = {};
  for (const {stack: frames, values} of decodePprof(box.path('go.pb')).samples) {
    const stack = frames
      .map(frame => frame.name)
      .reverse()
      .join(';');
    expected[stack] = (expected[stack] ?? 0) + Number(values[0]);
  }
  box.run('convert', 'in.pb', '-o', 'out.folded', '-o', 'out.otlp');
  const lines = box.read('out.folded', 'utf8').matchAll(/^(.*) (\d+)$/gm);
  assert.deepEqual(
    Object.fromEntries(lines.map(([, stack, count]) => [stack, Number(count)])),
    expected,
  );
});

// The page lists a function for each node, after the offset of the node's parent.
function listFlameGraphFunctions(page) {
  const {functions, nodes} = JSON.parse(/id="data">(.*?)<\/script>/s.exec(page)[1]);
  return nodes.filter((_, i) => i % 2).map(id => JSON.stringify(functions[id]));
}

test('dropped frames are hidden in every report, and kept in pprof and OTLP', t => {
  const box = new Sandbox(t);
  box.write('in.pb', encodePprof([[['main'], ['parse'], ['malloc'], ['grow_heap']]], 'malloc'));
  box.write('other.pb', encodePprof([[['main']], [['main'], ['parse'], ['malloc']]], 'malloc'));
  box.run('convert', 'in.pb', '-o', 'out.otlp', '-o', 'out.html');
  for (const report of [
    box.run('top', 'in.pb').stdout,
    box.run('top', 'out.otlp').stdout,
    box.run('diff', 'in.pb', '--against', 'other.pb').stdout,
    listFlameGraphFunctions(box.read('out.html', 'utf8')).join(),
  ])
    assert.deepEqual(
      [/\bparse\b/.test(report), /malloc|grow_heap/.test(report)],
      [true, false],
      report.slice(0, 400),
    );
  assert.deepEqual(Object.keys(sumByStack(convert(t, box.read('out.otlp')))), [
    'samples main :0;parse :0;malloc :0;grow_heap :0',
  ]);
});

test('an invalid drop_frames is reported, and hides nothing', t => {
  const result = convert(t, encodePprof([[['main'], ['malloc']]], 'malloc|('));
  assert.match(result.stderr, /in: drop_frames is not applied: .*"malloc\|\(".* at offset 8/);
  assert.equal(result.folded, 'main;malloc 1\n');
});

test('--source-maps maps the frames of perf, pprof and OTLP inputs', t => {
  const box = new Sandbox(t);
  box.write('app.js', 'function a(){}function b(){}\n');
  // Column 0 is `parse` at a.ts:5:3, and column 14 is a.ts:9:1 with no name.
  box.write('app.js.map', {
    version: 3,
    sources: ['a.ts'],
    names: ['parse'],
    mappings: 'AAIEA,cAIF',
  });
  const formatFrame = (name, column) =>
    `\t          401000 JS:*${name} ${box.path('app.js')}:1:${column} (/tmp/perf-1.map)\n`;
  box.write('in.txt', `node 1 1.000000: 7 cycles:\n${formatFrame('', 15)}${formatFrame('a', 1)}`);
  box.run('convert', 'in.txt', '-o', 'in.pb', '-o', 'in.otlp');
  const source = box.path('a.ts');
  for (const input of ['in.txt', 'in.pb', 'in.otlp']) {
    const {stderr} = box.run('convert', input, '--source-maps', '.', '-o', 'out.pb');
    assert.deepEqual(sumByStack(decodePprof(box.path('out.pb')), {withLabels: false}), {
      [`cycles node :0;parse ${source}:5;(anonymous:L#9:C#1) ${source}:9`]: 7,
    });
    assert.match(stderr, /source maps: 100.0% mapped/);
  }
});
