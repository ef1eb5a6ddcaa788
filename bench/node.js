// What a profiled Node service feels.
import {once} from 'node:events';
import {setTimeout as sleep} from 'node:timers/promises';
import {build, waitUntil} from '../tests/support/cli.js';
import {range} from '../tests/support/daemon.js';
import {
  getMedian,
  readProcNumber,
  roundSignificant,
  getScriptPath,
  formatSpread,
} from './support/bench.js';
import {getRecordedProfile, readJson} from './support/inputs.js';

function rotation(bench, env) {
  const {intervalMicros, startTime, endTime} = readJson(getRecordedProfile('time'));
  const period = Math.round((endTime - startTime) / 1000) * 2 + 1000;
  const run = who =>
    bench.execJson(
      process.execPath,
      ['--expose-gc', getScriptPath('workloads/rotation.js'), who, intervalMicros, period],
      {env},
    );
  const runs = range(3).map(() => [run('stackpipe'), run('datadog')]);
  const [ours, peer] = [0, 1].map(side => key => runs.map(each => each[side][key]));
  bench.addReductionRow(
    'Rotating a profile of the compiler: longest pause',
    ours('pause'),
    peer('pause'),
    15,
  );
  bench.addReductionRow(
    "The same: JavaScript's heap, with the probe's own",
    ours('allocated'),
    peer('allocated'),
    100,
    'MB',
  );
}

async function load(bench, env, who) {
  const service = bench.start(process.execPath, [getScriptPath('workloads/service.js'), who], {
    env,
  });
  const url = `http://127.0.0.1:${Number(await once(service.stdout, 'data'))}/`;
  const [, report] = ['1s', '4s'].map(
    time => bench.execChecked('wrk', ['-t1', '-c20', `-d${time}`, '--latency', url]).stdout,
  );
  service.kill('SIGKILL');
  const [, p99, unit] = report.match(/99%\s+([\d.]+)(\w+)/);
  return {
    rate: Number(report.match(/Requests\/sec:\s+([\d.]+)/)[1]),
    p99: p99 * {us: 1e-3, ms: 1, s: 1e3}[unit],
  };
}

async function server(bench, env) {
  const runs = {stackpipe: [], datadog: [], none: []};
  for (let turn = 0; turn < 3; turn++) {
    for (const who in runs) runs[who].push(await load(bench, env, who));
  }
  for (const [key, work, unit, sign] of [
    ['rate', 'throughput', '/s', 1],
    ['p99', 'p99', 'ms', -1],
  ]) {
    const [ours, peer, none] = Object.values(runs).map(list => list.map(each => each[key]));
    bench.addRow(
      `A labelled HTTP server: ${work}`,
      formatSpread(ours, unit),
      formatSpread(peer, unit),
      `unprofiled ${formatSpread(none, unit)}`,
      'no worse',
      sign * getMedian(ours) >= sign * getMedian(peer),
    );
  }
}

async function memory(bench, env) {
  const program = `const {withLabels} = require('${build}/node'); let n = 0;
    setInterval(() => withLabels({n: n++}, () => JSON.parse(JSON.stringify(process.versions))), 0)`;
  const first = bench.getTenant().stored;
  const child = bench.start(
    process.execPath,
    ['--max-semi-space-size=1', '--require', `${build}/node/register.js`, '-e', program],
    {env: {...env, STACKPIPE_PERIOD: '15ms', STACKPIPE_INTERVAL: '250us'}},
  );
  const sizes = [];
  for (const rotations of [200, 450, 700, 950, 1200]) {
    await waitUntil(() => sleep(100).then(() => bench.getTenant().stored - first >= rotations));
    sizes.push(roundSignificant(readProcNumber(child.pid, 'status', 'VmRSS') / 1024));
  }
  child.kill('SIGKILL');
  bench.addRow(
    'Resident memory at 200 rotations, and each 250 more',
    `${sizes.join(', ')} MiB`,
    '',
    '',
    'flat',
    sizes[4] < 1.05 * sizes[0],
  );
}

export default function run(bench) {
  return bench.withDaemon({}, async () => {
    for (const work of [rotation, server, memory])
      await work(bench, {STACKPIPE_SOCKET: bench.socket});
  });
}
