// The daemon with many producers, a noisy neighbour, and a long life.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import os from 'node:os';
import {setTimeout as sleep} from 'node:timers/promises';
import {waitUntil} from '../../tests/support/cli.js';
import {getMedian, readProcNumber, getQuantile, roundSignificant, sumBy} from '../support/bench.js';
import {getRecordedProfile} from '../support/inputs.js';

/** @typedef {import('../support/bench.js').Bench} Bench */

const PRODUCERS = 1000;
const STEADY_SECONDS = 20;
const FLOOD_COUNT = 1000;
// Just within the default max_profile_size of 64 MiB.
const LARGEST_NODE_COUNT = 2_000_000;
const MAX_DEPTH = 100_000;

const getResidentKib = bench =>
  sumBy(bench.getDaemonPids(), pid => readProcNumber(pid, 'status', 'VmRSS'));

async function measureIdle(bench) {
  const producers = bench.startReplay(['idle', getRecordedProfile('time'), PRODUCERS]);
  await producers.result;
  await sleep(3000);
  const wakeUps = () =>
    sumBy([producers.pid, ...bench.getDaemonPids()], pid =>
      readProcNumber(pid, 'status', 'voluntary_ctxt_switches'),
    );
  const before = wakeUps();
  await sleep(10_000);
  const woken = wakeUps() - before;
  bench.addRow('1,000 idle producers: wake-ups in 10 s', woken, '', '', 'none', !woken);

  const descriptors = `/proc/${bench.daemon.pid}/fd`;
  const rings = sumBy(
    fs.readdirSync(descriptors),
    fd => fs.statSync(`${descriptors}/${fd}`).blocks / 2,
  );
  const tables = sumBy([producers.pid, ...bench.getDaemonPids()], pid =>
    readProcNumber(pid, 'status', 'VmPTE'),
  );
  const each = (rings + tables + getResidentKib(bench)) / PRODUCERS;
  bench.addRow(
    'The same: rings, page tables and daemon, for each',
    `${roundSignificant(each)} KiB`,
    '',
    '',
    'at most 256 KiB',
    each <= 256,
  );
  producers.kill();
}

async function measureSteadyLoad(bench) {
  const producers = bench.startReplay([
    'steady',
    getRecordedProfile('time'),
    PRODUCERS,
    STEADY_SECONDS,
  ]);
  const lags = [];
  while (!(await Promise.race([producers.result, sleep(500)])))
    lags.push(bench.getTenant().lag_seconds * 1e3);
  const {failed, seconds} = await producers.result;
  await sleep(1000);
  const {stored} = bench.getTenant();
  bench.addRow(
    '1,000 producers, a 1,000-node profile a second each',
    `${stored} stored in ${seconds} s`,
    '',
    '',
    'none dropped',
    !failed && stored === STEADY_SECONDS * PRODUCERS,
  );
  const [early, late] = [lags.slice(0, 20), lags.slice(-20)].map(getMedian);
  bench.addRow(
    'The same: lag in the first and last 10 s, and at worst',
    [early, late, Math.max(...lags)].map(lag => `${roundSignificant(lag)} ms`).join(', '),
    '',
    '',
    'no growth',
    late <= 2 * early + 5,
  );
}

/**
 * @param {Bench} bench
 * @param {string} description
 * @param {(string | number)[]} noisyArgs
 */
async function measureQuietTenant(bench, description, noisyArgs) {
  const measureP99 = () =>
    getQuantile(bench.replay('latency', getRecordedProfile('time'), 500).millis, 0.99);
  const alone = measureP99();
  const noisy = bench.startReplay(noisyArgs, 'noisy.sock');
  await waitUntil(() => bench.getTenant('noisy').stored + bench.getTenant('noisy').rejected);
  const beside = measureP99();
  const {stored, rejected} = bench.getTenant('noisy');
  assert.ok(stored && !rejected && noisy.exitCode === null, bench.daemon.log);
  noisy.kill();
  bench.addRatioRow(
    `A quiet tenant beside ${description}, against alone: p99 to stored`,
    [beside],
    [alone],
    3,
    'ms',
  );
}

/** @type {(description: string, mode: string, ...args: number[]) => (bench: Bench) => Promise<void>} */
const makeQuietTenantCase =
  (description, mode, ...args) =>
  bench =>
    measureQuietTenant(bench, description, [mode, getRecordedProfile('time'), ...args]);

/** @param {Bench} bench */
async function measurePipelineScaling(bench) {
  /** @param {string} [config] */
  const measureRate = config =>
    bench.withDaemon(
      {config},
      () => FLOOD_COUNT / bench.replay('flood', getRecordedProfile('time'), FLOOD_COUNT).seconds,
    );
  const [several, single] = [await measureRate(), await measureRate('[daemon]\nmax_pipelines = 1')];
  bench.addRow(
    `One tenant's flood on ${os.availableParallelism()} cores, against max_pipelines = 1`,
    `${roundSignificant(several)}/s`,
    `${roundSignificant(single)}/s`,
    `${roundSignificant(several / single)}x`,
  );
}

// The rings between the workers are shared memory of a fixed size, so they are shown apart.
function measureNewNames(bench) {
  const mib = kind =>
    roundSignificant(
      sumBy(bench.getDaemonPids(), pid => readProcNumber(pid, 'status', kind)) / 1024,
    );
  const sizes = Array.from({length: 10}, (_, tenth) => {
    bench.replay('names', getRecordedProfile('time'), 10_000, tenth * 10_000);
    return mib('RssAnon');
  });
  bench.addRow(
    'Private memory after each 10,000 profiles with new names',
    `${sizes.join(', ')} MiB; rings ${mib('RssShmem')} MiB`,
    '',
    '',
    'flat',
    sizes[9] < 1.1 * sizes[2],
  );
}

export default async function run(bench) {
  const quietTenantCases = [
    makeQuietTenantCase('a flood', 'flood', 0),
    makeQuietTenantCase('profiles of the largest size', 'large', LARGEST_NODE_COUNT, 30),
    makeQuietTenantCase('profiles of the largest depth', 'large', MAX_DEPTH, MAX_DEPTH),
  ];
  await measurePipelineScaling(bench);
  for (const work of [...quietTenantCases, measureIdle, measureSteadyLoad, measureNewNames]) {
    await bench.withDaemon({config: '[tenant noisy]\nsocket = noisy.sock'}, () => work(bench));
  }
}
