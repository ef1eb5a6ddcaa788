// Other tools that the benchmarks compare with.
import fs from 'node:fs';
import path from 'node:path';
import {build} from '../../tests/support/cli.js';

/** @param {import('./bench.js').Bench} bench */
export const getPprofPath = bench =>
  bench.execChecked('go', ['tool', '-n', 'pprof'], {timeout: 0}).stdout.trim();

/** @param {import('./bench.js').Bench} bench */
export function installInferno(bench) {
  const root = path.join(build, 'inferno');
  const program = 'inferno-collapse-perf';
  if (!fs.existsSync(`${root}/bin`))
    bench.execChecked('cargo', ['install', '--root', root, '--bin', program, 'inferno'], {
      timeout: 0,
    });
  return `${root}/bin/${program}`;
}
