// `perf script` text as an input. profilers.test.js tests it against the real perf.
import assert from 'node:assert/strict';
import test from 'node:test';
import zlib from 'node:zlib';
import {Sandbox, binary, canCapMemory} from '../support/cli.js';
import {sumByStack} from '../support/decode.js';
import {convert, expectFailure, getSelfValues, runTop} from '../support/inputs.js';

const PERF = `# captured on: today
V8 Worker 1  100/101 [002]  10.000000:     250 cpu-clock:
\tffffffff8100 do_write+0x1f ([kernel.kallsyms])
\t    7f01 JS:*get total /my app/a.js:3:9+0x20 (/tmp/perf-100.map)
\t    7f02 LazyCompile:~ /my app/a.js:1 (/tmp/perf-100.map)
\t    4005 run(int (*)(), a;b) (/bin/app (deleted))

V8 Worker 1  100/101 [002]  10.500000:     750 cpu-clock:
\tffffffff8109 do_write+0x2f ([kernel.kallsyms])
\t    7f91 JS:^get total /my app/a.js:3:9 (/tmp/perf-100.map)
\t    7f02 LazyCompile:~ /my app/a.js:1 (/tmp/perf-100.map)
\t    4005 run(int (*)(), a;b) (/bin/app (deleted))

Warning: 3 events were lost
dd 7 page-faults:u:
\t    1 [unknown] (/lib/libc.so.6)

              cc1     9  12.000000:      5 cpu-clock:      4010 parse+0x1 (/usr/bin/cc1)
              cc1     9  12.000000:      6 cpu-clock:
`;

test('line endings, expanded tabs and compression do not change the result', t => {
  for (const form of [
    PERF,
    PERF.replaceAll('\n', '\r\n'),
    PERF.replaceAll('\t', '    '),
    zlib.gzipSync(PERF),
  ]) {
    const result = convert(t, form);
    assert.deepEqual(sumByStack(result, {withLabels: false}), {
      'cpu-clock V8 Worker 1 :0;run(int (*)(), a;b) :0;(anonymous:L#1) /my app/a.js:1;get total /my app/a.js:3;do_write :0': 1000,
      'page-faults:u dd :0;[libc.so.6] :0': 1,
      'cpu-clock cc1 :0;parse :0': 5,
      'cpu-clock cc1 :0': 6,
    });
    assert.equal(Number(result.message.durationNanos), 2e9);
    assert.match(result.stderr, /in: line 14 cannot be read\n.*left out 1 unreadable line/);
  }
  assert.match(convert(t, PERF).folded, /^V8 Worker_1;run\(int \(\*\)\(\), a:b\);/);
  assert.equal(convert(t, PERF, '--sample-type', 'page-faults:u').folded, 'dd;[libc.so.6] 1\n');
});

test(
  'a long pipe of perf script needs memory only for its distinct stacks',
  {skip: !canCapMemory},
  t => {
    const box = new Sandbox(t);
    const sample =
      'app 1 1.000000: 1 cycles:\n\t4005 a_function_with_a_long_name (/usr/local/bin/app)\n';
    box.execChecked('sh', [
      '-c',
      'yes "$1" | head -n 9000000 | (ulimit -d 100000; exec "$2" convert - -o out.folded)',
      '-',
      sample,
      binary,
    ]);
    assert.equal(box.read('out.folded', 'utf8'), 'app;a_function_with_a_long_name 3000000\n');
  },
);

const formatSample = (event, period, ...frames) =>
  `server  4100   100.001000: ${String(period).padStart(10)} ${event}: \n` +
  `${frames.map(frame => `\t          ${frame}\n`).join('')}\n`;
const formatLeaf = (event, period, name) =>
  formatSample(event, period, `401000 ${name}+0x4 (/srv/server)`);

test("an event's PMUs are summed in the default sample type", t => {
  for (const [atom, core] of [
    ['cpu_atom/cycles/P', 'cpu_core/cycles/P'],
    ['cpu_atom/cycles:P/', 'cpu_core/cycles:P/'],
    ['armv8_cortex_a55/cycles/P', 'armv8_cortex_a76/cycles/P'],
  ]) {
    const text = formatLeaf(atom, 100, 'setup') + formatLeaf(core, 300, 'parse').repeat(3);
    const report = runTop(t, text);
    assert.equal(report.type, 'cycles:P');
    assert.deepEqual(getSelfValues(report), {'parse /srv/server': 900, 'setup /srv/server': 100});
    assert.equal(runTop(t, text, '--sample-type', atom).total, 100);
  }
});

test('diff compares runs that were scheduled on different core types', t => {
  const box = new Sandbox(t);
  box.write('old', formatLeaf('cpu_atom/cycles/', 1000, 'parse').repeat(500));
  box.write('new', formatLeaf('cpu_core/cycles/', 1000, 'parse').repeat(1000));
  assert.equal(box.exec(binary, ['diff', 'old', '--against', 'new', '--fail-above', 5]).status, 3);
});

test('all of the tiers of a JavaScript function are one function', t => {
  const tiers = ['', '~', '^', '+', '*', "+'", "*'", 'o+', 'o*', "o+'", "o*'"];
  const text = ['parse', 'open']
    .flatMap(name => tiers.map(tier => `401000 JS:${tier}${name} /app.js:3:15+0x20`))
    .map(frame => formatSample('cycles', 1, `${frame} (/tmp/perf-4100.map)`));
  assert.deepEqual(getSelfValues(runTop(t, text.join(''))), {
    'open /app.js': tiers.length,
    'parse /app.js': tiers.length,
  });
});

test('an inlined function is in the binary of its other copies, or of its host', t => {
  const text =
    formatSample('cycles', 1, '401000 mix+0x4 (inlined)', '401010 parse+0x4 (/srv/server)') +
    formatSample('cycles', 2, '401100 mix+0x8 (/srv/server)') +
    formatSample('cycles', 4, '401200 crc+0x4 (inlined)', '401200 inflate+0x4 (/lib/libz.so)') +
    formatSample('cycles', 8, '401300 __write+0x4 (inlined)', '401010 parse+0x4 (/srv/server)');
  assert.deepEqual(getSelfValues(runTop(t, text)), {
    __write: 8,
    'crc /lib/libz.so': 4,
    'mix /srv/server': 3,
  });
});

test('source lines give a function its lines, and do not split it', t => {
  const text = ['mix.h:3', 'parse.c:12', 'parse.c:13', '??:0', 'server[1010]']
    .map(line => formatSample('cycles', 1, `401010 parse+0x4 (/srv/server)\n  ${line}`))
    .join('');
  const result = convert(t, text);
  assert.deepEqual(sumByStack(result, {withLabels: false}), {
    'cycles server :0;parse parse.c:0': 3,
    'cycles server :0;parse parse.c:12': 1,
    'cycles server :0;parse parse.c:13': 1,
  });
  assert.doesNotMatch(result.stderr, /unreadable/);
});

test('of more than 32 events the largest are read, and the one that is asked for', t => {
  const text = Array.from({length: 40}, (_, i) => formatLeaf(`sys:call${i}`, i + 1, 'parse'));
  const result = convert(t, text.join(''));
  assert.deepEqual(
    result.types,
    Array.from({length: 32}, (_, i) => `sys:call${i + 8}`),
  );
  assert.match(result.stderr, /in: left out the smallest 8 of 40 events.*: sys:call0, .*call7\n/);
  assert.equal(result.folded, 'server;parse 40\n');
  assert.equal(runTop(t, text.join(''), '--sample-type', 'sys:call2').total, 3);
});

test("perf's warnings are reported, and are not samples", t => {
  const warning = 'Warning:\nProcessed 12 events and lost 1 chunks!\n\nCheck IO/CPU overload!\n\n';
  const result = convert(t, warning + formatLeaf('cycles', 5, 'parse'));
  assert.deepEqual(sumByStack(result, {withLabels: false}), {'cycles server :0;parse :0': 5});
  assert.match(result.stderr, /in: line 1 cannot be read.*left out 3 unreadable lines/s);
});

test('other text with right-aligned numbers is not a profile', t => {
  expectFailure(t, `${'12'.padStart(17)} apples\n${'7'.padStart(17)} pears\n`, /not a profile/);
});

test('lines that end in CR alone are refused', t => {
  expectFailure(t, PERF.replaceAll('\n', '\r'), /its lines end in CR alone/);
});
