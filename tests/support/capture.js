// Raw profiles of this very process, taken with @datadog/pprof's own binding.
import heapBinding from '@datadog/pprof/out/src/heap-profiler-bindings.js';
import timeBinding from '@datadog/pprof/out/src/time-profiler-bindings.js';

const toPlainObject = value =>
  JSON.parse(
    JSON.stringify(value, (key, each) => (typeof each === 'bigint' ? Number(each) : each)),
  );

// `work` gets a function that sets the labels of the samples to come.
export async function captureTime(work, {intervalMicros = 1000, withContexts = false} = {}) {
  const profiler = new timeBinding.TimeProfiler({
    intervalMicros,
    durationMillis: 60_000,
    withContexts,
    collectCpuTime: withContexts,
    lineNumbers: false,
    workaroundV8Bug: true,
    collectAsyncId: false,
    useCPED: false,
    isMainThread: true,
  });
  profiler.start();
  await work(labels => (profiler.context = labels));
  const raw = toPlainObject(profiler.stop(false));
  profiler.dispose();
  return {intervalMicros, ...raw};
}

export async function captureHeap(work, intervalBytes = 1024) {
  heapBinding.startSamplingHeapProfiler(intervalBytes, 64, false);
  const kept = await work();
  const raw = toPlainObject(heapBinding.getAllocationProfile());
  heapBinding.stopSamplingHeapProfiler();
  return kept && {intervalBytes, ...raw};
}
