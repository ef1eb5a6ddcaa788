// Workers that end in every way, under load and beside an inspector, and a child process.
const {execFileSync} = require('node:child_process');
const {Session} = require('node:inspector');
const {Worker, isMainThread, parentPort, workerData} = require('node:worker_threads');
const {spin} = require('./work.cjs');

function inWorker() {
  spin(150);
  parentPort.postMessage('working');
  if (workerData === 'exit') process.exit();
  if (workerData === 'throw') throw new Error('on purpose');
  if (workerData !== 'return') spin(Infinity);
}

function startWorker(exitMode) {
  const worker = new Worker(__filename, {workerData: exitMode}).on('error', () => {});
  worker.on('message', () => exitMode === 'terminate' && worker.terminate());
  return new Promise(resolve => worker.on(exitMode === 'stay' ? 'message' : 'exit', resolve));
}

async function main() {
  const inspector = new Session();
  inspector.connect();
  inspector.post('Profiler.enable');
  for (let round = 0; round < 3; round++) {
    inspector.post('Profiler.start');
    await Promise.all(['return', 'exit', 'throw', 'terminate'].map(startWorker));
    inspector.post('Profiler.stop');
  }
  execFileSync(
    process.execPath,
    ['-e', `(function inChild() { require('./work.cjs').spin(150); })()`],
    {cwd: __dirname},
  );
  await startWorker('stay');
  process.exit(7);
}

if (isMainThread) main();
else inWorker();
