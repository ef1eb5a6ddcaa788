// Short labelled requests that allocate enough to cause frequent collections of both generations.
const {withLabels} = require('stackpipe');
const {createNamedFunction} = require('./work.cjs');

const allocate = () => (globalThis.latest = Array.from({length: 2000}, (_, index) => ({index})));
const handlers = Array.from({length: 50}, (_, id) => createNamedFunction(`request${id}`, allocate));

for (let count = 0; count < 2500; count++) {
  const request = count % handlers.length;
  withLabels({request}, handlers[request]);
  if (count % 500 === 0) withLabels({request}, globalThis.gc);
}
