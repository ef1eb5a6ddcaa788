// perf.data as an input, compared with perf's own report of the same recording.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import test from 'node:test';
import zlib from 'node:zlib';
import {Sandbox, binary} from '../../support/cli.js';
import {recordPerfData} from '../../support/profilers.js';
import {getWorkloadPath, sampling} from './support.js';

const ITERATIONS = 15;
const sumValues = values => values.reduce((a, b) => a + b, 0);

// Maps each symbol to the sum of its samples' periods, for the event at `eventIndex`.
function runPerfReport(box, data, eventIndex = 0) {
  const {stdout} = box.execChecked('perf', [
    ...['report', '-i', data, '--stdio', '--no-children', '-g', 'none', '--no-inline'],
    ...['--fields', 'period,sym'],
  ]);
  const rows = stdout.split('# Samples:')[eventIndex + 1].matchAll(/^ +(\d+) +\[.] (.*?) *$/gm);
  const periods = {};
  for (const [, period, name] of rows) periods[name] = (periods[name] ?? 0) + Number(period);
  return periods;
}

function runTop(box, data, ...options) {
  const {stdout, stderr} = box.run('top', '--json', data, ...options);
  const {total, functions} = JSON.parse(stdout);
  // The program and the dynamic linker each have a `_start`.
  const totals = {};
  for (const row of functions) totals[row.name] = (totals[row.name] ?? 0) + row.total;
  return {total, stderr, totals};
}

// perf counts the inlined `mix` as its caller, so its self values are our totals.
function assertMatchesReport({total, totals}, expected) {
  assert.ok(expected.parse > 0);
  assert.deepEqual(
    [totals.parse, totals.render, total],
    [expected.parse, expected.render, sumValues(Object.values(expected))],
  );
}

for (const [name, flags] of Object.entries({
  'no call graph': [],
  'frame pointers': ['-g'],
  'DWARF call graphs': ['--call-graph', 'dwarf'],
  'compressed records': ['--call-graph', 'dwarf', '-z'],
  'extra sample fields': ['-g', '-d', '-W', '--sample-cpu', '--user-regs=sp', '-R'],
})) {
  test(`perf.data with ${name} has the totals of perf report`, sampling, t => {
    const box = new Sandbox(t);
    const data = recordPerfData(box, 'perf.data', {iterations: ITERATIONS, flags});
    const actual = runTop(box, data);
    assertMatchesReport(actual, runPerfReport(box, data));
    const {stdout} = box.execChecked('perf', ['script', '--no-inline', '-i', data]);
    const expected = runTop(box, box.write('script.txt', stdout));
    assert.equal(actual.totals.main, expected.totals.main);
    if (flags.includes('dwarf')) assert.ok(actual.totals._start >= actual.totals.parse);
  });
}

test('each event is a sample type, and the first is the default', sampling, t => {
  const box = new Sandbox(t);
  const flags = ['-g', '-e', 'page-faults/period=1/u'];
  const data = recordPerfData(box, 'perf.data', {iterations: ITERATIONS, flags});
  assertMatchesReport(runTop(box, data), runPerfReport(box, data));
  assert.equal(
    runTop(box, data, '--sample-type', 'page-faults/period=1/u').total,
    sumValues(Object.values(runPerfReport(box, data, 1))),
  );
});

test('pipe mode is read from standard input and from a gzipped file', sampling, t => {
  const box = new Sandbox(t);
  box.execChecked('cc', ['-std=c23', '-O1', '-o', 'workload', getWorkloadPath('workload.c')]);
  const {stdout} = box.execChecked('sh', [
    '-c',
    'perf record -qN -e cpu-clock:u -g -o - ./workload 15 1500000 500000 | tee pipe.data | "$0" top --json -',
    binary,
  ]);
  const actual = runTop(box, box.write('pipe.data.gz', zlib.gzipSync(box.read('pipe.data'))));
  assertMatchesReport(actual, runPerfReport(box, 'pipe.data'));
  assert.equal(JSON.parse(stdout).total, actual.total);
});

for (const [name, flags] of Object.entries({
  'build ids in the header': ['--no-buildid-cache'],
  'build ids in the mappings': ['--no-buildid-cache', '--buildid-mmap'],
  'no build ids': ['--no-buildid'],
  "a copy in perf's cache": [],
})) {
  test(`a rebuilt binary gives no wrong names, with ${name}`, sampling, t => {
    const box = new Sandbox(t);
    const env = {HOME: box.dir};
    const compileWorkload = (...options) =>
      box.execChecked('cc', [
        ...['-std=c23', '-O1', '-Wl,--build-id', '-o', 'workload', ...options],
        getWorkloadPath('workload.c'),
      ]);
    compileWorkload();
    const command = ['./workload', ITERATIONS, 1_500_000, 500_000];
    box.execChecked('perf', ['record', '-e', 'cpu-clock:u', ...flags, ...command], {env});
    const before = runTop(box, 'perf.data');
    assert.ok(before.totals.parse > 0);

    compileWorkload('-Dparse=renamed', '-g');
    // With a build id, the result must not depend on the modification time.
    if (!flags.includes('--no-buildid')) fs.utimesSync(box.path('workload'), 1, 1);
    const {stdout, stderr} = box.execChecked(binary, ['top', '--json', 'perf.data'], {env});
    const isCached = flags.length === 0;
    assert.equal(JSON.parse(stdout).total, before.total);
    assert.doesNotMatch(stdout, /renamed/);
    assert.equal(stdout.includes('"parse"'), isCached);
    assert.equal(/1 of the sampled binaries cannot be read or changed/.test(stderr), !isCached);
  });
}

test('a damaged or unsupported file is refused with the position and the cause', sampling, t => {
  const box = new Sandbox(t);
  const content = box.read(recordPerfData(box, 'perf.data', {iterations: 5}));
  const recordsOffset = Number(content.readBigUInt64LE(40));
  const zeroRange = (start, size) => Buffer.from(content).fill(0, start, start + size);
  const sizes = [12, 60, recordsOffset + 20, content.length >> 1, content.length - 100];
  for (const [input, message] of [
    ...sizes.map(size => [content.subarray(0, size), `byte ${size}: the file is truncated`]),
    [zeroRange(48, 8), 'byte 48: .*still running or was killed'],
    [zeroRange(recordsOffset + 6, 2), `byte ${recordsOffset}: a record has the invalid size 0`],
    [Buffer.from(content.subarray(0, 104)).swap64(), 'byte 0: a big-endian perf.data'],
  ])
    box.expectFailure(1, new RegExp(`bad.data: ${message}`), 'top', box.write('bad.data', input));
});
