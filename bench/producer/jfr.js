// Reading a large JFR recording: async-profiler's samples of javac, concatenated.
import fs from 'node:fs';
import path from 'node:path';
import {binary, build, root} from '../../tests/support/cli.js';
import {getAgentFlag} from '../../tests/support/profilers.js';
import {roundSignificant} from '../support/bench.js';
import {getCachedFile} from '../support/inputs.js';

const MIN_FILE_SIZE = 30e6;
const CONVERTER_VERSION = '4.5';

/** @param {import('../support/bench.js').Bench} bench */
function recordCompiler(bench) {
  return getCachedFile('javac.jfr', file => {
    const flag = getAgentFlag(
      `event=itimer,interval=1ms,alloc=16k,jfr,file=${bench.path('a.jfr')}`,
    );
    const source = path.join(root, 'tests/support/workloads/Contention.java');
    bench.execChecked('javac', [`-J${flag}`, '-d', bench.dir, source]);
    do fs.appendFileSync(file, bench.read('a.jfr'));
    while (fs.statSync(file).size < MIN_FILE_SIZE);
  });
}

/** @param {import('../support/bench.js').Bench} bench */
function installConverter(bench) {
  const jar = path.join(build, `jfr-converter-${CONVERTER_VERSION}.jar`);
  const artifact = `-Dartifact=tools.profiler:jfr-converter:${CONVERTER_VERSION}`;
  if (!fs.existsSync(jar))
    bench.execChecked(
      'mvn',
      ['-q', '-B', 'dependency:copy', artifact, `-DoutputDirectory=${build}`],
      {timeout: 0},
    );
  return jar;
}

/** @param {import('../support/bench.js').Bench} bench */
export default function run(bench) {
  const file = recordCompiler(bench);
  const commands = [
    [binary, 'convert', '-q', file, '--sample-type', 'alloc_samples', '-o', 'out.folded'],
    ['java', '-jar', installConverter(bench), '--alloc', '-o', 'collapsed', file, 'peer.folded'],
  ];
  const [ours, peer] = bench.measureCommands(commands, 3);
  const megabytes = roundSignificant(fs.statSync(file).size / 1e6);
  bench.addReductionRow(
    `${megabytes} MB of JFR to folded, against async-profiler's converter`,
    ours.wall,
    peer.wall,
    5,
  );
}
