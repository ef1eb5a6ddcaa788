// Reading a perf.data file with DWARF call graphs, to a symbolized file.
import fs from 'node:fs';
import {binary} from '../../tests/support/cli.js';
import {roundSignificant} from '../support/bench.js';
import {PROGRAMS, SAMPLY} from '../support/samplers.js';

const RATE = 4000;
const ROUNDS = 3;

/** @param {import('../support/bench.js').Bench} bench */
export default function run(bench) {
  // perf copies binaries to ~/.debug, and would ask a debuginfod server for symbols.
  const environment = [`HOME=${bench.dir}`, 'DEBUGINFOD_URLS='];
  for (const [name, command] of Object.entries(PROGRAMS)) {
    bench.execChecked('env', [
      ...[...environment, 'perf', 'record', '-q', '-e', 'cpu-clock', '-F', RATE],
      ...['--call-graph', 'dwarf', '--', ...command],
    ]);
    const commands = [
      [binary, 'convert', '-q', 'perf.data', '-o', 'out.pb.gz'],
      // perf skips inlined calls, which stackpipe resolves, as it starts addr2line for them.
      ['perf', 'script', '--no-inline'],
      [SAMPLY, 'import', '--save-only', '--unstable-presymbolicate', 'perf.data'],
    ].map(words => ['env', ...environment, ...words]);
    const [ours, script, samply] = bench.measureCommands(commands, ROUNDS);
    const work = `${name}, ${roundSignificant(fs.statSync(bench.path('perf.data')).size / 1e6)} MB of perf.data`;
    bench.addReductionRow(`${work}, against perf script`, ours.wall, script.wall, 10);
    bench.addReductionRow(`${work}, against samply import`, ours.wall, samply.wall, 2);
  }
}
