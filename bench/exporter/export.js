// Export throughput with a local and a distant receiver, and the daemon's memory during an outage.
import {once} from 'node:events';
import {setTimeout as sleep} from 'node:timers/promises';
import {
  getMedian,
  readProcNumber,
  roundSignificant,
  getScriptPath,
  formatSpread,
  sumBy,
} from '../support/bench.js';
import {getRecordedProfile} from '../support/inputs.js';

/** @typedef {import('../support/bench.js').Bench} Bench */

const PROFILE_COUNT = 500;
const LATENCY_MILLIS = 50;

/**
 * @param {Bench} bench
 * @param {number} latencyMillis
 */
async function startReceiver(bench, latencyMillis) {
  const child = bench.start(process.execPath, [
    getScriptPath('workloads/receiver.js'),
    latencyMillis,
  ]);
  const [port] = await once(child.stdout, 'data');
  return {child, args: ['--export', `http://127.0.0.1:${Number(port)}`]};
}

/**
 * Returns profiles per second, until the last is stored and, with `args`, exported.
 * @param {Bench} bench
 * @param {string[]} args
 */
function measureThroughput(bench, args) {
  return bench.withDaemon({args}, async () => {
    const {seconds} = bench.replay('flood', getRecordedProfile('time'), PROFILE_COUNT);
    const storedAt = performance.now();
    while (args.length && bench.getTenant().exported < PROFILE_COUNT) await sleep(10);
    return PROFILE_COUNT / (seconds + (performance.now() - storedAt) / 1e3);
  });
}

/** @param {Bench} bench */
async function measureLocalReceiver(bench) {
  const {args} = await startReceiver(bench, 0);
  const filesOnly = [];
  const exporting = [];
  for (let run = 0; run < 5; run++) {
    filesOnly.push(await measureThroughput(bench, []));
    exporting.push(await measureThroughput(bench, args));
  }
  const share = (100 * getMedian(exporting)) / getMedian(filesOnly);
  bench.addRow(
    'pprof files and OTLP to a local receiver, against files alone',
    formatSpread(exporting, '/s'),
    formatSpread(filesOnly, '/s'),
    `${roundSignificant(share)}%`,
    '80%',
    share >= 80,
  );
}

/** @param {Bench} bench */
async function measureDistantReceiver(bench) {
  const {args} = await startReceiver(bench, LATENCY_MILLIS);
  const rates = [];
  for (let run = 0; run < 3; run++) rates.push(await measureThroughput(bench, args));
  bench.addRow(
    `pprof files and OTLP to a receiver that responds in ${LATENCY_MILLIS} ms`,
    formatSpread(rates, '/s'),
    '',
    `${roundSignificant(getMedian(rates))}/s`,
    '200/s',
    getMedian(rates) >= 200,
  );
}

/** @param {Bench} bench */
async function measureOutageMemory(bench) {
  const {child, args} = await startReceiver(bench, 0);
  child.kill();
  await child.ended;
  const [early, late] = await bench.withDaemon({args}, () =>
    [PROFILE_COUNT, 9 * PROFILE_COUNT].map(count => {
      bench.replay('flood', getRecordedProfile('time'), count);
      return [sumBy(bench.getDaemonPids(), pid => readProcNumber(pid, 'status', 'RssAnon')) / 1024];
    }),
  );
  const work = `Receiver down: memory after ${10 * PROFILE_COUNT} profiles, against ${PROFILE_COUNT}`;
  bench.addRatioRow(work, late, early, 1.1, 'MiB');
}

/** @param {Bench} bench */
export default async function run(bench) {
  await measureLocalReceiver(bench);
  await measureDistantReceiver(bench);
  await measureOutageMemory(bench);
}
