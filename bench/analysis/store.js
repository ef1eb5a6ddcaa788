// `top` over one hour of one service, in a store that has nothing else and in a large one.
import fs from 'node:fs';
import {binary} from '../../tests/support/cli.js';
import {getPprofPath} from '../support/peers.js';
import {SHORT_PROFILE_COUNT, recordShortProfiles} from '../support/short_profiles.js';

const HOUR_START = Date.parse('2027-01-02T15:00:00Z');
const HOUR_MS = 3_600_000;
// Ten processes that each store a profile a minute.
const PROFILES_PER_HOUR = 600;
// The rest of the store is not compacted, and is spread evenly over the services.
const OTHER_PROFILE_COUNT = 1_000_000;
const SERVICE_COUNT = 100;

/**
 * Stores profile number `index` of a service. Those from 0 to PROFILES_PER_HOUR are in the hour.
 * @param {string} source
 * @param {string} directory
 * @param {number} index
 */
function linkProfile(source, directory, index) {
  const time = new Date(HOUR_START + (index * HOUR_MS) / PROFILES_PER_HOUR).toISOString();
  const id = Math.abs(index).toString(16).padStart(32, '0');
  const path = `${directory}/${time.replace(/[-:Z]/g, '')}000000Z-${id}.pb.gz`;
  fs.linkSync(`${source}/${Math.abs(index) % SHORT_PROFILE_COUNT}.pb.gz`, path);
  return path;
}

/** @param {import('../support/bench.js').Bench} bench */
export default async function run(bench) {
  const source = bench.path('source');
  fs.cpSync(await recordShortProfiles(bench), source, {recursive: true});
  /** @type {(store: string, service: number) => string} */
  const makeDirectory = (store, service) => {
    const directory = bench.path(`${store}/tenant/service${service}/time`);
    fs.mkdirSync(directory, {recursive: true});
    return directory;
  };
  const [files] = ['small', 'large'].map(store => {
    const directory = makeDirectory(store, 0);
    return Array.from({length: PROFILES_PER_HOUR}, (_, i) => linkProfile(source, directory, i));
  });
  for (let service = 0; service < SERVICE_COUNT; service++) {
    const directory = makeDirectory('large', service);
    for (let i = 1; i <= OTHER_PROFILE_COUNT / SERVICE_COUNT; i++)
      linkProfile(source, directory, -i);
  }

  const [since, until] = [HOUR_START, HOUR_START + HOUR_MS].map(ms => new Date(ms).toISOString());
  const top = [binary, 'top', '-q', '--since', since, '--until', until];
  const [small, large, root] = bench.measureCommands([
    [...top, 'small/tenant/service0'],
    [...top, 'large/tenant/service0'],
    [...top, 'large'],
  ]);
  const [peer] = bench.measureCommands(
    [[getPprofPath(bench), '-symbolize=none', '-top', ...files]],
    3,
  );
  bench.addReductionRow(
    '`top` of one hour of one service, against `go tool pprof`',
    small.wall,
    peer.wall,
    10,
  );
  bench.addRatioRow('The same among a million other profiles', large.wall, small.wall, 1.2);
  bench.addRatioRow(
    "The same, from the store's root, which lists every name",
    root.wall,
    small.wall,
  );
}
