// execve.cjs COUNT replaces itself COUNT times, with an empty environment, and then with a shell.
const {Worker, isMainThread, parentPort} = require('node:worker_threads');
const {createNamedFunction, spin} = require('./work.cjs');

const generation = Number(process.argv[2]);

function replaceProcess() {
  createNamedFunction(`generation${generation}`, () => spin(100))();
  if (generation) process.execve(process.execPath, ['node', __filename, `${generation - 1}`], {});
  process.execve('/bin/sh', ['sh', '-c', 'i=0; while [ $i -lt 9999 ]; do i=$((i+1)); done']);
}

function inWorker() {
  spin(100);
  parentPort.postMessage('working');
  spin(Infinity);
}

if (!isMainThread) inWorker();
else if (generation) replaceProcess();
else new Worker(__filename).on('message', replaceProcess);
