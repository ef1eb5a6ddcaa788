// record.js KIND FILE writes a raw profile of a workload.
import {execFile} from 'node:child_process';
import fs from 'node:fs';
import {promisify} from 'node:util';
import {captureHeap, captureTime} from '../../tests/support/capture.js';
import {countNodes} from '../support/inputs.js';
import {compile} from './compiler.js';
import {formatSources} from './formatter.js';
import {startServer} from './server.js';

// Machines differ, so the sampling interval is searched for that gives about this many nodes.
async function recordNodeCount(targetCount, interval, capture) {
  for (let tries = 0; tries < 12 && interval >= 20; tries++) {
    const raw = await capture(Math.ceil(interval));
    const ratio = countNodes(raw.topDownRoot ?? raw) / targetCount;
    if (Math.abs(ratio - 1) < (targetCount > 100_000 ? 0.2 : 0.08)) return raw;
    interval *= ratio ** 1.2;
  }
  throw new Error(`no interval gives ${targetCount} nodes`);
}

async function serveLoad(setLabels) {
  const server = await startServer((labels, work) => {
    setLabels(labels);
    work();
  });
  await promisify(execFile)('wrk', [
    '-t1',
    '-c20',
    '-d6s',
    `http://127.0.0.1:${server.address().port}/`,
  ]);
  server.close();
}

const createTimeRecorder = (nodes, work, first) => () =>
  recordNodeCount(nodes, first, intervalMicros => captureTime(() => work(), {intervalMicros}));
const createHeapRecorder = (nodes, work, first) => () =>
  recordNodeCount(nodes, first, interval => captureHeap(work, interval));

const recorders = {
  time: createTimeRecorder(50_000, compile, 1000),
  heap: createHeapRecorder(25_000, compile, 8192),
  labelled: () => captureTime(serveLoad, {withContexts: true}),
  'unseen-time': createTimeRecorder(50_000, () => formatSources(1), 500),
  'unseen-time-large': createTimeRecorder(500_000, () => formatSources(3), 250),
  'unseen-heap': createHeapRecorder(25_000, () => formatSources(1), 200_000),
  'unseen-heap-large': createHeapRecorder(250_000, () => formatSources(2), 16_384),
};
fs.writeFileSync(process.argv[3], JSON.stringify(await recorders[process.argv[2]]()));
