// Runs native samplers and measures their own CPU time, without that of the program they sample.
import fs from 'node:fs';
import path from 'node:path';
import {root} from '../../tests/support/cli.js';

export const SAMPLY = path.join(root, 'build/toolchain/samply/bin/samply');

// Real programs with deep stacks. Python has DWARF; GCC's compiler has only dynamic symbols.
export const PROGRAMS = {
  Python: [
    path.join(root, 'build/venv/bin/python'),
    '-c',
    `import ast, time
source = open(ast.__file__).read()
while time.process_time() < 3: compile(ast.parse(ast.unparse(ast.parse(source))), "", "exec")`,
  ],
  GCC: [
    ...['c++', '-std=c++23', '-O2', '-S', '-o', '/dev/null'],
    path.join(import.meta.dirname, '../workloads/regex.cpp'),
  ],
};

// The command that runs `command` and writes its CPU time, with its children's, to `file`.
export const withCpuTime = (file, command) => [
  ...['bash', '-c', '"$@" >/dev/null && times >"$0"', file],
  ...command,
];

export function readCpuMillis(file) {
  const times = [...fs.readFileSync(file, 'utf8').matchAll(/(\d+)m([\d.]+)s/g)];
  return times.reduce((sum, [, minutes, seconds]) => sum + minutes * 60e3 + seconds * 1e3, 0);
}

export function measureCpuMillis(bench, command) {
  const [shell, ...args] = withCpuTime(bench.path('total.cpu'), command);
  // perf copies binaries to ~/.debug, and would ask a debuginfod server for symbols.
  const env = {HOME: bench.dir, DEBUGINFOD_URLS: ''};
  bench.execChecked(shell, args, {env});
  return readCpuMillis(bench.path('total.cpu'));
}
