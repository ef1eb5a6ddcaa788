// rotation.js stackpipe|datadog MICROS MILLIS profiles the compiler, then idles through a rotation, and
// prints the event loop's longest pause and what the rotation allocated in JavaScript's heap.
import {createRequire} from 'node:module';
import {setTimeout as sleep} from 'node:timers/promises';
import v8 from 'node:v8';
import {build} from '../../tests/support/cli.js';
import {compile} from './compiler.js';

const require = createRequire(import.meta.url);
const [who, intervalMicros, periodMillis] = [process.argv[2], ...process.argv.slice(3).map(Number)];
const began = performance.now();
let rotate = () => {};
if (who === 'stackpipe') {
  // As register.js does, but with no jitter.
  require(`${build}/node/lib/addons.js`)
    .sampling()
    .startContinuous(
      process.env.STACKPIPE_SOCKET,
      {},
      intervalMicros,
      true,
      periodMillis * 1e6,
      1e13,
    );
} else {
  const {time} = require('@datadog/pprof');
  time.start({
    intervalMicros,
    durationMillis: periodMillis,
    withContexts: true,
    collectCpuTime: true,
  });
  rotate = () => time.stop(true);
}
compile();
globalThis.gc();
await sleep(periodMillis - 100 - (performance.now() - began));

const collections = new v8.GCProfiler();
collections.start();
const heapBefore = process.memoryUsage().heapUsed;
let pause = 0;
await new Promise(resolve => {
  let last = performance.now();
  const timer = setInterval(() => {
    const now = performance.now();
    pause = Math.max(pause, now - last - 1);
    last = now;
    if (now - began > periodMillis + 500) resolve(clearInterval(timer));
  }, 1);
  setTimeout(rotate, 100);
});
const freed = collections
  .stop()
  .statistics.reduce(
    (sum, {beforeGC, afterGC}) =>
      sum + beforeGC.heapStatistics.usedHeapSize - afterGC.heapStatistics.usedHeapSize,
    0,
  );
console.log(
  JSON.stringify({pause, allocated: (process.memoryUsage().heapUsed + freed - heapBefore) / 1e6}),
);
