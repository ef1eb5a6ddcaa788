// One live program under each profiler. Both sides start at the end of a period, end with gzipped
// pprof files that are synced, and count the CPU time of every thread of every process.
import {SINGLE_PIPELINE_CONFIG, getScriptPath} from '../support/bench.js';

const SCENARIOS = [
  {scenario: 'time', description: 'Time profile', targetRatio: 50},
  {scenario: 'heap', description: 'Time and heap profiles', targetRatio: 40},
  {scenario: 'labelled', description: 'Labelled time profile', targetRatio: 25},
];

/** @param {import('../support/bench.js').Bench} bench */
export default async function run(bench) {
  for (const {scenario, description, targetRatio} of SCENARIOS) {
    /** @param {...(string | number)} args @returns {number[]} */
    const runProgram = (...args) =>
      bench.execJson(process.execPath, [getScriptPath('workloads/live.js'), scenario, ...args], {
        env: {STACKPIPE_SOCKET: bench.socket},
      });
    const ours = await bench.withDaemon({config: SINGLE_PIPELINE_CONFIG}, () =>
      runProgram('stackpipe', ...bench.getDaemonPids()),
    );
    const name = `${description}, end of a period to synced files, against @datadog/pprof`;
    bench.addReductionRow(name, ours, runProgram('peer'), targetRatio);
  }
}
