// Several pipelines run at once, and a failure of one affects only its own profiles.
import assert from 'node:assert/strict';
import test from 'node:test';
import {listChildren, waitUntil} from '../support/cli.js';
import {Host, range} from '../support/daemon.js';

test('a light load uses one pipeline', async t => {
  const host = new Host(t);
  await host.serve();
  for (const mark of range(5)) assert.equal(await host.startProducer().store(mark), 0);
  assert.equal(host.getStats().daemon.pipelines, 1);
});

test("a quiet tenant is served while another's backlog blocks every other pipeline", async t => {
  const host = new Host(t);
  await host.serve({config: '[daemon]\nmax_pipelines = 3\n[tenant busy]\nsocket = busy.sock'});
  await waitUntil(() => host.signalWorker('sp-normalizer', 'SIGSTOP'));
  assert.equal(await host.startProducer({socket: 'busy.sock'}).sendCommand('flood', 100, 10), 10);
  await waitUntil(() => host.getTenant('busy').committed === 10);
  assert.equal(await host.startProducer().store(1), 0);
  assert.ok(host.getTenant('busy').in_flight > 0);
  host.signalWorker('sp-normalizer', 'SIGCONT');
  await host.stop();
  assert.deepEqual(host.readMarks('out/busy'), range(10));
});

for (const victim of ['sp-normalizer.2', 'sp-pprof.2']) {
  test(`kill -9 of ${victim} stores every profile once`, async t => {
    const host = new Host(t);
    const daemon = await host.serve({config: '[daemon]\nmax_pipelines = 4'});
    await waitUntil(() => host.signalWorker('sp-normalizer', 'SIGSTOP'));
    const firstNormalizerPid = listChildren(daemon.pid).get('sp-normalizer');
    const producer = host.startProducer();
    assert.equal(await producer.sendCommand('flood', 100, 8), 8);
    await waitUntil(() => host.getTenant().stored === 4);

    assert.ok(host.signalWorker(victim, 'SIGSTOP'));
    for (const mark of range(4, 8))
      assert.equal(await producer.sendCommand('commit', mark, 100), 0);
    await waitUntil(() => host.getTenant().committed === 12);
    assert.ok(host.signalWorker(victim, 'SIGKILL'));
    await waitUntil(() => host.getTenant().restarts === 1);
    host.signalWorker('sp-normalizer', 'SIGCONT');
    assert.equal(await producer.sendCommand('flush', 60_000), 0);
    assert.deepEqual(host.readMarks(), range(12));
    assert.equal(listChildren(daemon.pid).get('sp-normalizer'), firstNormalizerPid);
    assert.equal(host.getStats().workers.find(({name}) => victim === `sp-${name}.2`).restarts, 1);
  });
}
