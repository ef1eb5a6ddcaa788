// The CPU time from samples to a symbolized file, for one program at one rate.
import {binary} from '../../tests/support/cli.js';
import {decodePprof, sumValues} from '../../tests/support/decode.js';
import {sumBy} from '../support/bench.js';
import {
  PROGRAMS,
  SAMPLY,
  measureCpuMillis,
  readCpuMillis,
  withCpuTime,
} from '../support/samplers.js';

const RATE = 4000;
const ROUNDS = 3;

// Returns the CPU time of each tool. The program's own is subtracted.
function measureTools(bench, command) {
  const program = ['--', ...withCpuTime(bench.path('program.cpu'), command)];
  const measure = (...words) => measureCpuMillis(bench, words);
  const measureSampler = (...words) =>
    measure(...words, ...program) - readCpuMillis(bench.path('program.cpu'));
  return {
    run: measureSampler(binary, 'run', '--sampler', 'native', '--interval', `${1e6 / RATE}us`),
    record: measureSampler(
      'perf',
      'record',
      '-e',
      'cpu-clock',
      '-F',
      RATE,
      '--call-graph',
      'dwarf',
    ),
    // perf skips inlined calls, which stackpipe resolves, as it starts addr2line for them.
    script: measure('perf', 'script', '--no-inline'),
    // `samply record` refuses to run at the default kernel.perf_event_paranoid, so samply is
    // charged only for turning perf's samples into a symbolized file.
    samply: measure(SAMPLY, 'import', '--save-only', '--unstable-presymbolicate', 'perf.data'),
  };
}

export default function (bench) {
  for (const [name, command] of Object.entries(PROGRAMS)) {
    const rounds = Array.from({length: ROUNDS}, () => measureTools(bench, command));
    const list = (...keys) => rounds.map(round => sumBy(keys, key => round[key]));
    const work = `${name}, ${sumValues(decodePprof(bench.path('profile.pb.gz')), 'samples')} samples`;
    bench.addReductionRow(
      `${work}: run, against perf record and script`,
      list('run'),
      list('record', 'script'),
      10,
      'ms',
    );
    bench.addReductionRow(
      `${work}: run, against samply import`,
      list('run'),
      list('samply'),
      2,
      'ms',
    );
  }
}
