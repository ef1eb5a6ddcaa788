// `stackpipe diff`.
import assert from 'node:assert/strict';
import test from 'node:test';
import {Sandbox, binary} from '../support/cli.js';
import {range} from '../support/daemon.js';
import {buildPprof} from '../support/pprof_builder.js';
import {recordGo} from '../support/profilers.js';
import {createNode, createTimeProfile} from '../support/trees.js';

function writeRuns(box, side, ...runs) {
  return runs.map(([a, b], i) => box.write(`${side}${i}.folded`, `main;a ${a}\nmain;b ${b}\n`));
}

function compare(box, base, next, ...options) {
  const args = ['diff', base, '--against', next, '--json', ...options].flat();
  const {status, stdout, stderr} = box.exec(binary, args);
  assert.ok(stdout, stderr);
  return {status, stderr, ...JSON.parse(stdout)};
}

test('diff compares means, and gates on one function or on the total', t => {
  const box = new Sandbox(t);
  const base = writeRuns(box, 'base', [4900, 5000], [5000, 5000], [5100, 5000]);
  const shifted = writeRuns(box, 'shifted', [5690, 4310], [5710, 4290], [5700, 4300], [5700, 4300]);
  const {status, verdict, total, functions, stderr} = compare(
    box,
    base,
    shifted,
    '--fail-above',
    5,
  );
  assert.deepEqual([status, verdict, total.percent, total.verdict], [3, 'regression', 0, 'pass']);
  assert.deepEqual(
    functions.map(row => [row.name, row.percent, row.base.mean, row.base.spread, row.verdict]),
    [
      ['a', 7, 5000, 100, 'regression'],
      ['b', -7, 5000, 0, 'pass'],
    ],
  );
  assert.match(stderr, /regression: a grew by 7\.0% of the base total, which is above 5%/);
  assert.equal(compare(box, base, shifted, '--fail-above', '7%').verdict, 'pass');
  assert.match(box.run('diff', ...base, '--against', ...shifted).stdout, /\+7\.0%! .* a\n/);

  const slower = writeRuns(box, 'slower', [5400, 5400], [5410, 5400], [5400, 5390]);
  assert.match(
    compare(box, base, slower, '--fail-above', 5).stderr,
    /regression: the total grew by 8/,
  );
  box.expectFailure(2, /--against/, 'diff', ...base);
});

test('a change that noise could explain is inconclusive, and fails only on request', t => {
  const box = new Sandbox(t);
  const [base, next] = writeRuns(box, 'run', [5000, 5000], [5600, 5600]);
  const result = compare(box, base, next, '--fail-above', 5);
  assert.deepEqual([result.status, result.verdict], [0, 'inconclusive']);
  assert.match(result.stderr, new RegExp(`about ${result.runs_needed} runs a side would decide`));
  assert.equal(compare(box, base, next, '--fail-above', 5, '--fail-inconclusive').status, 3);
  assert.equal(compare(box, base, next, '--fail-above', 20, '--fail-inconclusive').status, 0);
  assert.match(box.run('diff', base, '--against', next).stdout, /noise is unknown, and 10% is/);
  box.expectFailure(
    2,
    /needs --fail-above/,
    'diff',
    base,
    '--against',
    next,
    '--fail-inconclusive',
  );
});

test('the sampling error follows from the number of samples, whatever the unit', t => {
  const box = new Sandbox(t);
  const period = 10_000_000;
  const writers = {
    counted: count =>
      buildPprof({types: ['samples/count', 'cpu/ns'], samples: [['a', count, count * period]]}),
    periodic: count => buildPprof({types: ['cpu/ms'], period, samples: [['a', count * 10]]}),
    heap: count =>
      buildPprof({
        types: ['inuse_space/B'],
        periodType: 'space/bytes',
        period,
        samples: [['a', count * period]],
      }),
    weighted: count =>
      range(9)
        .map(
          i => `main;f${i} ${(i ? 1 : count) * period}
`,
        )
        .join(''),
  };
  for (const [name, write] of Object.entries(writers)) {
    const getVerdict = count => {
      const [base, next] = [1, 2].map(factor => box.write(`run${factor}`, write(factor * count)));
      return compare(box, [base, base, base], [next, next, next]).verdict;
    };
    assert.deepEqual([getVerdict(3), getVerdict(300)], ['inconclusive', 'regression'], name);
  }
});

test('a directory is one run, and an empty side fails', t => {
  const box = new Sandbox(t);
  writeRuns(box, 'run/', [1, 2], [3, 4]);
  const {runs, total} = compare(box, 'run', writeRuns(box, 'one', [4, 6]));
  assert.deepEqual([runs, total.percent, total.base.spread], [{base: 1, new: 1}, 0, null]);
  box.write('some.json', createTimeProfile([createNode('f', {hitCount: 1})]));
  box.write('none.json', createTimeProfile([]));
  box.expectFailure(
    1,
    /the new side has no samples/,
    'diff',
    'some.json',
    '--against',
    'none.json',
  );
  box.expectFailure(
    1,
    /the base side has no samples/,
    'diff',
    'none.json',
    '--against',
    'some.json',
  );
});

test('--per divides by iterations, seconds or the total', t => {
  const box = new Sandbox(t);
  const write = (name, seconds, a, b) => {
    const samples = Object.entries({a, b});
    return box.write(name, buildPprof({duration: seconds * 1e9, samples}));
  };
  const [base, next] = [write('base.pb', 1, 1000, 1000), write('new.pb', 4, 3000, 1000)];
  const summarize = ({per, total}) => [per, total.base.mean, total.new.mean];
  assert.deepEqual(summarize(compare(box, base, next)), ['run', 2000, 4000]);
  assert.deepEqual(summarize(compare(box, base, next, '--per', 'second')), ['second', 2000, 1000]);
  const shares = compare(box, base, next, '--per', 'total');
  assert.deepEqual(
    [shares.unit, shares.total.percent, shares.functions[0].new.mean],
    ['percent', 0, 75],
  );

  box.run('convert', base, '--iterations', 100, '-o', 'base.pb.gz');
  box.run('convert', next, '--iterations', 200, '-o', 'new.otlp');
  assert.deepEqual(summarize(compare(box, 'base.pb.gz', 'new.otlp')), ['iteration', 20, 20]);
  assert.match(
    box.run('diff', 'base.pb.gz', '--against', 'new.otlp').stdout,
    /^samples, self, per iteration/,
  );
  box.expectFailure(
    1,
    /base\.pb\.gz has an iteration count and .*new\.pb has none/,
    'diff',
    'base.pb.gz',
    '--against',
    next,
  );
  box.expectFailure(
    1,
    /base\.pb has no iteration count/,
    'diff',
    base,
    '--against',
    next,
    '--per',
    'iteration',
  );
  const [folded] = writeRuns(box, 'run', [1, 1]);
  box.expectFailure(
    1,
    /run0\.folded has no duration/,
    'diff',
    base,
    '--against',
    folded,
    '--per',
    'second',
  );
});

test('runs from a store are compared per second, except for snapshots', t => {
  const box = new Sandbox(t);
  const store = (directory, index, types) =>
    box.write(
      `${directory}/20270102T18502${index}.000000000Z-${String(index).repeat(32)}.pb.gz`,
      buildPprof({types, duration: 1e9, samples: [['a', 500]]}),
    );
  for (const [index, directory] of ['short', 'long', 'long', 'long'].entries())
    store(directory, index);
  const {per, total} = compare(box, 'short', 'long');
  assert.deepEqual([per, total.percent], ['second', 0]);
  const heap = store('heap', 1, ['inuse_space/bytes']);
  assert.equal(compare(box, heap, heap).per, 'run');
});

test('counts of samples at different periods are compared by weight', t => {
  const box = new Sandbox(t);
  const write = (period, count) =>
    box.write(`${period}.pb`, buildPprof({period, samples: [['a', count]]}));
  const [slow, fast] = [write(1e7, 100), write(1e6, 1000)];
  const {unit, total} = compare(box, slow, fast);
  assert.deepEqual([unit, total.base.mean, total.percent], ['nanoseconds', 1e9, 0]);
  assert.equal(compare(box, slow, slow).unit, 'count');
  box.write('ms.pb', buildPprof({period: 1, periodType: 'cpu/ms', samples: [['a', 1000]]}));
  assert.equal(compare(box, slow, 'ms.pb').total.percent, 0);
});

test('a Go benchmark needs an iteration count or an explicit --per', t => {
  const box = new Sandbox(t);
  // The run is long enough to be sampled on a machine of any speed.
  const run = recordGo(box, 'cpu.pb.gz', {benchtime: '300ms'});
  box.expectFailure(
    2,
    /is a Go benchmark.*-benchtime=Nx/,
    'diff',
    run,
    '--against',
    run,
    '--fail-above',
    5,
  );
  assert.equal(compare(box, run, run).status, 0);
  assert.equal(compare(box, run, run, '--fail-above', 5, '--per', 'run').status, 0);
  // The same time for half as many iterations.
  for (const count of [200, 100])
    box.run('convert', run, '--iterations', count, '-o', `${count}.pb`);
  const {per, total, status} = compare(
    box,
    '200.pb',
    '100.pb',
    '--fail-above',
    5,
    '--fail-inconclusive',
  );
  assert.deepEqual([per, total.percent, status], ['iteration', 100, 3]);
});

test('functions match when their lines have moved and their checkout differs', t => {
  const box = new Sandbox(t);
  const writeVersion = (checkout, functions) => {
    const nodes = functions.map(([name, file, lineNumber, hitCount]) =>
      createNode(name, {scriptName: `/${checkout}/${file}`, lineNumber, hitCount}),
    );
    return box.write(`${checkout}.json`, createTimeProfile(nodes));
  };
  const base = writeVersion('old', [
    ['f', 'a.js', 1, 200],
    ['', 'a.js', 10, 100],
    ['', 'a.js', 20, 600],
    ['init', 'a.js', 40, 30],
    ['init', 'b.js', 50, 70],
  ]);
  // The first anonymous function is so rarely sampled that the base run missed it.
  const moved = writeVersion('new', [
    ['f', 'a.js', 6, 200],
    ['', 'a.js', 8, 1],
    ['', 'a.js', 20, 100],
    ['', 'a.js', 30, 600],
    ['init', 'a.js', 45, 30],
    ['init', 'b.js', 50, 70],
  ]);
  for (const options of [[], ['--trim-path', '/old', '--trim-path', '/new']]) {
    const {functions} = compare(box, base, moved, ...options);
    assert.deepEqual(Object.fromEntries(functions.map(row => [row.line, row.percent])), {
      6: 0,
      8: 0.1,
      20: 0,
      30: 0,
      45: 0,
      50: 0,
    });
    assert.equal(functions.length, 6);
  }
});

test("the sampling error of a JFR weight comes from its own kind's count", t => {
  const box = new Sandbox(t);
  const writeRun = (name, allocationCount) =>
    box.write(
      name,
      buildPprof({
        types: ['samples/count', 'cpu/nanoseconds', 'alloc_samples/count', 'alloc_space/bytes'],
        samples: [['main', 1e6, 1e12, allocationCount, allocationCount * 1e6]],
      }),
    );
  const getVerdict = (baseCount, newCount) =>
    compare(
      box,
      writeRun('base.pb', baseCount),
      writeRun('new.pb', newCount),
      '--sample-type',
      'alloc_space',
    ).verdict;
  assert.deepEqual([getVerdict(2, 4), getVerdict(2000, 4000)], ['inconclusive', 'regression']);
});
