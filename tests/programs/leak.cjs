// leak.cjs main|worker fills the heap of that thread.
const {Worker, isMainThread} = require('node:worker_threads');

const retained = [];

function leak() {
  for (let i = 0; i < 1000; i++) retained.push(new Array(100).fill(0));
  setImmediate(leak); // Node cannot terminate a worker that never leaves an optimized loop
}

if (!isMainThread || process.argv[2] === 'main') leak();
else new Worker(__filename).on('error', error => console.log(error.code));
