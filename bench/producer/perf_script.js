// Reading a large `perf script` text.
import fs from 'node:fs';
import {binary} from '../../tests/support/cli.js';
import {roundSignificant} from '../support/bench.js';
import {COMPILER_ARGUMENTS} from '../support/compiler.js';
import {getCachedFile} from '../support/inputs.js';
import {installInferno} from '../support/peers.js';

const MIN_TEXT_SIZE = 200e6;

/** @param {import('../support/bench.js').Bench} bench */
function recordText(bench) {
  return getCachedFile('perf.txt', file => {
    const command = [process.execPath, '--perf-basic-prof', ...COMPILER_ARGUMENTS];
    do {
      bench.execChecked('perf', [
        'record',
        '-q',
        '-e',
        'cpu-clock',
        '-F',
        10_000,
        '-g',
        ...command,
      ]);
      bench.execChecked('sh', ['-c', 'perf script >> "$1"', '-', file]);
    } while (fs.statSync(file).size < MIN_TEXT_SIZE);
  });
}

/** @param {import('../support/bench.js').Bench} bench */
export default function run(bench) {
  const text = recordText(bench);
  const commands = [
    [binary, 'convert', '-q', text, '-o', 'out.folded'],
    [installInferno(bench), text],
  ];
  const [ours, peer] = bench.measureCommands(commands, 5);
  const megabytes = roundSignificant(fs.statSync(text).size / 1e6);
  bench.addReductionRow(
    `${megabytes} MB of \`perf script\` to folded, against inferno`,
    ours.wall,
    peer.wall,
    4,
  );
}
