// What profiling adds to the time that Node takes to start and exit.
import {binary, build, root} from '../../tests/support/cli.js';
import {getMedian, roundSignificant, formatSpread} from '../support/bench.js';

const MAX_ADDED_MILLIS = 10;

export default function run(bench) {
  const program = bench.write('empty.cjs', '');
  // V8's profiler alone, without writing a file.
  const v8Only = bench.write(
    'v8.cjs',
    `const session = new (require('inspector').Session)(); session.connect();
    session.post('Profiler.enable'); session.post('Profiler.start');`,
  );
  const peer = bench.write(
    'peer.cjs',
    `const {time} = require('${root}/node_modules/@datadog/pprof');
    time.start({withContexts: true, collectCpuTime: true, useCPED: true});
    process.on('beforeExit', () => time.stop().encode());`,
  );
  const env = ['env', `STACKPIPE_SOCKET=${bench.socket}`];
  const commands = {
    'Node alone': [...env, process.execPath, program],
    "V8's profiler": [...env, process.execPath, '-r', v8Only, program],
    peer: [...env, process.execPath, '-r', peer, program],
    'stackpipe/register': [...env, process.execPath, '-r', `${build}/node/register.js`, program],
    'stackpipe run': [...env, binary, 'run', '--quiet', '--', process.execPath, program],
  };
  return bench.withDaemon({}, () => {
    const [alone, v8, peerTimes, ...ours] = bench.measureCommands(Object.values(commands), 21);
    bench.addRow(
      "Node alone, and with V8's profiler",
      formatSpread(alone.wall),
      formatSpread(v8.wall),
    );
    ours.forEach(({wall, cpu}, index) => {
      const added = getMedian(wall) - getMedian(v8.wall);
      bench.addRow(
        Object.keys(commands)[3 + index],
        formatSpread(wall),
        formatSpread(peerTimes.wall),
        `${roundSignificant(added)} ms beyond V8's, ${roundSignificant(getMedian(cpu) - getMedian(v8.cpu))} ms of CPU`,
        `at most ${MAX_ADDED_MILLIS} ms`,
        added <= MAX_ADDED_MILLIS,
      );
    });
  });
}
