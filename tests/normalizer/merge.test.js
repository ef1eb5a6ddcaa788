// The totals of merged profiles.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import test from 'node:test';
import {Sandbox, binary, pinToOneCore, waitUntil} from '../support/cli.js';
import {Host, range} from '../support/daemon.js';
import {decodePprof, sumValues} from '../support/decode.js';
import {buildPprof} from '../support/pprof_builder.js';
import {encodeMessage, encodePacked} from '../support/protobuf.js';
import {startReceiver} from '../support/receivers.js';

const START = 1_800_000_000_000_000_000n;

function readTop(box, ...args) {
  const {stdout, stderr} = box.run('top', '--json', ...args);
  return {summary: stderr, ...JSON.parse(stdout)};
}

// As Go's runtime/pprof writes it.
const buildGoHeap = (second, allocated, inUse, fields) =>
  buildPprof({
    types: ['alloc_space/bytes', 'inuse_space/bytes'],
    periodType: 'space/bytes',
    period: 524288,
    time: START + BigInt(second * 1e9),
    samples: [['main.grow', allocated, inUse]],
    ...fields,
  });

// Each resource is [attributes, ...profiles], and each profile {type, value, second, period}.
function buildOtlp(...resources) {
  const strings = ['', 'inuse_space', 'bytes', 'samples', 'count', 'cpu', 'nanoseconds'];
  const encodeType = name =>
    encodeMessage([1, strings.indexOf(name)], [2, strings.indexOf(name) + 1]);
  const encodeProfile = ({type = 'inuse_space', value, second = 0, period = 0}) =>
    encodeMessage(
      [1, encodeType(type)],
      [2, encodeMessage([4, encodePacked(value)])],
      [3, {fixed64: String(START + BigInt(second * 1e9))}],
      [5, encodeType('cpu')],
      [6, period],
    );
  const encodeResource = ([attributes, ...profiles]) => {
    const pairs = Object.entries(attributes).map(([key, value]) => [
      1,
      encodeMessage([1, key], [2, encodeMessage([1, value])]),
    ]);
    return encodeMessage(
      [1, encodeMessage(...pairs)],
      [2, encodeMessage(...profiles.map(each => [2, encodeProfile(each)]))],
    );
  };
  const dictionary = encodeMessage(
    ...[1, 2, 3, 4, 6, 7].map(table => [table, '']),
    ...strings.map(text => [5, text]),
  );
  return encodeMessage(...resources.map(each => [1, encodeResource(each)]), [2, dictionary]);
}

test('counts of samples at different periods get equal weight for equal time', t => {
  const box = new Sandbox(t);
  const write = (name, period, count, fields) =>
    box.write(name, buildPprof({period, samples: [[name, count]], ...fields}));
  const [fast, slow] = [write('fast', 1e6, 1000), write('slow', 10, 100, {periodType: 'cpu/ms'})];
  for (const inputs of [
    [fast, slow],
    [slow, fast],
  ]) {
    const {unit, functions, summary} = readTop(box, ...inputs);
    assert.deepEqual([unit, functions.map(row => row.self)], ['nanoseconds', [1e9, 1e9]]);
    assert.match(summary, /weighted counts of samples by their periods/);
  }
  box.run('convert', fast, slow, '-o', 'both.pb');
  assert.equal(readTop(box, 'both.pb', fast).total, 3e9);
  assert.equal(readTop(box, fast, 'both.pb').total, 3e9);
  const same = readTop(box, slow, write('same', 1e7, 5));
  assert.deepEqual([same.unit, same.total], ['count', 105]);
  const cycles = write('cycles', 4000, 1, {periodType: 'cycles/count'});
  box.expectFailure(1, /periods of samples do not convert/, 'top', fast, cycles);

  const profiles = [
    {value: 1000, period: 1e6},
    {value: 100, period: 1e7, second: 1},
  ];
  box.write('bundle', buildOtlp([{}, ...profiles.map(each => ({type: 'samples', ...each}))]));
  assert.equal(readTop(box, 'bundle').total, 2e9);
});

test('a weighted merge gives the same bytes on one core and on all', t => {
  const box = new Sandbox(t);
  for (const i of range(16, 10)) {
    const samples = [[`f${i}${'x'.repeat(40_000)}`, 3]];
    box.write(`in/${i}.pb`, buildPprof({period: i < 22 ? 1e6 : 1e7, samples}));
  }
  box.run('convert', 'in', '-o', 'all.pb');
  box.execChecked(...pinToOneCore(binary, 'convert', 'in', '-o', 'one.pb'));
  assert.ok(box.read('all.pb').equals(box.read('one.pb')));
  assert.equal(sumValues(decodePprof(box.path('all.pb')), 'samples'), 3 * (12e6 + 4e7));
});

test('units convert however they are spelled', t => {
  const box = new Sandbox(t);
  const merge = (...units) =>
    readTop(
      box,
      ...units.map((unit, i) =>
        box.write(`${i}.pb`, buildPprof({types: [`x/${unit}`], samples: [['a', 1]]})),
      ),
    ).total;
  assert.deepEqual(
    [merge('B', 'bytes', 'By'), merge('kB', 'byte'), merge('hour', 'sec'), merge('ms', 'μs')],
    [3, 1025, 3601, 1001],
  );
  box.write('time.pb', buildPprof({types: ['x/ms'], samples: [['a', 1]]}));
  box.write('size.pb', buildPprof({types: ['x/B'], samples: [['a', 1]]}));
  box.expectFailure(1, /do not convert: B against ms/, 'top', 'time.pb', 'size.pb');
});

test('unsymbolized frames match by build id and file offset', t => {
  const box = new Sandbox(t);
  const write = (name, start, buildId) => {
    const samples = [[[{address: start + 0x200}, {address: start + 0x340}], 1]];
    return box.write(
      name,
      buildPprof({mapping: {start, offset: 0x1000, file: `/${name}`, buildId}, samples}),
    );
  };
  const [a, b] = [write('a', 0x55d000000000, 'ab'), write('b', 0x560000000000, 'ab')];
  assert.deepEqual(
    readTop(box, a, b).functions.map(row => [row.name, row.total]),
    [
      ['0x1340', 2],
      ['0x1200', 2],
    ],
  );
  box.run('convert', a, b, '-o', 'out.pb');
  const addresses = decodePprof(box.path('out.pb')).message.location.map(each =>
    Number(each.address),
  );
  assert.deepEqual(addresses, [0x55d000000200, 0x55d000000340]);
  assert.equal(readTop(box, a, write('other', 0x560000000000, 'cd')).functions.length, 4);
  assert.equal(JSON.parse(box.run('diff', a, '--against', b, '--json').stdout).functions.length, 1);
});

test('cumulative and in-use values take the last snapshot of each process', t => {
  const box = new Sandbox(t);
  const merge = (resource, fields) => {
    box.write('in/1.pb', buildGoHeap(2, 150, 7, {resource, ...fields}));
    box.write('in/2.pb', buildGoHeap(1, 100, 30, {resource, ...fields}));
    const [allocated, inUse] = ['alloc_space', 'inuse_space'].map(type =>
      readTop(box, 'in', '--sample-type', type),
    );
    return {totals: [allocated.total, inUse.total], summary: inUse.summary};
  };
  const identities = [
    {'stackpipe.process.id': 'a'},
    {'service.instance.id': 'a'},
    {'host.name': 'h', 'process.pid': 7},
  ];
  for (const identity of identities) assert.deepEqual(merge(identity).totals, [150, 7]);
  const [identity] = identities;
  assert.match(merge(identity).summary, /kept only the last snapshot/);
  assert.deepEqual(merge({...identity, 'stackpipe.temporality': 'delta'}).totals, [250, 7]);
  assert.deepEqual(merge(identity, {duration: 1e9}).totals, [250, 7]);
  assert.deepEqual(merge(identity, {periodType: 'alloc_space/bytes'}).totals, [250, 7]);
  assert.deepEqual(
    merge({...identity, 'stackpipe.temporality': 'cumulative'}, {duration: 1e9}).totals,
    [150, 7],
  );
  const unidentified = merge({'process.pid': 7});
  assert.deepEqual(unidentified.totals, [250, 37]);
  assert.match(unidentified.summary, /summed snapshots that have no process identity/);
});

test('OTLP snapshots without a profile id take the last of each process', t => {
  const box = new Sandbox(t);
  const [a, b] = ['a', 'b'].map(id => ({'stackpipe.process.id': id}));
  box.write('one', buildOtlp([a, {value: 1, second: 2}, {value: 20, second: 1}]));
  box.write(
    'two',
    buildOtlp([a, {value: 300, second: 3}], [b, {value: 4000, second: 3}], [b, {value: 50_000}]),
  );
  assert.deepEqual(
    [['one'], ['two'], ['two', 'one']].map(inputs => readTop(box, ...inputs).total),
    [1, 4300, 4300],
  );
});

test('the store files a pprof by its sample types', async t => {
  const host = new Host(t);
  await host.serve();
  const types = {
    time: ['samples/count', 'cpu/nanoseconds'],
    stacks: ['contentions/count', 'delay/nanoseconds'],
  };
  for (const [kind, list] of Object.entries(types))
    host.write(
      `in/${kind}.pb`,
      buildPprof({types: list, periodType: list[0], samples: [['a', 1, 1]]}),
    );
  host.write('in/heap1.pb', buildGoHeap(1, 100, 30));
  host.write('in/heap2.pb', buildGoHeap(2, 150, 7));
  const env = {OTEL_RESOURCE_ATTRIBUTES: 'service.instance.id=one'};
  host.execChecked(binary, ['send', 'in', '--socket', host.socket, '--service', 'app'], {env});
  const service = `out/uid-${process.getuid()}/app`;
  assert.deepEqual(
    host.list(service).map(name => name.split('/')[0]),
    ['heap', 'heap', 'stacks', 'time'],
  );
  assert.equal(readTop(host, `${service}/heap`).total, 7);
});

test('iteration counts add up, and --iterations describes the output', t => {
  const box = new Sandbox(t);
  box.write('in.folded', 'main;a 600\n');
  fs.mkdirSync(box.path('runs'));
  const getMean = name =>
    JSON.parse(box.run('diff', name, '--against', name, '--json').stdout).total.base.mean;
  box.run('convert', 'in.folded', '--iterations', 100, '-o', 'runs/a.pb');
  box.run('convert', 'in.folded', '--iterations', 200, '-o', 'runs/b.otlp');
  assert.equal(getMean('runs'), 1200 / 300);
  box.run('convert', 'runs', '--iterations', 12, '-o', 'replaced.pb');
  assert.equal(getMean('replaced.pb'), 100);
  assert.match(
    box.run('convert', 'runs', 'in.folded', '-o', 'mixed.pb').stderr,
    /dropped the iteration count/,
  );
  assert.equal(getMean('mixed.pb'), 1800);
  box.expectFailure(
    2,
    /--iterations takes/,
    'convert',
    'in.folded',
    '--iterations',
    0,
    '-o',
    'zero.pb',
  );
});

test('a stored profile and the chunks that it was exported as count once', async t => {
  const host = new Host(t);
  const server = await startReceiver(t);
  const exports = [4, 6].flatMap(size => [
    '--export',
    `${server.url}#max_samples=${size}&name=by${size}`,
  ]);
  await host.serve({args: exports});
  host.write('in.pb', buildPprof({samples: range(10).map(i => [`f${i}`, 2 ** i])}));
  host.run('send', 'in.pb', '--socket', host.socket);
  await waitUntil(() => server.requests.length === 3 + 2);
  for (const [index, {body}] of server.requests.entries()) host.write(`chunks/${index}`, body);

  const store = `out/uid-${process.getuid()}`;
  for (const inputs of [['chunks'], [store, 'chunks'], ['chunks', store], ['chunks/0', store]]) {
    const result = readTop(host, ...inputs);
    assert.equal(result.total, 1023, inputs.join(' '));
    assert.match(result.summary, /left out exported chunks/);
  }
});

test('the profiles in one OTLP file are selected by their own time and resource', t => {
  const box = new Sandbox(t);
  const profile = (value, second) => ({type: 'samples', value, second, period: 1e6});
  box.write(
    'in.otlp',
    buildOtlp(
      [{'service.name': 'a'}, profile(1, 0), profile(10, 60)],
      [{'service.name': 'b'}, profile(100, 0), profile(1000, 60)],
    ),
  );
  const getTotal = (...options) =>
    JSON.parse(box.run('top', 'in.otlp', '--json', ...options).stdout).total;
  const middle = START + 30_000_000_000n;
  assert.equal(getTotal('--since', middle), 1010);
  assert.equal(getTotal('--filter', 'service.name=b'), 1100);
  assert.equal(getTotal('--until', middle, '--filter', 'service.name=a'), 1);
  assert.match(box.run('labels', 'in.otlp').stdout, /1100 +99\.0% +b\n/);
});
