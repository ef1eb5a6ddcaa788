import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import test from 'node:test';
import {Sandbox} from '../support/cli.js';
import {mapPositions} from '../support/maps.js';
import {getCorpusPath, listCorpusFiles} from './corpus.js';

const readSuiteFile = name =>
  fs.readFileSync(getCorpusPath(`corpus/public/sourcemap/tc39/${name}`));
// These are wrong only where stackpipe does not look. docs/source-maps.md lists them.
const LENIENT =
  /^(sourcesContentNot|fileNotAString|ignoreList|indexMapFileWrongType|invalidMappingSegmentWithZeroFields)/;

for (const {name, sourceMapFile, sourceMapIsValid, testActions = []} of JSON.parse(
  readSuiteFile('source-map-spec-tests.json'),
).tests) {
  test(`ECMA-426: ${name}`, t => {
    const box = new Sandbox(t);
    const checks = testActions.filter(action => action.actionType === 'checkMapping');
    const positions = [
      ...checks.map(check => [check.generatedLine + 1, check.generatedColumn + 1]),
      [1, 1],
    ];
    const {verdict, frames} = mapPositions(
      box,
      readSuiteFile(`resources/${sourceMapFile}`),
      positions,
    );
    assert.equal(verdict, sourceMapIsValid || LENIENT.test(name) ? 'mapped' : 'invalid');
    checks.forEach(({originalSource, originalLine, originalColumn, mappedName}, i) => {
      const mapped = originalSource && [
        mappedName ?? 'own',
        box.path(originalSource),
        originalLine + 1,
        originalColumn + 1,
      ];
      assert.deepEqual(frames[i], mapped ?? ['own', box.path('app.js'), ...positions[i]]);
    });
  });
}

for (const file of listCorpusFiles('corpus/public/sourcemap')) {
  test(path.basename(file), t =>
    assert.equal(mapPositions(new Sandbox(t), fs.readFileSync(file), [[1, 1]]).verdict, 'mapped'),
  );
}
