import assert from 'node:assert/strict';
import path from 'node:path';
import test from 'node:test';
import {Sandbox, TIME} from '../support/cli.js';
import {decodePprof, sumValues} from '../support/decode.js';
import {getCorpusPath, listCorpusFiles, readDecompressed} from './corpus.js';

for (const file of listCorpusFiles('corpus/v8').filter(name => name.includes('.raw.'))) {
  test(path.basename(file), t => {
    const box = new Sandbox(t);
    const dumpStacks = (...args) => box.execChecked(getCorpusPath('tools/stacks'), args).stdout;
    box.execChecked(getCorpusPath('tools/reference'), [file, '-o', 'expected.pb']);
    box.run('convert', file, '--time', TIME, '--pprof-dialect', 'datadog', '-o', 'datadog.pb');
    box.run('convert', file, '--time', TIME, '-o', 'standard.pb.gz', '-o', 'plain.otlp');
    box.run('convert', file, '--time', TIME, '--sample-per-context', '-o', 'timeline.otlp');
    assert.ok(box.read('expected.pb').equals(box.read('datadog.pb')));
    const expected = dumpStacks('expected.pb');
    assert.ok(
      expected &&
        expected === dumpStacks('standard.pb.gz') &&
        expected === dumpStacks('plain.otlp'),
    );
    assert.ok(
      dumpStacks('expected.pb', '--no-labels') === dumpStacks('timeline.otlp', '--no-labels'),
    );
    assert.equal(box.execChecked('go', ['tool', 'pprof', '-top', 'standard.pb.gz']).stderr, '');
  });
}

const listDescendants = tree =>
  (tree.children ?? []).flatMap(child => [child, ...listDescendants(child)]);
const sumField = (nodes, field) => nodes.reduce((all, each) => all + Number(each[field] ?? 0), 0);

function getExpectedHits({nodes, head, samples}) {
  const frames = head
    ? listDescendants(head)
    : nodes.filter(each => each.callFrame.functionName !== '(root)');
  const ids = new Set(frames.map(each => Number(each.id)));
  return samples?.length
    ? samples.filter(id => ids.has(Number(id))).length
    : sumField(frames, 'hitCount');
}

for (const file of ['corpus/v8', 'corpus/public/cpuprofile', 'corpus/public/heapprofile']
  .flatMap(listCorpusFiles)
  .filter(name => !name.includes('.raw.'))) {
  test(path.basename(file), t => {
    const box = new Sandbox(t);
    box.run('convert', file, '--keep-idle', '-o', 'out.pb');
    const [profile, json] = [decodePprof(box.read('out.pb')), JSON.parse(readDecompressed(file))];
    if (file.includes('.heapprofile'))
      assert.equal(
        sumValues(profile, 'inuse_space'),
        sumField(listDescendants(json.head), 'selfSize'),
      );
    else assert.equal(sumValues(profile, 'sample'), getExpectedHits(json));
  });
}
