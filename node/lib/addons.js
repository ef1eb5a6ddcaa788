// Loads each add-on on first use.
'use strict';
const {subscribe} = require('node:diagnostics_channel');
const {existsSync, readFileSync} = require('node:fs');
const path = require('node:path');
const {checkPlatform} = require('./platform');

/** @import {AsyncLocalStorage} from 'node:async_hooks' */
/** @import {Labels} from '../index' */
/** @import {NormalizingAddon, SamplingAddon} from './native' */

/**
 * What a thread has only one of, although `stackpipe run` and the program may each bring a copy of
 * this package.
 * @typedef {object} SharedState
 * @property {SamplingAddon} [samplingAddon]
 * @property {AsyncLocalStorage<Labels>} [labelStorage]
 * @property {boolean} [isRegistered]
 */

/** @returns {SharedState} */
function getSharedState() {
  const registry = /** @type {Record<symbol, () => SharedState>} */ (
    /** @type {unknown} */ (process)
  );
  const state = {};
  // A closure, because Jest gives each test file a deep copy of `process`.
  return (registry[Symbol.for('stackpipe.2')] ??= () => state)();
}

const sharedState = getSharedState();

/** @param {string} name @param {string} [abi] */
const getPrebuiltPath = (name, abi = '') =>
  path.join(__dirname, '../prebuilds', process.arch, `${name}${abi}.node`);

const PREBUILT_SAMPLING_PATH = getPrebuiltPath('sampling-', process.versions.modules);

/** @param {string} file @param {[flags?: number]} flags */
function openAddon(file, ...flags) {
  const addon = {exports: /** @type {unknown} */ ({})};
  process.dlopen(addon, file, ...flags);
  return addon.exports;
}

/** @template T @param {string} name @param {() => T} load */
function loadOrExplain(name, load) {
  checkPlatform();
  try {
    return load();
  } catch (cause) {
    const isMusl =
      !process.permission && readFileSync('/proc/self/maps', 'utf8').includes('/ld-musl-');
    const reason = isMusl
      ? 'musl (Alpine) is not supported, only glibc'
      : /** @type {Error} */ (cause).message;
    throw new Error(`stackpipe: cannot load the ${name} add-on: ${reason}`, {cause});
  }
}

/** Tells the add-on which entry of Node's context frames holds the labels, once both exist. */
function connectLabelStorage() {
  const {samplingAddon, labelStorage} = sharedState;
  if (samplingAddon) labelStorage?.run({}, samplingAddon.setLabelStorage, labelStorage);
}

function loadSamplingAddon() {
  const file = existsSync(PREBUILT_SAMPLING_PATH)
    ? PREBUILT_SAMPLING_PATH
    : require('./compile').compileIntoCache();
  const addon = /** @type {SamplingAddon} */ (openAddon(file));
  sharedState.samplingAddon = addon;
  connectLabelStorage();
  subscribe('process.execve', () => {
    addon.prepareForExec();
    process.nextTick(addon.resumeAfterFailedExec);
  });
  return addon;
}

function loadNormalizingAddon() {
  // Node exports another version of simdjson. With RTLD_DEEPBIND, ours takes precedence in the one
  // library that uses it. The add-on is loaded normally, so that it uses the process's malloc().
  const {RTLD_NOW, RTLD_DEEPBIND} = require('node:os').constants.dlopen;
  openAddon(getPrebuiltPath('json-index'), RTLD_NOW | RTLD_DEEPBIND);
  return /** @type {NormalizingAddon} */ (openAddon(getPrebuiltPath('normalizing')));
}

/** @returns {SamplingAddon} */
const getSamplingAddon = () =>
  sharedState.samplingAddon ?? loadOrExplain('sampling', loadSamplingAddon);

/** @type {NormalizingAddon | undefined} */
let normalizingAddon;
const getNormalizingAddon = () =>
  (normalizingAddon ??= loadOrExplain('normalizing', loadNormalizingAddon));

module.exports = {
  PREBUILT_SAMPLING_PATH,
  connectLabelStorage,
  getNormalizingAddon,
  getSamplingAddon,
  sharedState,
};
