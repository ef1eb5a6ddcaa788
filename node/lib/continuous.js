// What stackpipe/register starts: a profiler that sends this thread's profiles to the daemon.
'use strict';
const {writeSync} = require('node:fs');
const workerThreads = require('node:worker_threads');
const {getSamplingAddon, sharedState} = require('./addons');
const {createClientConfig} = require('./client-config');
const {preloadInChildProcesses, preloadInWorkers} = require('./preload');

/** @import {SamplingAddon} from './native' */

const {isMainThread, threadId} = workerThreads;
const SETTINGS_KEY = 'stackpipe.2.settings';
const HEAP_INTERVAL_BYTES = 524288;
const TERMINATION_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'];

/** @param {string} name @param {{fallback: string, min: string, max: string}} range */
function readDurationNanos(name, {fallback, min, max}) {
  const text = process.env[name]?.trim() || fallback;
  const [nanos, minNanos, maxNanos] = [text, min, max].map(duration =>
    Number(getSamplingAddon().parseDurationNanos(duration)),
  );
  if (!(nanos >= minNanos && nanos <= maxNanos))
    throw new Error(`${name} takes a duration from ${min} to ${max}, not ${JSON.stringify(text)}`);
  return nanos;
}

/** @param {string} name */
function readFlag(name) {
  const text = process.env[name]?.trim() ?? '';
  if (!/^(1|true|0|false|)$/i.test(text))
    throw new Error(`${name} takes 1, true, 0 or false, not ${JSON.stringify(text)}`);
  return /^(1|true)$/i.test(text);
}

/** @returns {'inUse' | 'allocated' | undefined} */
function readHeapMode() {
  const [inUse, allocated] = ['STACKPIPE_HEAP', 'STACKPIPE_ALLOC'].map(readFlag);
  if (inUse && allocated)
    throw new Error('STACKPIPE_HEAP and STACKPIPE_ALLOC are both set, but V8 has one heap sampler');
  return inUse ? 'inUse' : allocated ? 'allocated' : undefined;
}

function readSettings() {
  const socket = process.env.STACKPIPE_SOCKET;
  if (!socket) throw new Error('STACKPIPE_SOCKET is not set');
  return {
    client: createClientConfig(socket),
    intervalNanos: readDurationNanos('STACKPIPE_INTERVAL', {
      fallback: '10ms',
      min: '50us',
      max: '1m',
    }),
    periodNanos: readDurationNanos('STACKPIPE_PERIOD', {fallback: '60s', min: '1ms', max: '24h'}),
    lines: readFlag('STACKPIPE_LINES'),
    heapMode: readHeapMode(),
    isUnderRun: Boolean(process.env.STACKPIPE_RUN),
  };
}

/** A worker uses its parent's settings, since it may have an environment of its own. */
function getSettings() {
  const inherited = /** @type {ReturnType<typeof readSettings> | undefined} */ (
    workerThreads.getEnvironmentData(SETTINGS_KEY)
  );
  const settings = inherited ?? readSettings();
  workerThreads.setEnvironmentData(SETTINGS_KEY, settings);
  return settings;
}

/**
 * A program that listens to a signal exits in its own way, often by removing the listener and
 * raising the signal again.
 * @param {SamplingAddon} addon
 */
function flushBeforeTerminationSignals(addon) {
  /** @param {string | symbol} event */
  function flushUnlessHandled(event) {
    const signal = TERMINATION_SIGNALS.find(name => name === event);
    if (signal && !process.listenerCount(signal)) addon.flushBeforeSignal(signal);
  }
  TERMINATION_SIGNALS.forEach(flushUnlessHandled);
  process.on('removeListener', flushUnlessHandled);
}

/** @param {SamplingAddon} addon @param {'inUse' | 'allocated'} mode */
function startHeapSampling(addon, mode) {
  if (!addon.startHeap(mode, HEAP_INTERVAL_BYTES)) {
    writeSync(2, "stackpipe: no heap profiles, because another profiler uses V8's heap sampler\n");
  } else if (isMainThread) {
    // At a worker's limit Node terminates the worker, which delivers its last period.
    const options = `${process.execArgv} ${process.env.NODE_OPTIONS}`;
    addon.flushAtHeapLimit(/--heapsnapshot.near.heap.limit/.test(options));
  }
}

function startContinuousProfiling() {
  if (sharedState.isRegistered) return;
  const {client, intervalNanos, periodNanos, lines, heapMode, isUnderRun} = getSettings();
  const addon = getSamplingAddon();
  sharedState.isRegistered = true;

  if (process.env.VITEST) require('./vitest').exposeVitestSourceMaps();
  preloadInWorkers();
  if (isUnderRun) preloadInChildProcesses();
  if (heapMode) startHeapSampling(addon, heapMode);
  addon.startContinuous({
    client,
    // A merge keeps only the resource attributes that all profiles share, so there the pid is a label.
    labels: {
      'process.pid': isUnderRun ? process.pid : undefined,
      'thread.id': isUnderRun || !isMainThread ? threadId : undefined,
    },
    time: {intervalMicros: intervalNanos / 1000, isMainThread, lines},
    // From 10% to 100%, so that processes that start together do not deliver together. The clock
    // supplies the jitter, as Math.random() may be seeded and node:crypto is slow to load.
    firstPeriodNanos: (periodNanos * (100 + (process.hrtime()[1] % 901))) / 1000,
    periodNanos,
  });
  process.on('exit', addon.stopAtExit);
  if (isMainThread) flushBeforeTerminationSignals(addon);
}

module.exports = {startContinuousProfiling};
