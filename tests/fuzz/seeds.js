// Writes a few small inputs for each fuzz target, under the directory that it is given.
import {execFileSync} from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import zlib from 'node:zlib';
import {binary, build} from '../support/cli.js';
import {makeJfr} from '../support/jfr.js';
import {
  encodeFixed64,
  createLabelledPprof,
  encodeMessage,
  encodePacked,
  createRichPprof,
} from '../support/protobuf.js';
import {createHeapNode, createNode, createTimeProfile} from '../support/trees.js';

function seed(target, name, content) {
  const file = path.join(process.argv[2], target, name);
  fs.mkdirSync(path.dirname(file), {recursive: true});
  fs.writeFileSync(
    file,
    typeof content === 'string' || Buffer.isBuffer(content) ? content : JSON.stringify(content),
  );
  return file;
}

const callFrame = {
  functionName: 'f\ud800\\',
  url: 'file:///a%20b.js',
  scriptId: '1',
  lineNumber: 1,
  columnNumber: 2,
};
const nodes = [
  {id: 1, callFrame, children: [2]},
  {id: 2, parent: 1, callFrame, hitCount: 1},
];
const contexts = [
  {
    timestamp: 1.8e15,
    cpuTime: 5,
    context: {n: 1, trace_id: 'a'.repeat(32), span_id: 'b'.repeat(16)},
  },
];
const time = createTimeProfile(
  [
    createNode('(garbage collector)', {hitCount: 1}),
    createNode('', {hitCount: 2, contexts}, createNode('(idle)'), createNode('\ud800\\')),
  ],
  {hasCpuTime: true, nonJSThreadsCpuTime: 9, epochOffset: 1},
);
const event = (name, data) => ({name, id: 1, pid: 1, args: {data}});
const toOtlp = input =>
  execFileSync(
    binary,
    ['convert', '-q', '-', '--sample-per-context', '--format', 'otlp', '-o', '-'],
    {input},
  );

const heap = id => [
  2,
  encodeMessage(
    [1, encodeMessage([1, 1])],
    [2, encodeMessage([4, encodePacked(id)])],
    [7, Buffer.alloc(16, id)],
  ),
];
const resource = encodeMessage([
  1,
  encodeMessage([1, 'stackpipe.process.id'], [2, encodeMessage([1, 'a'])]),
]);
const bundle = encodeMessage(
  [1, encodeMessage([1, resource], [2, encodeMessage(heap(1), heap(2))])],
  [2, encodeMessage(...[1, 2, 3, 4, 5, 6, 7].map(table => [table, '']), [5, 'inuse_space'])],
);

const cpuprofile = {nodes, startTime: 0, endTime: 9, samples: [2, 1], timeDeltas: [4, -1]};
const head = {...callFrame, id: 1, children: [{...callFrame, id: 2}]};
const trace = [
  event('Profile', {startTime: 1}),
  event('ProfileChunk', {cpuProfile: {nodes, samples: [2]}, timeDeltas: [3]}),
];
const listed = createLabelledPprof([
  ['k', 'one'],
  ['k', 2, 'ms'],
  ['k', 3],
]);
const folded = 'a;b 1\r\na;c 2.5e-1\n';

// "file" is the target for all readers together.
for (const [reader, contents] of Object.entries({
  raw_time: [time],
  raw_heap: [createHeapNode('', [], createHeapNode('f', [{count: 2, sizeBytes: '8'}]))],
  devtools: [
    cpuprofile,
    {head, startTime: 1, endTime: 2.5, samples: [2], timestamps: [1, 2]},
    {head: {callFrame, selfSize: 0, children: [{callFrame, selfSize: 8, children: []}]}},
  ],
  chrome_trace: [
    trace,
    {traceEvents: trace},
    [event('CpuProfile', {cpuProfile: cpuprofile})],
    {
      samples: [
        {sf: 1, ts: 2},
        {sf: 2, ts: 3},
      ],
      stackFrames: {1: {name: '[root]'}, 2: {name: 'f(a.js:1:2)', parent: 1}},
    },
  ],
  pprof: [createRichPprof(), listed],
  otlp: [createRichPprof(), listed, JSON.stringify(time)].map(toOtlp).concat([bundle]),
  jfr: [
    makeJfr([{spanId: 1}, {ticks: 300}]),
    Buffer.concat([makeJfr([], {event: 'wall', interval: '0'}), makeJfr([{}], {})]),
  ],
  speedscope: [
    {type: 'sampled', unit: 'none', samples: [[0, 0], []], weights: [1, 0.5]},
    {
      type: 'evented',
      unit: 'seconds',
      endValue: 9,
      events: [...'OOC'].map((type, at) => ({type, frame: 0, at})),
    },
  ].map(profile => ({
    profiles: [{name: 'a', ...profile}],
    shared: {frames: [{name: 'f', file: 'a.py', line: 1, col: 2}]},
  })),
  perf_script: [
    'a 1 U      2.5:          3 cpu_core/cycles/P:\n\t7f f+0x1\n  a.c:3 (inlined)\n\t7f g (/a)\n  ??:0\n ABI:2 AX:0x1 4K\n',
    '         3                0           401000 f (/a) insn: 90\n|3 code\n',
    'a b 1/2 [003] 4.5: 6 cpu-clock:\n\t7f JS:*f /a.js:1:2+0x3 (/tmp/perf-1.map)\n\t8 g (/bin/a)\n\na 1 5.0: faults: 9 h (b)\n',
  ],
  folded: [folded, 'f (a.py:1);a.py:g:2;h_[j] 1 2\n 3 4\n'],
  file: [
    zlib.gzipSync(createRichPprof()),
    zlib.zstdCompressSync(folded),
    Buffer.from(`\ufeff${folded}`, 'utf16le'),
  ],
})) {
  contents.forEach((content, i) => {
    const name = `${reader}${i}`;
    const RAW_SEED = seed('raw', name, '');
    seed(reader, name, content);
    execFileSync(
      'setarch',
      ['-R', path.join(build, 'fuzz/tests/file_fuzz'), seed('file', name, content)],
      {env: {...process.env, RAW_SEED}, stdio: 'pipe'},
    );
    const raw = fs.readFileSync(RAW_SEED);
    seed('tables', name, raw);
    seed('ring', name, Buffer.concat([encodeFixed64(raw.length, 0), raw]));
  });
}

const words = (...values) => Buffer.from(BigUint64Array.from(values, BigInt).buffer);
seed(
  'symbols',
  'text',
  '10 20 JS:*f /a.js:1:2\n0x4 0x100 py::f:a.py\n0000000000000009 T start\t[module]\n',
);
// A Go table with one function, whose subtables all start at the function's record.
seed(
  'symbols',
  'go',
  words(
    0x0801n << 48n,
    1,
    0,
    0,
    72,
    72,
    72,
    72,
    72,
    16n << 32n,
    1024,
    0,
    0,
    0x4100000041n,
    0x300000041n,
    0,
    0x104004004n << 24n,
  ),
);
// An MMAP record, and then a sample with a call chain.
seed(
  'perf_records',
  'sample',
  Buffer.concat([
    words(0b100010),
    Buffer.from([1, 5, 0, 0]),
    words(1, 4096, 4096, 0, 0x612f),
    Buffer.from([9, 4, 0, 0]),
    words(1, 2, -512, 4100),
  ]),
);
// A pipe-mode file: an event with a call chain and a period, a mapping, and a sample.
const makeRecord = (type, ...body) =>
  words(BigInt(type) | (BigInt(8 * body.length + 8) << 48n), ...body);
seed(
  'perf_data',
  'pipe',
  Buffer.concat([
    Buffer.from('PERFILE2'),
    words(16),
    makeRecord(64, 64n << 32n, 0, 1, 0b100100011, 0, 0, 0, 0, 7),
    makeRecord(1, 1, 4096, 4096, 0, 0x612f),
    makeRecord(9, 4100, 1, 5, 2, -512, 4100),
  ]),
);
// The same sample in a file with sections, and a build id for its mapping.
seed(
  'perf_data',
  'file',
  Buffer.concat([
    Buffer.from('PERFILE2'),
    words(104, 80, 104, 80, 184, 104, 0, 0, 1 << 2, 0, 0, 0),
    words(64n << 32n, 0, 1, 0b100100011, 0, 0, 0, 0, 0, 0),
    makeRecord(1, 1, 4096, 4096, 0, 0x612f),
    makeRecord(9, 4100, 1, 5, 2, -512, 4100),
    words(304, 48),
    makeRecord(0, 1, 2, 3, 0x612fn << 32n, 0),
  ]),
);
const library = seed('unwind', 'library', '');
execFileSync(
  'cc',
  [
    '-xc',
    '-',
    '-O2',
    '-s',
    '-shared',
    '-nostdlib',
    '-Wl,-z,noseparate-code,-z,norelro',
    '-o',
    library,
  ],
  {
    input:
      'int g(char *); int f(int n) { _Alignas(64) char a[64]; char b[n]; return g(a) + g(b); }',
  },
);

for (const size of [280, 412])
  seed('handshake', `${size}`, Buffer.concat([Buffer.from('spip\x01')], size));

// The first byte selects the route. The query and the Content-Type follow, each ending in a NUL.
const form = (name, content) =>
  `--b\r\nContent-Disposition: form-data; name="${name}"\r\n\r\n${content}\r\n`;
const typeConfig = '{"delay":{"display-name":"block_duration","cumulative":false}}';
const series = encodeMessage(
  [1, encodeMessage([1, '__name__'], [2, 'mutex'])],
  [2, encodeMessage([1, listed])],
);
[
  ['\0a{b=c,__session_id__=1}\x001800000000\0bytes\0\0', zlib.gzipSync(folded)],
  [
    '\0a\0\0\0multipart/form-data; boundary=b\0',
    `${form('profile', folded)}${form('sample_type_config', typeConfig)}--b--`,
  ],
  ['\x01\0\0\0application/proto\0', encodeMessage([1, series])],
  ['\x02\0\0\0application/x-protobuf\0', bundle],
].forEach((parts, i) =>
  seed('request', `${i}`, Buffer.concat(parts.map(part => Buffer.from(part)))),
);

const map = {
  version: 3,
  sourceRoot: '../src',
  sources: ['a.ts', null, 'webpack://x/./b%20.ts'],
  names: ['f\udc00\\"'],
  mappings: 'AAAAA,E,gBCCD;;ECgBA',
};
seed('source_map', 'plain', map);
seed('source_map', 'arrow', {file: 'f = x => y=>', ...map});
seed('source_map', 'index', {
  version: 3,
  sections: [0, 3].map(line => ({offset: {line, column: 1}, map})),
});
