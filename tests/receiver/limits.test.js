// The receiver's tokens, limits and life cycle.
import assert from 'node:assert/strict';
import {once} from 'node:events';
import fs from 'node:fs';
import https from 'node:https';
import {test} from 'node:test';
import zlib from 'node:zlib';
import {isRunning, listChildren, waitUntil} from '../support/cli.js';
import {range} from '../support/daemon.js';
import {HttpHost} from '../support/http_host.js';
import {createCertificate} from '../support/receivers.js';

const INGEST = '/ingest?name=app&until=1800000000';
const bearer = token => ({Authorization: `Bearer ${token}`});
const formatHead = (size, headers = '') =>
  `POST ${INGEST} HTTP/1.1\r\nHost: a\r\nContent-Length: ${size}\r\n${headers}\r\n`;

async function startHost(t, config, args) {
  const host = new HttpHost(t);
  await host.listen({config: typeof config === 'function' ? config(host) : config, args});
  return host;
}

// Returns a connection whose request the receiver has admitted, and whose body is still to be sent.
async function beginRequest(host, size, headers = '') {
  const socket = await host.connect(formatHead(size, `Expect: 100-continue\r\n${headers}`));
  await waitUntil(() => socket.received.includes('100 Continue'));
  return socket;
}

function assertRefusal(response, status, pattern) {
  assert.match(response.text, pattern);
  assert.equal(response.status, status);
  if (status === 429 || status === 503) assert.match(response.headers.get('Retry-After'), /^[1-9]/);
}

async function postOverTls(host, ca, token) {
  const options = {method: 'POST', ca, headers: bearer(token), agent: false};
  const [response] = await once(https.request(host.url + INGEST, options).end('a 1\n'), 'response');
  return response.resume().statusCode;
}

test('only the token selects the tenant', async t => {
  const host = await startHost(
    t,
    box =>
      box.addTenant('a', '\ufeff# old\r\nsecret-a1\r\n\r\n secret:a2\r') +
      box.addTenant('b', 'secret-b'),
    ['--metrics', '0'],
  );
  const basic = credentials => ({Authorization: `basic ${btoa(credentials)}`});
  const accepted = [{...bearer('secret-a1'), 'X-Scope-OrgID': 'b'}, basic('b:secret:a2')];
  for (const [index, headers] of accepted.entries())
    assert.equal((await host.post(INGEST, `f${index} 1\n`, headers)).status, 200);
  const refused = [
    {'X-Scope-OrgID': 'b'},
    bearer('secret-'),
    bearer('secret-b1'),
    bearer('# old'),
    basic('secret-b:'),
    basic(':secret-b\0'),
  ];
  for (const headers of refused)
    assertRefusal(await host.post(INGEST, 'a 1\n', headers), 401, /token/);
  assert.equal(host.readProfiles('a').length, 2);
  assert.equal(host.readProfiles('.').length, 2);
  assert.doesNotMatch(host.daemon.log, /secret/);
  const metrics = await fetch(/metrics at (\S+)/.exec(host.daemon.log)[1]);
  assert.match(await metrics.text(), /anonymous_refused_requests_total\{cause="unauthorized"\} 6/);
});

test('an unsafe or invalid configuration is refused', t => {
  const host = new HttpHost(t);
  const tenant = host.addTenant('a', 'secret-a');
  host.write('text.pem', 'text');
  const tls = '[daemon]\ntls_certificate = text.pem\ntls_key = text.pem\n';
  for (const [config, pattern, address = '0'] of [
    // --check does not bind this address.
    ['', /other than loopback needs a token_file/, '192.0.2.1:0'],
    [tls, /TLS needs a token_file/],
    [tls + tenant, /not a PEM certificate/],
    [`[daemon]\ntls_key = text.pem\n${tenant}`, /set both tls_certificate and tls_key/],
    [tenant + host.addTenant('b', 'secret-a'), /line 5: .* has a token of the tenant a/],
    [host.addTenant('c', 'short'), /line 2: token_file c.token: line 1 is not a token/],
    [host.addTenant('d', ''), /has no token/],
    ['[tenant e]\ntoken_file = absent', /absent: No such file/],
  ]) {
    const args = ['--config', host.write('bad.ini', config), '--listen', address];
    host.expectFailure(1, pattern, 'serve', '--check', ...args);
  }
});

test('TLS is served, and only the receiver loads the HTTP library', async t => {
  const host = new HttpHost(t);
  const {cert} = createCertificate(host, 'server');
  const tls = '[daemon]\ntls_certificate = server.pem\ntls_key = server.key\n';
  await host.listen({config: tls + host.addTenant('a', 'secret-a')});
  assert.equal(await postOverTls(host, cert, 'secret-a'), 200);
  assert.equal(host.readProfiles('a').length, 1);
  const hasLibrary = pid => fs.readFileSync(`/proc/${pid}/maps`, 'utf8').includes('microhttpd');
  assert.ok(hasLibrary(listChildren(host.daemon.pid).get('sp-receiver')));
  assert.ok(!hasLibrary(host.daemon.pid));
});

test('each size limit is named', async t => {
  const limits = 'max_request_size = 200K\nmax_decompressed_size = 300K';
  const host = await startHost(t, `[daemon]\n${limits}\n[tenant local]\nmax_profile_size = 64K`);
  const buildFolded = count =>
    range(count, 1e6)
      .map(i => `${i} 1\n`)
      .join('');
  const tooLarge = buildFolded(21_000);
  for (const [body, pattern] of [
    [tooLarge, /max_request_size of 204800/],
    [new Blob([tooLarge]).stream(), /max_request_size of 204800/],
    [zlib.gzipSync(Buffer.alloc(301 << 10)), /max_decompressed_size of 307200/],
    [buildFolded(10_000), /max_profile_size/],
  ])
    assertRefusal(await host.post(INGEST, body), 413, pattern);
  const socket = await host.connect(formatHead(2 ** 40));
  assert.match(await socket.ended, /^HTTP\/1.1 413 .*max_request_size/s);
  assert.equal(host.getTenant('local').refused_requests_by_cause.too_large, 5);
  assert.equal((await host.post(INGEST, 'a 1\n')).status, 200);
});

test("a tenant over its rate waits or gets 429, and another's requests do not", async t => {
  const host = await startHost(
    t,
    box =>
      '[daemon]\nmax_request_wait = 60s\n' +
      box.addTenant('slow', 'secret-slow', 'max_ingest_rate = 1K') +
      box.addTenant('brief', 'secret-brief', 'max_ingest_rate = 100K') +
      box.addTenant('other', 'secret-other'),
  );
  const body = zlib.gzipSync('a 1\n'.repeat(32 << 10));
  assert.equal((await host.post(INGEST, body, bearer('secret-slow'))).status, 200);
  const response = await host.post(INGEST, body, bearer('secret-slow'));
  assertRefusal(response, 429, /slow is over its max_ingest_rate of 1024/);
  assert.ok(Number(response.headers.get('Retry-After')) > 60);
  assert.equal((await host.post(INGEST, body, bearer('secret-other'))).status, 200);

  // The first request exceeds the burst of one second by more than a quarter.
  const start = performance.now();
  for (let i = 0; i < 2; i++)
    assert.equal((await host.post(INGEST, body, bearer('secret-brief'))).status, 200);
  assert.ok(performance.now() - start >= 250);
});

test('a slow client is disconnected, even while it keeps sending', async t => {
  const host = await startHost(t, '[daemon]\nrequest_timeout = 300ms');
  const sockets = [
    await host.connect('POST /ingest HTTP/1.1\r\nA: '),
    await host.connect(formatHead(1e6)),
  ];
  const timer = setInterval(() => sockets.forEach(socket => socket.write('a')), 20);
  t.after(() => clearInterval(timer));
  for (const socket of sockets)
    assert.match(await socket.ended, /^HTTP\/1.1 408 .*request_timeout of 0.3 s/s);
});

test('at max_http_connections an idle connection is closed, or the new one refused', async t => {
  const host = await startHost(t, '[daemon]\nmax_http_connections = 2');
  const [first] = [await beginRequest(host, 4), await beginRequest(host, 4)];
  assertRefusal(await host.post(INGEST, 'a 1\n'), 503, /max_http_connections of 2/);
  first.write('a 1\n');
  await waitUntil(() => first.received.includes('200 OK'));
  await waitUntil(async () => (await host.post(INGEST, 'b 1\n')).status === 200);
  await first.ended;
});

test('one tenant cannot take every connection', async t => {
  const host = await startHost(
    t,
    box =>
      `[daemon]\nmax_http_connections = 4\n${box.addTenant('a', 'secret-a')}${box.addTenant('b', 'secret-b')}`,
  );
  for (let i = 0; i < 2; i++) await beginRequest(host, 4, 'Authorization: Bearer secret-a\r\n');
  assertRefusal(await host.post(INGEST, 'a 1\n', bearer('secret-a')), 429, /its share/);
  assert.equal((await host.post(INGEST, 'a 1\n', bearer('secret-b'))).status, 200);
});

test('success waits for storage, and a retry after 503 is stored once', async t => {
  const host = await startHost(t, '[daemon]\nmax_request_wait = 500ms');
  const postUntilStored = body =>
    waitUntil(async () => (await host.post(INGEST, body)).status === 200);
  await postUntilStored('first 1\n');
  assert.ok(host.signalWorker('sp-normalizer', 'SIGSTOP'));
  assertRefusal(await host.post(INGEST, 'second 1\n'), 503, /within max_request_wait/);
  assert.equal(host.readProfiles('local').length, 1);
  host.signalWorker('sp-normalizer', 'SIGCONT');
  await postUntilStored('second 1\n');
  assert.equal(host.readProfiles('local').length, 2);
});

test("the daemon's rejections reach the client, and its connections are shared", async t => {
  const host = await startHost(t, '[tenant local]\nmax_services = 2\nmax_connections = 1');
  const post = service => host.post(`/ingest?name=${service}`, 'a 1\n');
  for (const service of ['a', 'b']) assert.equal((await post(service)).status, 200);
  assertRefusal(await post('c'), 403, /max_services of 2/);
  assert.equal((await post('a')).status, 200);
});

test('concurrent requests are all stored, across restarts of the receiver', async t => {
  const host = await startHost(t, '[daemon]\nmax_request_wait = 60s\nworker_timeout = 1s');
  const post = mark => host.post(`/ingest?name=app${mark % 3}`, `f${mark} 1\n`);
  const responses = await Promise.all(range(100).map(post));
  assert.deepEqual(new Set(responses.map(({status}) => status)), new Set([200]));
  assert.equal(host.readProfiles('local').length, 100);
  for (const [signal, event] of [
    ['SIGKILL', 'was killed by signal 9'],
    ['SIGSTOP', 'made no progress'],
  ]) {
    assert.ok(host.signalWorker('sp-receiver', signal));
    await waitUntil(() => host.daemon.log.includes(`the receiver ${event}`));
    const socket = await host.connect(`${formatHead(10, 'Connection: close\r\n')}${signal} 1\n`);
    assert.match(await socket.ended, /^HTTP\/1.1 200/);
  }
});

test('SIGTERM completes a request in progress', async t => {
  const host = await startHost(t, '[daemon]\nmax_request_wait = 60s');
  const socket = await beginRequest(host, 4);
  host.daemon.kill('SIGTERM');
  socket.write('a 1\n');
  assert.match(await socket.ended, /200 OK/);
  assert.equal(await host.daemon.ended, 0);
  assert.equal(host.readProfiles('local').length, 1);
});

test('SIGHUP replaces tokens and the certificate, and loses no request', async t => {
  const host = new HttpHost(t);
  const {cert} = createCertificate(host, 'server');
  const settings = 'tls_certificate = server.pem\ntls_key = server.key\nmax_request_wait = 60s';
  const config = `[daemon]\n${settings}\n${host.addTenant('a', 'secret-old\nsecret-kept')}`;
  await host.listen({config});
  async function reload(expectedLog) {
    const offset = host.daemon.log.length;
    host.daemon.kill('SIGHUP');
    await waitUntil(() => host.daemon.log.includes(expectedLog, offset));
  }
  assert.equal(await postOverTls(host, cert, 'secret-old'), 200);

  host.write('stackpipe.ini', config + host.addTenant('b', 'secret-b'));
  host.write('a.token', 'secret-kept');
  await reload('reloaded');
  await waitUntil(async () => (await postOverTls(host, cert, 'secret-b')) === 200);
  assert.equal(await postOverTls(host, cert, 'secret-old'), 401);

  host.write('server.key', 'not a key');
  await reload('not a PEM certificate');
  assert.equal(await postOverTls(host, cert, 'secret-kept'), 200);

  const {cert: newCert, key} = createCertificate(host, 'renewed');
  host.write('server.pem', newCert);
  host.write('server.key', key);
  const getReceiverPid = () => listChildren(host.daemon.pid).get('sp-receiver');
  const oldPid = getReceiverPid();
  host.daemon.kill('SIGHUP');
  while ((getReceiverPid() ?? oldPid) === oldPid || isRunning(oldPid))
    assert.equal(await postOverTls(host, [cert, newCert], 'secret-kept'), 200);
  assert.equal(await postOverTls(host, newCert, 'secret-kept'), 200);
  assert.doesNotMatch(host.daemon.log, /restarting/);
});
