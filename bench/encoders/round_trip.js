// Whether large profiles keep their samples from pprof to OTLP and back.
import {getRecordedProfile} from '../support/inputs.js';
import {getPprofPath} from '../support/peers.js';

/** @param {import('../support/bench.js').Bench} bench */
export default function run(bench) {
  const pprof = getPprofPath(bench);
  /** @param {string} file */
  const readSortedSamples = file =>
    bench
      .execChecked(pprof, ['-traces', '-lines', file])
      .stdout.split(/^-+\+-+$/m)
      .slice(1)
      .sort()
      .join();

  bench.run('convert', getRecordedProfile('labelled'), '-o', 'ours.pb.gz');
  bench.execChecked(pprof, ['-proto', '-output', 'go.pb.gz', 'ours.pb.gz', 'ours.pb.gz']);
  const isSame = ['ours.pb.gz', 'go.pb.gz'].every(file => {
    bench.run('convert', file, '-o', 'between.otlp');
    bench.run('convert', 'between.otlp', '-o', 'back.pb.gz');
    return readSortedSamples(file) === readSortedSamples('back.pb.gz');
  });
  const result = isSame ? 'the same samples' : 'other samples';
  bench.addRow('pprof to OTLP to pprof, read by google/pprof', result, '', '', 'the same', isSame);
}
