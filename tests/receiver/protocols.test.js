// What the receiver stores for each route.
import assert from 'node:assert/strict';
import {test} from 'node:test';
import zlib from 'node:zlib';
import {TIME} from '../support/cli.js';
import {sumValues} from '../support/decode.js';
import {HttpHost} from '../support/http_host.js';
import {buildPprof} from '../support/pprof_builder.js';
import {encodeMessage, encodePacked} from '../support/protobuf.js';

const OTLP = '/v1development/profiles';
const PUSH = '/push.v1.PusherService/Push';
const OTLP_HEADERS = {'Content-Type': 'application/x-protobuf'};
const PUSH_HEADERS = {'Content-Type': 'application/proto'};
const SECOND = 1_000_000_000n;

const buildCpuPprof = (value, options) =>
  buildPprof({types: ['cpu/nanoseconds'], samples: [['main;work', value]], ...options});

async function startHost(t, options) {
  const host = new HttpHost(t);
  await host.listen(options);
  return host;
}

async function expectStatus(request, status, pattern = /^$/) {
  const response = await request;
  assert.match(response.text, pattern);
  assert.equal(response.status, status);
}

function buildForm(parts) {
  const form = new FormData();
  for (const [name, content] of Object.entries(parts)) form.append(name, new Blob([content]));
  return form;
}

const buildSeries = (labels, ...profiles) => [
  1,
  encodeMessage(
    ...Object.entries(labels).map(([key, value]) => [1, encodeMessage([1, key], [2, value])]),
    ...profiles.map(profile => [2, encodeMessage([1, profile])]),
  ),
];

// `resources` is a list of [KeyValue, ...Profile]. Stack 1 is the function "work".
function buildOtlp(...resources) {
  const strings = ['', 'cpu', 'nanoseconds', 'work', 'service.name', 'indexed', 'inuse_space'];
  const dictionary = encodeMessage(
    ...[1, 2, 3, 4, 6, 7].map(table => [table, '']),
    [2, encodeMessage([3, encodeMessage([1, 1])])],
    [3, encodeMessage([1, 3])],
    ...strings.map(text => [5, text]),
    [7, encodeMessage([1, encodePacked(1)])],
  );
  const encodeResource = ([attribute, ...profiles]) =>
    encodeMessage(
      [1, encodeMessage([1, attribute])],
      [2, encodeMessage(...profiles.map(profile => [2, profile]))],
    );
  return encodeMessage(...resources.map(resource => [1, encodeResource(resource)]), [
    2,
    dictionary,
  ]);
}

const buildService = name => encodeMessage([1, 'service.name'], [2, encodeMessage([1, name])]);
const buildOtlpProfile = (value, {time = BigInt(TIME), type = 1, id = '', stack = 1} = {}) =>
  encodeMessage(
    [1, encodeMessage([1, type], [2, 2])],
    [2, encodeMessage([1, stack], [4, encodePacked(value)])],
    [3, {fixed64: time}],
    [5, encodeMessage([1, type], [2, 2])],
    [7, id],
  );

const listValues = (host, directory) =>
  host
    .readProfiles(directory)
    .map(profile => sumValues(profile, profile.types[0]))
    .sort((a, b) => a - b);

test('/ingest takes every format and compression, with the labels of its name', async t => {
  const host = await startHost(t);
  const pprof = buildCpuPprof(7);
  const callFrame = {functionName: 'f', url: '', scriptId: '0', lineNumber: 0, columnNumber: 0};
  const nodes = [
    {id: 1, callFrame, children: [2]},
    {id: 2, callFrame},
  ];
  const cpuprofile = {nodes, startTime: 0, endTime: 7, samples: Array(7).fill(2)};
  const bodies = {
    plain: [pprof],
    gzip: [zlib.gzipSync(pprof)],
    zstd: [zlib.zstdCompressSync(pprof), {'Content-Encoding': 'zstd'}],
    twice: [zlib.gzipSync(zlib.gzipSync(pprof)), {'Content-Encoding': 'GZIP'}],
    form: [buildForm({labels: '', profile: zlib.gzipSync(pprof)})],
    chunked: [new Blob([pprof]).stream()],
    folded: ['\ufeffmain;a 3\r\nmain;b 4\r\n'],
    cpuprofile: [JSON.stringify({...cpuprofile, timeDeltas: Array(7).fill(1)})],
  };
  for (const [name, [body, headers]] of Object.entries(bodies)) {
    const path = `/pyroscope/ingest?name=${name}{region=eu+west,__hidden=1,empty=}`;
    await expectStatus(host.post(path, body, headers), 200);
    assert.deepEqual(listValues(host, `local/${name}`), [7], name);
    assert.deepEqual(host.readProfiles(`local/${name}`)[0].resource, {
      'service.name': name,
      'stackpipe.tenant': 'local',
      region: 'eu west',
    });
  }
  assert.equal(host.getTenant('local').accepted_requests, Object.keys(bodies).length);
});

test('the query gives the time, period and unit that a format lacks', async t => {
  const host = await startHost(t);
  for (const zeros of ['', '000', '000000', '000000000']) {
    const range = `from=1800000000${zeros}&until=1800000010${zeros}`;
    await expectStatus(host.post(`/ingest?name=app&${range}&sampleRate=100`, 'a 1\n'), 200);
  }
  const [profile, ...duplicates] = host.readProfiles('local/app');
  assert.deepEqual(duplicates, []);
  assert.equal(BigInt(profile.message.timeNanos), BigInt(TIME));
  assert.equal(Number(profile.message.durationNanos), 10e9);
  assert.equal(Number(profile.message.period), 10e6);

  await expectStatus(host.post('/ingest?name=bytes&units=bytes', 'a 1\n'), 200);
  assert.deepEqual(host.readProfiles('local/bytes')[0].types, ['bytes']);

  const wall = buildCpuPprof(1, {duration: 60n * SECOND});
  await expectStatus(host.post('/ingest?name=node&spyName=nodespy', wall), 200);
  const {timeNanos} = host.readProfiles('local/node')[0].message;
  assert.equal(BigInt(timeNanos), BigInt(TIME) - 60n * SECOND);
});

test("the SDKs' counters are deltas, and mutex and block profiles stay apart", async t => {
  const host = await startHost(t);
  const build = (types, second) =>
    buildPprof({
      types,
      periodType: 'space/bytes',
      time: BigInt(TIME) + second * SECOND,
      samples: [['main', ...types.map(() => 5)]],
    });
  for (const second of [0n, 1n]) {
    const heap = build(['alloc_space/bytes', 'inuse_space/bytes'], second);
    await expectStatus(host.post('/ingest?name=sdk{__session_id__=a}&spyName=gospy', heap), 200);
    await expectStatus(host.post('/ingest?name=file{__session_id__=a}', heap), 200);
  }
  const getMergedTotals = service => {
    host.run('convert', `out/local/${service}`, '-o', `out/merged-${service}/all.pb.gz`);
    const [merged] = host.readProfiles(`merged-${service}`);
    return [sumValues(merged, 'alloc_space'), sumValues(merged, 'inuse_space')];
  };
  host.write('out/merged-sdk/.keep', '');
  host.write('out/merged-file/.keep', '');
  assert.deepEqual(getMergedTotals('sdk'), [10, 5]);
  assert.deepEqual(getMergedTotals('file'), [5, 5]);

  const profile = build(['contentions/count', 'delay/nanoseconds'], 0n);
  for (const kind of ['mutex', 'block']) {
    const config = JSON.stringify({contentions: {'display-name': `${kind}_count`}});
    const form = buildForm({profile, sample_type_config: config});
    await expectStatus(host.post('/ingest?name=locks&spyName=gospy', form), 200);
  }
  assert.deepEqual(
    host
      .readProfiles('local/locks')
      .map(({types}) => types.join())
      .sort(),
    ['block_count,block_duration', 'mutex_count,mutex_duration'],
  );
});

test('Push stores each sample of each series, once however often it is sent', async t => {
  const host = await startHost(t);
  const request = encodeMessage(
    buildSeries({service_name: 'a', env: 'test'}, buildCpuPprof(1), buildCpuPprof(2)),
    buildSeries({service_name: 'a', env: 'live'}, buildCpuPprof(1)),
    buildSeries({service_name: '../b'}, zlib.gzipSync(buildCpuPprof(3))),
  );
  await expectStatus(host.post(PUSH, request, PUSH_HEADERS), 200);
  const headers = {...PUSH_HEADERS, 'Content-Encoding': 'gzip'};
  await expectStatus(host.post(PUSH, zlib.gzipSync(request), headers), 200);
  assert.deepEqual(listValues(host, 'local/a'), [1, 1, 2]);
  assert.deepEqual(listValues(host, 'local'), [1, 1, 2, 3]);
  assert.equal(host.readProfiles('local/a')[0].resource['stackpipe.temporality'], 'delta');
});

test('an OTLP batch becomes one file for each service, period and kind', async t => {
  const host = await startHost(t);
  const id = Buffer.alloc(16, 0xab);
  const request = buildOtlp(
    [
      buildService('a'),
      buildOtlpProfile(1),
      buildOtlpProfile(2, {time: BigInt(TIME) + SECOND}),
      buildOtlpProfile(3, {type: 6}),
    ],
    [encodeMessage([3, 4], [2, encodeMessage([8, 5])]), buildOtlpProfile(4, {id})],
    [buildService('indexed'), buildOtlpProfile(5, {id})],
    ...Array.from({length: 40}, (_, i) => [buildService(`many-${i}`), buildOtlpProfile(6)]),
  );
  for (let attempt = 0; attempt < 2; attempt++)
    await expectStatus(host.post(OTLP, request, OTLP_HEADERS), 200);
  assert.deepEqual(listValues(host, 'local/a/time'), [1, 2]);
  assert.deepEqual(listValues(host, 'local/a/heap'), [3]);
  assert.deepEqual(listValues(host, 'local/indexed'), [4, 5]);
  assert.ok(host.list('out/local/indexed').some(name => name.includes(id.toString('hex'))));
  assert.equal(host.readProfiles('local').length, 45);
  await expectStatus(host.post(OTLP, '', OTLP_HEADERS), 200);
});

test("stackpipe's own OTLP keeps its sample types and its id", async t => {
  const host = await startHost(t);
  const id = '0123456789abcdef0123456789abcdef';
  const types = ['samples/count', 'cpu/nanoseconds'];
  host.write('in.pprof', buildPprof({types, id, samples: [['a;b', 2, 20]]}));
  host.run('convert', 'in.pprof', '--service', 'own', '-o', 'own.otlp');
  await expectStatus(host.post(OTLP, host.read('own.otlp'), OTLP_HEADERS), 200);
  const profiles = host.readProfiles('local/own');
  assert.deepEqual(
    profiles.map(({samples, name}) => [samples[0].values, name.includes(id)]),
    [[[2n, 20n], true]],
  );
});

test('an invalid profile fails its request, and the others are stored', async t => {
  const host = await startHost(t);
  const request = buildOtlp(
    [buildService('bad'), buildOtlpProfile(1, {stack: 9})],
    [buildService('good'), buildOtlpProfile(2)],
  );
  await expectStatus(host.post(OTLP, request, OTLP_HEADERS), 400, /index 9/);
  assert.deepEqual(listValues(host, 'local'), [2]);
  const folded = `${'a 1\n'.repeat(200)}damaged\n`;
  await expectStatus(host.post('/ingest?name=text', folded), 400, /line 201/);
});

test('a malformed request gets its cause, and stores nothing', async t => {
  const host = await startHost(t);
  const pprof = buildCpuPprof(1);
  const multipart = {'Content-Type': 'multipart/form-data; boundary="b"'};
  for (const [status, pattern, ...request] of [
    [404, /is not one of \/ingest/, '/v1/traces', pprof],
    [400, /name takes SERVICE/, '/ingest', pprof],
    [400, /name takes SERVICE/, '/ingest?name=a{b', pprof],
    [400, /until takes a Unix time/, '/ingest?name=a&until=now', pprof],
    [400, /empty/, '/ingest?name=a', ''],
    [400, /not a profile/, '/ingest?name=a', '\0\0\0\0'],
    [400, /gzip data ends early/, '/ingest?name=a', zlib.gzipSync(pprof).subarray(0, 30)],
    [400, /closing boundary/, '/ingest?name=a', '--b\r\n\r\na 1\n', multipart],
    [400, /0 parts named profile/, '/ingest?name=a', buildForm({other: pprof})],
    [415, /prev_profile/, '/ingest?name=a', buildForm({profile: pprof, prev_profile: pprof})],
    [415, /format=trie/, '/ingest?name=a&format=trie', pprof],
    [415, /Content-Encoding/, '/ingest?name=a', pprof, {'Content-Encoding': 'br'}],
    [403, /Origin/, '/ingest?name=a', pprof, {Origin: 'https://example.com'}],
    [415, /application\/x-protobuf/, OTLP, '{}', {'Content-Type': 'application/json'}],
    [400, /not an ExportProfilesServiceRequest|damaged/, OTLP, pprof, OTLP_HEADERS],
    [400, /truncated/, PUSH, encodeMessage(buildSeries({}, pprof)).subarray(0, -1), PUSH_HEADERS],
  ])
    await expectStatus(host.post(...request), status, pattern);
  assert.equal((await fetch(`${host.url}/ingest`)).status, 405);
  assert.deepEqual(host.readProfiles('local'), []);
});
