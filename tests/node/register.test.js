// stackpipe/register, with and without a daemon.
import assert from 'node:assert/strict';
import {once} from 'node:events';
import fs from 'node:fs';
import path from 'node:path';
import test from 'node:test';
import {build, waitUntil} from '../support/cli.js';
import {decodePprof} from '../support/decode.js';
import {countSamples, createNodeHost, readRunOutput, testEachNode} from '../support/node.js';

const PACKAGE_DIRECTORY = fs.realpathSync(path.join(build, 'node'));

testEachNode('register reports a missing daemon once, and connects later', async (host, node) => {
  const env = {
    STACKPIPE_SOCKET: host.socket,
    STACKPIPE_PERIOD: '30ms',
    STACKPIPE_HEAP: '1',
    OTEL_SERVICE_NAME: 'shop',
  };
  const args = ['--import', 'stackpipe/register', '-e', 'process.stdin.resume()'];
  const child = host.start(node, args, {env});
  await waitUntil(() => child.log);
  await host.serve();
  await waitUntil(() => /shop\/heap.*shop\/time/.test(host.list('out').join()));
  assert.doesNotMatch(fs.readFileSync(`/proc/${child.pid}/maps`, 'utf8'), /normalizing/);
  child.stdin.end();
  assert.equal(await child.ended, 0);
  assert.match(child.log, /^stackpipe: profiles are not being stored: no daemon at [^\n]*\n$/);
});

test('register uses the environment and the directory that the program started with', async t => {
  const host = createNodeHost(t);
  const script = `process.env.OTEL_SERVICE_NAME = 'late'; process.chdir('/');
    console.log(Math.random()); process.stdin.resume()`;
  const args = ['--random-seed=1', '-e', script];
  const env = {STACKPIPE_SOCKET: 'socket', STACKPIPE_PERIOD: '30ms', OTEL_SERVICE_NAME: 'shop'};
  const child = host.start(process.execPath, ['-r', 'stackpipe/register', ...args], {env});
  const [random] = await once(child.stdout, 'data');
  assert.equal(String(random), host.execChecked(process.execPath, args).stdout);
  await host.serve();
  assert.match(await waitUntil(() => host.list('out')[0]), /\/shop\/time\//);
});

testEachNode('register profiles workers that have their own options', async (host, node) => {
  await host.serve();
  host.execChecked(node, ['-r', 'stackpipe/register', 'own-options.cjs'], {
    env: {STACKPIPE_SOCKET: host.socket},
  });
  await host.stop();
  const profiles = host.list('out').map(name => decodePprof(host.path(`out/${name}`)));
  for (const name of ['workerEnv', 'workerExecArgv'])
    assert.ok(
      profiles.some(profile => countSamples(profile, name)),
      name,
    );
});

testEachNode('under --permission, the program runs and is told the flags', (host, node) => {
  host.write('app.js', 'Array.from({length: 3e5}, Math.sqrt); console.log("ran")');
  const flags = ['--allow-addons', `--allow-fs-read=${PACKAGE_DIRECTORY}`];
  const args = ['--require', `${PACKAGE_DIRECTORY}/register.js`, '--permission', 'app.js'];
  for (const allowed of [[], [flags[0]], [flags[1]]]) {
    const {stdout, stderr} = host.execChecked(node, ['--no-warnings', ...allowed, ...args], {
      env: {STACKPIPE_SOCKET: host.socket},
    });
    assert.deepEqual(
      [stdout, stderr],
      [
        'ran\n',
        `stackpipe: with --permission, Node also needs ${flags.join(' ')}; not profiling\n`,
      ],
    );
  }
  host.expectFailure(1, /also needs --allow-addons/, 'run', '--', node, '--permission', 'app.js');
  host.run('run', '--', node, '--permission', ...flags, 'app.js');
  assert.ok(readRunOutput(host).samples.length);
});

testEachNode('the program runs under flags that restrict Node', (host, node) => {
  host.write('app.js', 'process.stdout.write("ran")');
  for (const flag of ['--no-addons', '--frozen-intrinsics', '--jitless', '--build-snapshot']) {
    const {stdout} = host.execChecked(node, [flag, 'app.js'], {
      env: {STACKPIPE_SOCKET: host.socket, NODE_OPTIONS: `-r ${PACKAGE_DIRECTORY}/register.js`},
    });
    assert.equal(stdout, 'ran', flag);
  }
});

test('after any failure, register prints one line and the program runs', t => {
  const host = createNodeHost(t);
  host.write('node22.cjs', 'Object.defineProperty(process.versions, "node", {value: "22.1.0"})');
  host.write('worker.cjs', 'require("stackpipe").withLabels({a: 1}, console.log, "ran")');
  for (const [env, message] of [
    [{STACKPIPE_SOCKET: ''}, /STACKPIPE_SOCKET is not set/],
    [{STACKPIPE_PERIOD: '60'}, /STACKPIPE_PERIOD takes a duration from 1ms to 24h, not "60"/],
    [{STACKPIPE_INTERVAL: '1us'}, /STACKPIPE_INTERVAL takes a duration from 50us/],
    [{STACKPIPE_HEAP: 'yes'}, /STACKPIPE_HEAP takes 1, true, 0 or false, not "yes"/],
    [{NODE_OPTIONS: '-r ./node22.cjs'}, /Node 22.1.0 is too old: use Node 24 or later/],
  ]) {
    const program = 'new (require("worker_threads").Worker)("./worker.cjs")';
    const {stdout, stderr} = host.execChecked(
      process.execPath,
      ['--require', 'stackpipe/register', '-e', program],
      {env: {STACKPIPE_SOCKET: host.socket, ...env}},
    );
    assert.match(stderr, message);
    assert.deepEqual([stdout, stderr.split('\n').length], ['ran\n', 2]);
  }
});
