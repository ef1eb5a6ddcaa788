// Chrome traces and Hermes profiles as inputs.
import assert from 'node:assert/strict';
import test from 'node:test';
import {sumByStack} from '../support/decode.js';
import {convert, expectFailure, getSelfValues, runTop} from '../support/inputs.js';

test('a Chrome trace with two threads, closed or not', t => {
  const makeNode = (id, functionName, parent) => ({
    callFrame: {functionName, scriptId: 1, url: 'https://a.example/a.js', lineNumber: 4},
    id,
    parent,
  });
  const makeThread = (pid, name, start) => [
    {
      args: {data: {cpuProfile: {samples: [2, 2]}, timeDeltas: [1000, 1000]}},
      id: '0x1',
      name: 'ProfileChunk',
      pid,
      tid: 9,
      ts: start + 3000,
    },
    {args: {data: {startTime: start}}, id: '0x1', name: 'Profile', pid, tid: 1, ts: start},
    {
      args: {
        data: {
          cpuProfile: {nodes: [makeNode(1, '(root)'), makeNode(2, name, 1)], samples: [2]},
          timeDeltas: [1000],
        },
      },
      id: '0x1',
      name: 'ProfileChunk',
      pid,
      tid: 9,
      ts: start + 1000,
    },
  ];
  const events = [
    {name: 'RunTask', args: {}, ts: 1},
    ...makeThread(5, 'page', 10_000),
    ...makeThread(6, 'worker', 20_000),
  ];
  for (const form of [
    {metadata: {}, traceEvents: events},
    events,
    `${JSON.stringify(events).slice(0, -1)},\n`,
  ]) {
    assert.deepEqual(sumByStack(convert(t, form), {only: 'wall'}), {
      'page https://a.example/a.js:5 {process.pid=5,thread.id=1}': 3e6,
      'worker https://a.example/a.js:5 {process.pid=6,thread.id=1}': 3e6,
    });
  }
  expectFailure(t, {traceEvents: events.slice(0, 1)}, /no JavaScript was sampled/);
});

const makeNodes = name => [
  {id: 1, callFrame: {functionName: '(root)'}},
  {id: 2, parent: 1, callFrame: {functionName: name}},
];

// A profile of `count` samples, 1 ms apart, of which the first is 1 ms after `start`.
function makeProfileEvents({id, name, start, count, tid = 1}) {
  const cpuProfile = {nodes: makeNodes(name), samples: Array(count).fill(2)};
  const data = {cpuProfile, timeDeltas: Array(count).fill(1000)};
  return [
    {name: 'Profile', id, pid: 5, tid, ts: start, args: {data: {startTime: start}}},
    {name: 'ProfileChunk', id, pid: 5, tid: 90 + id, ts: start + 1000 * count, args: {data}},
  ];
}

test('time in which two profilers sampled one thread counts once', t => {
  const first = makeProfileEvents({id: 2, name: 'first', start: 10_000, count: 10});
  for (const [second, expected] of [
    [{start: 10_100, count: 9}, {first: 10e6}],
    [
      {start: 15_000, count: 10},
      {first: 10e6, second: 5e6},
    ],
    [
      {start: 30_000, count: 10},
      {first: 10e6, second: 10e6},
    ],
    [
      {start: 10_000, count: 10, tid: 2},
      {first: 10e6, second: 10e6},
    ],
  ]) {
    const report = runTop(t, [...makeProfileEvents({id: 1, name: 'second', ...second}), ...first]);
    assert.deepEqual(getSelfValues(report), expected);
    assert.equal(/that a second profiler took/.test(report.stderr), report.total < 20e6);
  }
});

test('a trace with whole profiles in CpuProfile events', t => {
  const makeEvent = (tid, name) => {
    const times = {startTime: 5000, endTime: 9000, timeDeltas: [1000, 1000, 1000]};
    const cpuProfile = {nodes: makeNodes(name), samples: [2, 2, 2], ...times};
    return {name: 'CpuProfile', ph: 'I', pid: 5, tid, ts: 9000, args: {data: {cpuProfile}}};
  };
  const result = convert(t, [makeEvent(1, 'page'), makeEvent(2, 'worker')]);
  assert.deepEqual(sumByStack(result, {only: 'wall'}), {
    'page :0 {process.pid=5,thread.id=1}': 3e6,
    'worker :0 {process.pid=5,thread.id=2}': 3e6,
  });
  assert.equal(Number(result.message.durationNanos), 4e6);
  expectFailure(t, [{name: 'JSSample', args: {data: {stack: []}}}], /JSSample.* not supported/);
});

test("Hermes's samples and stackFrames", t => {
  const stackFrames = {
    1: {name: '[root]', category: 'root'},
    2: {name: 'parse(http://host:8081/index.bundle:12:9)', funcLine: '10', parent: 1},
    3: {name: '(index.bundle:20:4)', parent: 2},
    4: {name: '[Native] arrayPrototypeMap', parent: 2},
  };
  const makeSamples = (tid, ...frames) =>
    frames.map((sf, i) => ({ts: `${1_000_000 + 10_000 * i}`, pid: 7, tid, weight: '1', sf}));
  const samples = [...makeSamples('7', 2, 1, 3, 3), ...makeSamples('8', 4, 4)];
  const parse = 'parse http://host:8081/index.bundle:10';
  for (const profile of [
    {traceEvents: [], samples, stackFrames},
    {stackFrames, samples},
  ]) {
    const result = convert(t, profile);
    assert.deepEqual(sumByStack(result, {only: 'wall'}), {
      [`${parse} {process.pid=7,thread.id=7}`]: 10e6,
      [`${parse};(anonymous:L#20:C#4) index.bundle:20 {process.pid=7,thread.id=7}`]: 20e6,
      [`${parse};[Native] arrayPrototypeMap :0 {process.pid=7,thread.id=8}`]: 20e6,
    });
    assert.match(result.stderr, /removed 16.7% as idle/);
  }
  expectFailure(t, {stackFrames, samples: [{sf: 2, weight: 3}]}, /line 1, .*"weight" other than 1/);
});
