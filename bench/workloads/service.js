// service.js none|stackpipe|datadog serves labelled requests, and prints its port.
import {AsyncLocalStorage, createHook} from 'node:async_hooks';
import {createRequire} from 'node:module';
import zlib from 'node:zlib';
import {build} from '../../tests/support/cli.js';
import {startServer} from './server.js';

const require = createRequire(import.meta.url);

const profilers = {
  none: () => (labels, work) => work(),
  stackpipe() {
    Object.assign(process.env, {STACKPIPE_INTERVAL: '1ms', STACKPIPE_PERIOD: '2s'});
    require(`${build}/node/register.js`);
    return require(`${build}/node`).withLabels;
  },
  // It has no async tracking of its own on Node 20, so its users write this.
  datadog() {
    const {time} = require('@datadog/pprof');
    const storage = new AsyncLocalStorage();
    time.start({
      intervalMicros: 1000,
      durationMillis: 2000,
      withContexts: true,
      collectCpuTime: true,
    });
    createHook({before: () => time.setContext(storage.getStore())}).enable();
    setInterval(() => zlib.gzip(time.stop(true).encode(), () => {}), 2000);
    return (labels, work) => {
      time.setContext(labels);
      return storage.run(labels, work);
    };
  },
};
console.log((await startServer(profilers[process.argv[2]]())).address().port);
