// Compaction in the daemon, and its effect on retention.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import test from 'node:test';
import {listChildren, waitUntil} from '../support/cli.js';
import {Host, range} from '../support/daemon.js';
import {DIRECTORY, HOUR, START_TIME, isSegment, queryMarks, writeProfile} from './store.js';

const SCHED_IDLE = 5;
const formatConfig = (...lines) =>
  ['[tenant tenant]', `uid = ${process.getuid()}`, ...lines, ''].join('\n');
const isCompacted = (host, directory = 'out') => host.list(directory).every(isSegment);

test('the daemon compacts at idle priority, and counts the segments in place of the files', async t => {
  const host = new Host(t);
  for (const mark of range(5, 1)) writeProfile(host, 'out', mark);
  await host.serve({config: formatConfig('compact_after = 100ms')});
  await waitUntil(() => isCompacted(host) && host.getTenant('tenant').files === 1);
  assert.equal(host.getTenant('tenant').disk_bytes, 4096);
  assert.deepEqual(queryMarks(host, 'out'), range(5, 1));

  const pid = listChildren(host.daemon.pid).get('sp-compactor');
  const policy = fs.readFileSync(`/proc/${pid}/stat`, 'utf8').split(' ')[40];
  assert.equal(Number(policy), SCHED_IDLE);

  assert.equal(await host.startProducer({service: 'live'}).store(7), 0);
  await waitUntil(() => isCompacted(host));
  assert.match(host.run('top', 'out/tenant/live').stdout, /mark-7/);
});

test('compact_after = never turns compaction off for a tenant', async t => {
  const host = new Host(t);
  writeProfile(host, 'out', 1);
  fs.cpSync(host.path('out/tenant'), host.path('out/other'), {recursive: true});
  const other = ['[tenant other]', `socket = ${host.path('other.sock')}`, 'compact_after = 50ms'];
  await host.serve({config: formatConfig('compact_after = never', ...other)});
  await waitUntil(() => isCompacted(host, 'out/other'));
  assert.deepEqual(host.list('out/tenant').map(isSegment), [false]);
});

test('a worker that is killed is replaced, and finishes the work', async t => {
  const host = new Host(t);
  for (const mark of range(5, 1)) writeProfile(host, 'out', mark);
  const fault = host.injectFault('kill', 'sp-compactor', 8); // just after the link
  await host.serve({config: formatConfig('compact_after = 50ms'), env: fault.env});
  await waitUntil(() => isCompacted(host));
  assert.ok(fault.happened());
  assert.equal(host.list('out').length, 1);
  assert.deepEqual(queryMarks(host, 'out'), range(5, 1));
});

test('the daemon logs the files that it leaves', async t => {
  const host = new Host(t);
  fs.writeFileSync(writeProfile(host, 'out', 1), 'damaged\0');
  await host.serve({config: formatConfig('compact_after = 50ms')});
  await waitUntil(() =>
    /left 1 old file unchanged.*0001\.pb\.gz: not compacted/.test(host.daemon.log),
  );
  assert.equal(host.list(`out/${DIRECTORY}`).length, 1);
});

test("segments expire at their newest source's age, and are evicted oldest first", async t => {
  const host = new Host(t);
  const agesInHours = [[30, 26], [25, 20], [10], [5], [2]];
  agesInHours.forEach((ages, hour) =>
    ages.forEach((age, i) => {
      const mark = 10 * (hour + 1) + i;
      const file = writeProfile(host, 'out', mark, {time: START_TIME + hour * HOUR + i});
      const modified = new Date(Date.now() - age * HOUR);
      fs.utimesSync(file, modified, modified);
    }),
  );
  host.run('compact', 'out');
  await host.serve({config: formatConfig('max_age = 24h')});
  await waitUntil(() => host.getTenant('tenant').expired_files === 1);
  assert.deepEqual(queryMarks(host, 'out'), [20, 21, 30, 40, 50]);
  await host.stop();

  await host.serve({config: formatConfig('max_files = 2')});
  await waitUntil(() => host.getTenant('tenant').evicted_files === 2);
  assert.deepEqual(queryMarks(host, 'out'), [40, 50]);
});
