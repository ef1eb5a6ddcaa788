// How the CPU time of `diff` grows with the number of functions, when all their lines have moved.
import {binary, createSeededRandom} from '../../tests/support/cli.js';
import {range} from '../../tests/support/daemon.js';
import {createNode, createTimeProfile} from '../../tests/support/trees.js';

/** @typedef {(index: number) => object} FunctionFactory */

const random = createSeededRandom(1);
const COLUMNS = range(200_000).map(() => 1 + random.below(40));

/** @type {[string, FunctionFactory][]} */
const SHAPES = [
  ['named functions', index => ({name: `f${index}`})],
  ['anonymous functions of one file', index => ({columnNumber: COLUMNS[index]})],
  ['anonymous functions of one file, all in one column', () => ({})],
  ['anonymous functions, 2,000 to a file', index => ({scriptName: `/${Math.floor(index / 2000)}`})],
];

/**
 * @param {import('../support/bench.js').Bench} bench
 * @param {FunctionFactory} getFields
 * @param {number} functionCount
 */
function createCommand(bench, getFields, functionCount) {
  const [base, moved] = [1, 6].map(firstLine => {
    const functions = range(functionCount).map(index =>
      createNode('', {
        lineNumber: firstLine + 10 * index,
        hitCount: 1 + (index % 7),
        ...getFields(index),
      }),
    );
    const profile = createTimeProfile([]);
    profile.topDownRoot.children = functions;
    const name = `${functionCount}-${firstLine}.pb`;
    bench.run('convert', bench.write('raw.json', profile), '-o', name);
    return name;
  });
  return [binary, 'diff', '--quiet', base, '--against', moved];
}

/** @param {import('../support/bench.js').Bench} bench */
export default function run(bench) {
  for (const [shape, getFields] of SHAPES) {
    const commands = [200_000, 20_000].map(count => createCommand(bench, getFields, count));
    const [large, small] = bench.measureCommands(commands, 3);
    bench.addRatioRow(`CPU time for 200,000 ${shape}, against 20,000`, large.cpu, small.cpu, 15);
  }
}
