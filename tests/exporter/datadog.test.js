// What the Datadog agent receives.
import assert from 'node:assert/strict';
import test from 'node:test';
import {Sandbox, TIME} from '../support/cli.js';
import {decodePprof, sumValues} from '../support/decode.js';
import {respondWithStatus, startReceiver} from '../support/receivers.js';
import {INJECTED_SERVICE, createWideProfile, expectDelivery} from './convert.js';

// Checks a request against the intake's contract, and returns its parts.
async function parseUpload({url, headers, body}) {
  assert.equal(url, '/profiling/v1/input');
  assert.ok(headers['dd-evp-origin'] && headers['dd-evp-origin-version']);
  const form = await new Response(body, {headers}).formData();
  const eventPart = form.get('event');
  assert.deepEqual([eventPart.name, eventPart.type], ['event.json', 'application/json']);
  const event = JSON.parse(await eventPart.text());
  assert.equal(event.version, '4');
  assert.ok(Date.parse(event.start) <= Date.parse(event.end));
  assert.deepEqual([...form.keys()], ['event', ...event.attachments]);

  const attachment = form.get(event.attachments[0]);
  assert.equal(attachment.name, event.attachments[0]);
  assert.ok(attachment.size <= 10 << 20);
  const tags = Object.fromEntries(event.tags_profiler.split(',').map(tag => tag.split(/:(.*)/)));
  return {event, tags, bytes: Buffer.from(await attachment.arrayBuffer())};
}

test('the agent gets an event and the datadog dialect, and a service name adds no tag', async t => {
  const box = new Sandbox(t);
  const server = await startReceiver(t);
  await expectDelivery(box, `datadog+${server.url}`, {
    args: ['-o', 'out.pb.gz', '--pprof-dialect', 'datadog', ...INJECTED_SERVICE],
  });
  const {event, tags, bytes} = await parseUpload(server.requests[0]);
  assert.deepEqual([event.family, event.attachments], ['node', ['wall.pprof']]);
  assert.equal(Date.parse(event.end), Number(TIME) / 1e6);
  assert.deepEqual(Object.keys(tags), ['format', 'language', 'runtime', 'service', 'service.name']);
  assert.deepEqual(bytes, box.read('out.pb.gz'));
});

test("chunks keep the profile's total, time and `sample` type", async t => {
  const server = await startReceiver(t);
  await expectDelivery(new Sandbox(t), `datadog+${server.url}#max_samples=60`, {
    profile: createWideProfile(100),
  });
  const uploads = await Promise.all(server.requests.map(parseUpload));
  assert.deepEqual(
    uploads
      .map(({bytes}) => decodePprof(bytes))
      .map(chunk => [sumValues(chunk, 'sample'), `${chunk.message.timeNanos}`]),
    [
      [120, TIME],
      [80, TIME],
    ],
  );
});

for (const status of [500, 501, 429]) {
  test(`HTTP ${status} is retried`, async t => {
    const server = await startReceiver(t, {responses: [respondWithStatus(status)]});
    await expectDelivery(new Sandbox(t), `datadog+${server.url}`);
    const [first, second] = await Promise.all(server.requests.map(parseUpload));
    assert.deepEqual(second, first);
  });
}

test('datadog+unix:// reaches an agent on a Unix socket, and no proxy', async t => {
  const box = new Sandbox(t);
  const socketPath = box.path('apm.socket');
  const [server, proxy] = [await startReceiver(t, {socketPath}), await startReceiver(t)];
  await expectDelivery(box, `datadog+unix://${socketPath}`, {env: {http_proxy: proxy.url}});
  assert.equal(sumValues(decodePprof((await parseUpload(server.requests[0])).bytes), 'sample'), 4);
  assert.equal(proxy.requests.length, 0);
});
