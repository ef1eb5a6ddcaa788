// Loads register.js into workers and child processes whose own options would leave it out.
'use strict';
const {subscribe} = require('node:diagnostics_channel');
const {syncBuiltinESMExports} = require('node:module');
const path = require('node:path');
const workerThreads = require('node:worker_threads');

/** @import {WorkerOptions} from 'node:worker_threads' */

const REGISTER_PATH = path.join(__dirname, '../register.js');
const PRELOAD_OPTION = `--require "${REGISTER_PATH.replace(/["\\]/g, '\\$&')}"`;

/** @param {unknown} nodeOptions */
const hasPreload = nodeOptions => String(nodeOptions).includes(PRELOAD_OPTION);

/** @param {WorkerOptions | undefined} options @returns {WorkerOptions | undefined} */
function addPreloadToWorker(options) {
  const env = options?.env && typeof options.env === 'object' ? options.env : process.env;
  if (hasPreload(env.NODE_OPTIONS)) return options;
  if (Array.isArray(options?.execArgv))
    return {...options, execArgv: ['--require', REGISTER_PATH, ...options.execArgv]};
  if (env === process.env) return options; // the worker inherits this thread's options
  return {...options, env: {...env, NODE_OPTIONS: `${PRELOAD_OPTION} ${env.NODE_OPTIONS ?? ''}`}};
}

function preloadInWorkers() {
  const Worker = new Proxy(workerThreads.Worker, {
    construct: (target, [file, options, ...rest], newTarget) =>
      Reflect.construct(target, [file, addPreloadToWorker(options), ...rest], newTarget),
  });
  Object.assign(workerThreads, {Worker});
  syncBuiltinESMExports();
}

/**
 * Other programs keep an environment that was not derived from ours.
 * @param {string} file
 * @param {string[]} environment NAME=value entries, which are modified
 * @param {string[]} settings our STACKPIPE_ entries
 */
function addPreloadToEnvironment(file, environment, settings) {
  /** @param {string} name */
  const findVariable = name => environment.findIndex(entry => entry.startsWith(`${name}=`));
  const isNode = file === process.execPath || path.basename(file) === 'node';
  if (findVariable('STACKPIPE_RUN') < 0) {
    if (!isNode || findVariable('STACKPIPE_SOCKET') >= 0) return;
    environment.push(...settings.filter(entry => findVariable(entry.split('=')[0]) < 0));
  }
  const index = findVariable('NODE_OPTIONS');
  if (index < 0) environment.push(`NODE_OPTIONS=${PRELOAD_OPTION}`);
  else if (!hasPreload(environment[index]))
    environment[index] = environment[index].replace('=', () => `=${PRELOAD_OPTION} `);
}

/** Node has no such channel for synchronous spawns. `stackpipe run` names what they leave out. */
function preloadInChildProcesses() {
  const settings = Object.keys(process.env)
    .filter(name => name.startsWith('STACKPIPE_'))
    .map(name => `${name}=${process.env[name]}`);
  subscribe('tracing:child_process.spawn:start', message => {
    const {options} = /** @type {{options: {file: string, envPairs?: string[]}}} */ (message);
    if (options.envPairs) addPreloadToEnvironment(options.file, options.envPairs, settings);
  });
  subscribe('process.execve', message => {
    const {execPath, env} = /** @type {{execPath: string, env: string[]}} */ (message);
    addPreloadToEnvironment(execPath, env, settings);
  });
}

module.exports = {preloadInChildProcesses, preloadInWorkers};
