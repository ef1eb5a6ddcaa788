// Burns CPU and allocates under the Pyroscope SDK, until it is killed.
// Usage: node sender.js URL TOKEN
import Pyroscope from '@pyroscope/nodejs';

const retained = [];

function burnCpu() {
  for (const start = performance.now(); performance.now() - start < 10;)
    retained[retained.length % 1000] = new Array(1000).fill(0);
}

Pyroscope.init({
  appName: 'node-app',
  serverAddress: process.argv[2],
  authToken: process.argv[3],
  tags: {region: 'eu west'},
  flushIntervalMs: 1000,
});
Pyroscope.start();
setInterval(burnCpu, 15);
