// From OTLP/HTTP to files: the receiver against the OpenTelemetry Collector's file exporter.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import zlib from 'node:zlib';
import {build, root} from '../../tests/support/cli.js';
import {startCollector} from '../../tests/support/collector.js';
import {range} from '../../tests/support/daemon.js';
import {decodePprof} from '../../tests/support/decode.js';
import {encodeFixed64} from '../../tests/support/protobuf.js';
import {
  getMedian,
  readProcNumber,
  roundSignificant,
  formatSpread,
  sumBy,
} from '../support/bench.js';
import {getRecordedProfile} from '../support/inputs.js';

/** @typedef {import('../support/bench.js').Bench} Bench */
/** @typedef {{rate: number, memory: number}} Measurement */

const REQUEST_COUNT = 500;
const CLIENT_COUNT = 8;
const RUN_COUNT = 3;
const TIME = 1_800_000_000_000_000_000n;
const TICKS_PER_SECOND = 100;

/**
 * Returns gzipped requests for one profile at different times, so that none is a duplicate.
 * @param {Bench} bench
 */
function createRequests(bench) {
  bench.run(
    'convert',
    getRecordedProfile('time'),
    '--service',
    'app',
    '--time',
    TIME,
    '-o',
    'in.otlp',
  );
  bench.run('convert', 'in.otlp', '-o', 'in.pb.gz');
  const {timeNanos} = decodePprof(bench.path('in.pb.gz')).message;
  const template = fs.readFileSync(bench.path('in.otlp'), 'latin1');
  const encodeTime = (/** @type {bigint} */ time) => encodeFixed64(time).toString('latin1');
  const parts = template.split(encodeTime(BigInt(timeNanos)));
  assert.ok(parts.length > 1);
  return range(REQUEST_COUNT).map(index => {
    const time = encodeTime(BigInt(timeNanos) + BigInt(index) * 1_000_000_000n);
    return zlib.gzipSync(Buffer.from(parts.join(time), 'latin1'));
  });
}

/** @param {number} pid */
function getCpuSeconds(pid) {
  const fields = fs.readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1].split(' ');
  return (Number(fields[11]) + Number(fields[12])) / TICKS_PER_SECOND;
}

/**
 * Returns profiles for each second of CPU time, and the peak proportional set size in MiB.
 * @param {string} url
 * @param {Buffer<ArrayBuffer>[]} requests
 * @param {() => number[]} listPids
 * @returns {Promise<Measurement>}
 */
async function measureServer(url, requests, listPids) {
  const headers = {'Content-Type': 'application/x-protobuf', 'Content-Encoding': 'gzip'};
  const startSeconds = sumBy(listPids(), getCpuSeconds);
  const queue = requests.entries();
  let memory = 0;
  async function runClient() {
    for (const [index, body] of queue) {
      const response = await fetch(`${url}/v1development/profiles`, {
        method: 'POST',
        headers,
        body,
      });
      assert.equal(response.status, 200, await response.text());
      if (index % 50 === 49)
        memory = Math.max(
          memory,
          sumBy(listPids(), pid => readProcNumber(pid, 'smaps_rollup', 'Pss')),
        );
    }
  }
  await Promise.all(range(CLIENT_COUNT).map(runClient));
  const seconds = sumBy(listPids(), getCpuSeconds) - startSeconds;
  return {rate: requests.length / seconds, memory: memory / 1024};
}

/**
 * @param {Bench} bench
 * @param {Buffer<ArrayBuffer>[]} requests
 */
function measureReceiver(bench, requests) {
  const config = '[defaults]\nmax_ingest_rate = 10G';
  return bench.withDaemon({config, args: ['--listen', '0']}, async () => {
    const url = bench.daemon.log.match(/receiving at (\S+)/)[1];
    const measurement = await measureServer(url, requests, () => bench.getDaemonPids());
    assert.equal(bench.list('out/local').length, requests.length);
    return measurement;
  });
}

/**
 * @param {Bench} bench
 * @param {Buffer<ArrayBuffer>[]} requests
 * @param {object} settings of the file exporter
 */
async function measureCollector(bench, requests, settings) {
  const file = {path: 'received', format: 'proto', ...settings};
  const collector = await startCollector(bench, {exporters: {file}});
  const url = `http://${collector.getAddress('http')}`;
  const measurement = await measureServer(url, requests, () => [collector.pid]);
  collector.kill();
  await collector.ended;
  fs.rmSync(bench.path('received'));
  return measurement;
}

/**
 * @param {Bench} bench
 * @param {string} peerName
 * @param {Measurement[][]} runs ours, and the peer's
 */
function reportComparison(bench, peerName, runs) {
  const [ours, peer] = runs.map(list => list.map(({rate}) => rate));
  const ratio = getMedian(ours) / getMedian(peer);
  const work = `OTLP/HTTP to files, against ${peerName}`;
  const rates = [ours, peer].map(list => formatSpread(list, '/s'));
  bench.addRow(
    `${work}: profiles for each core`,
    ...rates,
    `${roundSignificant(ratio)}x`,
    '2x',
    ratio >= 2,
  );
  const [ourMemory, peerMemory] = runs.map(list => list.map(({memory}) => memory));
  bench.addReductionRow(`${work}: memory`, ourMemory, peerMemory, 2, 'MiB');
}

/** @param {Bench} bench */
export default async function run(bench) {
  const source = path.join(root, 'tests/interop/collector');
  const goArguments = ['-C', source, 'build', '-o', path.join(build, 'collector'), '.'];
  bench.execChecked('go', goArguments, {timeout: 0});
  const requests = createRequests(bench);
  /** @type {Measurement[][]} */
  const [ours, plain, compressed] = [[], [], []];
  for (let index = 0; index < RUN_COUNT; index++) {
    ours.push(await measureReceiver(bench, requests));
    plain.push(await measureCollector(bench, requests, {}));
    compressed.push(await measureCollector(bench, requests, {compression: 'zstd'}));
  }
  reportComparison(bench, 'the Collector', [ours, plain]);
  reportComparison(bench, 'the Collector with zstd', [ours, compressed]);
}
