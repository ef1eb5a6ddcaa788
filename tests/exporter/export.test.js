// The OTLP transports, and how `convert` and `run` handle each response.
import assert from 'node:assert/strict';
import {randomBytes} from 'node:crypto';
import http from 'node:http';
import net from 'node:net';
import test from 'node:test';
import {setTimeout as sleep} from 'node:timers/promises';
import zlib from 'node:zlib';
import {Sandbox, binary} from '../support/cli.js';
import {decodeOtlp, sumValues, sumByStack} from '../support/decode.js';
import {encodeMessage} from '../support/protobuf.js';
import {
  createCertificate,
  decodeRequests,
  listenOnLoopback,
  respondWithGrpcStatus,
  respondWithStatus,
  runAsync,
  startReceiver,
} from '../support/receivers.js';
import {createNode, createSmallProfile, createTimeProfile} from '../support/trees.js';
import {createWideProfile, expectDelivery, expectExportFailure} from './convert.js';

test('OTLP over HTTP and gRPC carries what the file holds', async t => {
  const box = new Sandbox(t);
  const [plain, grpc] = [await startReceiver(t), await startReceiver(t, {isGrpc: true})];
  const log = await expectDelivery(box, plain.url, {
    args: ['--export', grpc.url, '-o', 'out.otlp', '--service', 'shop'],
  });
  assert.match(log, /exported to http:.*, grpc:/);
  assert.deepEqual(
    [...plain.requests, ...grpc.requests].map(({url, body}) => [url, body]),
    [
      ['/v1development/profiles', box.read('out.otlp')],
      [
        '/opentelemetry.proto.collector.profiles.v1development.ProfilesService/Export',
        box.read('out.otlp'),
      ],
    ],
  );
  assert.equal(plain.requests[0].headers['content-type'], 'application/x-protobuf');
  assert.equal(decodeOtlp(box.path('out.otlp'))[0].resource['service.name'], 'shop');
});

test('run exports what it profiled', async t => {
  const box = new Sandbox(t);
  const server = await startReceiver(t);
  const {status, log} = await runAsync(box, [
    'run',
    '--export',
    server.url,
    '--',
    process.execPath,
    '-e',
    'for (const end = Date.now() + 200; Date.now() < end; );',
  ]);
  assert.equal(status, 0, log);
  assert.ok(sumValues(decodeRequests(box, server.requests)[0], 'sample') > 0);
});

test('the OTEL variables are read, only on request, and the specific ones win', async t => {
  const box = new Sandbox(t);
  const server = await startReceiver(t);
  const env = {
    OTEL_EXPORTER_OTLP_ENDPOINT: `${server.url}/base`,
    OTEL_EXPORTER_OTLP_HEADERS: 'a=1, api-key=x%3Dy',
    OTEL_EXPORTER_OTLP_COMPRESSION: 'none',
  };
  await runAsync(
    box,
    ['convert', box.write('in.json', createSmallProfile()), '-o', 'out.otlp'],
    env,
  );
  await expectDelivery(box, 'otlp', {env});
  await expectDelivery(box, 'otlp', {
    env: {
      ...env,
      OTEL_EXPORTER_OTLP_PROFILES_ENDPOINT: `${server.url}/exact`,
      OTEL_EXPORTER_OTLP_PROFILES_COMPRESSION: 'gzip',
    },
  });
  assert.deepEqual(
    server.requests.map(({url, headers}) => [url, headers['api-key'], headers['content-encoding']]),
    [
      ['/base/v1development/profiles', 'x=y', undefined],
      ['/exact', 'x=y', 'gzip'],
    ],
  );
});

const encodeRetryInfo = nanos =>
  encodeMessage([
    3,
    encodeMessage(
      [1, 'type.googleapis.com/google.rpc.RetryInfo'],
      [2, encodeMessage([1, encodeMessage([2, nanos])])],
    ),
  ]).toString('base64');

for (const [name, respond, isGrpc, minDelay = 100] of [
  ...[408, 429, 502, 503, 504].map(code => [`HTTP ${code}`, respondWithStatus(code)]),
  ['Retry-After', respondWithStatus(429, '', {'retry-after': '1'}), false, 990],
  ['a reset', response => response.socket.resetAndDestroy()],
  ['a hang', () => {}, false, 1500],
  ['gRPC UNAVAILABLE', respondWithGrpcStatus(14), true],
  [
    'gRPC RESOURCE_EXHAUSTED with a delay',
    respondWithGrpcStatus(8, {'grpc-status-details-bin': encodeRetryInfo(6e8)}),
    true,
    590,
  ],
]) {
  test(`after ${name}, the request is repeated after a delay`, async t => {
    const server = await startReceiver(t, {isGrpc, responses: [respond]});
    await expectDelivery(new Sandbox(t), `${server.url}#timeout=2s`);
    const [first, second] = server.requests;
    assert.deepEqual(second.body, first.body);
    assert.ok(second.time - first.time >= minDelay);
  });
}

for (const [respond, reason, isGrpc] of [
  [respondWithStatus(500, 'it broke\x1b[2J'), /HTTP 500: it broke[^\p{Cc}]+\n/u],
  [respondWithStatus(400, encodeMessage([1, 3], [2, 'bad data'])), /HTTP 400: bad data/],
  ...[401, 403, 404, 413].map(code => [respondWithStatus(code), new RegExp(`HTTP ${code}`)]),
  [respondWithStatus(200, '<!DOCTYPE html><p>Sign in'), /is an HTML page/],
  [respondWithGrpcStatus(16), /gRPC status 16/, true],
  [
    respondWithGrpcStatus(
      0,
      {},
      zlib.gzipSync(encodeMessage([1, encodeMessage([1, 1], [2, 'nope'])])),
    ),
    /partial success: nope/,
    true,
  ],
  [
    respondWithStatus(200, encodeMessage([1, encodeMessage([1, 1], [2, 'too old'])])),
    /partial success: too old/,
  ],
  [respondWithGrpcStatus(8, {'grpc-message': 'no%20quota'}), /gRPC status 8: no quota/, true],
]) {
  test(`${reason.source} ends convert at once`, async t => {
    const server = await startReceiver(t, {isGrpc, respond});
    await expectExportFailure(reason, new Sandbox(t), server.url);
    assert.equal(server.requests.length, 1);
  });
}

test('an unavailable destination fails in the stated time, and files and other destinations have the profile', async t => {
  const box = new Sandbox(t);
  const [unavailable, available] = [
    await startReceiver(t, {respond: respondWithStatus(503, 'maintenance')}),
    await startReceiver(t),
  ];
  await expectExportFailure(
    /gave up on http:.* after 2 s: HTTP 503: maintenance/,
    box,
    unavailable.url,
    {args: ['--export', available.url, '--timeout', '2s', '-o', 'out.otlp']},
  );
  assert.deepEqual(available.requests[0].body, box.read('out.otlp'));
});

for (const settings of ['', '#max_size=12K', '#max_samples=150']) {
  test(`a profile over ${settings || "the receiver's limit"} is split, with its totals`, async t => {
    const box = new Sandbox(t);
    const server = await startReceiver(t, {
      respond: (response, {body}) => respondWithStatus(body.length > 15_000 ? 413 : 200)(response),
    });
    await expectDelivery(box, server.url + settings, {
      profile: createWideProfile(1000),
      args: ['-o', 'out.otlp'],
    });
    const chunks = decodeRequests(box, server.getAccepted());
    assert.ok(chunks.length > 2);
    assert.equal(chunks.length === server.requests.length, Boolean(settings));
    assert.deepEqual(
      sumByStack({types: chunks[0].types, samples: chunks.flatMap(chunk => chunk.samples)}),
      sumByStack(decodeOtlp(box.path('out.otlp'))[0]),
    );
  });
}

for (const isGrpc of [false, true]) {
  test(`TLS is verified both ways${isGrpc ? ' over gRPC' : ''}`, async t => {
    const box = new Sandbox(t);
    const tls = {
      ...createCertificate(box, 'server'),
      ca: createCertificate(box, 'client').cert,
      requestCert: true,
    };
    const server = await startReceiver(t, {isGrpc, tls});
    await expectExportFailure(/certificate/, box, server.url);
    await expectExportFailure(
      /certificate/,
      box,
      `${server.url}#ca=client.pem&cert=client.pem&key=client.key`,
    );
    await expectExportFailure(/deliver|gave up/, box, `${server.url}#ca=server.pem`, {
      args: ['--timeout', '1s'],
    });
    assert.equal(server.requests.length, 0);
    await expectDelivery(box, `${server.url}#ca=server.pem&cert=client.pem&key=client.key`);
    assert.equal(server.requests.length, 1);
  });
}

test('credentials reach their server, and neither a redirect nor the log', async t => {
  const box = new Sandbox(t);
  const other = await startReceiver(t);
  const server = await startReceiver(t, {
    respond: (response, {headers, url}) =>
      respondWithStatus(307, `${headers.authorization} ${headers['x-key']} ${url}`, {
        location: other.url,
      })(response),
  });
  box.write('headers', '\ufeff# keys\r\n\r\nX-Key: secret-b\r\n');
  const log = await expectExportFailure(
    /HTTP 307/,
    box,
    `http://me:secret-a@${server.host}/in?token=secret-c#header_file=headers`,
  );
  const [{headers, url}] = server.requests;
  assert.deepEqual(
    [headers.authorization, headers['x-key'], url],
    [`Basic ${btoa('me:secret-a')}`, 'secret-b', '/in?token=secret-c'],
  );
  assert.doesNotMatch(log, new RegExp(`secret|${btoa('me:secret-a')}`));
  assert.equal(other.requests.length, 0);
  for (const url of [
    'ftp://me:secret@127.0.0.1',
    `http://127.0.0.1:secret?x@${server.host}`,
    `${server.url}#secret`,
    `${server.url}#header=A:secret%0d%0aB:c`,
  ])
    assert.doesNotMatch(
      box.expectFailure(2, /export 1: /, 'convert', 'in.json', '--export', url).stderr,
      /secret/,
    );
});

test('a sample that exceeds max_size alone is the only one omitted', async t => {
  const box = new Sandbox(t);
  const server = await startReceiver(t);
  const profile = createWideProfile(300);
  profile.topDownRoot.children.push(createNode('x'.repeat(30_000), {hitCount: 1}));
  await expectExportFailure(
    /sample \d+ alone exceeds the request size limit of 8192 bytes/,
    box,
    `${server.url}#max_size=8K`,
    {profile},
  );
  assert.equal(
    decodeRequests(box, server.requests).reduce(
      (sum, chunk) => sum + sumValues(chunk, 'sample'),
      0,
    ),
    600,
  );
  assert.ok(server.requests.length < 20);
});

test('loopback is never reached through a proxy', async t => {
  const [server, proxy] = [await startReceiver(t), await startReceiver(t)];
  await expectDelivery(new Sandbox(t), server.url, {
    env: {http_proxy: proxy.url, no_proxy: '', NO_PROXY: ''},
  });
  assert.deepEqual([server.requests.length, proxy.requests.length], [1, 0]);
});

test('gRPC goes through http_proxy with CONNECT', async t => {
  const server = await startReceiver(t, {isGrpc: true});
  const targets = [];
  const proxy = http.createServer().on('connect', (request, socket) => {
    targets.push(request.url);
    const upstream = net.connect(server.port, '127.0.0.1');
    socket.write('HTTP/1.1 200 Connection established\r\n\r\n');
    socket.pipe(upstream).pipe(socket);
    for (const end of [socket, upstream]) end.on('error', () => end.destroy());
  });
  await listenOnLoopback(t, proxy);
  // Only the proxy sees this name, and it connects to the mock instead.
  await expectDelivery(new Sandbox(t), 'grpc://collector.invalid:4317', {
    env: {http_proxy: `http://127.0.0.1:${proxy.address().port}`, no_proxy: '', NO_PROXY: ''},
  });
  assert.deepEqual([targets, server.requests.length], [['collector.invalid:4317'], 1]);
});

test('OTEL_EXPORTER_OTLP_PROTOCOL is case-insensitive', async t => {
  const server = await startReceiver(t, {isGrpc: true});
  await expectDelivery(new Sandbox(t), 'otlp', {
    env: {
      OTEL_EXPORTER_OTLP_PROTOCOL: 'GRPC',
      OTEL_EXPORTER_OTLP_ENDPOINT: `http://${server.host}`,
    },
  });
  assert.equal(server.requests[0].headers['content-type'], 'application/grpc');
});

test('the OTEL resource variables supply what --service and the file do not', async t => {
  const box = new Sandbox(t);
  const server = await startReceiver(t);
  const attributes = {OTEL_RESOURCE_ATTRIBUTES: 'service.name=attribute,region=eu%20west'};
  const env = {...attributes, OTEL_SERVICE_NAME: 'variable'};
  await expectDelivery(box, server.url, {env: attributes});
  await expectDelivery(box, server.url, {env});
  await expectDelivery(box, server.url, {env, args: ['--service', 'option']});
  box.execChecked(binary, ['convert', 'input', '--service', 'file', '-o', 'named.otlp'], {env});
  await expectDelivery(box, server.url, {env, profile: box.read('named.otlp')});
  assert.deepEqual(
    decodeRequests(box, server.requests).map(({resource}) => resource),
    ['attribute', 'variable', 'option', 'file'].map(name => ({
      'service.name': name,
      region: 'eu west',
    })),
  );
  assert.deepEqual(decodeOtlp(box.path('named.otlp'))[0].resource, {'service.name': 'file'});

  const log = await expectDelivery(box, server.url, {env: {OTEL_RESOURCE_ATTRIBUTES: 'a=1,b'}});
  assert.match(log, /ignoring OTEL_RESOURCE_ATTRIBUTES/);
});

test('an upload that makes progress may take longer than the timeout', async t => {
  const bytesPerMillisecond = 1000;
  const server = await startReceiver(t, {
    async readBody(stream) {
      for await (const block of stream) await sleep(block.length / bytesPerMillisecond);
      return Buffer.alloc(0);
    },
  });
  const name = randomBytes(1_500_000).toString('hex');
  const start = performance.now();
  await expectDelivery(new Sandbox(t), `${server.url}#timeout=2s&compression=none`, {
    profile: createTimeProfile([createNode(name, {hitCount: 1})]),
  });
  assert.equal(server.requests.length, 1);
  assert.ok(server.requests[0].time - start > 2500);
});
