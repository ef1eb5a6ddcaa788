// Folded stacks as an input.
import assert from 'node:assert/strict';
import test from 'node:test';
import {Sandbox} from '../support/cli.js';
import {sumByStack} from '../support/decode.js';
import {convert, expectFailure, getSelfValues, runTop} from '../support/inputs.js';
import {createNode, createTimeProfile} from '../support/trees.js';

test('folded stacks keep their proportions, alone and merged', t => {
  const result = convert(
    t,
    '\ufeff# a comment\r\n[unknown];b c 0.25\r\n\r\nno count\r\n[unknown];b c 1e-2\r\na\t3',
  );
  assert.deepEqual(
    [result.folded, result.samples.map(({values}) => values[0])],
    ['[unknown];b c 260\na 3000\n', [260n, 3000n]],
  );
  assert.match(result.stderr, /line 4 cannot be read/);

  const box = new Sandbox(t);
  box.run(
    'convert',
    box.write('1.folded', 'a 2\n'),
    box.write('2.folded', 'a 0.5\n'),
    box.write('3.folded', 'a 1\n'),
    '-o',
    'out.folded',
  );
  assert.equal(box.read('out.folded', 'utf8'), 'a 3500\n');
  expectFailure(t, 'iterations 10\nthreads 4\n', /not a profile/);
});

test('folded output reads back whole, under any name that ends as it should', t => {
  const box = new Sandbox(t);
  const roots = ['# a', '//', ' '].map(name => createNode(name, {hitCount: 1}));
  box.run(
    'convert',
    box.write('in.json', createTimeProfile(roots)),
    '--sample-type',
    'sample',
    '-o',
    'app.cpuprofile.folded',
  );
  assert.equal(JSON.parse(box.run('top', '--json', 'app.cpuprofile.folded').stdout).total, 3);
});

test("a Python function is one row, and keeps its lines, in each profiler's notation", t => {
  for (const formatFrame of [
    (name, line) => `${name} (app.py:${line})`,
    (name, line) => `app.py:${name}:${line}`,
  ]) {
    const text = [12, 13].map(
      line => `${formatFrame('main', 40)};${formatFrame('handle', line)} 6`,
    );
    assert.deepEqual(getSelfValues(runTop(t, text.join('\n'))), {'handle app.py': 12});
    assert.deepEqual(sumByStack(convert(t, text.join('\n'))), {
      'samples main app.py:40;handle app.py:12': 6,
      'samples main app.py:40;handle app.py:13': 6,
    });
  }
});

test('functions of one name in different files stay separate', t => {
  assert.deepEqual(getSelfValues(runTop(t, 'a;run (a.py:1) 1\na;run (b.py:1) 2\n')), {
    'run a.py': 1,
    'run b.py': 2,
  });
});

test("a Java method is one row for all of async-profiler's tiers", t => {
  const text = ['0', '1', 'j', 'i'].map((tier, i) => `main_[0];Main.parse_[${tier}] ${2 ** i}\n`);
  assert.deepEqual(getSelfValues(runTop(t, text.join(''))), {'Main.parse': 15});
});

test('two counts on every line are two sample types', t => {
  const result = convert(t, 'main;parse 10 30\nmain;log 0 2\n 1 4\n');
  assert.deepEqual(result.types, ['baseline', 'samples']);
  assert.deepEqual(sumByStack(result, {only: 'baseline'}), {'main :0;parse :0': 10, '': 1});
  assert.equal(result.folded, '[unknown] 4\nmain;parse 30\nmain;log 2\n');
});

test('a number at the end of only some names is part of the name', t => {
  assert.deepEqual(getSelfValues(runTop(t, 'a;thread 7 5\n')), {'thread 7': 5});
  assert.deepEqual(getSelfValues(runTop(t, 'a;thread 0.5 5\na;thread 8 1\na;b 2\n')), {
    'thread 0.5': 5,
    'thread 8': 1,
    b: 2,
  });
});

test('a sample with no frames counts in the total', t => {
  assert.equal(runTop(t, 'main;parse 10\n 4\n').total, 14);
});

test('a control character in a name is read, and escaped in a table', t => {
  const box = new Sandbox(t);
  for (const [text, escaped] of [
    ['main;par\x01se 10\n', 'par\\x01se'],
    ['main;par\0se 10\n', 'par\\x00se'],
    ['\nmain;\x02 10\n', '\\x02'], // which starts like truncated protobuf
  ])
    assert.ok(box.run('top', box.write('in', text)).stdout.includes(`  ${escaped}\n`), escaped);
});

test('lines that end in CR alone are refused', t => {
  expectFailure(t, 'a;b 1\ra;c 2\r', /its lines end in CR alone/);
});

test('a line whose only frame is a long address is not taken for perf script text', t => {
  assert.equal(
    convert(t, 'ffffffff81000123 7\nmain;work 1\n').folded,
    'ffffffff81000123 7\nmain;work 1\n',
  );
});
