// Recording small workloads with real profilers.
//
// Each workload calls `parse` and then `render`, `iterations` times. The two run the same loop, for
// `parse` and `render` units of work, and one unit takes on the order of a millisecond. Each
// recorder takes a Sandbox, the name of its output and those options, and returns the output's path.
import {spawnSync} from 'node:child_process';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import {root} from './cli.js';

const getWorkloadPath = name => path.join(root, 'tests/support/workloads', name);
const PYTHON_BIN = path.join(root, 'build/venv/bin');
const ASYNC_PROFILER = path.join(
  root,
  `build/async-profiler/linux-${os.arch()}/libasyncProfiler.so`,
);

function getWorkloadArguments({iterations = 100, parse = 3, render = 1}, stepsPerUnit = 500_000) {
  return [iterations, Math.round(parse * stepsPerUnit), Math.round(render * stepsPerUnit)];
}

// For a test's `skip` option: why perf cannot sample here, or false.
export function getPerfSkipReason() {
  const {status, stderr, error} = spawnSync('perf', ['stat', '-e', 'cpu-clock:u', 'true']);
  if (error) throw error;
  return status !== 0 && `perf_event_open is denied: ${stderr}`;
}

export const getNodeCommand = (options, ...flags) => [
  process.execPath,
  ...flags,
  getWorkloadPath('workload.js'),
  ...getWorkloadArguments(options),
];

export const getPythonCommand = (options, ...flags) => [
  path.join(PYTHON_BIN, 'python'),
  ...flags,
  getWorkloadPath('workload.py'),
  ...getWorkloadArguments(options, 10_000),
];

// Writes a .cpuprofile.
export function recordNode(box, name, options = {}) {
  const flags = ['--cpu-prof', `--cpu-prof-name=${name}`, '--no-turbo-inlining'];
  const [command, ...args] = getNodeCommand(options, ...flags, '--no-maglev-inlining');
  box.execChecked(command, args);
  return box.path(name);
}

// Writes the pprof of `go test -bench`. `benchtime`, such as '1s', replaces the iteration count.
export function recordGo(box, name, options = {}) {
  const program = box.path('workload.test');
  if (!fs.existsSync(program))
    box.execChecked('go', ['-C', getWorkloadPath('go'), 'test', '-c', '-o', program]);
  const [iterations, parseSteps, renderSteps] = getWorkloadArguments(options);
  box.execChecked(program, [
    '-test.bench=.',
    `-test.benchtime=${options.benchtime ?? `${iterations}x`}`,
    `-test.cpuprofile=${box.path(name)}`,
    `-parse-steps=${parseSteps}`,
    `-render-steps=${renderSteps}`,
  ]);
  return box.path(name);
}

// Writes py-spy's folded stacks, or its `format`. `flags` are py-spy's.
export function recordPython(box, name, {format = 'raw', flags = [], ...options} = {}) {
  const {stdout, stderr} = box.exec(path.join(PYTHON_BIN, 'py-spy'), [
    ...['record', '--format', format, '--rate', 250, '--output', box.path(name), ...flags],
    ...['--', ...getPythonCommand(options)],
  ]);
  // The exit status is no guide: py-spy fails if it reaps its child twice, after writing.
  if (!/Wrote .* Samples: \d+/.test(stdout)) throw new Error(`py-spy failed: ${stdout}${stderr}`);
  return box.path(name);
}

// The JVM flag that starts async-profiler with `options`.
export const getAgentFlag = options => `-agentpath:${ASYNC_PROFILER}=start,${options}`;

// Runs workloads/Contention.java for a second. `recorderFlag` starts a profiler in its JVM.
export function recordContention(box, recorderFlag, ...args) {
  box.execChecked('javac', ['-d', box.dir, getWorkloadPath('Contention.java')]);
  const flags = [recorderFlag, '-XX:+UseSerialGC', '-cp', box.dir];
  box.execChecked('java', [...flags, 'Contention', 1000, ...args]);
}

// Writes async-profiler's folded stacks, or the output that its agent options in `flags` select.
// `dumps` maps the names of further outputs of the same recording to their options.
export function recordJava(box, name, {flags = ['collapsed', 'ann'], dumps = {}, ...options} = {}) {
  const classPath = `${box.dir}:${path.join(root, 'build/async-profiler')}`;
  if (!fs.existsSync(box.path('Workload.class')))
    box.execChecked('javac', ['-cp', classPath, '-d', box.dir, getWorkloadPath('Workload.java')]);
  const agent = ['event=itimer', 'interval=4ms', ...flags, `file=${box.path(name)}`];
  box.execChecked('java', [
    getAgentFlag(agent.join(',')),
    ...['-XX:+UseSerialGC', '-cp', classPath, 'Workload', ...getWorkloadArguments(options)],
    ...Object.entries(dumps).map(([file, format]) => `dump,${format},file=${box.path(file)}`),
  ]);
  return box.path(name);
}

function buildNativeCommand(box, options) {
  const program = box.path('workload');
  if (!fs.existsSync(program)) {
    const flags = ['-std=c23', '-O1', '-g', '-fno-omit-frame-pointer'];
    box.execChecked('cc', [...flags, '-o', program, getWorkloadPath('workload.c')]);
  }
  return [program, ...getWorkloadArguments(options)];
}

// Writes the perf.data of `command`, which is the C workload by default. `flags` are perf record's.
export function recordPerfData(
  box,
  name,
  {flags = ['-g'], event = 'cpu-clock:u', command, ...options} = {},
) {
  box.execChecked('perf', [
    ...['record', '--quiet', '--no-buildid', '--no-bpf-event', '-e', event, '-F', 997],
    ...['-o', box.path(name), ...flags, '--', ...(command ?? buildNativeCommand(box, options))],
  ]);
  return box.path(name);
}

// Writes the `perf script` text of the C workload.
export function recordNative(box, name, options = {}) {
  const data = recordPerfData(box, `${name}.data`, options);
  const {stdout} = box.execChecked('perf', ['script', '-i', data]);
  fs.rmSync(data);
  return box.write(name, stdout);
}
