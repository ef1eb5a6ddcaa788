// rotation.js stackpipe|peer COUNT MILLIS runs the TypeScript compiler through COUNT periods, and
// prints each rotation's pause. Around a rotation it only reads the clock, so that the compiler's
// own garbage collections do not count as pauses.
import fs from 'node:fs';
import {createRequire} from 'node:module';
import typescript from 'typescript-workload';
import {build, root} from '../../../tests/support/cli.js';
import {startPeer} from './profilers.js';

const INTERVAL_MICROS = 1000;
const [WORK_MARGIN_MILLIS, PROBE_MILLIS] = [40, 15];
const require = createRequire(import.meta.url);
const [profiler, count, periodMillis] = [process.argv[2], ...process.argv.slice(3).map(Number)];
const source = fs.readFileSync(`${root}/node/lib/tables.js`, 'utf8');
const compile = () => typescript.transpileModule(source, {compilerOptions: {target: 'es5'}});

function measureLongestGap(endMillis) {
  let longest = 0;
  for (let previous = performance.now(), now; previous < endMillis; previous = now)
    longest = Math.max(longest, (now = performance.now()) - previous);
  return longest;
}

// Each starts profiling, and returns a function that measures the rotation that is due at a time.
const STARTERS = {
  stackpipe() {
    // As register.js does, but without jitter.
    const {createClientConfig} = require(`${build}/node/lib/client-config.js`);
    require(`${build}/node/lib/addons.js`)
      .getSamplingAddon()
      .startContinuous({
        client: createClientConfig(process.env.STACKPIPE_SOCKET),
        time: {intervalMicros: INTERVAL_MICROS, isMainThread: true},
        firstPeriodNanos: periodMillis * 1e6,
        periodNanos: periodMillis * 1e6,
      });
    return dueMillis => measureLongestGap(dueMillis + PROBE_MILLIS);
  },
  peer() {
    const time = startPeer(INTERVAL_MICROS, periodMillis);
    return dueMillis => {
      measureLongestGap(dueMillis);
      const start = performance.now();
      time.stop(true);
      return performance.now() - start;
    };
  },
};

for (let i = 0; i < 20; i++) compile();
measureLongestGap(performance.now() + 100);
const measureRotation = STARTERS[profiler]();
const startMillis = performance.now();
const pauses = [];
for (let period = 1; period <= count; period++) {
  const dueMillis = startMillis + period * periodMillis;
  while (performance.now() < dueMillis - WORK_MARGIN_MILLIS) compile();
  // If the last compilation ran past the rotation, that rotation was not observed.
  const isObserved = profiler === 'peer' || performance.now() < dueMillis - 1;
  const pause = measureRotation(dueMillis);
  if (isObserved) pauses.push(pause);
}
console.log(JSON.stringify(pauses));
