import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import test from 'node:test';
import {Sandbox} from '../support/cli.js';
import {decodePprof, sumByStack} from '../support/decode.js';
import {getCorpusPath, listCorpusFiles, readDecompressed} from './corpus.js';

const testEachFile = (directory, body) =>
  listCorpusFiles(`corpus/public/${directory}`).forEach(file =>
    test(path.basename(file), t => body(new Sandbox(t), file)),
  );

// Maps each depth to the sum of the stacks that have it, because tools format names differently.
function sumByDepth(folded) {
  const sums = {};
  for (const [, stack, count] of folded.matchAll(/^(.*) (\d+)\r?$/gm)) {
    const depth = stack.split(';').filter(name => name.trim()).length;
    sums[depth] = (sums[depth] ?? 0) + Number(count);
  }
  return sums;
}
const convertToFolded = (box, file) =>
  box.run('convert', file, '--format', 'folded', '-o', '-').stdout;

testEachFile('pprof', (box, file) => {
  if (/^(\0|heap)/.test(readDecompressed(file).toString('latin1', 0, 4)))
    return void box.expectFailure(1, /legacy pprof/, 'convert', file, '-o', 'out.pb');
  box.run('convert', file, '-o', 'between.otlp');
  box.execChecked(getCorpusPath('tools/stacks'), ['between.otlp']);
  box.run('convert', 'between.otlp', '-o', 'back.pb');
  assert.deepEqual(sumByStack(decodePprof(box.read('back.pb'))), sumByStack(decodePprof(file)));
});

testEachFile('folded', (box, file) => {
  const bytes = readDecompressed(file);
  const text = new TextDecoder({0xff: 'utf-16le', 0xfe: 'utf-16be'}[bytes[0]]).decode(bytes);
  assert.deepEqual(sumByDepth(convertToFolded(box, file)), sumByDepth(text));
});

testEachFile('perf-script', (box, file) => {
  const expected = getCorpusPath(
    `corpus/public/perf-script/expected/${path.basename(file, '.txt')}-collapsed-all.txt`,
  );
  const actual = sumByDepth(convertToFolded(box, file));
  if (fs.existsSync(expected)) {
    // FlameGraph loses a last sample that no blank line follows.
    const ended = box.write(
      'ended.txt',
      readDecompressed(file).subarray(0, readDecompressed(file).lastIndexOf('\n\n') + 2),
    );
    return assert.deepEqual(
      sumByDepth(convertToFolded(box, ended)),
      sumByDepth(fs.readFileSync(expected, 'utf8')),
    );
  }
  const headers = [
    ...readDecompressed(file)
      .toString()
      .matchAll(/^\S.*\d:\s+(\d*)\s*(\S+):\s*$/gm),
  ];
  assert.equal(
    Object.values(actual).reduce((a, b) => a + b),
    // Folded stacks show the first event.
    headers
      .filter(header => header[2] === headers[0][2])
      .reduce((sum, [, period]) => sum + Number(period || 1), 0),
  );
});
