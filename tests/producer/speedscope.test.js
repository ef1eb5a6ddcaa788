// speedscope JSON as an input.
import assert from 'node:assert/strict';
import test from 'node:test';
import {Sandbox} from '../support/cli.js';
import {sumByName, sumByStack} from '../support/decode.js';
import {convert, expectFailure, runTop} from '../support/inputs.js';
import {recordPython} from '../support/profilers.js';

const FRAMES = [{name: 'main'}, {name: 'parse'}, {name: 'CPU_TIME'}];
const makeFile = (profiles, members) =>
  JSON.stringify({profiles, shared: {frames: FRAMES}, ...members});
const makeSampled = members => ({
  type: 'sampled',
  unit: 'none',
  samples: [[0, 1]],
  weights: [1],
  ...members,
});
// Each event is written as in "O1@2.5".
const makeEvented = (text, members) => ({
  events: [...text.matchAll(/(\w)(\d)@(\S+)/g)].map(([, type, frame, at]) => ({
    type,
    frame: Number(frame),
    at: Number(at),
  })),
  type: 'evented',
  unit: 'milliseconds',
  ...members,
});
const readTotals = (t, content) => sumByStack(convert(t, content), {frame: sumByName});

test("py-spy's recording keeps the weight of every function", t => {
  const box = new Sandbox(t);
  recordPython(box, 'py.json', {format: 'speedscope', iterations: 50});
  const {profiles, shared} = JSON.parse(box.read('py.json'));
  const expected = {};
  for (const {samples, weights} of profiles)
    samples.forEach((stack, i) => {
      const name = shared.frames[stack.at(-1)]?.name;
      expected[name] = (expected[name] ?? 0) + Math.round(weights[i] * 1e9);
    });
  const rows = runTop(t, box.read('py.json')).functions.filter(row => row.name === 'parse');
  assert.ok(expected.parse > 0);
  assert.deepEqual(
    rows.map(row => row.self),
    [expected.parse],
  );
  assert.match(rows[0].file, /workload\.py$/);
});

test("rbspy's layout has null members, and a profile for each process", t => {
  const frames = [{name: '<main>', file: 'a.rb', line: 3, col: null}];
  const profiles = [1, 2].map(pid =>
    makeSampled({
      name: `pid ${pid}`,
      unit: 'seconds',
      samples: [[0], [0]],
      weights: [0, pid / 100],
    }),
  );
  assert.deepEqual(
    sumByStack(convert(t, makeFile(profiles, {shared: {frames}, activeProfileIndex: null}))),
    {
      'time <main> a.rb:3 {profile.name=pid 1}': 10e6,
      'time <main> a.rb:3 {profile.name=pid 2}': 20e6,
    },
  );
});

test("dotnet-trace's events give self time to methods, and gaps to nothing", t => {
  const profile = makeEvented('O0@1 O1@2 O2@2 C2@4.5 C1@4.5 C0@5 O1@9', {endValue: '10'});
  const exporter = 'Microsoft.Diagnostics.Tracing.TraceEvent@3.1.0.0';
  assert.equal(
    convert(t, makeFile([profile], {exporter})).folded,
    'main 1500000\nmain;parse 2500000\nparse 1000000\n',
  );
  assert.match(convert(t, makeFile([profile])).folded, /^main;parse;CPU_TIME 2500000$/m);
});

test('each kind of unit is its own sample type, and fractional counts are kept', t => {
  const profiles = ['none', 'bytes', 'microseconds', 'nanoseconds'].map(unit =>
    makeSampled({unit, weights: [3]}),
  );
  assert.deepEqual(readTotals(t, makeFile(profiles)), {
    'time main;parse': 3003,
    'space main;parse': 3,
    'samples main;parse': 3,
  });
  assert.equal(
    convert(t, makeFile([makeSampled({weights: [0.25]})])).folded,
    'main;parse 250000\n',
  );
  assert.deepEqual(readTotals(t, makeFile([])), {});
});

test('an invalid or truncated file is refused with the position and the cause', t => {
  for (const [profile, cause] of [
    [makeSampled({type: 'traced'}), 'type "traced" is not supported'],
    [makeSampled({unit: 'joules'}), 'unit "joules" is not supported'],
    [makeSampled({weights: undefined}), 'lacks "unit", "samples" or "weights"'],
    [makeSampled({weights: [1, 2]}), '2 weights for 1 samples'],
    [makeSampled({weights: [null]}), 'weight or frame index is null'],
    [makeSampled({samples: [[3]]}), 'frame 3 is not among the 3 shared frames'],
    [makeSampled({samples: [Array(100_001).fill(0)]}), 'exceeds the limit of 100000'],
    [makeEvented('O0@2 C0@1'), 'time 1 is before'],
    [makeEvented('O0@1 O1@1 C0@2'), 'closes frame 0'],
    [makeEvented('', {events: [{type: 'O', frame: 0}]}), 'lacks "type", "frame" or "at"'],
  ])
    expectFailure(t, makeFile([profile]), RegExp(`line 1, column \\d+: .*${cause}`));
  expectFailure(t, makeFile([makeSampled()]).slice(0, -3), /line 1, column \d+/);
  expectFailure(t, '{"profiles": []}', /not a speedscope file/);
});
