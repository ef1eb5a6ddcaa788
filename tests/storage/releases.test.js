// What was written for, or by, an earlier release still works. Never edit a directory in releases/.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import test from 'node:test';
import {waitUntil, root} from '../support/cli.js';
import {Host} from '../support/daemon.js';
import {decodePprof, sumByStack} from '../support/decode.js';
import {createRichPprof} from '../support/protobuf.js';
import {decodeRequests, startReceiver} from '../support/receivers.js';

for (const release of fs.readdirSync(path.join(root, 'tests/releases'))) {
  test(`the spool, configuration, producer and plug-in of ${release}`, async t => {
    const host = new Host(t);
    fs.cpSync(path.join(root, 'tests/releases', release), host.dir, {recursive: true});
    host.execChecked('cc', ['-shared', '-fPIC', '-Iinclude', 'plugin.c', '-o', 'plugin.so']);
    // A spool belongs to a URL, so the receiver stands in as its proxy.
    const server = await startReceiver(t);
    await host.serve({
      args: ['--config', 'stackpipe.ini', '--spool-dir', 'spool', '--encoder', './plugin.so'],
      env: {http_proxy: server.url, no_proxy: '', NO_PROXY: ''},
    });
    await waitUntil(() => host.getTenant('a').exported === 1);
    host.execChecked('python3', ['producer.py', 'a.sock']);
    await waitUntil(() => host.getTenant('a').exported === 2 && host.getTenant('a').stored === 1);

    const [stored, sums] = host.list('out').map(name => host.path(`out/${name}`));
    const profiles = [...decodeRequests(host, server.requests), decodePprof(stored)];
    const expected = sumByStack(decodePprof(createRichPprof()));
    assert.deepEqual(
      profiles.map(profile => sumByStack(profile)),
      [expected, expected, expected],
    );
    assert.equal(host.read(sums, 'utf8'), 'cpu 35\nhits -1\n');
  });
}
