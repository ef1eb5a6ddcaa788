// Whole commands: both sides start at execve(), and end when the process has exited.
import {binary} from '../../tests/support/cli.js';
import {createSmallProfile} from '../../tests/support/trees.js';
import {getScriptPath} from '../support/bench.js';
import {getRecordedProfile} from '../support/inputs.js';
import {getPprofPath} from '../support/peers.js';

/** @import {Bench} from '../support/bench.js' */

/** @param {string} input */
const getConvertCommand = input => [binary, 'convert', '-q', input, '-o', 'out.pb.gz'];

/** @param {Bench} bench @param {string} kind */
function compareJsonConversion(bench, kind) {
  const input = getRecordedProfile(kind);
  const [ours, peer] = bench.measureCommands([
    getConvertCommand(input),
    [process.execPath, getScriptPath('peers/datadog.js'), input, 'peer.pb.gz'],
  ]);
  const name = `${kind} JSON file to a gzipped pprof file, against a Node script`;
  bench.addReductionRow(`${name}: wall time`, ours.wall, peer.wall, 20);
  bench.addReductionRow(`${name}: peak memory`, ours.memory, peer.memory, undefined, 'MB');
}

/** @param {Bench} bench @param {string} kind */
function comparePprofConversion(bench, kind) {
  bench.run('convert', getRecordedProfile(kind), '-o', 'in.pb.gz');
  const [ours, peer] = bench.measureCommands([
    getConvertCommand('in.pb.gz'),
    [getPprofPath(bench), '-symbolize=none', '-proto', '-output', 'peer.pb.gz', 'in.pb.gz'],
  ]);
  const name = `${kind} pprof file to a pprof file, against \`go tool pprof -proto\`: wall time`;
  bench.addReductionRow(name, ours.wall, peer.wall, 8);
}

/** @param {Bench} bench */
export default function run(bench) {
  for (const kind of ['time', 'unseen-time', 'unseen-heap']) compareJsonConversion(bench, kind);
  for (const kind of ['time', 'unseen-time']) comparePprofConversion(bench, kind);

  const [json, folded, empty] = bench.measureCommands(
    [
      getConvertCommand(bench.write('tiny.json', createSmallProfile())),
      getConvertCommand(bench.write('tiny.folded', 'main;work 1\n')),
      ['/bin/true'],
    ],
    51,
  );
  for (const [format, {wall}] of Object.entries({JSON: json, folded}))
    bench.addRatioRow(`A tiny ${format} file to pprof, against /bin/true`, wall, empty.wall, 2.5);
}
