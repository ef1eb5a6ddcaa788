// How often `diff --fail-above 5` is right about seeded synthetic runs.
import {createSeededRandom} from '../../tests/support/cli.js';
import {range} from '../../tests/support/daemon.js';
import {countVerdicts, formatVerdicts} from '../support/verdicts.js';

const FUNCTION_COUNT = 1000;
const COMPARISON_COUNT = 200;
// Shares fall with rank as in Zipf's law, so that the hottest function has 13% of the samples.
const HARMONIC_SUM = range(FUNCTION_COUNT, 1).reduce((sum, rank) => sum + 1 / rank, 0);
const SHARES = range(FUNCTION_COUNT, 1).map(rank => 1 / rank / HARMONIC_SUM);

/**
 * @typedef {object} Scenario
 * @property {number} [runs] on each side
 * @property {number} [samples] in a base run, on average
 * @property {number} [noise] the standard deviation between runs, besides the sampling error
 * @property {number} [spread] the slowdown of every function
 * @property {number} [concentrated] the slowdown of one function, as a share of the base total
 */

/** @param {number} seed */
function createDistributions(seed) {
  const {below} = createSeededRandom(seed);
  const drawUniform = () => (below(2 ** 32) + 0.5) / 2 ** 32;
  const drawNormal = () =>
    Math.sqrt(-2 * Math.log(drawUniform())) * Math.cos(2 * Math.PI * drawUniform());
  /** @param {number} mean */
  function drawPoisson(mean) {
    let count = 0;
    for (let time = -Math.log(drawUniform()); time < mean; time -= Math.log(drawUniform())) count++;
    return count;
  }
  return {below, drawNormal, drawPoisson};
}

/**
 * Returns folded stacks.
 * @param {ReturnType<typeof createDistributions>} random
 * @param {number[]} means the expected samples of each function
 * @param {number} noise
 */
function simulateRun(random, means, noise) {
  const speed = Math.exp(noise * random.drawNormal());
  return means
    .map((mean, index) => [index, random.drawPoisson(mean * speed)])
    .filter(([, count]) => count)
    .map(([index, count]) => `main;function${index} ${count}\n`)
    .join('');
}

/**
 * @param {import('../support/bench.js').Bench} bench
 * @param {number} seed
 * @param {Scenario} scenario
 * @param {number} comparisonCount
 */
function runScenario(bench, seed, scenario, comparisonCount) {
  const {runs = 5, samples = 3000, noise = 0.02, spread = 0, concentrated = 0} = scenario;
  const random = createDistributions(seed);
  /** @type {(side: string, means: number[]) => string[]} */
  const writeRuns = (side, means) =>
    range(runs).map(i => bench.write(`${side}${i}.folded`, simulateRun(random, means, noise)));
  return countVerdicts(bench, comparisonCount, () => {
    const slowIndex = random.below(20);
    const baseMeans = SHARES.map(share => samples * share);
    const newMeans = baseMeans.map(
      (mean, index) => mean * (1 + spread) + (index === slowIndex ? samples * concentrated : 0),
    );
    return [...writeRuns('base', baseMeans), '--against', ...writeRuns('new', newMeans)];
  });
}

/** @type {[string, Scenario][]} */
const UNCHANGED = [
  ['Unchanged code, 5 runs a side of 3,000 samples with 2% noise', {}],
  ['Unchanged, short runs of 100 samples', {samples: 100}],
  ['Unchanged, noisy runs with 15% noise', {noise: 0.15}],
  ['Unchanged, single runs', {runs: 1}],
];

/** @type {[string, Scenario][]} */
const SLOWER = [
  ['10% of the total added to one function, 5 runs a side', {concentrated: 0.1}],
  ['10% added evenly, 5 runs a side', {spread: 0.1}],
];

/** @param {import('../support/bench.js').Bench} bench */
export default function run(bench) {
  let seed = 0;
  for (const [work, scenario] of UNCHANGED) {
    const counts = runScenario(bench, ++seed, scenario, COMPARISON_COUNT);
    const isMet = counts.regression <= 0.01 * COMPARISON_COUNT;
    bench.addRow(work, formatVerdicts(counts), '', '', 'at most 1% regression', isMet);
  }
  for (const [work, scenario] of SLOWER) {
    const counts = runScenario(bench, ++seed, scenario, COMPARISON_COUNT);
    const isMet = counts.regression >= 0.95 * COMPARISON_COUNT;
    bench.addRow(work, formatVerdicts(counts), '', '', 'at least 95% regression', isMet);
  }
  for (const runs of [1, 2, 3]) {
    const counts = runScenario(bench, ++seed, {runs, spread: 1}, 50);
    const work = `Twice as slow, ${runs} a side`;
    bench.addRow(work, formatVerdicts(counts), '', '', 'all regression', counts.regression === 50);
  }
}
