// Whether a profiled process grows over 1,000 rotations while it keeps compiling code.
import {setTimeout as sleep} from 'node:timers/promises';
import {build, waitUntil} from '../../tests/support/cli.js';
import {readProcNumber, roundSignificant, getScriptPath} from '../support/bench.js';

const CHECKPOINTS = [400, 650, 900, 1150, 1400];

// These keep V8's own heap from growing, which would hide the profiler's growth.
const NODE_FLAGS = ['--max-semi-space-size=1', '--no-compilation-cache', '--expose-gc'];

export default function run(bench) {
  return bench.withDaemon({}, async () => {
    const program = [getScriptPath('node/workloads/churn.cjs'), `${build}/node`];
    const child = bench.start(
      process.execPath,
      [...NODE_FLAGS, '--require', `${build}/node/register.js`, ...program],
      {
        env: {
          STACKPIPE_SOCKET: bench.socket,
          STACKPIPE_PERIOD: '25ms',
          STACKPIPE_INTERVAL: '250us',
        },
      },
    );
    const sizes = [];
    for (const count of CHECKPOINTS) {
      await waitUntil(() => sleep(250).then(() => bench.getTenant()?.stored >= count));
      sizes.push(roundSignificant(readProcNumber(child.pid, 'status', 'RssAnon') / 1024));
    }
    child.kill('SIGKILL');
    const work = `Anonymous memory after ${CHECKPOINTS.join(', ')} rotations`;
    bench.addRow(
      work,
      `${sizes.join(', ')} MiB`,
      '',
      '',
      'within 5%',
      sizes.at(-1) < 1.05 * sizes[0],
    );
  });
}
