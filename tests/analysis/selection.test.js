// --since, --until, --filter and --against-*, and `stackpipe labels`.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import test from 'node:test';
import {Sandbox} from '../support/cli.js';
import {decodePprof, sumValues} from '../support/decode.js';
import {buildPprof} from '../support/pprof_builder.js';
import {createNode, createTimeProfile} from '../support/trees.js';

const runJson = (box, ...args) => JSON.parse(box.run(...args, '--json').stdout);
const formatTime = minute => `2027-01-02T15:0${minute}:00Z`;

// Writes four profiles of 10 s, with the values 1, 10, 100 and 1000, and returns their paths.
function writeProfiles(box, getName) {
  return [0, 1, 2, 3].map(minute => {
    const id = String(minute + 1).repeat(32);
    const profile = buildPprof({
      id,
      time: BigInt(Date.parse(formatTime(minute))) * 1_000_000n,
      duration: 10e9,
      resource: {'service.version': minute < 2 ? 'v1' : 'v2', 'process.pid': 70 + minute},
      samples: [[`main;minute${minute}`, 10 ** minute]],
    });
    return box.write(getName(minute, id), profile);
  });
}

const writeStore = box =>
  writeProfiles(box, (minute, id) => `store/t/s/time/20270102T150${minute}00.000000000Z-${id}.pb`);

test('a store is selected by file name, and other files are not opened', t => {
  const box = new Sandbox(t);
  const paths = writeStore(box);
  const getTotal = (...args) => runJson(box, 'top', ...args).total;
  assert.equal(getTotal('store', '--since', formatTime(2)), 1100);
  assert.equal(getTotal('store', '--until', formatTime(2)), 11);
  fs.writeFileSync(paths[0], 'corrupt');
  const interval = ['--since', formatTime(1), '--until', formatTime(3)];
  assert.equal(getTotal('store', ...interval), 110);
  assert.equal(getTotal(...paths, ...interval), 110);
  const present = /profiles are from 2027-01-02T15:00:00Z to 2027-01-02T15:03:00Z/;
  box.expectFailure(1, present, 'top', 'store', '--since', formatTime(4));
});

test('files with other names are selected by their own time', t => {
  const box = new Sandbox(t);
  writeProfiles(box, minute => `in/${minute}.pb`);
  box.run('convert', 'in', '--out-dir', 'otlp', '--format', 'otlp');
  const interval = ['--since', formatTime(1), '--until', formatTime(3)];
  for (const input of ['in', 'otlp']) {
    assert.equal(runJson(box, 'top', input, ...interval).total, 110);
    box.expectFailure(1, /are from 2027-01-02T15:00/, 'top', input, '--since', formatTime(5));
  }
  box.write('recent.folded', 'main 5\n');
  assert.equal(runJson(box, 'top', 'recent.folded', '--since', '1h').total, 5);
  box.expectFailure(1, /no profile was collected before/, 'top', 'recent.folded', '--until', '1h');
});

test('a filter takes a label, or else a resource attribute', t => {
  const box = new Sandbox(t);
  writeStore(box);
  const contexts = [{route: '/cart'}, {route: '/cart/add'}, {route: '/', 'service.name': 'own'}];
  const leaf = createNode('f', {hitCount: 7, contexts: contexts.map(context => ({context}))});
  box.write('in.json', createTimeProfile([leaf]));
  box.run('convert', 'in.json', '--service', 'shop', '-o', 'in.otlp');
  const count = (...filters) => {
    const options = filters.flatMap(filter => ['--filter', filter]);
    return runJson(box, 'top', 'in.otlp', '--sample-type', 'sample', ...options).total;
  };
  const expectedCounts = {
    'route=/cart': 1,
    'route!=/cart': 6,
    'route=~/cart': 1,
    'route=~/cart.*': 2,
    'route!~/cart.*': 5,
    'route=': 4,
    'service.name=shop': 6,
    'service.name=own': 1,
  };
  for (const [filter, expected] of Object.entries(expectedCounts))
    assert.equal(count(filter), expected, filter);
  assert.equal(count('route!=', 'service.name=shop'), 2);
  assert.equal(runJson(box, 'top', 'store', '--filter', 'process.pid=~7[13]').total, 1010);
  const present = /no sample matches --filter service.version=v3; .* service.version=v1, v2;/;
  box.expectFailure(1, present, 'top', 'store', '--filter', 'service.version=v3');
});

test('convert writes only what is selected', t => {
  const box = new Sandbox(t);
  writeStore(box);
  box.run('convert', 'store', '--filter', 'service.version=v1', '-o', 'v1.pb');
  assert.equal(sumValues(decodePprof(box.path('v1.pb')), 'samples'), 11);
  box.write('in.folded', 'main;kept 1\nmain;secret 2\n');
  box.run('convert', 'in.folded', '--ignore', 'secret', '-o', 'out.json');
  assert.match(box.read('out.json', 'utf8'), /kept/);
  assert.doesNotMatch(box.read('out.json', 'utf8'), /secret/);
  box.run('convert', 'store', '--focus', 'minute[12]', '--out-dir', 'some');
  assert.equal(box.list('some').length, 2);
  for (const output of ['--out-dir', '-o']) {
    const args = ['store', '--focus', 'absent', output, 'none.pb'];
    box.expectFailure(1, /no sample matches --focus absent/, 'convert', ...args);
    assert.ok(!fs.existsSync(box.path('none.pb')));
  }
});

test('a store is compared with itself', t => {
  const box = new Sandbox(t);
  const paths = writeStore(box);
  const byTime = ['--until', formatTime(2), '--against-since', formatTime(2)];
  const byVersion = ['--filter', 'service.version=v1', '--against-filter', 'service.version=v2'];
  for (const options of [byTime, byVersion]) {
    for (const inputs of [['store'], paths]) {
      const report = runJson(box, 'diff', ...inputs, '--against', ...inputs, ...options);
      assert.deepEqual(
        [report.per, report.total.base.mean, report.total.new.mean, report.runs.new],
        ['second', 11 / 20, 1100 / 20, inputs.length > 1 ? 2 : 1],
      );
    }
  }
  const args = ['diff', 'store', '--against', 'store'];
  const absent = ['--against-filter', 'service.version=v3'];
  box.expectFailure(1, /the new side: no sample matches .*=v1, v2/, ...args, ...absent);
  // A profile without a matching sample is still time that was observed.
  assert.equal(runJson(box, ...args, '--focus', 'minute3').total.base.mean, 1000 / 40);
});

test('a parallel merge selects like a sequential one', t => {
  const box = new Sandbox(t);
  const padding = Array.from({length: 2000}, (_, i) => `main;padding_function_${i} 1\n`).join('');
  for (let i = 10; i < 34; i++) box.write(`in/${i}.folded`, `${padding}main;only${i} ${i}\n`);
  for (const index of [10, 33])
    assert.equal(runJson(box, 'top', 'in', '--focus', `only${index}`).total, index);
  box.expectFailure(1, /no sample matches/, 'top', 'in', '--focus', 'absent');
});

test('labels lists keys, values and shares', t => {
  const box = new Sandbox(t);
  writeStore(box);
  const {labels} = runJson(box, 'labels', 'store', '--since', formatTime(1));
  assert.deepEqual(
    labels.find(({key}) => key === 'service.version'),
    {
      key: 'service.version',
      total: 1110,
      values: [
        {value: 'v2', total: 1100},
        {value: 'v1', total: 10},
      ],
    },
  );
  const contexts = [{context: {route: '/a\x1b'}}];
  box.write('in.json', createTimeProfile([createNode('f', {hitCount: 4, contexts})]));
  assert.match(box.run('labels', 'in.json').stdout, /25\.0% {2}route\n.* 25\.0% {4}\/a\\x1b\n$/);
  assert.match(box.run('labels', 'store', '-n', 1).stdout, / 73\n +and 3 more\n/);
});

test('an invalid selection is a usage error', t => {
  const box = new Sandbox(t);
  const cases = [
    [/the filter "route" is not KEY=VALUE/, '--filter', 'route'],
    [/invalid regular expression "\("/, '--filter', 'route=~('],
    [/invalid regular expression "\["/, '--hide', '['],
    [/--focus takes one regular expression/, '--focus', 'a', '--focus', 'b'],
    [/--since takes a time/, '--since', '1800000000'],
    [/must be earlier/, '--since', '1h', '--until', '2h'],
  ];
  for (const [message, ...options] of cases) box.expectFailure(2, message, 'top', '.', ...options);
  box.write('in.folded', `main;${'a'.repeat(60)}z 1\n`);
  box.expectFailure(1, /match limit/, 'top', 'in.folded', '--focus', '^(a|aa)+$');
});

test('a flame graph of several processes has their pids as labels', t => {
  const box = new Sandbox(t);
  writeStore(box);
  box.run('convert', 'store', '-o', 'out.html', '-o', 'out.pb');
  assert.match(box.read('out.html', 'utf8'), /"process\.pid"/);
  assert.equal(runJson(box, 'top', 'out.pb', '--filter', 'process.pid=72').total, 100);
});

test('samples from perf script have their thread and process as labels', t => {
  const box = new Sandbox(t);
  const formatSample = ([header, period]) =>
    `${header} 1.000000: ${period} cycles: \n\t          401000 work+0x1 (/bin/app)\n\n`;
  const samples = [
    ['app  70/70 ', 1],
    ['app  70/71 ', 10],
    ['app  80/80 ', 100],
    ['V8 Worker  90 ', 1000],
  ];
  box.write('perf.txt', samples.map(formatSample).join(''));
  const filters = ['process.pid=70', 'thread.id=~71|90', 'thread.name=V8 Worker'];
  assert.deepEqual(
    filters.map(filter => runJson(box, 'top', 'perf.txt', '--filter', filter).total),
    [11, 1010, 1000],
  );
  const {stdout} = box.run('convert', 'perf.txt', '--format', 'folded', '-o', '-');
  assert.equal(stdout, 'app;work 111\nV8 Worker;work 1000\n');
});
