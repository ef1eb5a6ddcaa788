// `stackpipe top`.
import assert from 'node:assert/strict';
import test from 'node:test';
import {Sandbox, binary} from '../support/cli.js';
import {buildPprof} from '../support/pprof_builder.js';
import {createNode, createTimeProfile} from '../support/trees.js';

test('top has self and total, and counts recursion once', t => {
  const box = new Sandbox(t);
  box.write('in.folded', 'main;walk;walk;leaf 6\nmain;walk 3\nmain;bad\x1b[2J 1\n');
  const rows = (...options) =>
    JSON.parse(box.run('top', 'in.folded', '--json', ...options).stdout).functions.map(
      ({name, self, total}) => [name, self, total],
    );
  assert.deepEqual(rows(), [
    ['leaf', 6, 6],
    ['walk', 3, 9],
    ['bad\x1b[2J', 1, 1],
    ['main', 0, 10],
  ]);
  assert.deepEqual(rows('--sort', 'total', '-n', 2), [
    ['main', 0, 10],
    ['walk', 3, 9],
  ]);
  assert.match(
    box.run('top', 'in.folded').stdout,
    /^10 of samples in all\n.*\n +6 +60\.0% +6 +60\.0% {2}leaf\n.*\n.*bad\\x1b\[2J\n/,
  );
});

test('top chooses a sample type, and filters by label', t => {
  const box = new Sandbox(t);
  const contexts = [
    {cpuTime: 5, context: {route: '/a', user: 1}},
    {cpuTime: 7, context: {route: '/a', user: 2}},
    {cpuTime: 11},
  ];
  box.write(
    'in.json',
    createTimeProfile([createNode('f', {hitCount: 3, contexts})], {hasCpuTime: true}),
  );
  const total = (...options) =>
    JSON.parse(box.run('top', 'in.json', '--json', ...options).stdout).total;
  const cpu = ['--sample-type', 'cpu'];
  assert.deepEqual(
    [
      total(),
      total(...cpu),
      total(...cpu, '--filter', 'route=/a'),
      total(...cpu, '--filter', 'route=/a', '--filter', 'user=2'),
    ],
    [3e6, 23, 12, 7],
  );
  box.expectFailure(
    1,
    /no sample type alloc, only sample, wall, cpu/,
    'top',
    'in.json',
    '--sample-type',
    'alloc',
  );
});

test('--trim-path takes a relative directory', t => {
  const box = new Sandbox(t);
  box.write(
    'old/a.json',
    createTimeProfile([createNode('f', {hitCount: 1, scriptName: box.path('old/lib/a.js')})]),
  );
  assert.match(box.run('top', 'old', '--trim-path', 'old').stdout, / lib\/a\.js/);
});

const readRows = (box, ...args) =>
  JSON.parse(box.run('top', '--json', ...args).stdout).functions.filter(row => row.self);

test('generated parts of names do not split a function', t => {
  const box = new Sandbox(t);
  const spellings = {
    'app::parse': ['app::parse::h0123456789abcdef', 'app::parse::hfedcba9876543210.llvm.77'],
    'core::fmt::write': ['core[4f2c0a11b2c3d4e5]::fmt::write', 'core[f2c0a11b2c3d4e6]::fmt::write'],
    'Main$$Lambda.run': ['Main$$Lambda$14/0x0000000800c03000.run', 'Main$$Lambda.0x00007f1c.run'],
    mix: ['mix.isra.0', 'mix.constprop.2.isra.0'],
  };
  const lines = Object.values(spellings).flatMap(names => names.map(name => `main;${name} 1\n`));
  box.write('in.folded', lines.join(''));
  assert.deepEqual(
    readRows(box, 'in.folded').map(({name, self}) => [name, self]),
    Object.keys(spellings).map(name => [name, 2]),
  );
  box.run('convert', 'in.folded', '-o', 'out.html', '-o', 'out.folded');
  assert.doesNotMatch(box.read('out.html', 'utf8'), /0123456789abcdef|0x00007f1c/);
  assert.equal(box.read('out.folded', 'utf8'), lines.join(''));
});

test('copies of a Go function are one row, and namesakes in other files are two', t => {
  const box = new Sandbox(t);
  const frames = [
    {name: 'main.mix', file: 'mix.go', startLine: 3},
    {name: 'main.mix', file: 'main.go', startLine: 3},
    {name: 'x/hash.Sum', file: 'hash.go', startLine: 7},
    {name: 'x/hash.Sum', file: 'caller.go'},
    {name: 'main.main', file: 'server.go', startLine: 5},
    {name: 'main.main', file: 'client.go', startLine: 9},
    {name: 'parse', file: 'a.c', startLine: 3},
    {name: 'parse', file: 'b.c', startLine: 3},
  ];
  box.write('in.pb', buildPprof({samples: frames.map(frame => [[frame], 1])}));
  assert.deepEqual(
    readRows(box, 'in.pb').map(({name, file, self}) => `${name} ${file} ${self}`),
    [
      'main.mix mix.go 2',
      'x/hash.Sum hash.go 2',
      'main.main server.go 1',
      'main.main client.go 1',
      'parse a.c 1',
      'parse b.c 1',
    ],
  );
});

test('shares are of the sum of absolute values', t => {
  const box = new Sandbox(t);
  const samples = [
    ['main;parse', 3],
    ['main;render', -3],
  ];
  box.write('in.pb', buildPprof({samples}));
  assert.match(
    box.run('top', 'in.pb').stdout,
    /^0 of samples in all; shares are of 6,[^]* 3 +50\.0% .*parse\n +-3 -50\.0% .*render\n/,
  );
  const {total, magnitude} = JSON.parse(box.run('top', 'in.pb', '--json').stdout);
  assert.deepEqual([total, magnitude], [0, 6]);
});

test('a filter or a sample type that matches nothing is an error that lists what is present', t => {
  const box = new Sandbox(t);
  const contexts = ['/a', '/b\x1b'].map(route => ({context: {route, user: 1}}));
  box.write('in.json', createTimeProfile([createNode('f', {hitCount: 2, contexts})]));
  box.write('in.folded', 'main;f 1\n');
  const labels =
    /no sample matches --filter route=\/c; the labels are route=\/a, \/b\\x1b; user=1\n/;
  box.expectFailure(1, labels, 'top', 'in.json', '--filter', 'route=/c');
  box.expectFailure(1, labels, 'diff', 'in.json', '--against', 'in.json', '--filter', 'route=/c');
  box.expectFailure(1, /have no labels/, 'top', 'in.folded', '--filter', 'route=/a');
  const types = /sample type cpu, only sample, wall, samples\n/;
  box.expectFailure(1, types, 'top', 'in.json', 'in.folded', '--sample-type', 'cpu');
  const missing = /in\.folded: there is no sample type wall, only samples/;
  box.expectFailure(1, missing, 'diff', 'in.json', '--against', 'in.folded');
});

test('no report sends control characters to a terminal', t => {
  const box = new Sandbox(t);
  const frame = {name: 'a\x1b[2J\x9b2J\x7f', file: 'b\x07\x9d'};
  const write = (name, value) =>
    box.write(name, buildPprof({types: ['t\x1b\x9b/u\x1b'], samples: [[[frame], value]]}));
  const [base, next] = [write('base.pb', 1000), write('new.pb', 9000)];
  for (const command of [
    ['top', base],
    ['diff', base, '--against', next, '--fail-above', 5],
  ]) {
    for (const options of [[], ['--json']]) {
      const {stdout, stderr} = box.exec(binary, [...command, ...options]);
      assert.match(stdout, /2J/);
      assert.doesNotMatch((stdout + stderr).replaceAll('\n', ''), /\p{Cc}/u);
    }
  }
  assert.equal(readRows(box, base)[0].name, frame.name);
  assert.doesNotMatch(
    box.run('convert', base, '--format', 'folded', '-o', '-').stdout.trim(),
    /\p{Cc}/u,
  );
});

test('the summary counts samples, or says that it counts stacks', t => {
  const box = new Sandbox(t);
  box.write('in.folded', 'main;a 700\nmain;b 500\n');
  box.write('heap.pb', buildPprof({types: ['inuse_space/bytes'], samples: [['a', 4096]]}));
  assert.match(box.run('top', 'in.folded').stderr, /1 profile, 1,200 samples\n/);
  assert.match(box.run('top', 'heap.pb').stderr, /1 profile, 1 stack\n/);
});
