// The space that compaction saves on consecutive profiles of real programs, and what it costs.
import {once} from 'node:events';
import fs from 'node:fs';
import path from 'node:path';
import {binary, build, waitUntil} from '../../tests/support/cli.js';
import {roundSignificant, getScriptPath, formatSpread, sumBy} from '../support/bench.js';

/** @typedef {import('../support/bench.js').Bench} Bench */

const PROFILE_COUNT = 60; // an hour of one process, at the default period
const COMPILE_FOREVER = `const {compile} = await import('${getScriptPath('workloads/compiler.js')}');
  for (;;) await new Promise(resolve => setImmediate(() => resolve(compile())));`;
const SERVE_FOREVER = `const {startServer} = await import('${getScriptPath('workloads/server.js')}');
  const {port} = (await startServer((labels, work) => work())).address();
  for (;;) await (await fetch('http://127.0.0.1:' + port)).text();`;

/**
 * Leaves the time and heap profiles of `program` in the directory `name`. The period is shortened,
 * so a profile has fewer samples than by default.
 * @param {Bench} bench
 * @param {string} name
 * @param {string} program
 */
async function recordStore(bench, name, program) {
  await bench.serve();
  const child = bench.start(
    process.execPath,
    ['--require', `${build}/node/register.js`, '--input-type=module', '-e', program],
    {
      env: {
        STACKPIPE_SOCKET: bench.socket,
        STACKPIPE_PERIOD: '300ms',
        STACKPIPE_INTERVAL: '250us',
        STACKPIPE_HEAP: '1',
      },
    },
  );
  await waitUntil(() => bench.list('out').length >= 2 * PROFILE_COUNT);
  child.kill('SIGKILL');
  await once(child, 'close');
  await bench.stop();
  fs.renameSync(bench.path('out'), bench.path(name));
}

/**
 * @param {Bench} bench
 * @param {string} directory
 */
const measureSize = (bench, directory) =>
  sumBy(
    bench.list(directory),
    (/** @type {string} */ name) => fs.statSync(bench.path(`${directory}/${name}`)).size,
  );

/**
 * @param {Bench} bench
 * @param {string} description
 * @param {string} files
 */
function measureDirectory(bench, description, files) {
  const segments = `${files}-compacted`;
  fs.cpSync(bench.path(files), bench.path(segments), {recursive: true});
  const command = [binary, 'compact', segments, '--older-than', '0s', '--quiet'];
  const cost = bench.execJson(path.join(build, 'bench/bench-measure'), command);
  const [before, after] = [files, segments].map(directory => measureSize(bench, directory));
  const work = `${bench.list(files).length} ${description}`;
  bench.addReductionRow(
    `${work}: segments, and pprof files`,
    [after / 1000],
    [before / 1000],
    5,
    'kB',
  );
  bench.addRow(
    `${work}: compaction`,
    `${roundSignificant(cost.cpu)} ms of CPU, ${roundSignificant(cost.memory)} MB`,
  );

  const [ours, other] = bench.measureCommands(
    [segments, files].map(directory => [binary, 'top', directory, '--quiet']),
    5,
  );
  bench.addRow(
    `${work}: CPU time of top, in the same order`,
    formatSpread(ours.cpu),
    formatSpread(other.cpu),
  );
}

/** @param {Bench} bench */
export default async function run(bench) {
  for (const [name, program] of Object.entries({
    server: SERVE_FOREVER,
    compiler: COMPILE_FOREVER,
  })) {
    await recordStore(bench, name, program);
    const service = path.dirname(path.dirname(bench.list(name)[0]));
    for (const kind of ['time', 'heap'])
      measureDirectory(bench, `${kind} profiles of the ${name}`, `${name}/${service}/${kind}`);
  }
}
