// Uses CPU in libuv's thread pool, and prints the CPU time of each group of other threads.
const {pbkdf2} = require('node:crypto');
const {readFileSync, readdirSync} = require('node:fs');
const {readCpuNanos, spin} = require('./work.cjs');

const listThreads = () => readdirSync('/proc/self/task').filter(id => Number(id) !== process.pid);
const isProfilerThread = id =>
  /^(stackpipe|v8:ProfEvntProc)\n/.test(readFileSync(`/proc/self/task/${id}/comm`, 'utf8'));
const sumCpuNanos = ids => ids.reduce((sum, id) => sum + readCpuNanos(`self/task/${id}`), 0);

spin(500);
const earlyThreads = listThreads();
pbkdf2('password', 'salt', 200_000, 32, 'sha512', () =>
  console.log(
    JSON.stringify({
      profilerNanos: sumCpuNanos(earlyThreads.filter(isProfilerThread)),
      otherNanos: sumCpuNanos(earlyThreads.filter(id => !isProfilerThread(id))),
      poolNanos: sumCpuNanos(listThreads().filter(id => !earlyThreads.includes(id))),
    }),
  ),
);
