// This build against another, in alternating rounds. BASELINE_BUILD names the other's build directory.
import fs from 'node:fs';
import path from 'node:path';
import {build} from '../../tests/support/cli.js';
import {range} from '../../tests/support/daemon.js';
import {createSmallProfile} from '../../tests/support/trees.js';
import {writeEachFormat} from '../support/formats.js';
import {getRecordedProfile} from '../support/inputs.js';

const MAX_RATIO = 1.03;
const ROUND_COUNT = 31;

function listCommands(bench) {
  const inputs = writeEachFormat(
    bench,
    getRecordedProfile('unseen-time'),
    getRecordedProfile('unseen-heap'),
  );
  for (const index of range(200)) bench.write(`many/${index}.pb.gz`, bench.read(inputs.pprof));
  const convert = (input, output) => ['convert', '-q', input, '-o', output];
  return [
    [
      'A tiny profile to pprof',
      convert(bench.write('tiny.json', createSmallProfile()), 'out.pb.gz'),
    ],
    ...Object.entries(inputs).map(([name, input]) => [
      `${name} to pprof`,
      convert(input, 'out.pb.gz'),
    ]),
    ...['otlp', 'folded', 'html', 'json'].map(format => [
      `pprof to ${format}`,
      convert(inputs.pprof, `out.${format}`),
    ]),
    ['Merging 200 files', convert('many', 'out.pb.gz')],
    ['top', ['top', '-q', inputs.pprof]],
    ['diff', ['diff', '-q', inputs.pprof, '--against', inputs.OTLP]],
  ];
}

// Each build's producer sends to its own daemon.
async function measureStoring(bench, directory, profile) {
  await bench.serve({program: path.join(directory, 'stackpipe')});
  const {all} = bench.execJson(
    path.join(directory, 'bench/bench-producer'),
    ['tree', profile, 40, ...bench.getDaemonPids()],
    {env: {STACKPIPE_SOCKET: bench.socket}},
  );
  await bench.stop();
  fs.rmSync(bench.path('out'), {recursive: true});
  return all;
}

export default async function run(bench) {
  if (!process.env.BASELINE_BUILD) return console.log('Skipped, as BASELINE_BUILD is not set.');
  const builds = [build, path.resolve(process.env.BASELINE_BUILD)];
  for (const [name, args] of listCommands(bench)) {
    const commands = builds.map(directory => [path.join(directory, 'stackpipe'), ...args]);
    const [current, baseline] = bench.measureCommands(commands, ROUND_COUNT);
    bench.addRatioRow(`${name}: CPU`, current.cpu, baseline.cpu, MAX_RATIO);
  }
  for (const kind of ['time', 'heap', 'labelled']) {
    const times = builds.map(() => []);
    for (let round = 0; round < 7; round++) {
      for (const [index, directory] of builds.entries())
        times[index].push(...(await measureStoring(bench, directory, getRecordedProfile(kind))));
    }
    bench.addRatioRow(`Storing a ${kind} profile through the daemon: CPU`, ...times, MAX_RATIO);
  }
}
