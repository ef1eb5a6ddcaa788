// Builds and runs bench/libdatadog, whose main.rs describes the input that this writes.
import path from 'node:path';
import {build} from '../../tests/support/cli.js';
import {getScriptPath} from '../support/bench.js';
import {readJson} from '../support/inputs.js';

/** Assigns indices to distinct lines, in order of first use. */
class LineTable extends Map {
  /** @param {string} line @returns {number} */
  intern(line) {
    return this.get(line) ?? this.set(line, this.size).size - 1;
  }
}

/** @param {any} tables the output of the JSON encoder */
function formatInput({sampleTypes, frames, stacks, samples}) {
  const [strings, labels, labelSets] = [new LineTable(), new LineTable(), new LineTable()];
  /** @param {string} text */
  const internString = text => strings.intern(`t ${text.replaceAll('\n', ' ')}`);
  /** @param {{key: string, text?: string, number?: number}} label */
  const internLabel = ({key, text, number}) =>
    labels.intern(
      `l ${internString(key)} ${text === undefined ? `0 ${number}` : `1 ${internString(text)}`}`,
    );
  /** @type {(id: number) => number[]} */
  const listFrames = id =>
    id ? [stacks[id - 1].frame - 1, ...listFrames(stacks[id - 1].parent)] : [];

  const lines = [`v ${sampleTypes.length}`];
  for (const {name, file, line} of frames)
    lines.push(`f ${internString(name)} ${internString(file)} ${line}`);
  for (const sample of samples) {
    const labelSet = labelSets.intern(`g ${(sample.labels ?? []).map(internLabel).join(' ')}`);
    lines.push(`s ${[labelSet, ...sample.values, ...listFrames(sample.stack)].join(' ')}`);
  }
  return [...lines, ...strings.keys(), ...labels.keys(), ...labelSets.keys()].join('\n');
}

/**
 * Returns the CPU milliseconds of each round.
 * @param {import('../support/bench.js').Bench} bench
 * @param {string} profile
 * @param {number} roundCount
 * @returns {number[]}
 */
export function measureLibdatadog(bench, profile, roundCount) {
  const target = path.join(build, 'libdatadog');
  const manifest = getScriptPath('libdatadog/Cargo.toml');
  bench.execChecked(
    'cargo',
    ['build', '--release', '--manifest-path', manifest, '--target-dir', target],
    {timeout: 0},
  );
  bench.run('convert', profile, '-o', 'tables.json');
  const input = bench.write('samples', formatInput(readJson(bench.path('tables.json'))));
  return bench.execJson(path.join(target, 'release/libdatadog-peer'), [input, roundCount]).all;
}
