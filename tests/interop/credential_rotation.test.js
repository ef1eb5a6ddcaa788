// The main job: a Node program is profiled through `serve` into the real Collector, whose token changes.
// STACKPIPE_BINARY and STACKPIPE_NODE_PACKAGE select an installed copy instead of the build tree's.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import test from 'node:test';
import {build, waitUntil} from '../support/cli.js';
import {startCollector} from '../support/collector.js';
import {Host} from '../support/daemon.js';
import {decodeOtlp} from '../support/decode.js';

const nodePackage = process.env.STACKPIPE_NODE_PACKAGE ?? path.join(build, 'node');
const PROGRAM = `
  function spin() { for (const end = Date.now() + 10; Date.now() < end; ); }
  const timer = setInterval(spin, 20);
  process.stdin.on('end', () => clearInterval(timer)).resume();`;

for (const scheme of ['http', 'grpc']) {
  test(`every profile arrives across a credential rotation, over ${scheme}`, async t => {
    const host = new Host(t);
    const setClientToken = token => {
      host.write('headers.new', `Authorization: Bearer ${token}\n`);
      fs.renameSync(host.path('headers.new'), host.path('headers'));
    };
    setClientToken('first');
    const collector = await startCollector(host, {tokenFile: host.write('secret/token', 'first')});
    const url = `${scheme}://${collector.getAddress(scheme)}#header_file=${host.path('headers')}`;
    await host.serve({args: ['--format', 'otlp', '--export', url]});
    const program = host.start(process.execPath, ['-r', `${nodePackage}/register`, '-e', PROGRAM], {
      env: {STACKPIPE_SOCKET: host.socket, STACKPIPE_PERIOD: '200ms', OTEL_SERVICE_NAME: 'shop'},
    });
    await waitUntil(() => host.getTenant()?.exported >= 2);

    // The Collector's token changes first, so a backlog builds up behind refused requests.
    fs.writeFileSync(host.path('secret/token'), 'second', {flag: 'r+'});
    await waitUntil(() => /\b401\b|UNAUTHENTICATED|status 16\b/i.test(host.daemon.log));
    await waitUntil(() => host.getTenant().stored >= host.getTenant().exported + 5);
    setClientToken('second');
    program.stdin.end();
    assert.equal(await program.ended, 0, program.log);
    await waitUntil(() => {
      const {committed, exported} = host.getTenant();
      return exported === committed;
    });
    await host.stop();

    const sortProfiles = paths =>
      decodeOtlp(...paths)
        .map(profile =>
          JSON.stringify(profile, (_, value) => (typeof value === 'bigint' ? `${value}` : value)),
        )
        .sort();
    const stored = host.list('out').filter(name => name.endsWith('.otlp'));
    const expected = sortProfiles(stored.map(name => host.path(`out/${name}`)));
    assert.ok(expected.length >= 7 && expected.some(profile => profile.includes('"spin"')));
    assert.deepEqual(sortProfiles(await collector.stop()), expected);
  });
}
