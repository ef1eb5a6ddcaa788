// Starts a profiler with labels and CPU time. Each returns its way of running `work` with labels.
import {AsyncLocalStorage} from 'node:async_hooks';
import {createRequire} from 'node:module';
import zlib from 'node:zlib';
import {build} from '../../../tests/support/cli.js';

const require = createRequire(import.meta.url);

export function startPeer(intervalMicros, periodMillis) {
  const {time} = require('@datadog/pprof');
  time.start({
    intervalMicros,
    durationMillis: periodMillis,
    withContexts: true,
    collectCpuTime: true,
    useCPED: true,
  });
  return time;
}

export const PROFILERS = {
  none: () => (labels, work) => work(),
  storage() {
    const storage = new AsyncLocalStorage();
    return (labels, work) => storage.run(labels, work);
  },
  stackpipe(intervalMicros, periodMillis) {
    process.env.STACKPIPE_INTERVAL = `${intervalMicros}us`;
    process.env.STACKPIPE_PERIOD = `${periodMillis}ms`;
    require(`${build}/node/register.js`);
    return require(`${build}/node`).withLabels;
  },
  peer(intervalMicros, periodMillis) {
    const time = startPeer(intervalMicros, periodMillis);
    const getLabels = ({context}) => context?.context ?? {};
    const rotate = () => zlib.gzip(time.stop(true, getLabels).encode(), () => {});
    setInterval(rotate, periodMillis).unref();
    return time.runWithContext;
  },
};
