// How often `diff --fail-above 5` is right about real recordings. Each runtime records one small
// pool of runs, and the comparisons are random draws from it, so they are not independent.
import {binary, createSeededRandom} from '../../tests/support/cli.js';
import {range} from '../../tests/support/daemon.js';
import * as profilers from '../../tests/support/profilers.js';
import {getMedian, roundSignificant} from '../support/bench.js';
import {countVerdicts, formatVerdicts} from '../support/verdicts.js';

const ITERATIONS = 200;
// Units of work in the workloads' two functions, and the size of each pool.
const VARIANTS = {
  base: {parse: 3, render: 1, poolSize: 12},
  slower: {parse: 3, render: 1.4, poolSize: 6},
  double: {parse: 6, render: 2, poolSize: 3},
};

/** @typedef {import('../support/bench.js').Bench} Bench */
/** @typedef {(bench: Bench, name: string, options: object) => string} Recorder */

/** @type {Recorder} */
function recordGoWithIterations(bench, name, options) {
  const profile = profilers.recordGo(bench, `raw-${name}`, options);
  bench.run('convert', profile, '--iterations', ITERATIONS, '-o', name);
  return bench.path(name);
}

/** @type {[string, string, Recorder][]} */
const RUNTIMES = [
  ['Node', 'cpuprofile', profilers.recordNode],
  ['Go', 'pb.gz', recordGoWithIterations],
  ['Python (py-spy)', 'py.folded', profilers.recordPython],
  ['Java (async-profiler)', 'java.folded', profilers.recordJava],
  ['C (perf)', 'perf.txt', profilers.recordNative],
];

/**
 * Interleaves the variants, so that a drift in the machine's speed affects them all.
 * @param {Bench} bench
 * @param {string} extension
 * @param {Recorder} record
 */
function recordPools(bench, extension, record) {
  /** @type {Record<string, string[]>} */
  const pools = {base: [], slower: [], double: []};
  for (const index of range(VARIANTS.base.poolSize)) {
    for (const [variant, {poolSize, ...work}] of Object.entries(VARIANTS)) {
      if (index % (VARIANTS.base.poolSize / poolSize)) continue;
      const name = `${variant}${index}.${extension}`;
      pools[variant].push(record(bench, name, {iterations: ITERATIONS, ...work}));
    }
  }
  return pools;
}

/**
 * @param {Bench} bench
 * @param {string} runtime
 * @param {Record<string, string[]>} pools
 */
function comparePools(bench, runtime, pools) {
  const random = createSeededRandom(1);
  /** @param {string[]} pool */
  const shuffle = pool =>
    pool
      .map(file => ({file, key: random.below(2 ** 32)}))
      .sort((a, b) => a.key - b.key)
      .map(({file}) => file);
  /** @param {string[]} pool */
  const getMedianTotal = pool =>
    getMedian(pool.map(file => bench.execJson(binary, ['top', '--json', '-n', 1, file]).total));
  /** @type {(variant: string, runs: number, comparisonCount: number) => void} */
  const compare = (variant, runs, comparisonCount) => {
    const counts = countVerdicts(bench, comparisonCount, () => {
      const base = shuffle(pools.base);
      const others = variant === 'base' ? base.slice(runs) : shuffle(pools[variant]);
      return [...base.slice(0, runs), '--against', ...others.slice(0, runs)];
    });
    const percent = 100 * (getMedianTotal(pools[variant]) / getMedianTotal(pools.base) - 1);
    const change =
      variant === 'base'
        ? 'unchanged'
        : `${variant} (median total changed by ${roundSignificant(percent)}%)`;
    bench.addRow(`${runtime}, ${change}, ${runs} a side`, formatVerdicts(counts));
  };
  compare('base', 5, 50);
  compare('base', 1, 20);
  compare('slower', 5, 20);
  for (const runs of [1, 2, 3]) compare('double', runs, 10);
}

/** @param {Bench} bench */
export default function run(bench) {
  for (const [runtime, extension, record] of RUNTIMES) {
    const skipReason = record === profilers.recordNative && profilers.getPerfSkipReason();
    if (skipReason) bench.addRow(runtime, `skipped: ${skipReason}`);
    else comparePools(bench, runtime, recordPools(bench, extension, record));
  }
}
