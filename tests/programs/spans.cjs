const {AsyncLocalStorage} = require('node:async_hooks');
const api = require('@opentelemetry/api');
const {spin} = require('./work.cjs');

const storage = new AsyncLocalStorage();
api.context.setGlobalContextManager({
  active: () => storage.getStore() ?? api.ROOT_CONTEXT,
  with: (context, fn, self, ...args) => storage.run(context, () => fn.apply(self, args)),
  bind:
    (context, fn) =>
    (...args) =>
      storage.run(context, fn, ...args),
});
require('stackpipe').linkSpans(api);

const createSpanContext = digit =>
  api.trace.setSpanContext(api.ROOT_CONTEXT, {
    traceId: digit.repeat(32),
    spanId: digit.repeat(16),
    traceFlags: 1,
  });
const inSpanA = () => spin(50);
const inSpanB = () => spin(50);
api.context.with(createSpanContext('a'), async () => {
  await null;
  inSpanA();
  setTimeout(api.context.bind(createSpanContext('b'), inSpanB));
});
