// What the tests and the benchmark of native sampling share.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import {binary, build, defer, getFixturePath, root, waitUntil} from '../../support/cli.js';
import {decodePprof} from '../../support/decode.js';
import {getPerfSkipReason} from '../../support/profilers.js';

export const NOBODY = 65534;
export const SCENARIOS = getFixturePath('scenarios');
export const getProgramPath = name => path.join(import.meta.dirname, 'programs', name);
export const getWorkloadPath = name => path.join(root, 'tests/support/workloads', name);

const CGROUP_ROOT = /^\S+ (\S+) cgroup2 rw/m.exec(fs.readFileSync('/proc/mounts', 'utf8'))?.[1];
const paranoidLevel = Number(fs.readFileSync('/proc/sys/kernel/perf_event_paranoid', 'utf8'));

// The options of a test that samples, that also needs root, and so on.
export const sampling = {skip: getPerfSkipReason()};
export const asRoot = {skip: sampling.skip || (process.getuid() !== 0 && 'needs root')};
export const asNobody = {skip: asRoot.skip || (paranoidLevel > 2 && 'users may not sample')};
export const inCgroup = {skip: asRoot.skip || (!CGROUP_ROOT && 'needs a writable cgroup2')};

export const getNames = sample => sample.stack.map(frame => frame.name);

// The number of samples that match a predicate, or that have a function on their stack.
export function countSamples(profile, filter = () => true) {
  const matches = typeof filter === 'string' ? each => getNames(each).includes(filter) : filter;
  return profile.samples.filter(matches).reduce((sum, each) => sum + Number(each.values[0]), 0);
}

// Matches the samples whose stack, joined from the root by semicolons, matches `pattern`.
export const hasStack = pattern => sample => pattern.test(getNames(sample).reverse().join(';'));

// Runs `command` under `stackpipe run`, and returns its profile, with `stdout` and `stderr`.
export function profileCommand(box, command, {flags = [], program = binary, ...options} = {}) {
  const args = ['run', ...flags, '-o', 'out.pb.gz', '--', ...command];
  const {stdout, stderr} = box.execChecked(program, args, options);
  return {...decodePprof(box.path('out.pb.gz')), stdout, stderr};
}

// Compiles scenarios.c with `flags`, and returns the path.
export function compileScenarios(box, name, ...flags) {
  const source = getProgramPath('scenarios.c');
  box.execChecked('cc', ['-std=gnu23', '-O2', '-pthread', ...flags, '-o', name, source]);
  return box.path(name);
}

// Lets any user write to the sandbox, and returns a copy of stackpipe that any user can run.
export function shareSandbox(box) {
  fs.chmodSync(box.dir, 0o777);
  fs.copyFileSync(SCENARIOS, box.path('scenarios'));
  for (const name of ['stackpipe', 'native.so', 'remove_v8_log.cjs'])
    fs.copyFileSync(path.join(build, name), box.path(name));
  return box.path('stackpipe');
}

// Starts a command that contains the scenario `wait`. resume() lets it continue to its exit.
export async function startWaiting(box, [command, ...args], options) {
  const child = box.start(command, args, options);
  child.readLine = () =>
    new Promise((resolve, reject) => {
      child.stdout.once('data', resolve);
      child.ended.then(status => reject(new Error(`exited with ${status}: ${child.log}`)));
    });
  const line = await child.readLine();
  child.scenarioPid = Number(line);
  child.resume = async () => {
    child.stdin.end('\n');
    assert.equal(await child.ended, 0, child.log);
  };
  return child;
}

// Starts `stackpipe record`, and waits until it samples. stop() ends it as Ctrl-C does.
export async function startRecorder(box, args, {wrapper = [], program = binary, ...options} = {}) {
  const [command, ...rest] = [...wrapper, program, 'record', ...args];
  const recorder = box.start(command, rest, options);
  await waitUntil(() => recorder.log.includes('recording') || recorder.exitCode !== null);
  assert.equal(recorder.exitCode, null, recorder.log);
  recorder.stop = async () => {
    recorder.kill('SIGINT');
    assert.equal(await recorder.ended, 0, recorder.log);
  };
  return recorder;
}

// Creates a cgroup for the test alone. wrap() makes a command run in it.
export function createCgroup(box, suffix = '') {
  const directory = path.join(CGROUP_ROOT, path.basename(box.dir) + suffix);
  fs.mkdirSync(directory);
  const isEmpty = () => !fs.readFileSync(path.join(directory, 'cgroup.procs')).length;
  defer(box.t, async () => {
    await waitUntil(isEmpty);
    fs.rmdirSync(directory);
  });
  const script = 'echo $$ >"$0/cgroup.procs" && exec "$@"';
  return {directory, wrap: (...command) => ['sh', '-c', script, directory, ...command]};
}
