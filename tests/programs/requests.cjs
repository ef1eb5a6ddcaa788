// 100 interleaved requests. Each spins only inside a function that is named after its id.
const {createReadStream} = require('node:fs');
const {finished} = require('node:stream/promises');
const timers = require('node:timers/promises');
const {withLabels} = require('stackpipe');
const {createNamedFunction, spin} = require('./work.cjs');

async function handleRequest(id) {
  const work = createNamedFunction(`request${id}`, () => spin(5));
  work();
  await timers.setTimeout(id % 7);
  work();
  await withLabels({step: 'immediate'}, async () => {
    await timers.setImmediate();
    work();
  });
  await withLabels({step: 'stream'}, () => finished(createReadStream(__filename).on('data', work)));
  await new Promise(resolve => process.nextTick(() => resolve(work())));
}

function unlabelled() {
  spin(50);
}

Promise.all(
  Array.from({length: 100}, (_, id) => withLabels({request: id}, handleRequest, id)),
).then(unlabelled);
