// JFR as an input. Real recordings are compared with what the JDK's `jfr` tool prints.
import assert from 'node:assert/strict';
import test from 'node:test';
import zlib from 'node:zlib';
import {Sandbox} from '../support/cli.js';
import {decodePprof, sumValues} from '../support/decode.js';
import {convert, expectFailure} from '../support/inputs.js';
import {makeJfr} from '../support/jfr.js';
import {getAgentFlag, recordContention} from '../support/profilers.js';

const parseDuration = text => Math.round(Number(/^PT([\d.]+)S$/.exec(text)[1]) * 1e9);
const PERIOD = 4e6;

// From an event type to the values of one event.
const VALUES = {
  'jdk.ExecutionSample': () => ({samples: 1, cpu: PERIOD}),
  'jdk.CPUTimeSample': event => ({
    cpu_time_samples: 1,
    'cpu-time': parseDuration(event.samplingPeriod),
  }),
  'profiler.WallClockSample': ({samples}) => ({wall_samples: samples, wall: samples * 5e6}),
  'jdk.ObjectAllocationSample': event => ({alloc_samples: 1, alloc_space: event.weight}),
  'jdk.JavaMonitorEnter': event => ({contentions: 1, delay: parseDuration(event.duration)}),
  'jdk.ThreadPark': event => ({parks: 1, park_time: parseDuration(event.duration)}),
};

function addValue(sums, key, value) {
  if (value) sums[key] = (sums[key] ?? 0) + Number(value);
}

function readWithJdk(box, file, valuesByType) {
  const {stdout} = box.execChecked(
    'jfr',
    [
      '-J-Dstdout.encoding=UTF-8',
      'print',
      '--json',
      '--stack-depth',
      2048,
      '--events',
      Object.keys(valuesByType).join(),
      file,
    ],
    {maxBuffer: 1 << 30},
  );
  const sums = {};
  for (const {type, values: event} of JSON.parse(stdout).recording.events) {
    const frames = (event.stackTrace?.frames ?? []).map(({method, lineNumber}) => {
      const prefix = method.descriptor.endsWith(')L;')
        ? ''
        : `${method.type.name.replaceAll('/', '.')}.`;
      return `${prefix}${method.name}:${Math.max(lineNumber, 0)}`;
    });
    if (event.stackTrace?.truncated) frames.push('[truncated]:0');
    const thread = event.sampledThread ?? event.eventThread;
    const key = `${thread?.osThreadId} ${thread?.javaName || thread?.osName} ${frames}`;
    for (const [name, value] of Object.entries(valuesByType[type](event)))
      addValue(sums, `${name} ${key}`, value);
  }
  return sums;
}

// Every sample type in `required` must have samples, and every stack and thread the JDK's totals.
function assertEqualsJdk(box, file, valuesByType, required) {
  box.run('convert', file, '-o', 'out.pb');
  const profile = decodePprof(box.read('out.pb'));
  const sums = {};
  for (const {stack, labels, values} of profile.samples) {
    const key = `${labels['thread.id']} ${labels['thread.name']} ${stack.map(frame => `${frame.name}:${frame.line}`)}`;
    values.forEach((value, i) => addValue(sums, `${profile.types[i]} ${key}`, value));
  }
  assert.deepEqual(sums, readWithJdk(box, file, valuesByType));
  for (const type of required) assert.ok(sumValues(profile, type) > 0, `${type} has no samples`);
  return profile;
}

const getTlabValues = prefix => ({
  'jdk.ObjectAllocationInNewTLAB': event => ({
    [`${prefix}_samples`]: 1,
    [`${prefix}_space`]: event.tlabSize || event.allocationSize,
  }),
  'jdk.ObjectAllocationOutsideTLAB': event => ({
    [`${prefix}_samples`]: 1,
    [`${prefix}_space`]: event.allocationSize,
  }),
});

test("a JDK recording of several chunks has the totals of the JDK's jfr tool", t => {
  const box = new Sandbox(t);
  const settings = [
    ...[
      'ExecutionSample',
      'CPUTimeSample',
      'ObjectAllocationSample',
      'ObjectAllocationInNewTLAB',
      'JavaMonitorEnter',
      'ThreadPark',
      'ActiveSetting',
    ].map(event => `${event}#enabled=true`),
    'ExecutionSample#period=4ms',
    'CPUTimeSample#throttle=10ms',
    'ObjectAllocationSample#throttle=100/s',
  ].map(setting => `+jdk.${setting}`);
  const file = box.path('jdk.jfr');
  recordContention(
    box,
    `-XX:StartFlightRecording:filename=${file},settings=none,${settings}`,
    'rotate',
  );
  assert.ok(box.read('jdk.jfr').indexOf('FLR\0', 1) > 0, 'the recording has one chunk');
  const profile = assertEqualsJdk(box, file, {...VALUES, ...getTlabValues('alloc_tlab')}, [
    'cpu',
    'cpu-time',
    'alloc_space',
    'alloc_tlab_space',
    'delay',
    'park_time',
  ]);
  assert.ok(profile.samples.some(({labels}) => labels.class === '[I'));
  assert.ok(profile.samples.some(({labels}) => labels['thread.name'] === 'wörker'));
});

test("an async-profiler recording has the totals of the JDK's jfr tool", t => {
  const box = new Sandbox(t);
  const options = `event=itimer,interval=4ms,wall=5ms,alloc=4m,lock=0,jfr,file=${box.path('a.jfr')}`;
  recordContention(box, getAgentFlag(options));
  assertEqualsJdk(box, 'a.jfr', {...VALUES, ...getTlabValues('alloc')}, [
    'cpu',
    'wall',
    'alloc_space',
    'delay',
  ]);
});

test('wall samples that async-profiler writes as execution samples are not CPU time', t => {
  const box = new Sandbox(t);
  recordContention(
    box,
    getAgentFlag(`event=itimer,wall=20ms,nobatch,jfr,file=${box.path('a.jfr')}`),
  );
  const getValues = ({state}) =>
    state === 'STATE_DEFAULT' ? {samples: 1, cpu: 10e6} : {wall_samples: 1, wall: 20e6};
  assertEqualsJdk(box, 'a.jfr', {'jdk.ExecutionSample': getValues}, ['cpu', 'wall']);
});

test('settings select the weight, and apply to later chunks', t => {
  for (const [settings, type, expected] of [
    [{period: '20 ms'}, 'cpu', 40e6],
    [{event: 'cpu', interval: '0'}, 'cpu', 20e6],
    [{event: 'wall', interval: '0'}, 'wall', 100e6],
    [{event: 'cache-misses', interval: '1000'}, 'samples', 2],
    [{}, 'samples', 2],
  ]) {
    const profile = convert(
      t,
      zlib.gzipSync(Buffer.concat([makeJfr([{}], settings), makeJfr([{}], {})])),
    );
    assert.equal(sumValues(profile, type), expected);
    assert.equal(profile.folded, `app.Main.run ${expected}\n`);
  }
});

test('--sample-per-context keeps the time of each event', t => {
  const file = makeJfr([{ticks: 5}, {ticks: 250}]);
  assert.equal(convert(t, file).samples.length, 1);
  const box = new Sandbox(t);
  const {stdout} = box.run(
    'convert',
    box.write('in', file),
    '--sample-per-context',
    '--format',
    'json',
    '-o',
    '-',
  );
  assert.deepEqual(
    JSON.parse(stdout).samples.map(sample => sample.timestampNanos),
    ['1800000000005000000', '1800000000250000000'],
  );
});

test('a truncated, unfinished or unsupported file is refused with the position', t => {
  const chunk = makeJfr();
  const patch = (offset, ...bytes) => {
    const copy = Buffer.from(chunk);
    copy.set(bytes, offset);
    return Buffer.concat([chunk, copy]);
  };
  const start = chunk.length;
  expectFailure(
    t,
    chunk.subarray(0, 100),
    /byte 0: the JFR chunk has 100 of its \d+ bytes: .*truncated/,
  );
  expectFailure(
    t,
    patch(0).subarray(0, start + 9),
    RegExp(`byte ${start}: expected a JFR chunk header`),
  );
  expectFailure(t, patch(5, 0), RegExp(`byte ${start + 4}: JFR version 0 is not supported`));
  expectFailure(t, patch(22, 0, 0), RegExp(`byte ${start}: the JFR chunk is unfinished`));
  expectFailure(t, patch(8, 1), /over the limit of 2 GiB/);
  expectFailure(t, patch(69, 127), RegExp(`byte ${start + 68}: JFR event size \\d+ is invalid`));
});
