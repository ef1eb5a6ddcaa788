// Checks the layout rules that the build does not enforce.
import assert from 'node:assert/strict';
import {existsSync, globSync, readFileSync} from 'node:fs';
import path from 'node:path';
import {test} from 'node:test';

const root = path.join(import.meta.dirname, '..');
const STAGES = ['producer', 'normalizer', 'encoders'];
const readSource = file => readFileSync(path.join(root, file), 'utf8');
const getDirectory = file => file.split('/')[0];

/** A source file and its header are one module. */
const getModule = file => file.replace(/\.\w+$/, '');

const productDirectories = [
  'include',
  ...globSync('*/CMakeLists.txt', {cwd: root}).map(getDirectory),
].filter(directory => !['tests', 'bench', 'packaging'].includes(directory));

const sources = globSync(`{${productDirectories}}/**/*.{c,h,cpp,js,cjs,mjs,html}`, {
  cwd: root,
  exclude: ['**/node_modules/**', '**/build/**'],
});

/** Maps each module to the other modules that it includes. */
function buildIncludeGraph() {
  const graph = new Map(sources.map(file => [getModule(file), new Set()]));
  for (const file of sources) {
    for (const [, name] of readSource(file).matchAll(/^#include "(.+)"/gm)) {
      const header = [path.join(path.dirname(file), name), name].find(candidate =>
        existsSync(path.join(root, candidate)),
      );
      if (header && getModule(header) !== getModule(file))
        graph.get(getModule(file)).add(getModule(header));
    }
  }
  return graph;
}

/** Returns one cycle for each back edge of a depth-first search. */
function findCycles(graph) {
  const cycles = [];
  const visited = new Set();
  function visitModule(module, ancestors) {
    if (ancestors.includes(module))
      cycles.push([...ancestors.slice(ancestors.indexOf(module)), module].join(' -> '));
    if (visited.has(module)) return;
    visited.add(module);
    for (const included of graph.get(module) ?? []) visitModule(included, [...ancestors, module]);
  }
  for (const module of graph.keys()) visitModule(module, []);
  return cycles;
}

test('no modules include one another in a cycle', () => {
  const example = new Map(Object.entries({a: ['b', 'c'], b: ['c'], c: ['b']}));
  assert.deepEqual(findCycles(example), ['b -> c -> b']);
  const graph = buildIncludeGraph();
  assert.ok(graph.get('shm/parts').has('shm/ring'));
  assert.deepEqual(findCycles(graph), []);
});

test('the three stages never include one another', () => {
  const violations = [...buildIncludeGraph()].flatMap(([module, includes]) =>
    [...includes]
      .filter(included => getDirectory(included) !== getDirectory(module))
      .filter(included => [module, included].every(name => STAGES.includes(getDirectory(name))))
      .map(included => `${module} -> ${included}`),
  );
  assert.deepEqual(violations, []);
});

test("no directory holds more than a fifth of the product's source", t => {
  const countLines = files =>
    files.reduce((sum, file) => sum + readSource(file).split('\n').length, 0);
  const totalLineCount = countLines(sources);
  const shares = Object.entries(Object.groupBy(sources, getDirectory)).map(([directory, files]) => [
    directory,
    countLines(files) / totalLineCount,
  ]);
  t.diagnostic(shares.map(([name, share]) => `${name} ${(100 * share).toFixed(1)}%`).join(', '));
  assert.deepEqual(
    shares.filter(([, share]) => share > 1 / 5),
    [],
  );
});
