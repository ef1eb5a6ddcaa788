// The original names of functions that real minifiers have renamed.
import assert from 'node:assert/strict';
import test from 'node:test';
import esbuild from 'esbuild';
import {minify} from 'terser';
import {createNodeHost, readRunOutput} from '../support/node.js';

// Each function that calls `spin` has the name that the comment on its line gives, or none.
const SOURCE = `const spin: (millis: number) => number = require('./work.cjs').spin;
function declared<T>(a: T) { return spin(25) + 1; } // declared
async function declaredAsync() { return spin(25) + 2; } // declaredAsync
const /* é😀 */ twoParameters = (a: number, b = (1)) => spin(25) + a + b; // twoParameters
const noParameters = () => spin(25) + 3; // noParameters
const oneParameter = (a: number): number => spin(25) + a; // oneParameter
const bareParameter = a => spin(25) - a; // bareParameter
const asyncArrow = async (a, b) => spin(25) + a * b; // asyncArrow
const annotated: (a: {b: number}, c: Map<string, 1>) => number = (a, c) => spin(25) * 2; // annotated
const generic = <T,>(a: T, b: T) => spin(25) * 3; // generic
const expression = function (a) { return spin(25) * 4; }; // expression
class Inventory {
  static create() { return {}; }
  constructor() { spin(25); } // Inventory
  #count(a) { return spin(25) * 5; } // #count
  check = (a, b) => spin(25) * this.#count(a); // check
}
const handlers = {onOrder: (a, b) => spin(25) * 6}; // onOrder
globalThis.all = [declared, declaredAsync, twoParameters, noParameters, oneParameter, bareParameter];
globalThis.all.push(asyncArrow, annotated, generic, expression, handlers.onOrder, new Inventory().check);
globalThis.again = [declared, twoParameters, oneParameter, annotated, expression, Inventory];
globalThis.all.forEach((each, index) => spin(25) + each(index)); //
`;

const MINIFIERS = {
  esbuild: host =>
    esbuild.build({
      entryPoints: [host.path('app.ts')],
      outfile: host.path('app.min.js'),
      format: 'iife',
      minify: true,
      sourcemap: true,
    }),
  async terser(host) {
    const compiled = await esbuild.transform(SOURCE, {
      loader: 'ts',
      sourcefile: 'app.ts',
      sourcemap: true,
    });
    const {code, map} = await minify(compiled.code, {
      toplevel: true,
      sourceMap: {content: compiled.map, includeSources: true},
    });
    host.write('app.min.js', code);
    host.write('app.min.js.map', map);
  },
};

for (const [minifier, buildProject] of Object.entries(MINIFIERS)) {
  test(`functions that ${minifier} minified get their original names`, async t => {
    const host = createNodeHost(t);
    const file = host.write('app.ts', SOURCE);
    await buildProject(host);
    host.write('work.cjs', `${host.read('work.cjs')}module.exports = {spin: () => spin(60)};`);
    host.run('run', '--interval', '200us', '--', process.execPath, '--max-opt=0', 'app.min.js');

    const actual = {};
    for (const {stack} of readRunOutput(host).samples.filter(
      ({stack}) => stack[0].name === 'spin',
    )) {
      const {name, line} = stack.find(frame => frame.file === file);
      actual[line] = name.replace(/^\(anonymous.*/, '');
    }
    const expected = SOURCE.split('\n').flatMap((text, index) =>
      text.includes(' //') ? [[index + 1, text.split(' //')[1].trim()]] : [],
    );
    assert.deepEqual(actual, Object.fromEntries(expected));
  });
}
