// Merging what a continuous profiler leaves: many short profiles of one program.
import fs from 'node:fs';
import {binary} from '../../tests/support/cli.js';
import {getPprofPath} from '../support/peers.js';
import {recordShortProfiles} from '../support/short_profiles.js';

/** @param {import('../support/bench.js').Bench} bench */
export default async function run(bench) {
  const directory = await recordShortProfiles(bench);
  const files = fs.readdirSync(directory).map(name => `${directory}/${name}`);
  const commands = [
    [binary, 'convert', '-q', directory, '-o', 'out.pb.gz'],
    [getPprofPath(bench), '-proto', '-output', 'go.pb.gz', ...files],
  ];
  const [ours, peer] = bench.measureCommands(commands, 3);
  bench.addReductionRow(
    'Merging 1,000 pprof files, against `go tool pprof -proto`',
    ours.wall,
    peer.wall,
    5,
  );
  bench.addReductionRow('The same: peak memory', ours.memory, peer.memory, 4, 'MB');
}
