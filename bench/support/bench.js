// A scratch directory on the build's disk, ways to time things, and the table of results.
import fs from 'node:fs';
import path from 'node:path';
import {build, root} from '../../tests/support/cli.js';
import {Host} from '../../tests/support/daemon.js';

export const getQuantile = (list, share) =>
  [...list].sort((a, b) => a - b)[Math.min(Math.floor(list.length * share), list.length - 1)];
export const getMedian = list => getQuantile(list, 0.5);
export const roundSignificant = value => Number(value.toPrecision(3));
export const formatSpread = (list, unit = 'ms') =>
  `${roundSignificant(getMedian(list))} ${unit} (${roundSignificant(getQuantile(list, 0.25))}-${roundSignificant(getQuantile(list, 0.75))})`;
export const getScriptPath = name => path.join(root, 'bench', name);

// A second pipeline starts on demand, so getDaemonPids() could miss its CPU time.
export const SINGLE_PIPELINE_CONFIG = '[daemon]\nmax_pipelines = 1';

export const TABLE_HEADER =
  '| Work | stackpipe | Peer | Result | Target | |\n|---|---|---|---|---|---|';

export function formatRow({work, ours, peer, result, target, isMet}) {
  const verdict = isMet ? 'met' : '**missed**';
  return `| ${[work, ours, peer, result, target, target && verdict].join(' | ')} |`;
}

export class Bench extends Host {
  rows = [];

  constructor(name) {
    const hooks = [];
    super({after: hook => hooks.push(hook)}, build);
    this.hooks = hooks;
    this.socket = path.join(fs.mkdtempSync('/tmp/stackpipe-bench-'), 'socket'); // a socket's path must be short
    console.log(`\n## ${name}\n\n${TABLE_HEADER}`);
  }

  async finish() {
    for (const hook of this.hooks) await hook();
    fs.rmSync(path.dirname(this.socket), {recursive: true});
  }

  addRow(work, ours, peer = '', result = '', target = '', isMet = true) {
    this.rows.push({work, ours, peer, result, target, isMet});
    console.log(formatRow(this.rows.at(-1)));
  }

  // Ours should be at least `factor` times less than the peer's.
  addReductionRow(work, ours, peer, factor, unit) {
    const ratio = getMedian(peer) / getMedian(ours);
    this.addRow(
      work,
      formatSpread(ours, unit),
      formatSpread(peer, unit),
      `${roundSignificant(ratio)}x less`,
      factor && `${factor}x`,
      ratio >= factor,
    );
  }

  // Ours should be at most `factor` times the other.
  addRatioRow(work, ours, other, factor, unit) {
    const ratio = getMedian(ours) / getMedian(other);
    this.addRow(
      work,
      formatSpread(ours, unit),
      formatSpread(other, unit),
      `${roundSignificant(ratio)}x`,
      factor && `at most ${factor}x`,
      ratio <= factor,
    );
  }

  execJson(command, args, options) {
    return JSON.parse(this.execChecked(command, args, {timeout: 0, ...options}).stdout);
  }

  replay(mode, profile, count, ...rest) {
    return this.execJson(
      path.join(build, 'bench/bench-producer'),
      [mode, profile, count, ...rest],
      {env: {STACKPIPE_SOCKET: this.socket}},
    );
  }

  startReplay(args, socket = this.socket) {
    const child = this.start(path.join(build, 'bench/bench-producer'), args, {
      env: {STACKPIPE_SOCKET: socket},
    });
    child.result = new Promise(resolve =>
      child.stdout.once('data', data => resolve(JSON.parse(data))),
    );
    return child;
  }

  getDaemonPids() {
    // Not by name, as a worker that has just started still has its parent's.
    const {pid} = this.daemon;
    const children = fs.readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8');
    return [pid, ...(children.match(/\d+/g) ?? []).map(Number)];
  }

  // Runs `work` with a new daemon and an empty directory.
  async withDaemon(options, work) {
    await this.serve(options);
    const result = await work();
    await this.stop();
    fs.rmSync(this.path('out'), {recursive: true});
    return result;
  }

  // Whole processes, in turns. For each command: milliseconds of wall and CPU time, and MB at the peak.
  measureCommands(commands, rounds = 9) {
    const results = commands.map(() => ({wall: [], cpu: [], memory: []}));
    for (let turn = -1; turn < rounds; turn++) {
      commands.forEach((command, i) => {
        const measured = this.execJson(path.join(build, 'bench/bench-measure'), command);
        if (turn >= 0)
          Object.entries(measured).forEach(([key, value]) => results[i][key].push(value));
      });
    }
    return results;
  }
}

export function readProcNumber(pid, file, name) {
  return Number(
    fs
      .readFileSync(`/proc/${pid}/${file}`, 'utf8')
      .match(new RegExp(`^${name}:\\s+(\\d+)`, 'm'))[1],
  );
}

export const sumBy = (list, each) => list.reduce((total, item) => total + each(item), 0);
