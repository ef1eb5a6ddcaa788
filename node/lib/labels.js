// Labels that follow async calls. src/sampling/context_frames.h explains how samples get them.
'use strict';
const {AsyncLocalStorage} = require('node:async_hooks');
const {connectLabelStorage, sharedState} = require('./addons');

function createLabelStorage() {
  sharedState.labelStorage = new AsyncLocalStorage();
  connectLabelStorage();
  return sharedState.labelStorage;
}

/** @type {typeof import('../index').withLabels} */
function withLabels(labels, fn, ...args) {
  const storage = sharedState.labelStorage ?? createLabelStorage();
  const outerLabels = storage.getStore();
  // The add-on reads the copy later, and must not run the getters of the caller's object.
  return storage.run(outerLabels ? {...outerLabels, ...labels} : {...labels}, fn, ...args);
}

/** @type {typeof import('../index').linkSpans} */
function linkSpans({context, trace}) {
  const {with: originalWith, bind: originalBind} = context;
  /** @type {(active: unknown, fn: (...args: unknown[]) => unknown) => (this: unknown, ...args: unknown[]) => unknown} */
  const wrapWithSpanLabels = (active, fn) =>
    function (...args) {
      const ids = trace.getSpanContext(active);
      const isValid = ids && trace.isSpanContextValid(ids);
      return withLabels(
        {trace_id: isValid ? ids.traceId : undefined, span_id: isValid ? ids.spanId : undefined},
        () => fn.apply(this, args),
      );
    };
  context.with = (active, fn, ...rest) =>
    originalWith.call(context, active, wrapWithSpanLabels(active, fn), ...rest);
  context.bind = (active, target) => {
    if (typeof target !== 'function') return originalBind.call(context, active, target);
    // Frameworks distinguish handlers by their number of parameters.
    const wrapped = wrapWithSpanLabels(active, target);
    Object.defineProperty(wrapped, 'length', {value: target.length});
    return originalBind.call(context, active, wrapped);
  };
  return () => void Object.assign(context, {with: originalWith, bind: originalBind});
}

module.exports = {linkSpans, withLabels};
