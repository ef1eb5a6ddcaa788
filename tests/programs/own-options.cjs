// Starts workers and children whose options replace the inherited ones.
const {exec, spawn} = require('node:child_process');
const {Worker, isMainThread} = require('node:worker_threads');
const {createNamedFunction, spin} = require('./work.cjs');

const name = process.argv[2];
if (name) {
  createNamedFunction(name, () => spin(300))();
} else if (isMainThread) {
  const env = {...process.env, NODE_OPTIONS: '--no-warnings'};
  spawn(process.execPath, [__filename, 'emptyEnv'], {env: {}});
  spawn(process.execPath, [__filename, 'ownNodeOptions'], {env});
  exec(`${process.execPath} ${__filename} shell`, {env});
  spawn('/usr/bin/env', {env: {ONLY: '1'}, stdio: 'inherit'});
  new Worker(__filename, {argv: ['workerEnv'], env: {}});
  new Worker(__filename, {argv: ['workerExecArgv'], execArgv: []});
}
