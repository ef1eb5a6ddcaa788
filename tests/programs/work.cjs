// Functions that take a known time.
const {readFileSync} = require('node:fs');

function spin(millis) {
  const end = performance.now() + millis;
  for (let sum = 0; performance.now() < end;)
    for (let i = 0; i < 2000; i++) sum += Math.sqrt(i + sum);
}

// Returns a function that has this name in a profile, and calls `work`.
const createNamedFunction = (name, work) =>
  new Function('work', `return function ${name}() { work(); }`)(work);

const spinLong = () => spin(30);
const spinShort = () => spin(10);
const block = () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 40);

const readCpuNanos = (thread = 'thread-self') =>
  Number.parseInt(readFileSync(`/proc/${thread}/schedstat`, 'utf8'));

// Unlike spin(), it does the same work on a busy machine.
function spinForCpuTime(millis) {
  for (const end = readCpuNanos() + millis * 1e6; readCpuNanos() < end;) spin(5);
}

// Returns the wall and CPU time that each phase really took, which a busy machine changes.
function measurePhases() {
  const totals = {wall: {}, cpu: {}};
  for (let round = 0; round < 20; round++) {
    for (const phase of [spinLong, spinShort, block]) {
      const [startMillis, startCpuNanos] = [performance.now(), readCpuNanos()];
      phase();
      totals.wall[phase.name] = (totals.wall[phase.name] ?? 0) + performance.now() - startMillis;
      totals.cpu[phase.name] = (totals.cpu[phase.name] ?? 0) + readCpuNanos() - startCpuNanos;
    }
  }
  return totals;
}

module.exports = {createNamedFunction, measurePhases, readCpuNanos, spin, spinForCpuTime};
