// Each report against the same one in `go tool pprof`, on a large profile and on 1,000 merged ones.
import fs from 'node:fs';
import {binary} from '../../tests/support/cli.js';
import {getTenfoldProfile} from '../support/inputs.js';
import {getPprofPath} from '../support/peers.js';
import {recordShortProfiles} from '../support/short_profiles.js';

/**
 * Returns our arguments and pprof's for each report, about the hottest named functions of `inputs`.
 * @param {import('../support/bench.js').Bench} bench
 * @param {string[]} inputs
 */
function listReports(bench, inputs) {
  /** @type {{name: string, file: string}[]} */
  const functions = bench.execJson(binary, ['top', '--json', ...inputs]).functions;
  const [first, second, third] = functions
    .filter(({name, file}) => /^\w+$/.test(name) && file.startsWith('/'))
    .map(({name}) => `^${name}$`);
  const selection = [`--focus=${first}|${second}`, `--ignore=${third}`, '--hide=^node:'];
  return {
    '`top`': [['top'], ['-top']],
    '`top --focus --ignore --hide`': [
      ['top', ...selection],
      ['-top', ...selection],
    ],
    '`top --by line`': [
      ['top', '--by=line'],
      ['-top', '-lines'],
    ],
    '`top --by file`': [
      ['top', '--by=file'],
      ['-top', '-files'],
    ],
    '`callers`': [['callers', first], [`-peek=${first}`]],
    '`list`': [['list', first], [`-list=${first}`]],
  };
}

/** @param {import('../support/bench.js').Bench} bench */
export default async function run(bench) {
  bench.run('convert', getTenfoldProfile('time'), '-o', 'large.pb.gz');
  const directory = await recordShortProfiles(bench);
  const workloads = {
    'a large profile': ['large.pb.gz'],
    '1,000 profiles': fs.readdirSync(directory).map(name => `${directory}/${name}`),
  };
  const pprof = getPprofPath(bench);
  for (const [workload, inputs] of Object.entries(workloads)) {
    for (const [report, [args, peerArgs]] of Object.entries(listReports(bench, inputs))) {
      const commands = [
        [binary, ...args, '-q', ...inputs],
        [pprof, '-symbolize=none', ...peerArgs, ...inputs],
      ];
      const [ours, peer] = bench.measureCommands(commands, 2);
      bench.addReductionRow(
        `${report} of ${workload}, against \`go tool pprof\``,
        ours.wall,
        peer.wall,
        10,
      );
    }
  }
}
