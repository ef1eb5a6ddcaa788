// What mapping adds: for us, a run with the map less one without.
import fs from 'node:fs';
import {binary} from '../../tests/support/cli.js';
import {range} from '../../tests/support/daemon.js';
import {getMedian, roundSignificant, getScriptPath} from '../support/bench.js';
import {getCachedFile, readJson} from '../support/inputs.js';

export default async function run(bench) {
  const directory = getCachedFile('bundled', (part, final) =>
    bench.execChecked(process.execPath, [getScriptPath('workloads/bundled.js'), part, final]),
  );
  const profile = `${directory}/time.json`;
  bench.run('convert', profile, '-o', 'tables.json');
  const positions = readJson(bench.path('tables.json'))
    .frames.filter(({file, line}) => line && file.endsWith('bundle.cjs'))
    .map(({line, column}) => [line, column]);

  const convert = [binary, 'convert', '-q', profile, '-o', 'out.pb.gz'];
  const [mapped, plain] = bench.measureCommands(
    [[...convert, '--source-maps', directory], convert],
    15,
  );
  const added = key => mapped[key].map(value => value - getMedian(plain[key]));
  const size = roundSignificant(fs.statSync(`${directory}/bundle.cjs.map`).size / 1e6);
  for (const [peer, factor] of [
    ['datadog', 10],
    ['trace-mapping', 3],
  ]) {
    const runs = range(7).map(() =>
      bench.execJson(process.execPath, [getScriptPath('peers/mappers.js'), peer, directory], {
        input: JSON.stringify(positions),
      }),
    );
    bench.addReductionRow(
      `Loading a ${size} MB map and ${positions.length} positions, against ${peer}: CPU`,
      added('cpu'),
      runs.map(each => each.cpu),
      factor,
    );
    bench.addReductionRow(
      'The same: memory',
      added('memory'),
      runs.map(each => each.memory),
      4,
      'MB',
    );
  }

  const store = args =>
    bench.withDaemon(
      {args},
      () => bench.replay('tree', profile, 100, ...bench.getDaemonPids()).all,
    );
  const times = {cached: [], without: []};
  for (let turn = 0; turn < 5; turn++) {
    times.cached.push(...(await store(['--source-maps', directory])));
    times.without.push(...(await store([])));
  }
  bench.addRatioRow(
    'A profile with its map cached, against none',
    times.cached,
    times.without,
    1.15,
  );
}
