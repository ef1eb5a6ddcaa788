// ./dev bench [NAME...] runs benchmarks, and ends with one table of every target.
// A NAME is a directory, such as cli, or one benchmark, such as cli/convert.
import fs from 'node:fs';
import os from 'node:os';
import {Bench, TABLE_HEADER, formatRow} from './support/bench.js';

const benchmarks = fs
  .globSync('*/*.js', {cwd: import.meta.dirname})
  .filter(file => !/^(support|workloads|peers)\//.test(file))
  .map(file => file.slice(0, -'.js'.length))
  .sort();

/** @param {string} name */
function selectBenchmarks(name) {
  const matches = benchmarks.filter(each => each === name || each.startsWith(`${name}/`));
  if (matches.length) return matches;
  console.error(`There is no benchmark named ${name}. There are: ${benchmarks.join(' ')}`);
  process.exit(2);
}

const names =
  process.argv.length > 2 ? process.argv.slice(2).flatMap(selectBenchmarks) : benchmarks;
console.log(
  `${os.cpus().length} x ${os.cpus()[0].model}, Linux ${os.release()}, Node ${process.version}`,
);
const targets = [];
for (const name of names) {
  const bench = new Bench(name);
  try {
    await (await import(`./${name}.js`)).default(bench);
  } catch (error) {
    console.error(`${name} failed:`, error);
    process.exitCode = 1;
  } finally {
    await bench.finish();
  }
  const rows = bench.rows.filter(row => row.target);
  targets.push(...rows.map(row => ({...row, work: `${name}: ${row.work}`})));
}
console.log(`\n## Targets\n\n${TABLE_HEADER}\n${targets.map(formatRow).join('\n')}`);
console.log(`\n${targets.filter(row => row.isMet).length} of ${targets.length} targets met`);
