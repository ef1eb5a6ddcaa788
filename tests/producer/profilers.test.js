// Records workloads with real profilers, and compares our totals with each profiler's own report.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import test from 'node:test';
import {Sandbox, createSeededRandom} from '../support/cli.js';

import {
  getNodeCommand,
  getPerfSkipReason,
  getPythonCommand,
  recordGo,
  recordJava,
  recordNode,
  recordPerfData,
  recordPython,
} from '../support/profilers.js';

const WORKLOAD = {iterations: 50};
const needsPerf = {skip: getPerfSkipReason()};

function sumByKey(entries) {
  const sums = {};
  for (const [key, value] of entries) if (value) sums[key] = (sums[key] ?? 0) + Number(value);
  return sums;
}

// The rows of `top`. Nothing may be unreadable.
function readRows(box, file, ...options) {
  const {stdout, stderr} = box.run('top', '--json', file, ...options);
  assert.doesNotMatch(stderr, /unreadable|left out/);
  return JSON.parse(stdout).functions;
}

const sumSelfByName = rows => sumByKey(rows.map(row => [row.name, row.self]));

// Each of `names` must be one row, with the self value in `expected`.
function assertSameValues(rows, expected, names = ['parse', 'render']) {
  assert.ok(expected[names[0]] > 0, `${names[0]} was not sampled`);
  for (const name of names) {
    const values = rows.filter(row => row.name === name).map(row => row.self);
    assert.deepEqual(values, values.length || expected[name] ? [expected[name] ?? 0] : [], name);
  }
}

// From each symbol to the sum of its samples' periods.
function runPerfReport(box, data, getName = symbol => symbol) {
  const {stdout} = box.execChecked('perf', [
    ...['report', '-i', data, '--stdio', '--no-children', '-g', 'none', '--no-inline'],
    ...['--fields', 'period,sym'],
  ]);
  const rows = stdout.matchAll(/^ +(\d+) +\[.] (.*?) *$/gm);
  return sumByKey(rows.map(([, period, symbol]) => [getName(symbol), period]));
}

const runPerfScript = (box, data, ...options) =>
  box.write('script.txt', box.execChecked('perf', ['script', '-i', data, ...options]).stdout);

const FIELDS = `comm pid tid cpu misc tod time period event flags addr data_src weight ins_lat dso
  symoff srcline srccode iregs uregs insn insnlen phys_addr data_page_size code_page_size
  callindent ipc`.split(/\s+/);
const RECORD_ALL_FIELDS = `-d --phys-data --data-page-size --code-page-size -W --sample-cpu -P
  --user-regs=ax,sp --intr-regs=ax -k monotonic`.split(/\s+/);

// No field, every field, each alone, and random subsets. PERF_FIELD_SETS sets how many of those.
function listFieldSets() {
  const random = createSeededRandom(1);
  const subsets = Array.from({length: Number(process.env.PERF_FIELD_SETS ?? 25)}, () => {
    const density = 1 + random.below(6);
    return FIELDS.filter(() => random.below(8) < density);
  });
  return [[], FIELDS, ...FIELDS.map(field => [field]), ...subsets];
}

for (const [layout, flags] of Object.entries({'call chains': ['-g'], 'no call chains': []})) {
  test(`perf script with ${layout}: any -F fields give perf report's totals`, needsPerf, t => {
    const box = new Sandbox(t);
    const options = {iterations: 10, flags: [...RECORD_ALL_FIELDS, ...flags]};
    const data = recordPerfData(box, 'perf.data', options);
    const periods = runPerfReport(box, data);
    const leaves = box.execChecked('perf', ['script', '-i', data, '-G', '-F', 'ip,sym']).stdout;
    const counts = sumByKey(leaves.matchAll(/^ *\w+ (.*)$/gm).map(([, name]) => [name, 1]));

    for (const fields of listFieldSets()) {
      const script = runPerfScript(box, data, '--no-inline', '-F', ['ip', 'sym', ...fields]);
      const rows = readRows(box, script);
      const expected = fields.includes('period') ? periods : counts;
      const sumAll = values => Object.values(values).reduce((a, b) => a + b);
      const context = `-F ${fields}\n${box.read(script, 'utf8').slice(0, 800)}`;
      const actual = sumSelfByName(rows);
      assert.deepEqual(
        [actual.parse, actual.render, sumAll(actual)],
        [expected.parse, expected.render, sumAll(expected)],
        context,
      );
      assertSameValues(rows, expected);
      // The command is the root frame, and no other field may become one.
      const names = rows.map(row => row.name);
      assert.equal(names.includes('workload'), fields.includes('comm'), context);
      assert.deepEqual(
        names.filter(name => !/^([a-z_][\w.@]+|\[.*])$/i.test(name)),
        [],
        context,
      );
    }
  });

  test(`perf script with ${layout}: samples without symbols are counted`, needsPerf, t => {
    const box = new Sandbox(t);
    const data = recordPerfData(box, 'perf.data', {iterations: 10, flags});
    const expected = Object.values(runPerfReport(box, data)).reduce((a, b) => a + b);
    for (const fields of ['ip', 'ip,dso', 'event', 'comm,tid,time', 'comm,ip,srcline']) {
      const script = runPerfScript(box, data, '--no-inline', '-F', `period,${fields}`);
      assert.equal(JSON.parse(box.run('top', '--json', script).stdout).total, expected, fields);
    }
  });
}

test('perf script: data addresses and side-band records are not frames', needsPerf, t => {
  const box = new Sandbox(t);
  const options = {iterations: 1, event: 'page-faults/period=1/u', flags: ['-d']};
  const data = recordPerfData(box, 'perf.data', options);
  const expected = sumSelfByName(readRows(box, runPerfScript(box, data)));
  assert.equal(expected._dl_start, runPerfReport(box, data)._dl_start);
  for (const flags of [
    ['-F', '+addr'],
    ['-F', 'period,addr,ip,sym,dso'],
    ['--header', '--show-task-events', '--show-mmap-events', '--show-round-events'],
    ['--ns', '--Latency'],
  ])
    assert.deepEqual(sumSelfByName(readRows(box, runPerfScript(box, data, ...flags))), expected);
});

test('perf script: an inlined function is one row, with or without source lines', needsPerf, t => {
  const box = new Sandbox(t);
  const data = recordPerfData(box, 'perf.data', {iterations: 15, flags: ['--call-graph', 'dwarf']});
  const expected = runPerfReport(box, data);
  for (const [flags, file] of [
    [[], box.path('workload')],
    [['-F', '+srcline'], 'workload.c'],
  ]) {
    const rows = readRows(box, runPerfScript(box, data, ...flags));
    const findRows = name => rows.filter(row => row.name === name);
    assert.deepEqual(
      ['mix', 'parse'].flatMap(findRows).map(row => row.file),
      [file, file],
    );
    assert.equal(findRows('parse')[0].total, expected.parse);
  }
});

for (const [runtime, command, pattern] of [
  [
    'Node',
    getNodeCommand(WORKLOAD, '--perf-basic-prof', '--interpreted-frames-native-stack'),
    /^JS:\W*o?\W+(parse|render) /,
  ],
  ['Python', getPythonCommand(WORKLOAD, '-X', 'perf'), /^py::(parse|render):/],
]) {
  test(`perf script: each function of ${runtime}'s perf map is one row`, needsPerf, t => {
    const box = new Sandbox(t);
    const data = recordPerfData(box, 'perf.data', {command});
    const script = runPerfScript(box, data, '--no-inline', '-F', '+pid');
    const text = box.read(script, 'utf8');
    const mapFile = `/tmp/perf-${/ (\d+)\/\d+ /.exec(text)[1]}.map`;
    t.after(() => fs.rmSync(mapFile, {force: true}));

    const rows = readRows(box, script).filter(row => /parse$|render$/.test(row.name));
    const expected = runPerfReport(box, data, symbol => pattern.exec(symbol)?.[1] ?? symbol);
    const ownRows = rows.filter(row => /workload\.(js|py)$/.test(row.file));
    assert.deepEqual(ownRows.map(row => row.name).sort(), ['parse', 'render']);
    for (const row of ownRows) assert.equal(row.self, expected[row.name] ?? 0);
  });
}

test("Node: a .cpuprofile has the counts of V8's samples", t => {
  const box = new Sandbox(t);
  const file = recordNode(box, 'app.cpuprofile', WORKLOAD);
  const {nodes, samples} = JSON.parse(box.read(file));
  const frames = new Map(nodes.map(node => [node.id, node.callFrame]));
  const isOwn = url => url?.endsWith('workload.js');
  const leaves = samples.map(id => frames.get(id)).filter(frame => isOwn(frame.url));
  assertSameValues(
    readRows(box, file, '--sample-type', 'sample').filter(row => isOwn(row.file)),
    sumByKey(leaves.map(frame => [frame.functionName, 1])),
  );
});

test('Go: flat and cumulative values are those of go tool pprof', t => {
  const box = new Sandbox(t);
  const file = recordGo(box, 'cpu.pb.gz', {iterations: 100});
  const flags = ['-top', '-unit=ns', '-nodefraction=0'];
  const {stdout} = box.execChecked('go', ['tool', 'pprof', ...flags, file]);
  const rows = stdout.matchAll(/^ *(\d+)(?:ns)? +\S+% +\S+% +(\d+)ns +\S+% +(\S+)/gm);
  const expected = rows.map(([, self, total, name]) => `${name} ${self} ${total}`).toArray();
  assert.ok(expected.some(row => row.startsWith('workload.parse ')));
  assert.deepEqual(
    readRows(box, file)
      .map(row => `${row.name} ${row.self} ${row.total}`)
      .sort(),
    expected.sort(),
  );
});

// py-spy writes one report for each run, so this sums the leaves of its folded stacks.
for (const flags of [[], ['--nolineno'], ['--function', '--threads']]) {
  test(`py-spy ${flags.join(' ')}: a function is one row, and every sample counts`, t => {
    const box = new Sandbox(t);
    const file = recordPython(box, 'app.folded', {...WORKLOAD, flags});
    const text = box.read(file, 'utf8');
    const leaves = text.matchAll(/;(parse|render) \(workload\.py[:\d]*\) (\d+)$/gm);
    assertSameValues(
      readRows(box, file).filter(row => row.file === 'workload.py'),
      sumByKey(leaves.map(([, name, count]) => [name, count])),
    );
    assert.equal(
      JSON.parse(box.run('top', '--json', file).stdout).total,
      text.matchAll(/ (\d+)$/gm).reduce((sum, [, count]) => sum + Number(count), 0),
    );
  });
}

test('async-profiler: folded stacks and OTLP have the totals of its flat report', t => {
  const box = new Sandbox(t);
  const dumps = {
    'flat.txt': 'flat=1000',
    'tiers.folded': 'collapsed,ann',
    'threads.folded': 'collapsed,threads',
    'app.otlp': 'otlp',
    'threads.otlp': 'otlp,threads',
  };
  recordJava(box, 'last.folded', {...WORKLOAD, dumps});
  const rows = box.read('flat.txt', 'utf8').matchAll(/^ *\d+ +[\d.]+% +(\d+) +(.*)$/gm);
  const expected = sumByKey(rows.map(([, count, name]) => [name, count]));
  for (const file of Object.keys(dumps).slice(1))
    assertSameValues(readRows(box, file), expected, ['Workload.parse', 'Workload.render']);
});
