// Compaction that is killed, runs out of memory, or races with queries. SOAK_KILLS lengthens the soak.
import assert from 'node:assert/strict';
import {execFile} from 'node:child_process';
import fs from 'node:fs';
import test from 'node:test';
import {promisify} from 'node:util';
import {Sandbox, binary, createSeededRandom, isSanitized} from '../support/cli.js';
import {range} from '../support/daemon.js';
import {
  DIRECTORY,
  HOUR,
  START_TIME,
  getQueryArguments,
  isSegment,
  parseMarks,
  queryMarks,
  writeProfile,
} from './store.js';

// Every third profile has no id, so only its name tells that two copies are one profile.
function writeStore(box, store, profileCount, hourCount) {
  const marks = range(profileCount, 1);
  for (const mark of marks) {
    const time = START_TIME + (mark % hourCount) * HOUR + mark;
    writeProfile(box, store, mark, {time, id: mark % 3 ? mark : 0});
  }
  return marks;
}

function assertCompacted(box, store, marks, segmentCount) {
  assert.deepEqual(box.list(store).map(isSegment), Array(segmentCount).fill(true));
  assert.deepEqual(queryMarks(box, store), marks);
}

test('kill -9 at each step leaves every profile once, and the next run finishes', t => {
  const box = new Sandbox(t);
  let step = 1;
  for (let isFaultReached = true; isFaultReached; step++) {
    const store = `store-${step}`;
    const marks = writeStore(box, store, 3, 1);
    const fault = box.injectFault('kill', 'stackpipe', step);
    box.exec(binary, ['compact', store, '--quiet'], {env: fault.env});
    isFaultReached = fault.happened();
    assert.deepEqual(queryMarks(box, store), marks, `step ${step}`);
    box.run('compact', store);
    assertCompacted(box, store, marks, 1);
  }
  assert.ok(step > 14, `only ${step} steps`);
});

test(
  'a failed allocation loses no profile',
  {skip: isSanitized && 'ASan has its own allocator'},
  t => {
    const box = new Sandbox(t);
    let step = 1;
    for (let isFaultReached = true; isFaultReached; step += 7) {
      const store = `store-${step}`;
      const marks = writeStore(box, store, 2, 1);
      const fault = box.injectFault('memory', 'stackpipe', step);
      const {signal, stderr} = box.exec(binary, ['compact', store], {env: fault.env});
      isFaultReached = fault.happened();
      if (/terminate called|error while loading/.test(stderr)) continue; // before main()
      assert.equal(signal, null, `step ${step}: ${stderr}`);
      assert.deepEqual(queryMarks(box, store), marks, `step ${step}`);
    }
    assert.ok(step > 100, `only ${step} steps`);
  },
);

test('a query finds the files that were compacted after it listed them', async t => {
  const box = new Sandbox(t);
  const marks = writeStore(box, 'store', 6, 2);
  const expired = writeProfile(box, 'store', 99, {time: START_TIME + 5 * HOUR});
  // The query lists its inputs, and then waits for the first one, which is a pipe.
  box.execChecked('mkfifo', ['pipe']);
  const query = promisify(execFile)(binary, getQueryArguments('pipe', 'store'), {cwd: box.dir});
  const pipe = await fs.promises.open(box.path('pipe'), 'w');
  fs.rmSync(expired);
  box.run('compact', 'store');
  await pipe.writeFile(fs.readFileSync(writeProfile(box, 'other', 7)));
  await pipe.close();
  assert.deepEqual(parseMarks((await query).stdout), [...marks, 7]);
});

test('concurrent runs put each profile into one segment', async t => {
  const box = new Sandbox(t);
  const marks = writeStore(box, 'store', 60, 3);
  const runs = range(3).map(() => box.start(binary, ['compact', 'store']).ended);
  assert.deepEqual(await Promise.all(runs), [0, 0, 0]);
  assertCompacted(box, 'store', marks, 3);
});

// Kills a run at a random system call, or at a random time after its first change of the directory.
async function runWithRandomKill(box, store, random, serial) {
  const {env} = box.injectFault('kill', 'stackpipe', 1 + random.below(40));
  env.FAULT_FLAG += `-${serial}`;
  const isTimed = !random.below(4);
  const delay = random.below(4);
  const watcher = fs.watch(box.path(`${store}/${DIRECTORY}`));
  const run = box.start(binary, ['compact', store, '--quiet'], {env: isTimed ? {} : env});
  if (isTimed) watcher.once('change', () => setTimeout(() => run.kill('SIGKILL'), delay));
  const status = await run.ended;
  watcher.close();
  assert.ok(status === 0 || status === 'SIGKILL', run.log);
  return status;
}

test('a soak with seeded kills and concurrent queries counts every profile once', async t => {
  const box = new Sandbox(t);
  const random = createSeededRandom(Number(process.env.SOAK_SEED ?? 1));
  const requiredKillCount = Number(process.env.SOAK_KILLS ?? 12);
  const hourCount = 40;
  let killCount = 0;
  let queryCount = 0;
  while (killCount < requiredKillCount) {
    // More entries than one getdents() returns, so that a listing is not atomic.
    const marks = writeStore(box, 'store', 480, hourCount);
    let isCompacted = false;
    const queries = (async () => {
      for (; !isCompacted; queryCount++) {
        const {stdout} = await promisify(execFile)(binary, getQueryArguments('store'), {
          cwd: box.dir,
        });
        assert.deepEqual(parseMarks(stdout), marks);
      }
    })();
    const kills = (async () => {
      try {
        while (
          killCount < requiredKillCount &&
          (await runWithRandomKill(box, 'store', random, killCount))
        )
          killCount++;
        assert.equal(await box.start(binary, ['compact', 'store']).ended, 0);
      } finally {
        isCompacted = true;
      }
    })();
    await Promise.allSettled([queries, kills]);
    await Promise.all([queries, kills]);
    assertCompacted(box, 'store', marks, hourCount);
    fs.rmSync(box.path('store'), {recursive: true});
  }
  t.diagnostic(`${killCount} kills, ${queryCount} concurrent queries`);
});
