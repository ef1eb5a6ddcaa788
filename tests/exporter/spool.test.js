// The daemon's exports through outages, crashes and restarts.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import test from 'node:test';
import {waitUntil} from '../support/cli.js';
import {Host, range} from '../support/daemon.js';
import {sumValues} from '../support/decode.js';
import {encodeMessage} from '../support/protobuf.js';
import {
  createCertificate,
  decodeRequests,
  respondWithGrpcStatus,
  respondWithStatus,
  startReceiver,
} from '../support/receivers.js';

const getMark = profile => Number(profile.samples[0].stack.at(-1).name.replace('mark-', ''));
const getMarks = (host, requests) =>
  decodeRequests(host, requests)
    .map(getMark)
    .sort((a, b) => a - b);
const REJECTION = encodeMessage([1, encodeMessage([1, 1], [2, 'invalid sample'])]);
const hasMark = ({body}, mark) => new RegExp(`mark-${mark}(?!\\d)`).test(body.toString('latin1'));
const listSpool = host => host.list('out/.spool/v1');

test('an outage delays nothing else, and after a kill -9 and a new password all of the spool arrives', async t => {
  const host = new Host(t);
  const [unresponsive, available] = [
    await startReceiver(t, {respond: () => {}}),
    await startReceiver(t),
  ];
  await host.serve({
    args: ['--export', `${unresponsive.url}#header=X-Key:secret`, '--export', available.url],
  });
  const producer = host.startProducer();
  for (const mark of range(10)) assert.equal(await producer.store(mark), 0);
  await waitUntil(() => host.getTenant().exported === 10);
  assert.deepEqual([getMarks(host, available.requests), host.readMarks()], [range(10), range(10)]);
  assert.ok(host.getTenant().spool_bytes > 0);
  assert.equal(listSpool(host).length, 10);
  assert.doesNotMatch(
    [
      host.daemon.log,
      JSON.stringify(host.getStats()),
      ...listSpool(host).flatMap(name => [name, host.read(`out/.spool/v1/${name}`)]),
    ].join(),
    /secret/,
  );

  host.daemon.kill('SIGKILL');
  await host.daemon.ended;
  unresponsive.respond = respondWithStatus(200);
  await host.serve({args: ['--export', `${unresponsive.url}#header=X-Key:another`]});
  await waitUntil(() => host.getTenant()?.exported === 10);
  assert.deepEqual(getMarks(host, unresponsive.getAccepted()), range(10));
  assert.deepEqual([listSpool(host), host.getTenant().spool_bytes], [[], 0]);
});

test('an exporter that is killed mid-request sends the same profile id again', async t => {
  const host = new Host(t);
  const server = await startReceiver(t, {
    responses: [() => host.signalWorker('sp-export', 'SIGKILL')],
  });
  await host.serve({args: ['--export', server.url]});
  await host.startProducer().store(1);
  await waitUntil(() => host.getTenant().exported === 1);
  const [first, second] = decodeRequests(host, server.requests).map(
    ({profiles}) => profiles[0].profileId,
  );
  assert.match(first, /[^A=]/);
  assert.equal(second, first);
});

test('what overflows the spool or is refused is counted and logged, and the files are kept', async t => {
  const host = new Host(t);
  const server = await startReceiver(t);
  await server.close();
  await host.serve({config: `[daemon]\nexport = ${server.url}\n[defaults]\nmax_spool = 12K\n`});
  const producer = host.startProducer();
  for (const mark of range(10)) assert.equal(await producer.store(mark), 0);
  assert.deepEqual(
    [host.readMarks(), listSpool(host).length, host.getTenant().unexported_by_cause.overflow],
    [range(10), 3, 7],
  );

  await startReceiver(t, {port: server.port, responses: [respondWithStatus(200, REJECTION)]});
  await waitUntil(() => host.getTenant().exported === 2);
  await waitUntil(() => host.getTenant().unexported_by_cause.refused === 1);
  assert.equal(host.getTenant().unexported, 8);
  await waitUntil(() =>
    /max_spool[^]*refused a profile: partial success: invalid sample/.test(host.daemon.log),
  );
});

test('each spooled file counts once, also after a replay or a restart', async t => {
  const host = new Host(t);
  const server = await startReceiver(t, {respond: respondWithStatus(503)});
  const args = ['--export', server.url, '--spool-dir', 'spool'];
  const countsFiles = files => host.getTenant()?.spool_bytes === files * 4096;
  await host.serve({args});
  const producer = host.startProducer();
  await waitUntil(() => host.signalWorker('sp-pprof', 'SIGSTOP'));
  await producer.sendCommand('commit', 0, 100);
  await waitUntil(() => countsFiles(1));
  host.signalWorker('sp-pprof', 'SIGKILL');
  for (const mark of range(3, 1)) assert.equal(await producer.store(mark), 0);
  assert.ok(countsFiles(4));

  // Nothing but the spool now tells that there is such a tenant.
  producer.kill();
  await host.stop();
  fs.rmSync(host.path('out'), {recursive: true});
  const requestCount = server.requests.length;
  await host.serve({args});
  await waitUntil(() => server.requests.length > requestCount + 1 && countsFiles(4));
  server.respond = respondWithStatus(200);
  await waitUntil(() => host.getTenant().exported === 4);
  assert.ok(countsFiles(0));
});

test("a tenant's destinations replace the global ones, under the daemon's name for it", async t => {
  const host = new Host(t);
  const [shared, own] = [await startReceiver(t), await startReceiver(t)];
  await host.serve({
    config:
      `[daemon]\nexport = pyroscope+${shared.url}\n[tenant a]\nsocket = a.sock\nexport = ${own.url}#header=X-Key:of-a\n` +
      '[tenant b]\nsocket = b.sock\n[tenant c]\nsocket = c.sock\nexport =\n',
  });
  const env = {
    OTEL_RESOURCE_ATTRIBUTES:
      'stackpipe.tenant=z,stackpipe_tenant=z,region=eu,zone=a%2Cregion%3Dus%7D',
  };
  for (const name of 'cab')
    await host.startProducer({socket: host.path(`${name}.sock`), env}).store(1);
  await waitUntil(() => host.getTenant('a').exported && host.getTenant('b').exported);

  const [{resource}] = decodeRequests(host, own.requests);
  assert.deepEqual(
    [
      own.requests.length,
      own.requests[0].headers['x-key'],
      resource['stackpipe.tenant'],
      resource.region,
    ],
    [1, 'of-a', 'a', 'eu'],
  );
  assert.deepEqual(
    shared.requests.map(({headers}) => [headers['x-scope-orgid'], headers['x-key']]),
    [['b', undefined]],
  );
  const name = new URL(shared.requests[0].url, shared.url).searchParams.get('name');
  assert.deepEqual(name.match(/(stackpipe_tenant|region)=\w+/g), [
    'stackpipe_tenant=b',
    'region=eu',
  ]);
});

test('after a restart, the chunks that had arrived are not sent again', async t => {
  const host = new Host(t);
  const server = await startReceiver(t, {
    responses: [respondWithStatus(200), respondWithStatus(200)],
    respond: respondWithStatus(503),
  });
  const args = ['--export', `${server.url}#max_samples=25`];
  await host.serve({args});
  await host.startProducer().store(1);
  await waitUntil(() => server.requests.length > 2);
  await host.stop();
  server.respond = respondWithStatus(200);
  await host.serve({args});
  await waitUntil(() => host.getTenant()?.exported === 1);
  assert.deepEqual(
    decodeRequests(host, server.getAccepted()).map(chunk => sumValues(chunk, 'sample')),
    [25, 25, 25, 25],
  );
  assert.deepEqual(listSpool(host), []);
});

for (const [name, respond, isGrpc] of [
  ...[400, 401, 403, 404, 408, 413, 500].map(code => [`HTTP ${code}`, respondWithStatus(code)]),
  ...[7, 12, 13, 16].map(code => [`gRPC status ${code}`, respondWithGrpcStatus(code), true]),
]) {
  test(`${name} for every profile deletes nothing`, async t => {
    const host = new Host(t);
    const server = await startReceiver(t, {isGrpc});
    const accept = server.respond;
    await host.serve({args: ['--export', server.url]});
    const producer = host.startProducer();
    await producer.store(0, 10);
    await waitUntil(() => host.getTenant().exported === 1);

    server.respond = respond;
    for (const mark of range(5, 1)) await producer.store(mark, 10);
    await waitUntil(() => server.requests.length > 3 && host.daemon.log.includes(name));
    assert.equal(listSpool(host).length, 5);

    server.respond = accept;
    await waitUntil(() => host.getTenant().exported === 6);
    const accepted = server.getAccepted();
    assert.deepEqual(
      [
        range(6).map(mark => accepted.filter(request => hasMark(request, mark)).length),
        host.getTenant().unexported,
      ],
      [Array(6).fill(1), 0],
    );
  });
}

for (const status of [400, 500]) {
  test(`a profile that alone gets ${status} is dropped and counted`, async t => {
    const host = new Host(t);
    const server = await startReceiver(t, {
      respond: (response, request) =>
        respondWithStatus(hasMark(request, 0) ? status : 200)(response),
    });
    await host.serve({args: ['--export', server.url]});
    const producer = host.startProducer();
    await producer.store(0);
    for (const mark of range(4, 1)) {
      await producer.store(mark);
      await waitUntil(() => host.getTenant().exported === mark);
    }
    await waitUntil(() => host.getTenant().unexported_by_cause.refused === 1);
    assert.deepEqual([getMarks(host, server.getAccepted()), listSpool(host)], [range(4, 1), []]);
    await waitUntil(() => host.daemon.log.includes(`refused a profile: HTTP ${status}`));
  });
}

test('a rewritten header_file takes effect, even during a Retry-After', async t => {
  const host = new Host(t);
  const server = await startReceiver(t, {
    respond: (response, {headers: {authorization}}) =>
      authorization === 'Bearer second-secret'
        ? respondWithStatus(200)(response)
        : respondWithStatus(401, `${authorization} expired`, {'retry-after': '300'})(response),
  });
  host.write('headers', 'Authorization: Bearer first-secret\n');
  await host.serve({args: ['--export', `${server.url}#header_file=headers`]});
  await host.startProducer().store(1);
  await waitUntil(() => host.daemon.log.includes('HTTP 401'));

  host.write('headers', 'Authorization: Bearer second-secret\n');
  await waitUntil(() => host.getTenant().exported === 1);
  fs.rmSync(host.path('headers'));
  await host.startProducer().store(2);
  await waitUntil(() => host.getTenant().exported === 2);
  assert.doesNotMatch(host.daemon.log, /secret/);
});

for (const isGrpc of [false, true]) {
  test(`a rotated client certificate replaces the open ${isGrpc ? 'gRPC' : 'HTTP'} connection`, async t => {
    const host = new Host(t);
    const ca = ['first', 'second'].map(name => createCertificate(host, name).cert);
    const tls = {...createCertificate(host, 'server'), ca, requestCert: true};
    const server = await startReceiver(t, {isGrpc, tls});
    // As Kubernetes rotates a mounted secret.
    const linkCertificate = name => {
      for (const extension of ['pem', 'key']) {
        fs.symlinkSync(`${name}.${extension}`, host.path('link'));
        fs.renameSync(host.path('link'), host.path(`client.${extension}`));
      }
    };
    linkCertificate('first');
    await host.serve({
      args: ['--export', `${server.url}#ca=server.pem&cert=client.pem&key=client.key`],
    });
    const producer = host.startProducer();
    for (const [index, name] of ['first', 'first', 'second', 'second'].entries()) {
      linkCertificate(name);
      await producer.store(index);
      await waitUntil(() => host.getTenant().exported === index + 1);
      assert.equal(server.requests.at(-1).clientName, name);
    }
  });
}

test("a backlog is sent concurrently, and leaves capacity for another tenant's profile", async t => {
  const host = new Host(t);
  const server = await startReceiver(t, {
    responses: Array(8).fill(respondWithStatus(200)),
    respond: () => {},
  });
  await host.serve({
    config: '[tenant a]\nsocket = a.sock\n[tenant b]\nsocket = b.sock\n',
    args: ['--export', `${server.url}#concurrency=8&timeout=1h`],
  });
  const producer = host.startProducer({socket: host.path('a.sock')});
  for (const mark of range(20)) await producer.store(mark);
  await waitUntil(() => server.requests.length === 8 + 6);

  server.respond = respondWithStatus(200);
  await host.startProducer({socket: host.path('b.sock')}).store(99);
  await waitUntil(() => host.getTenant('b').exported === 1);
  assert.deepEqual([server.requests.length, host.getTenant('a').exported], [8 + 6 + 1, 8]);
});

test('an invalid spool file is dropped and blocks no other', async t => {
  const host = new Host(t);
  const server = await startReceiver(t, {respond: respondWithStatus(503)});
  const args = ['--export', `datadog+${server.url}`];
  await host.serve({args});
  const producer = host.startProducer();
  for (const mark of range(2)) await producer.store(mark);
  await host.stop();
  const name = `out/.spool/v1/${listSpool(host)[0]}`;
  host.write(name, host.read(name).subarray(0, 100));

  server.respond = respondWithStatus(200);
  await host.serve({args});
  await waitUntil(() => host.getTenant()?.exported === 1 && host.getTenant().unexported === 1);
  assert.deepEqual(listSpool(host), []);
});

test('a stopped exporter is replaced, and one that waits for a response is not', async t => {
  const host = new Host(t);
  const [stopped, slow] = [await startReceiver(t), await startReceiver(t, {respond: () => {}})];
  const config = url => `[daemon]\nworker_timeout = 2s\nexport = ${url}#timeout=1h\n`;
  const other = new Host(t);
  await other.serve({config: config(slow.url)});
  await other.startProducer().store(1);
  await waitUntil(() => slow.requests.length);

  await host.serve({config: config(stopped.url)});
  await waitUntil(() => host.signalWorker('sp-export', 'SIGSTOP'));
  await host.startProducer().store(1);
  await waitUntil(() => host.getTenant().exported === 1);
  await waitUntil(() => /exporter for http.* made no progress/.test(host.daemon.log));
  assert.doesNotMatch(other.daemon.log, /restarting/);
  assert.equal(slow.requests.length, 1);
});

test('a spool directory that is removed during an outage is used again', async t => {
  const host = new Host(t);
  const server = await startReceiver(t, {respond: respondWithStatus(503)});
  await host.serve({args: ['--export', server.url]});
  const producer = host.startProducer();
  await producer.store(1);
  await waitUntil(() => server.requests.length);
  fs.rmSync(host.path('out/.spool/v1'), {recursive: true});

  server.respond = respondWithStatus(200);
  await producer.store(2);
  await waitUntil(() => server.getAccepted().some(request => hasMark(request, 2)));
  await waitUntil(() => !listSpool(host).length);
  assert.doesNotMatch(host.daemon.log, /restarting/);
});
