// Vitest keeps each module's source map beside its code, unless a debugger is attached. This
// appends the map to the code, where the add-on finds it as it does those of other tools.
'use strict';
const vm = require('node:vm');

/**
 * @typedef {object} VitestGlobals
 * @property {{evaluatedModules?: {getModuleSourceMapById?(id: unknown): {map: unknown} | null}}} [__vitest_worker__]
 */

/** In Vitest's vm pools, the test file's context. @type {WeakRef<object> | undefined} */
let latestContext;

/** @param {string} code @param {{filename?: string} | undefined} options */
function appendSourceMap(code, options) {
  try {
    const candidates = /** @type {(VitestGlobals | undefined)[]} */ ([
      globalThis,
      latestContext?.deref(),
    ]);
    const state = candidates.map(globals => globals?.__vitest_worker__).find(Boolean);
    const map = state?.evaluatedModules?.getModuleSourceMapById?.(options?.filename)?.map;
    if (!map) return code;
    const base64 = Buffer.from(JSON.stringify(map)).toString('base64');
    return `${code}\n//# sourceMappingURL=data:application/json;base64,${base64}`;
  } catch {
    return code; // these are Vitest's internals, and a change in them must not fail a test
  }
}

function exposeVitestSourceMaps() {
  const {createContext, runInThisContext, Script} = vm;
  Object.assign(vm, {
    /** @type {(code: string, options?: vm.RunningCodeOptions) => unknown} */
    runInThisContext: (code, options) => runInThisContext(appendSourceMap(code, options), options),
    /** @param {Parameters<typeof createContext>} args */
    createContext(...args) {
      const context = createContext(...args);
      latestContext = new WeakRef(context);
      return context;
    },
    Script: new Proxy(Script, {
      construct: (target, [code, options], newTarget) =>
        Reflect.construct(target, [appendSourceMap(code, options), options], newTarget),
    }),
  });
}

module.exports = {exposeVitestSourceMaps};
