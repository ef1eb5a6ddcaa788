// The public API, which index.d.ts documents.
'use strict';
const {isMainThread} = require('node:worker_threads');
const {getSamplingAddon} = require('./lib/addons');
const {createClientConfig} = require('./lib/client-config');
const {linkSpans, withLabels} = require('./lib/labels');
const {normalizeProfile, serializeProfile, visitProfile} = require('./lib/normalize');
const {checkOptions} = require('./lib/options');
const {flattenTree, inflateTree} = require('./lib/tables');

/** @import * as api from './index.d.ts' */

/** @param {string} kind @param {Buffer | undefined} profile */
function checkRunning(kind, profile) {
  if (!profile) throw new Error(`the ${kind} profiler is not running`);
  return profile;
}

/** @param {'stop' | 'stopRaw' | 'stopNormalized'} method @param {api.StopOptions} [options] */
function stopTime(method, options) {
  const {restart = false} = checkOptions(method, options);
  return checkRunning('time', getSamplingAddon().stopTime(restart));
}

const takeHeapProfile = () => checkRunning('heap', getSamplingAddon().takeHeapProfile());

/** @type {typeof api.time} */
const time = {
  start(options) {
    const {intervalMicros = 1000, lines = false} = checkOptions('startTime', options);
    if (!getSamplingAddon().startTime({intervalMicros, isMainThread, lines}))
      throw new Error('the time profiler is running already');
  },
  stop: options => serializeProfile(stopTime('stop', options), options),
  stopRaw: options => /** @type {api.RawTimeProfile} */ (inflateTree(stopTime('stopRaw', options))),
  stopNormalized: options => normalizeProfile(stopTime('stopNormalized', options), options),
};

/** @type {typeof api.heap} */
const heap = {
  start(options) {
    const {intervalBytes = 524288} = checkOptions('startHeap', options);
    if (!getSamplingAddon().startHeap('inUse', intervalBytes))
      throw new Error("V8's heap sampler is in use, by STACKPIPE_ALLOC or another profiler");
  },
  stop: () => getSamplingAddon().stopHeap(),
  profile: options => serializeProfile(takeHeapProfile(), checkOptions('serialize', options)),
  rawProfile: () => /** @type {api.RawHeapProfile} */ (inflateTree(takeHeapProfile())),
  normalizedProfile: options =>
    normalizeProfile(takeHeapProfile(), checkOptions('normalize', options)),
};

/** @type {typeof api.serializeTimeProfile} */
function serializeTimeProfile(raw, intervalMicros, options) {
  const allOptions = {intervalMicros, ...checkOptions('serialize', options)};
  return serializeProfile(raw, checkOptions('serialize', allOptions));
}

/** @type {typeof api.serializeHeapProfile} */
function serializeHeapProfile(raw, timeNanos, intervalBytes, options) {
  const allOptions = {timeNanos, intervalBytes, ...checkOptions('serialize', options)};
  return serializeProfile(raw, checkOptions('serialize', allOptions));
}

/** @param {api.RawTimeProfile | api.RawHeapProfile} raw @param {api.NormalizeOptions} [options] */
const normalizeTree = (raw, options) => normalizeProfile(raw, checkOptions('normalize', options));

/**
 * @param {api.RawTimeProfile | api.RawHeapProfile} raw
 * @param {api.Visitor} visitor
 * @param {api.NormalizeOptions} [options]
 */
const visitTree = (raw, visitor, options) =>
  visitProfile(raw, visitor, checkOptions('normalize', options));

/** @type {typeof api.send} */
function send(raw, options) {
  const {socket = process.env.STACKPIPE_SOCKET, service} = checkOptions('send', options);
  if (!socket) throw new TypeError('send() needs the option socket, or STACKPIPE_SOCKET');
  const {tables} = flattenTree(raw, {});
  return getSamplingAddon().sendTables(tables, createClientConfig(socket, service));
}

module.exports = {
  heap,
  linkSpans,
  send,
  serializeHeapProfile,
  serializeTimeProfile,
  time,
  withLabels,
  normalizeHeapProfile: normalizeTree,
  normalizeTimeProfile: normalizeTree,
  visitHeapProfile: visitTree,
  visitTimeProfile: visitTree,
};
