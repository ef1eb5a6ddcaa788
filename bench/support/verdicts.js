// Counting the verdicts of `diff --fail-above 5`.
import assert from 'node:assert/strict';
import {binary} from '../../tests/support/cli.js';

/** @typedef {Record<string, number>} VerdictCounts */

/**
 * @param {import('./bench.js').Bench} bench
 * @param {number} comparisonCount
 * @param {() => string[]} getArguments returns the runs and options of the next comparison
 * @returns {VerdictCounts}
 */
export function countVerdicts(bench, comparisonCount, getArguments) {
  /** @type {VerdictCounts} */
  const counts = {regression: 0, inconclusive: 0, pass: 0};
  for (let i = 0; i < comparisonCount; i++) {
    const options = ['--fail-above', 5, '--json', '--rows', 1, '--quiet'];
    const {status, stdout, stderr} = bench.exec(binary, ['diff', ...getArguments(), ...options]);
    assert.ok(stdout, stderr);
    const {verdict} = JSON.parse(stdout);
    assert.equal(status, verdict === 'regression' ? 3 : 0, stderr);
    counts[verdict]++;
  }
  return counts;
}

/** @param {VerdictCounts} counts */
export const formatVerdicts = counts =>
  Object.entries(counts)
    .map(([verdict, count]) => `${count} ${verdict}`)
    .join(', ');
