// Running the built programs, in directories that go away with the test.
import assert from 'node:assert/strict';
import {spawn, spawnSync} from 'node:child_process';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import {setTimeout as sleep} from 'node:timers/promises';
import {fileURLToPath} from 'node:url';

export const root = fileURLToPath(new URL('../..', import.meta.url));
export const build = path.resolve(root, process.env.STACKPIPE_BUILD ?? 'build');
export const binary = path.resolve(build, process.env.STACKPIPE_BINARY ?? 'stackpipe');
export const getFixturePath = name => path.join(build, 'tests', name);
export const isSanitized = /^STACKPIPE_SANITIZE:STRING=./m.test(
  fs.readFileSync(path.join(build, 'CMakeCache.txt'), 'utf8'),
);
// A sanitizer or an emulator needs far more address space than the program does.
export const canCapMemory = !isSanitized && !process.env.STACKPIPE_BINARY;
export const TIME = '1800000000000000000';

const cleanups = new WeakMap();

// Runs after the test, latest first, so that processes end before their directory goes.
export function defer(t, cleanup) {
  if (!cleanups.has(t)) {
    cleanups.set(t, []);
    t.after(async () => {
      for (const each of cleanups.get(t).reverse()) await each();
    });
  }
  cleanups.get(t).push(cleanup);
}

export class Sandbox {
  constructor(t, parent = os.tmpdir()) {
    this.t = t;
    this.dir = fs.realpathSync(fs.mkdtempSync(path.join(parent, 'stackpipe-')));
    defer(t, () => fs.rmSync(this.dir, {recursive: true, force: true, maxRetries: 5}));
  }

  path(name) {
    return path.resolve(this.dir, name);
  }

  write(name, content) {
    fs.mkdirSync(path.dirname(this.path(name)), {recursive: true});
    const isBytes = typeof content === 'string' || content instanceof Uint8Array;
    fs.writeFileSync(this.path(name), isBytes ? content : JSON.stringify(content));
    return this.path(name);
  }

  read(name, encoding) {
    return fs.readFileSync(this.path(name), encoding);
  }

  // The files at any depth, relative to `name`.
  list(name = '.') {
    if (!fs.existsSync(this.path(name))) return [];
    return fs
      .readdirSync(this.path(name), {withFileTypes: true})
      .flatMap(entry => {
        if (entry.isDirectory())
          return this.list(path.join(name, entry.name)).map(file => `${entry.name}/${file}`);
        const isDaemonState = entry.name === '.lock' || entry.name === '.clock';
        return entry.isFile() && !isDaemonState ? [entry.name] : [];
      })
      .sort();
  }

  exec(command, args, {env, ...options} = {}) {
    return spawnSync(command, args.map(String), {
      cwd: this.dir,
      encoding: 'utf8',
      maxBuffer: 1 << 30,
      timeout: 120_000,
      env: {...process.env, ...env},
      ...options,
    });
  }

  execChecked(command, args, options) {
    const result = this.exec(command, args, options);
    assert.equal(
      result.status,
      0,
      `${command} ${args.join(' ')}\n${result.stderr}${result.error ?? ''}`,
    );
    return result;
  }

  run(...args) {
    return this.execChecked(binary, args);
  }

  // Runs stackpipe, which must fail with this status and message.
  expectFailure(status, message, ...args) {
    const result = this.exec(binary, args);
    assert.match(result.stderr, message);
    assert.equal(result.status, status);
    return result;
  }

  // Starts a process that is killed when the test ends. `child.log` gathers its stderr.
  start(command, args, {env, ...options} = {}) {
    const child = spawn(command, args.map(String), {
      cwd: this.dir,
      env: {...process.env, ...env},
      ...options,
    });
    child.log = '';
    child.stderr.on('data', data => (child.log += data));
    child.stdin.on('error', () => {});
    child.ended = new Promise(resolve =>
      child.on('close', (status, signal) => resolve(signal ?? status)),
    );
    defer(this.t, () => {
      child.kill('SIGKILL');
      return child.ended;
    });
    return child;
  }

  // The environment that makes one step of one process go wrong. See faults.c.
  injectFault(kind, name, step) {
    const flag = this.path(`fault-${name}-${step}`);
    const env = {
      LD_PRELOAD: getFixturePath('libfaults.so'),
      ASAN_OPTIONS: 'verify_asan_link_order=0',
      FAULT_KIND: kind,
      FAULT_PROCESS: name,
      FAULT_STEP: step,
      FAULT_FLAG: flag,
    };
    return {env, happened: () => fs.existsSync(flag)};
  }
}

// Returns the first truthy result.
export async function waitUntil(check, what = check.toString()) {
  for (const deadline = Date.now() + 60_000; Date.now() < deadline; await sleep(5)) {
    const result = await check();
    if (result) return result;
  }
  assert.fail(`never happened: ${what}`);
}

function readProc(pid, name) {
  try {
    return fs.readFileSync(`/proc/${pid}/${name}`, 'utf8').trim();
  } catch {
    return '';
  }
}

// From each child's name to its pid.
export function listChildren(pid) {
  const pids = readProc(pid, `task/${pid}/children`).split(' ').filter(Boolean).map(Number);
  return new Map(pids.map(child => [readProc(child, 'comm'), child]));
}

export function isRunning(pid) {
  return /^State:\s+[^ZX]/m.test(readProc(pid, 'status').replace(/State:\s+/, 'State: '));
}

export function createSeededRandom(seed) {
  let state = Math.imul(seed + 1, 0x9e3779b1);
  const below = bound => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * bound);
  };
  return {
    below,
    pick: list => list[below(list.length)],
    times: (most, make) => Array.from({length: below(most + 1)}, make),
  };
}

// The arguments for exec() that keep a command to one core.
export function pinToOneCore(...command) {
  const [, core] = /Cpus_allowed_list:\s*(\d+)/.exec(fs.readFileSync('/proc/self/status'));
  return ['taskset', ['-c', core, ...command]];
}
