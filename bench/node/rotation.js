// How long a rotation pauses a service that runs the TypeScript compiler.
import {getMedian, roundSignificant, getScriptPath} from '../support/bench.js';

function compareRotations(bench, count, periodMillis) {
  const [ours, peer] = ['stackpipe', 'peer'].map(profiler =>
    bench.execJson(
      process.execPath,
      [getScriptPath('node/workloads/rotation.js'), profiler, count, periodMillis],
      {env: {STACKPIPE_SOCKET: bench.socket}},
    ),
  );
  const [longest, peerLongest] = [Math.max(...ours), Math.max(...peer)];
  const describe = pauses =>
    `${roundSignificant(Math.max(...pauses))} ms, median ${roundSignificant(getMedian(pauses))}`;
  const work = `Longest pause of ${ours.length} rotations, each ${periodMillis} ms`;
  bench.addRow(work, describe(ours), '', '', 'at most 2 ms', longest <= 2);
  bench.addReductionRow(`${work}, against the peer`, [longest], [peerLongest], 100);
}

export default function run(bench) {
  return bench.withDaemon({}, () => {
    // The peer's pause grows with the period, so STACKPIPE_BENCH_PERIOD_MS may set a longer one.
    compareRotations(bench, 100, Number(process.env.STACKPIPE_BENCH_PERIOD_MS ?? 250));
    compareRotations(bench, 3, 3000);
  });
}
