// Real programs that spend three quarters of their work in `parse` and the rest in `render`.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import {test} from 'node:test';
import {Sandbox, root} from '../../support/cli.js';
import {recordPerfData} from '../../support/profilers.js';
import {
  countSamples,
  getNames,
  getProgramPath,
  getWorkloadPath,
  profileCommand,
  sampling,
} from './support.js';

// Long iterations, so that the sampling interval cannot alias with them.
const COMPILED_WORK = [20, 21e6, 7e6];
const JAVA_FLAGS = [
  '-XX:+UnlockDiagnosticVMOptions',
  '-XX:+DumpPerfMapAtExit',
  '-XX:+PreserveFramePointer',
  '-XX:CompileCommand=dontinline,Workload::*',
];
const THREAD_ENTRY = /^(_start|_*clone3?|thread_start|runtime\.(goexit|mstart|mcall|rt0_go))$/;

const compileWith = (compiler, source, ...flags) => {
  return box => {
    box.execChecked(compiler, [...flags, '-g', '-o', box.path('workload'), source]);
    return [box.path('workload'), ...COMPILED_WORK];
  };
};

function compileGo(box, ...flags) {
  box.execChecked('go', [
    '-C',
    getProgramPath('go'),
    'build',
    ...flags,
    '-o',
    box.path('workload'),
  ]);
  return [box.path('workload'), ...COMPILED_WORK];
}

const RUNTIMES = {
  C: {
    prepare: compileWith(
      'cc',
      getWorkloadPath('workload.c'),
      ...['-std=c23', '-O2', '-fomit-frame-pointer'],
    ),
    names: ['parse', 'render', 'mix'],
    source: getWorkloadPath('workload.c'),
  },
  'C++': {
    prepare: compileWith('c++', getProgramPath('workload.cpp'), '-O2', '-pthread'),
    names: [
      'app::Document<unsigned int>::parse',
      'app::Document<unsigned int>::render',
      'app::mix',
    ],
    source: getProgramPath('workload.cpp'),
  },
  Rust: {
    prepare: compileWith('rustc', getProgramPath('workload.rs'), '-O'),
    names: ['workload::parse', 'workload::render', 'workload::mix'],
    source: getProgramPath('workload.rs'),
  },
  Go: {
    prepare: compileGo,
    names: ['main.parse', 'main.render', 'main.mix'],
    source: getProgramPath('go/main.go'),
  },
  Java: {
    prepare(box) {
      const imports = path.join(root, 'build/async-profiler');
      box.execChecked('javac', ['-cp', imports, '-d', box.dir, getWorkloadPath('Workload.java')]);
      return ['java', ...JAVA_FLAGS, '-cp', box.dir, 'Workload', 200, 2.1e6, 0.7e6];
    },
    names: ['Workload.parse', 'Workload.render'],
  },
  Python: {
    prepare: () => [
      path.join(root, 'build/venv/bin/python'),
      ...[getWorkloadPath('workload.py'), 20, 300e3, 100e3],
    ],
    names: ['parse', 'render'],
    perfWrapper: ['env', 'PYTHONPERFSUPPORT=1'],
  },
};

const removePerfMap = pid => fs.rmSync(`/tmp/perf-${pid}.map`, {force: true});

// The numbers of samples that `perf report` finds in or below `parse` and `render`.
function countWithPerf(box, command) {
  const data = recordPerfData(box, 'perf.data', {command});
  const report = (...args) =>
    box.execChecked('perf', ['report', '--stdio', '-g', 'none', '-n', '-i', data, ...args]).stdout;
  const text = report('--children', '--sort', 'symbol');
  const tasks = report('--no-children', '--sort', 'pid');
  const rows = [...tasks.matchAll(/% +(\d+) +(\d+):/g)];
  rows.forEach(row => removePerfMap(row[2]));
  const total = rows.reduce((sum, row) => sum + Number(row[1]), 0);
  return ['parse', 'render'].map(name => {
    const pattern = new RegExp(
      `^ *([\\d.]+)%.*\\[\\.\\] (py::|.*([w>]::|d::|[nd]\\.))?${name}\\b`,
      'gm',
    );
    return [...text.matchAll(pattern)].reduce((sum, row) => sum + (row[1] / 100) * total, 0);
  });
}

// Five standard errors of the difference between two binomial shares.
function assertShare([parse, render], expected, expectedCount = Infinity) {
  const count = parse + render;
  assert.ok(count >= 100, `only ${count} samples`);
  const tolerance = 5 * Math.sqrt(0.75 * 0.25 * (1 / count + 1 / expectedCount));
  assert.ok(Math.abs(parse / count - expected) < tolerance, `${parse}/${count} is not ${expected}`);
}

function assertCompleteStacks(profile) {
  const isComplete = sample =>
    THREAD_ENTRY.test(getNames(sample).at(-1)) ||
    /^entry_SYSCALL|^ret_from/.test(getNames(sample).at(-1));
  assert.ok(countSamples(profile, isComplete) >= 0.99 * countSamples(profile));
}

function assertInlinedCall(profile, [parse, , mix], source) {
  const lines = fs.readFileSync(source, 'utf8').split('\n');
  const {stack} = profile.samples.find(
    sample => getNames(sample)[0] === mix && getNames(sample).includes(parse),
  );
  assert.equal(stack[0].file, source);
  assert.match(lines[stack[0].line - 1], />> ?7/);
  const caller = stack.find(frame => frame.name === parse);
  assert.equal(caller.file, source);
  assert.match(lines[caller.line - 1], /mix\(state\)/);
}

for (const [language, {prepare, names, source, perfWrapper = []}] of Object.entries(RUNTIMES)) {
  test(`${language}: shares agree with the known split and with perf report`, sampling, t => {
    const box = new Sandbox(t);
    const command = prepare(box);
    const profile = profileCommand(box, command);
    const pid = profile.samples[0].labels['process.pid'];
    // `run` deletes only the maps that it asked for.
    assert.equal(fs.existsSync(`/tmp/perf-${pid}.map`), language === 'Java');
    removePerfMap(pid);

    const counts = names.slice(0, 2).map(name => countSamples(profile, name));
    assertShare(counts, 0.75);
    const [parse, render] = countWithPerf(box, [...perfWrapper, ...command]);
    assertShare([parse, render], 0.75);
    assertShare(counts, parse / (parse + render), parse + render);

    const work = profile.samples.filter(sample => getNames(sample).includes(names[0]));
    assertCompleteStacks(source ? profile : {samples: work});
    if (source) assertInlinedCall(profile, names, source);
  });
}

for (const flags of [[], ['-buildmode=pie']]) {
  test(`a stripped Go binary has names, lines and inlined calls ${flags}`, sampling, t => {
    const box = new Sandbox(t);
    const [program] = compileGo(box, '-ldflags=-s -w', ...flags);
    // 60 KiB of frames, of which the sample holds a copy of 32.
    const profile = profileCommand(box, [program, 10, 21e6, 7e6, 60]);
    assertInlinedCall(profile, RUNTIMES.Go.names, RUNTIMES.Go.source);
    assertCompleteStacks(profile);
    const stack = getNames(profile.samples.find(sample => getNames(sample)[0] === 'main.mix'));
    assert.equal(stack.filter(name => name === 'main.descend').length, 61);
    assert.equal(stack[2], 'main.main.func1');
  });
}

test('--sampler native shows the JavaScript and C++ frames of Node together', sampling, t => {
  const box = new Sandbox(t);
  const flags = ['--no-turbo-inlining', '--no-maglev-inlining'];
  const command = [process.execPath, ...flags, getWorkloadPath('workload.js'), 200, 2.1e6, 0.7e6];
  const profile = profileCommand(box, command, {flags: ['--sampler', 'native']});
  assertShare([countSamples(profile, 'parse'), countSamples(profile, 'render')], 0.75);
  const sample = profile.samples.find(each => getNames(each)[0] === 'parse');
  assert.equal(sample.stack[0].file, getWorkloadPath('workload.js'));
  assert.ok(getNames(sample).includes('node::Start'));
  assert.deepEqual(box.list(), ['out.pb.gz']);
  assert.ok(!fs.existsSync(`/tmp/perf-${sample.labels['process.pid']}.map`));
});
