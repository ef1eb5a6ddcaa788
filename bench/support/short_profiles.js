// What a continuous profiler leaves: many short profiles of one program.
import fs from 'node:fs';
import {build} from '../../tests/support/cli.js';
import {COMPILER_ARGUMENTS} from './compiler.js';
import {getCachedFile} from './inputs.js';

export const SHORT_PROFILE_COUNT = 1000;

/**
 * @param {import('./bench.js').Bench} bench
 * @param {string} directory
 */
function record(bench, directory) {
  fs.mkdirSync(directory);
  const env = {
    STACKPIPE_SOCKET: bench.socket,
    STACKPIPE_PERIOD: '50ms',
    STACKPIPE_INTERVAL: '200us',
  };
  const args = ['--require', `${build}/node/register.js`, ...COMPILER_ARGUMENTS];
  const listProfiles = () => bench.list('out').filter(name => name.endsWith('.pb.gz'));
  while (listProfiles().length < SHORT_PROFILE_COUNT)
    bench.execChecked(process.execPath, args, {env});
  for (const [index, name] of listProfiles().slice(0, SHORT_PROFILE_COUNT).entries())
    fs.copyFileSync(bench.path(`out/${name}`), `${directory}/${index}.pb.gz`);
}

/**
 * Returns a directory with the files 0.pb.gz, 1.pb.gz and so on.
 * @param {import('./bench.js').Bench} bench
 * @returns {Promise<string>}
 */
export const recordShortProfiles = bench =>
  bench.withDaemon({}, () =>
    getCachedFile('short-profiles', (/** @type {string} */ directory) => record(bench, directory)),
  );
