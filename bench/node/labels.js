// What labels cost a service, beside @datadog/pprof with useCPED.
import {once} from 'node:events';
import {getMedian, roundSignificant, getScriptPath, formatSpread} from '../support/bench.js';

const MILLIS_PER_UNIT = {us: 1e-3, ms: 1, s: 1e3};

// Calls `measure` for each name in turn, `roundCount` times. Returns each name's results.
async function interleave(names, roundCount, measure) {
  const results = names.map(() => []);
  for (let i = 0; i < roundCount; i++) {
    for (const [index, name] of names.entries()) results[index].push(await measure(name));
  }
  return results;
}

async function compareAwaits(bench, env) {
  const [ours, storage, peer] = await interleave(['stackpipe', 'storage', 'peer'], 7, name =>
    bench.execJson(process.execPath, [getScriptPath('node/workloads/await.js'), name], {env}),
  );
  bench.addRatioRow(
    'An await under withLabels, against AsyncLocalStorage',
    ours,
    storage,
    1.15,
    'ns',
  );
  bench.addRatioRow('The same, against the peer', ours, peer, undefined, 'ns');
}

async function measureService(bench, env, name) {
  const args = [getScriptPath('node/workloads/service.js'), name, 1000];
  const service = bench.start(process.execPath, args, {env});
  const url = `http://127.0.0.1:${Number(await once(service.stdout, 'data'))}/`;
  const [, report] = ['1s', '4s'].map(
    duration => bench.execChecked('wrk', ['-t1', '-c20', `-d${duration}`, '--latency', url]).stdout,
  );
  service.kill('SIGKILL');
  await service.ended;
  const [, p99, unit] = report.match(/99%\s+([\d.]+)(\w+)/);
  return {
    rate: Number(report.match(/Requests\/sec:\s+([\d.]+)/)[1]),
    p99: p99 * MILLIS_PER_UNIT[unit],
  };
}

async function compareServices(bench, env) {
  const results = await interleave(['stackpipe', 'peer', 'none'], 3, name =>
    measureService(bench, env, name),
  );
  const [rates, latencies] = ['rate', 'p99'].map(key =>
    results.map(runs => runs.map(run => run[key])),
  );
  const [loss, peerLoss] = rates.map(list => 100 * (1 - getMedian(list) / getMedian(rates[2])));
  bench.addRow(
    'A labelled HTTP server: throughput',
    formatSpread(rates[0], '/s'),
    formatSpread(rates[1], '/s'),
    `loses ${roundSignificant(loss)}% against ${roundSignificant(peerLoss)}% of ${formatSpread(rates[2], '/s')}`,
    "half the peer's loss",
    loss <= peerLoss / 2,
  );
  bench.addReductionRow(
    `Its p99, unprofiled ${formatSpread(latencies[2])}`,
    latencies[0],
    latencies[1],
    1,
  );
}

export default function run(bench) {
  return bench.withDaemon({}, async () => {
    await compareAwaits(bench, {STACKPIPE_SOCKET: bench.socket});
    await compareServices(bench, {STACKPIPE_SOCKET: bench.socket});
  });
}
