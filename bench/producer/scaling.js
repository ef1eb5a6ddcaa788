// The CPU time of `convert` to pprof, in all its processes, for an input and for ten times as much.
import fs from 'node:fs';
import {binary} from '../../tests/support/cli.js';
import {writeEachFormat} from '../support/formats.js';
import {getRecordedProfile, getTenfoldProfile} from '../support/inputs.js';

/**
 * @param {import('../support/bench.js').Bench} bench
 * @param {(kind: string) => string} getProfilePath
 */
function measureEachReader(bench, getProfilePath) {
  const inputs = writeEachFormat(
    bench,
    getProfilePath('unseen-time'),
    getProfilePath('unseen-heap'),
  );
  return Object.entries(inputs).map(([format, input]) => ({
    format,
    size: fs.statSync(bench.path(input)).size,
    cpu: bench.measureCommands([[binary, 'convert', '-q', input, '-o', 'out.pb.gz']], 7)[0].cpu,
  }));
}

/** @param {import('../support/bench.js').Bench} bench */
export default function run(bench) {
  const [small, large] = [getRecordedProfile, getTenfoldProfile].map(getPath =>
    measureEachReader(bench, getPath),
  );
  small.forEach(({format, size, cpu}, i) => {
    const sizeRatio = (large[i].size / size).toFixed(1);
    const name = `${format}, ten times the nodes (${sizeRatio} times the bytes): CPU time`;
    bench.addRatioRow(name, large[i].cpu, cpu, 11);
  });
}
