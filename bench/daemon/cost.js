// The CPU time to store a recorded profile, in the producer and all of the daemon's processes.
// stackpipe starts from native nodes and ends with a synced file. libdatadog starts from native
// stacks, and @datadog/pprof from JavaScript objects; both end with compressed bytes in memory.
// daemon/live.js compares with @datadog/pprof from the same start to the same end.
import fs from 'node:fs';
import {measureLibdatadog} from '../peers/libdatadog.js';
import {SINGLE_PIPELINE_CONFIG, getScriptPath} from '../support/bench.js';
import {countNodes, getRecordedProfile, readJson} from '../support/inputs.js';

/** @import {Bench} from '../support/bench.js' */

const ROUND_COUNT = 40;

/** Each profile, and the least ratio of the CPU time of `@datadog/pprof` to stackpipe's. */
const TARGET_RATIOS = {time: 50, heap: 40, labelled: 25, 'unseen-time': 50, 'unseen-heap': 40};

/**
 * @param {Bench} bench
 * @param {'tree' | 'stacks'} mode
 * @param {string} profile
 * @returns {Promise<{all: number[], size: number}>}
 */
function measureStoring(bench, mode, profile, format = 'pprof') {
  return bench.withDaemon({config: SINGLE_PIPELINE_CONFIG, args: ['--format', format]}, () => ({
    ...bench.replay(mode, profile, ROUND_COUNT, ...bench.getDaemonPids()),
    size: fs.statSync(bench.path(`out/${bench.list('out')[0]}`)).size,
  }));
}

/** @param {Bench} bench @param {string} kind @param {number} targetRatio */
async function compareWithPeers(bench, kind, targetRatio) {
  const profile = getRecordedProfile(kind);
  const raw = readJson(profile);
  const name = `${kind} (${countNodes(raw.topDownRoot ?? raw)} nodes)`;
  const peer = bench.execJson(process.execPath, [
    getScriptPath('peers/datadog.js'),
    profile,
    'peer.pb.gz',
    9,
  ]);
  const {all, size} = await measureStoring(bench, 'tree', profile);
  const stored = `${name}, native nodes to a synced pprof file`;
  bench.addReductionRow(
    `${stored}, against @datadog/pprof, objects to bytes`,
    all,
    peer.all,
    targetRatio,
  );

  const libdatadog = measureLibdatadog(bench, profile, ROUND_COUNT);
  bench.addReductionRow(`${stored}, against libdatadog, stacks to bytes`, all, libdatadog, 5);
  const inProcess = bench.replay('library', profile, ROUND_COUNT, 'pprof').all;
  bench.addReductionRow(`${name}, native nodes to bytes, against the same`, inProcess, libdatadog);
  if (kind === 'time') {
    const stacks = await measureStoring(bench, 'stacks', profile);
    bench.addReductionRow(
      `${name}, stacks to a synced pprof file, against the same`,
      stacks.all,
      libdatadog,
    );
  }

  const peerSize = bench.read('peer.pb.gz').length;
  bench.addRatioRow(
    `${name}, file size over @datadog/pprof's`,
    [size / 1e3],
    [peerSize / 1e3],
    1.1,
    'kB',
  );
}

/** @param {Bench} bench @param {string} kind */
async function compareOtlpWithPprof(bench, kind) {
  const otlp = await measureStoring(bench, 'tree', getRecordedProfile(kind), 'otlp');
  const pprof = await measureStoring(bench, 'tree', getRecordedProfile(kind));
  bench.addRatioRow(
    `${kind}, native nodes to a synced file: OTLP over pprof`,
    otlp.all,
    pprof.all,
    1.1,
  );
}

/** @param {Bench} bench */
export default async function run(bench) {
  for (const [kind, targetRatio] of Object.entries(TARGET_RATIOS))
    await compareWithPeers(bench, kind, targetRatio);
  for (const kind of ['time', 'unseen-time-large']) await compareOtlpWithPprof(bench, kind);

  const {warm, cold, memcpy} = await bench.withDaemon({}, () =>
    bench.replay('write', getRecordedProfile('time'), ROUND_COUNT),
  );
  bench.addRatioRow('Writing time into a warm ring, against memcpy', warm, memcpy, 3);
  bench.addRatioRow('Writing time into a cold ring, against memcpy', cold, memcpy);
}
