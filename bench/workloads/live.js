// live.js time|heap|labelled stackpipe|peer [DAEMON_PID...] runs the TypeScript compiler under a
// profiler, and prints the CPU milliseconds that each period's files cost. The program is idle
// around the end of a period, so all CPU time from then until the files exist is the profiler's.
import fs from 'node:fs';
import {randomUUID} from 'node:crypto';
import {createRequire} from 'node:module';
import {setTimeout as sleep} from 'node:timers/promises';
import zlib from 'node:zlib';
import typescript from 'typescript-workload';
import {build, root} from '../../tests/support/cli.js';

const [INTERVAL_MICROS, HEAP_INTERVAL_BYTES] = [1000, 524_288];
const [PERIOD_MILLIS, IDLE_MILLIS, MARGIN_MILLIS] = [2500, 200, 4];
const [WARM_UP_PERIODS, MEASURED_PERIODS] = [1, 5];
const [scenario, profilerName, ...daemonPids] = process.argv.slice(2);
const require = createRequire(import.meta.url);

/**
 * @typedef {object} Profiler
 * @property {(labels: Record<string, string>, work: () => void) => void} withLabels
 * @property {number} startMillis when the first whole period began
 * @property {() => () => Promise<number> | number} beginPeriod returns a function that waits until
 *   the period's files are synced, and returns the time at which the period ended
 */

/** @param {string} file */
const parseFileTime = file =>
  Date.parse(file.replace(/.*(\d{4})(\d\d)(\d\dT\d\d)(\d\d)(\d\d\.\d{3}).*/, '$1-$2-$3:$4:$5Z'));

/** Resolves to the time in the name of the daemon's next file of a kind. @param {string} kind */
function waitForFile(kind) {
  const {promise, resolve} = Promise.withResolvers();
  const watcher = fs.watch(fs.globSync(`out/*/*/${kind}`)[0], (_, name) => {
    if (name?.endsWith('.pb.gz')) resolve(name);
  });
  return promise.finally(() => watcher.close()).then(parseFileTime);
}

/** @returns {Promise<Profiler>} */
async function startStackpipe() {
  process.env.STACKPIPE_INTERVAL = `${INTERVAL_MICROS}us`;
  process.env.STACKPIPE_PERIOD = `${PERIOD_MILLIS}ms`;
  process.env.STACKPIPE_HEAP = String(scenario === 'heap');
  require(`${build}/node/register.js`);

  // The first period has a random length. The names of its files tell when it ended.
  const kinds = scenario === 'heap' ? ['time', 'heap'] : ['time'];
  while (fs.globSync('out/*/*/*/*.pb.gz').length < kinds.length) await sleep(50);
  return {
    withLabels: require(`${build}/node`).withLabels,
    startMillis: parseFileTime(fs.globSync('out/*/*/time/*.pb.gz')[0]),
    beginPeriod() {
      const endMillis = Promise.all(kinds.map(waitForFile)).then(times => times[0]);
      return () => endMillis;
    },
  };
}

/** @param {string} file @param {{encode: () => Uint8Array}} profile */
function writeProfile(file, profile) {
  fs.writeFileSync(file, zlib.gzipSync(profile.encode()), {flush: true});
}

/** @returns {Profiler} */
function startPeer() {
  const {heap} = require('@datadog/pprof');
  const time = require('@datadog/pprof/out/src/time-profiler.js');
  const hasLabels = scenario === 'labelled';
  time.start({
    intervalMicros: INTERVAL_MICROS,
    durationMillis: PERIOD_MILLIS,
    withContexts: hasLabels,
    collectCpuTime: hasLabels,
    useCPED: hasLabels,
  });
  if (scenario === 'heap') heap.start(HEAP_INTERVAL_BYTES, 128);
  return {
    withLabels: time.runWithContext,
    startMillis: Date.now(),
    // The V2 functions read V8's nodes lazily, and are the faster ones.
    beginPeriod: () => () => {
      writeProfile('time.pb.gz', time.stopV2(true));
      if (scenario === 'heap') writeProfile('heap.pb.gz', heap.profileV2());
      return Infinity;
    },
  };
}

function readDaemonCpuMillis() {
  const files = fs.globSync(daemonPids.map(pid => `/proc/${pid}/task/*/schedstat`));
  return files.reduce((sum, file) => sum + parseInt(fs.readFileSync(file, 'utf8')) / 1e6, 0);
}

const sources = fs
  .globSync(`${root}/node_modules/eslint/lib/rules/no-*.js`)
  .map(file => fs.readFileSync(file, 'utf8'));
const retainedTrees = [];
let requestCount = 0;

function compileNextSource() {
  const index = requestCount++ % sources.length;
  typescript.transpileModule(sources[index], {compilerOptions: {target: 'es5'}});
  retainedTrees[index] = typescript.createSourceFile('rule.js', sources[index], 99);
}

/** @param {Profiler} profiler */
function handleRequest(profiler) {
  if (scenario !== 'labelled') return compileNextSource();
  const labels = {route: `/rule/${requestCount % 10}`, trace_id: randomUUID().replaceAll('-', '')};
  profiler.withLabels(labels, compileNextSource);
}

/**
 * Returns undefined if the period ended before the measurement began.
 * @param {Profiler} profiler
 * @param {number} endMillis
 */
async function measurePeriod(profiler, endMillis) {
  const daemonStartMillis = readDaemonCpuMillis();
  const waitUntilStored = profiler.beginPeriod();
  while (Date.now() < endMillis - IDLE_MILLIS) handleRequest(profiler);
  await sleep(Math.max(endMillis - MARGIN_MILLIS - Date.now(), 0));

  const [startMillis, startUsage] = [Date.now(), process.cpuUsage()];
  const actualEndMillis = await waitUntilStored();
  const {user, system} = process.cpuUsage(startUsage);
  await sleep(20); // for the daemon to sync the directory and release the profile
  if (actualEndMillis < startMillis + MARGIN_MILLIS / 2) return undefined;
  return (user + system) / 1000 + readDaemonCpuMillis() - daemonStartMillis;
}

const profiler = profilerName === 'peer' ? startPeer() : await startStackpipe();
const cpuMillis = [];
for (let period = 1, {startMillis} = profiler; cpuMillis.length < MEASURED_PERIODS; period++) {
  const millis = await measurePeriod(profiler, startMillis + period * PERIOD_MILLIS);
  if (millis === undefined) startMillis -= MARGIN_MILLIS;
  else if (period > WARM_UP_PERIODS) cpuMillis.push(millis);
}
console.log(JSON.stringify(cpuMillis));
