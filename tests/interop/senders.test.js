// Real senders, which `./dev interop` installs, against the receiver.
import assert from 'node:assert/strict';
import path from 'node:path';
import {test} from 'node:test';
import {build, waitUntil} from '../support/cli.js';
import {startCollector} from '../support/collector.js';
import {decodePprof, sumByStack} from '../support/decode.js';
import {HttpHost} from '../support/http_host.js';
import {buildPprof} from '../support/pprof_builder.js';

const TOKEN = 'secret-shop';
const getSenderPath = name => path.join(import.meta.dirname, 'senders', name);
const hasFrame = pattern => sample => sample.stack.some(({name}) => pattern.test(name));

async function startHost(t) {
  const host = new HttpHost(t);
  await host.listen({
    config: host.addTenant('shop', TOKEN) + host.addTenant('other', 'secret-other'),
  });
  return host;
}

// Returns the first stored profile of `service` with `type` that has a frame matching `pattern`.
async function waitForProfile(host, service, type, pattern) {
  const profile = await waitUntil(() => {
    assert.doesNotMatch(host.daemon.log, /refused|rejected/);
    return host
      .readProfiles(`shop/${service}`)
      .find(({types, samples}) => types.includes(type) && samples.some(hasFrame(pattern)));
  }, `a ${type} profile of ${service}`);
  assert.equal(profile.resource['service.name'], service);
  assert.match(profile.resource.region, /^eu[ -]west$/); // the Java SDK allows no space
  assert.deepEqual(host.list('out/other'), []);
  return profile;
}

// The profile's period has ended, and within this test.
function assertRecent({message}) {
  const endMillis = Number(BigInt(message.timeNanos) + BigInt(message.durationNanos)) / 1e6;
  assert.ok(endMillis > performance.timeOrigin && endMillis <= Date.now() + 1, `${endMillis}`);
}

test("the Collector's OTLP/HTTP exporter", async t => {
  const host = await startHost(t);
  const headers = {Authorization: `Bearer ${TOKEN}`};
  const collector = await startCollector(host, {
    exporters: {otlp_http: {endpoint: host.url, headers}},
  });
  const pprof = buildPprof({
    types: ['samples/count', 'cpu/nanoseconds'],
    resource: {region: 'eu west'},
    samples: [
      ['main;work', 2, 20],
      ['main;idle', 3, 30],
    ],
  });
  const exportUrl = `http://${collector.getAddress('http')}`;
  host.run('convert', host.write('in.pprof', pprof), '--service', 'relayed', '--export', exportUrl);
  const profile = await waitForProfile(host, 'relayed', 'cpu', /work/);
  assert.deepEqual(sumByStack(profile), sumByStack(decodePprof(pprof)));
});

test('the Pyroscope SDK for Go', async t => {
  const host = await startHost(t);
  host.start(path.join(build, 'go-sender'), [host.url, TOKEN]).stdout.resume();
  const cpu = await waitForProfile(host, 'go-app', 'cpu', /burnCPU/);
  assertRecent(cpu);
  assert.match(cpu.name, /^time\//);
  const heap = await waitForProfile(host, 'go-app', 'alloc_space', /burnCPU/);
  assertRecent(heap);
  assert.equal(heap.resource['stackpipe.temporality'], 'delta');
  assert.ok(heap.resource['stackpipe.process.id']);
  await waitForProfile(host, 'go-app', 'mutex_duration', /Unlock/);
  await waitForProfile(host, 'go-app', 'block_duration', /\.Lock/);
  await waitForProfile(host, 'go-app', 'goroutine', /runWorkload/);
  await waitUntil(() =>
    host
      .readProfiles('shop/go-app/time')
      .some(({samples}) => samples.some(({labels}) => `${labels.route}` === '/cart')),
  );
});

test('the Pyroscope SDK for Python', async t => {
  const host = await startHost(t);
  host.start(path.join(build, 'venv/bin/python'), [getSenderPath('sender.py'), host.url, TOKEN]);
  assertRecent(await waitForProfile(host, 'python-app', 'cpu', /burn_cpu/));
});

test('the Pyroscope SDK for Node', async t => {
  const host = await startHost(t);
  host.start(process.execPath, [getSenderPath('node/sender.js'), host.url, TOKEN]);
  assertRecent(await waitForProfile(host, 'node-app', 'wall', /burnCpu/));
  await waitForProfile(host, 'node-app', 'inuse_space', /burnCpu/);
});

function startJavaSender(host, format) {
  const agent = path.join(build, 'pyroscope/agent.jar');
  const env = {
    PYROSCOPE_APPLICATION_NAME: 'java-app',
    PYROSCOPE_SERVER_ADDRESS: host.url,
    PYROSCOPE_BASIC_AUTH_USER: 'ignored',
    PYROSCOPE_BASIC_AUTH_PASSWORD: TOKEN,
    PYROSCOPE_LABELS: 'region=eu-west',
    PYROSCOPE_FORMAT: format,
    PYROSCOPE_UPLOAD_INTERVAL: '1s',
  };
  const options = [`-javaagent:${agent}`, `-Djava.io.tmpdir=${host.dir}`];
  host.start('java', [...options, getSenderPath('Sender.java')], {env});
}

test('the Pyroscope SDK for Java', async t => {
  const host = await startHost(t);
  startJavaSender(host, 'jfr');
  const profile = await waitForProfile(host, 'java-app', 'cpu', /burnCpu/);
  assertRecent(profile);
  assert.ok(profile.samples.some(({labels}) => `${labels.route}` === '/cart'));
});

test('the Pyroscope SDK for Java, with OTLP', async t => {
  const host = await startHost(t);
  startJavaSender(host, 'otlp');
  await waitUntil(() =>
    host
      .readProfiles('shop/unknown_service')
      .some(({samples}) => samples.some(hasFrame(/burnCpu/))),
  );
});
