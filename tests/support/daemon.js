// A daemon and live producers in a sandbox.
import assert from 'node:assert/strict';
import readline from 'node:readline';
import {Sandbox, binary, listChildren, waitUntil, getFixturePath} from './cli.js';
import {decodePprof, sumValues} from './decode.js';

export class Host extends Sandbox {
  socket = this.path('socket');

  async serve({config, args = [], env, wrapper = [], program = binary} = {}) {
    const extra = config ? ['--config', this.write('stackpipe.ini', config)] : [];
    const [command, ...rest] = [
      ...wrapper,
      program,
      'serve',
      '--socket',
      this.socket,
      '--out-dir',
      'out',
      ...extra,
      ...args,
    ];
    const daemon = (this.daemon = this.start(command, rest, {env}));
    await waitUntil(
      () => daemon.log.includes('listening on') || daemon.exitCode !== null || daemon.signalCode,
    );
    assert.equal(daemon.exitCode, null, daemon.log);
    return daemon;
  }

  // Replaces the configuration file, and waits until the daemon has applied it.
  async reload(config) {
    const logSize = this.daemon.log.length;
    this.write('stackpipe.ini', config);
    this.daemon.kill('SIGHUP');
    const [line] = await waitUntil(() => this.daemon.log.slice(logSize).match(/.*reload.*\n/));
    assert.match(line, /reloaded/);
  }

  async stop() {
    this.daemon.kill('SIGTERM');
    assert.equal(await this.daemon.ended, 0, this.daemon.log);
  }

  // Also checks that the counters of each tenant add up.
  getStats(socket = this.socket) {
    const stats = JSON.parse(this.run('stats', '--socket', socket, '--json').stdout);
    for (const tenant of stats.tenants)
      assert.equal(tenant.committed, tenant.stored + tenant.rejected + tenant.in_flight);
    return stats;
  }

  getTenant(name = `uid-${process.getuid()}`) {
    return this.getStats().tenants.find(tenant => tenant.name === name);
  }

  signalWorker(name, signal) {
    const pid = listChildren(this.daemon.pid).get(name);
    try {
      return Boolean(pid) && process.kill(pid, signal);
    } catch (error) {
      if (error.code !== 'ESRCH') throw error;
      return false; // an earlier signal has just ended it
    }
  }

  // `sendCommand` sends a command of test_producer.c, and returns its response.
  startProducer({socket = this.socket, service = 'app', env} = {}) {
    const child = this.start(getFixturePath('test-producer'), [], {
      env: {STACKPIPE_SOCKET: socket, OTEL_SERVICE_NAME: service, ...env},
    });
    child.lines = readline.createInterface({input: child.stdout})[Symbol.asyncIterator]();
    child.sendCommand = async (...words) => {
      child.stdin.write(`${words.join(' ')}\n`);
      const {value} = await child.lines.next();
      return words[0] === 'error' ? value : Number(value);
    };
    child.store = async (mark, nodes = 100) => {
      assert.ok((await child.sendCommand('commit', mark, nodes)) >= 0);
      return child.sendCommand('flush', 60_000);
    };
    return child;
  }

  // The marks of the stored pprof files. Each must be whole, and none may repeat.
  readMarks(directory = 'out', nodes = 100) {
    const marks = this.list(directory)
      .filter(name => name.endsWith('.pb.gz'))
      .map(name => {
        const profile = decodePprof(this.path(`${directory}/${name}`));
        assert.equal(sumValues(profile, 'sample'), nodes, name);
        return Number(profile.samples[0].stack.at(-1).name.replace('mark-', ''));
      });
    assert.equal(new Set(marks).size, marks.length, 'no profile is stored twice');
    return marks.sort((a, b) => a - b);
  }
}

export const range = (count, first = 0) => Array.from({length: count}, (_, i) => first + i);
