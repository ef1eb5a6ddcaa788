// The Node API. Both sides start from the same JavaScript objects, and end with gzipped pprof bytes.
import {getScriptPath} from '../support/bench.js';
import {getRecordedProfile} from '../support/inputs.js';

/** @param {import('../support/bench.js').Bench} bench */
export default function run(bench) {
  for (const kind of ['time', 'heap', 'labelled', 'unseen-time']) {
    const [ours, peer] = ['workloads/serialize.js', 'peers/datadog.js'].map(
      name =>
        bench.execJson(process.execPath, [
          getScriptPath(name),
          getRecordedProfile(kind),
          'out.pb.gz',
          15,
        ]).all,
    );
    bench.addReductionRow(
      `${kind}, objects to bytes, against @datadog/pprof: CPU time`,
      ours,
      peer,
      12,
    );
  }
}
