// Builds stores file by file, and reads them back.
import assert from 'node:assert/strict';
import zlib from 'node:zlib';
import {buildPprof} from '../support/pprof_builder.js';

export const DIRECTORY = 'tenant/app/stacks';
export const START_TIME = Date.UTC(2024, 0, 2, 10);
export const HOUR = 3_600_000;
export const isSegment = name => name.endsWith('.otlp.zst');

export function formatStem(time, id) {
  const date = new Date(time).toISOString().replace(/[-:]|Z$/g, '');
  return `${date}000000Z-${id.toString(16).padStart(32, '0')}`;
}

// Stores a profile with the one sample "main;mark-MARK 1", and returns its path.
export function writeProfile(
  box,
  store,
  mark,
  {time = START_TIME + mark, id = mark, ...fields} = {},
) {
  const stem = formatStem(time, id);
  const pprof = buildPprof({
    time: BigInt(time) * 1_000_000n,
    id: id && stem.split('-')[1],
    samples: [[`main;mark-${mark}`, 1]],
    ...fields,
  });
  return box.write(`${store}/${DIRECTORY}/${stem}.pb.gz`, zlib.gzipSync(pprof));
}

export const getQueryArguments = (...inputs) => [
  'convert',
  ...inputs,
  '--format',
  'folded',
  '-o',
  '-',
];

// Returns the marks in the output of a query. Each must have been counted once.
export function parseMarks(folded) {
  const lines = folded.trim().split('\n');
  for (const line of lines) assert.match(line, /^main;mark-\d+ 1$/);
  return lines.map(line => Number(/\d+/.exec(line))).sort((a, b) => a - b);
}

export const queryMarks = (box, ...inputs) =>
  parseMarks(box.run(...getQueryArguments(...inputs)).stdout);
