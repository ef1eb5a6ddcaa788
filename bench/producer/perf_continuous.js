// `record --socket` with its defaults, for one period, on a cgroup that starts processes nonstop.
import fs from 'node:fs';
import path from 'node:path';
import {setTimeout as sleep} from 'node:timers/promises';
import {
  SCENARIOS,
  createCgroup,
  inCgroup,
  startRecorder,
} from '../../tests/producer/perf/support.js';
import {listChildren} from '../../tests/support/cli.js';
import {readProcNumber, roundSignificant} from '../support/bench.js';
import {PROGRAMS, readCpuMillis, withCpuTime} from '../support/samplers.js';

const BATCH_SIZE = 1000;
const getMegabytes = (pid, name) => (readProcNumber(pid, 'status', name) * 1024) / 1e6;

// Runs `command` again and again until the recorder ends. Calls `onExit` after each run.
async function repeatCommand(bench, recorder, [command, ...args], onExit = () => {}) {
  while (recorder.exitCode === null) {
    const child = bench.start(command, args);
    if ((await Promise.race([child.ended, recorder.ended.then(() => 'ended')])) === 0) onExit();
  }
}

// The processes that symbolize live for milliseconds, so they are polled.
async function getPeakMegabytes(recorder, pid) {
  let peak = 0;
  for (; recorder.exitCode === null; await sleep(5)) {
    try {
      const pids = [pid, ...listChildren(pid).values()];
      peak = Math.max(
        peak,
        pids.reduce((sum, each) => sum + getMegabytes(each, 'VmHWM'), 0),
      );
    } catch {
      // One of them has just exited.
    }
  }
  return peak;
}

export default async function (bench) {
  if (inCgroup.skip) return bench.addRow('Continuous recording', `skipped: ${inCgroup.skip}`);
  await bench.serve();
  const cgroup = createCgroup(bench);
  const args = ['--cgroup', cgroup.directory, '--socket', bench.socket, '--duration', '60s'];
  const wrapper = withCpuTime(bench.path('recorder.cpu'), []);
  const recorder = await startRecorder(bench, args, {wrapper});
  const [pid] = listChildren(recorder.pid).values();

  const resident = [];
  const noteResident = () =>
    listChildren(recorder.pid).size && resident.push(getMegabytes(pid, 'VmRSS'));
  const [peak] = await Promise.all([
    getPeakMegabytes(recorder, pid),
    repeatCommand(bench, recorder, cgroup.wrap(SCENARIOS, 'spawn', BATCH_SIZE), noteResident),
    repeatCommand(bench, recorder, cgroup.wrap(...PROGRAMS.Python)),
  ]);
  const usage = fs.readFileSync(path.join(cgroup.directory, 'cpu.stat'), 'utf8');
  const sampledMillis = /usage_usec (\d+)/.exec(usage)[1] / 1000;
  const millis = readCpuMillis(bench.path('recorder.cpu'));
  await bench.stop();

  const percent = (100 * millis) / sampledMillis;
  const work = `Recording Python and ${resident.length * BATCH_SIZE} short-lived processes`;
  const cpu = `${roundSignificant(millis)} ms for ${roundSignificant(sampledMillis / 1000)} s`;
  bench.addRow(
    `${work}: CPU`,
    cpu,
    '',
    `${roundSignificant(percent)}%`,
    'under 0.5%',
    percent < 0.5,
  );
  bench.addRow(
    `${work}: peak memory`,
    `${roundSignificant(peak)} MB`,
    '',
    '',
    'under 100 MB',
    peak < 100,
  );
  const [first, last] = [1, 11].map(index => roundSignificant(resident[index] ?? NaN));
  const growth = `${first} MB after 2,000 processes, ${last} MB after 12,000`;
  bench.addRow('Resident memory', growth, '', '', 'under 2 MB more', last - first < 2);
}
