// `top --by`, `callers`, `list`, --markdown, and equality with `go tool pprof`.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import test from 'node:test';
import {Sandbox} from '../support/cli.js';
import {buildPprof} from '../support/pprof_builder.js';
import {recordGo} from '../support/profilers.js';
import {createNode, createTimeProfile} from '../support/trees.js';

const runJson = (box, ...args) => JSON.parse(box.run(...args, '--json').stdout);

function writeRecursiveProfile(box) {
  const main = {name: 'main', file: 'main.c', startLine: 1, line: 2};
  const walk = line => ({name: 'walk', file: 'tree.c', startLine: 2, line});
  const visit = line => ({name: 'visit', file: 'tree.c', startLine: 60, line});
  const samples = [
    [[main, walk(4), visit(61), walk(4), visit(62)], 5],
    [[main, walk(5), walk(3)], 2],
    [[main], 1],
  ];
  return box.write('in.pb', buildPprof({samples}));
}

test('top by line and by file counts recursion once', t => {
  const box = new Sandbox(t);
  const input = writeRecursiveProfile(box);
  assert.deepEqual(
    runJson(box, 'top', input, '--by', 'line').lines.map(
      ({name, line, self, total}) => `${name}:${line} ${self} ${total}`,
    ),
    ['visit:62 5 5', 'walk:3 2 2', 'main:2 1 8', 'walk:4 0 5', 'visit:61 0 5', 'walk:5 0 2'],
  );
  assert.deepEqual(runJson(box, 'top', input, '--by', 'file').files, [
    {file: 'tree.c', self: 7, total: 7},
    {file: 'main.c', self: 1, total: 8},
  ]);
});

test('callers counts a call once in a sample', t => {
  const box = new Sandbox(t);
  const input = writeRecursiveProfile(box);
  const [{self, total, callers, callees}] = runJson(box, 'callers', '^walk', input).functions;
  const format = rows => rows.map(row => `${row.name} ${row.total}`);
  assert.deepEqual(
    [self, total, format(callers), format(callees)],
    [2, 7, ['main 7', 'visit 5'], ['visit 5']],
  );
  assert.match(box.run('callers', 'walk', input).stdout, /called by +7 +87\.5% +main {2}main\.c/);
  box.expectFailure(1, /no function with samples matches "absent"/, 'callers', 'absent', input);
  box.expectFailure(2, /give a regular expression/, 'callers', input);
});

test('list prints the source with values by line', t => {
  const box = new Sandbox(t);
  const input = writeRecursiveProfile(box);
  box.write('tree.c', '\ufeff// tree\r\nwalk() {\r\n\tspin();\r\nvisit(\x1b);\r\nwalk();\r\n}');
  const [{total, lines}] = runJson(box, 'list', 'walk', input).functions;
  assert.equal(total, 7);
  assert.deepEqual(lines.map(Object.values), [
    [2, 0, 0, 'walk() {'],
    [3, 2, 2, '\tspin();'],
    [4, 0, 5, 'visit(\x1b);'],
    [5, 0, 2, 'walk();'],
    [6, 0, 0, '}'],
  ]);
  const {stdout} = box.run('list', '.', input);
  assert.match(stdout, / 5 +62\.5% +4 {2}visit\(\\x1b\);\n/);
  assert.match(stdout, /62 {2}\(past the end of the file\)/);
  assert.match(stdout, /no source: No such file or directory\n +1 +12\.5% +8 100\.0% +2\n/);
  fs.mkdirSync(box.path('main.c'));
  assert.match(box.run('list', 'main', input).stdout, /no source: not a regular file/);
});

test('list falls back to the sourcesContent of a source map', t => {
  const box = new Sandbox(t);
  const scriptName = box.write('dist/app.js', 'function f(){}\n//# sourceMappingURL=app.js.map');
  box.write('dist/app.js.map', {
    version: 3,
    sources: ['../src/app.ts'],
    sourcesContent: ['// app\nfunction f(): void {}\n'],
    names: [],
    mappings: 'AACA',
  });
  const leaf = createNode('f', {hitCount: 1, scriptName, lineNumber: 1, columnNumber: 11});
  box.write('in.json', createTimeProfile([leaf]));
  const maps = ['--source-maps', 'dist'];
  box.run('convert', 'in.json', ...maps, '-o', 'mapped.pb');
  for (const args of [['in.json'], ['mapped.pb'], ['in.json', '--trim-path', box.dir]]) {
    const [{lines}] = runJson(box, 'list', '^f$', ...args, ...maps).functions;
    assert.equal(lines.find(line => line.self).source, 'function f(): void {}');
  }
});

test('Markdown starts with the verdict, and names stay text', t => {
  const box = new Sandbox(t);
  const name = '@user|`<b>\\|';
  box.write('base.folded', `main;${name} 1000\nmain;steady 1000\n`);
  box.write('new.folded', `main;${name} 9000\nmain;steady 1000\n`);
  const cell = '`@user\\|\\x60<b>\\x5c\\|` |\n';
  const {stdout} = box.run('diff', 'base.folded', '--against', 'new.folded', '--markdown');
  assert.match(stdout, /^\*\*regression\*\*: /);
  assert.ok(stdout.includes(`| +400.0% | regression | 1000 | 9000 | ${cell}`), stdout);
  assert.doesNotMatch(stdout, /steady/);
  const table = box.run('top', 'new.folded', '--markdown').stdout;
  assert.ok(table.includes(`| 9000 | 90.0% | 9000 | 90.0% | ${cell}`), table);
  box.expectFailure(2, /either --json or --markdown/, 'top', 'new.folded', '--markdown', '--json');
});

test('C++ and Rust symbols are demangled', t => {
  const box = new Sandbox(t);
  const names = {
    _ZN3app6Parser5parseEi: 'app::Parser::parse',
    _ZN4core3fmt5write17h0123456789abcdefE: 'core::fmt::write',
    _RNvCs15kBYyAo9fc_7mycrate7example: 'mycrate::example',
    _Znot_mangled: '_Znot_mangled',
  };
  box.write('in.pb', buildPprof({samples: Object.keys(names).map(name => [name, 1])}));
  assert.deepEqual(
    runJson(box, 'top', 'in.pb').functions.map(({name}) => name),
    Object.values(names),
  );
  assert.equal(runJson(box, 'top', 'in.pb', '--focus', 'Parser::').total, 1);
  box.run('convert', 'in.pb', '-o', 'out.html');
  assert.match(box.read('out.html', 'utf8'), /app::Parser::parse/);
});

test('--focus, --ignore, --hide and --by line equal go tool pprof', t => {
  const box = new Sandbox(t);
  recordGo(box, 'go.pb.gz', {benchtime: '500ms'});
  const rowPattern = /^ *(\d+) +\S+% +\S+% +(\d+) +\S+% +(.*?)(?: \((?:partial-)?inline\))?$/gm;
  const readPprofRows = options => {
    const flags = ['-top', '-sample_index=samples', '-nodefraction=0', '-symbolize=none'];
    const {stdout} = box.execChecked('go', ['tool', 'pprof', ...flags, ...options, 'go.pb.gz']);
    return [...stdout.matchAll(rowPattern)].map(match => match.slice(1).join(' ')).sort();
  };
  const args = ['top', 'go.pb.gz', '--sample-type', 'samples'];
  const selections = [
    ['--focus=\\.parse$'],
    ['--ignore=\\.parse$'],
    ['--hide=\\.mix$|benchmark\\.go'],
    ['--focus=Benchmark', '--ignore=render', '--hide=^runtime|parse'],
  ];
  for (const options of selections) {
    const rows = runJson(box, ...args, ...options).functions;
    const actual = rows.map(({self, total, name}) => `${self} ${total} ${name}`);
    assert.deepEqual(actual.sort(), readPprofRows(options), options.join(' '));
  }
  const lines = runJson(box, ...args, '--by', 'line').lines.map(
    ({self, total, name, file, line}) => `${self} ${total} ${name} ${file}:${line}`,
  );
  assert.deepEqual(lines.sort(), readPprofRows(['-lines']));
});
