// `stackpipe compact`, and reading what it writes.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import test from 'node:test';
import zlib from 'node:zlib';
import {Sandbox, root} from '../support/cli.js';
import {Host, range} from '../support/daemon.js';
import {decodeOtlp, decodePprof, sumByStack} from '../support/decode.js';
import {buildPprof} from '../support/pprof_builder.js';
import {createLabelledPprof, createRichPprof} from '../support/protobuf.js';
import {
  createRandomHeapProfile,
  createRandomTimeProfile,
  createSmallProfile,
} from '../support/trees.js';
import {
  DIRECTORY,
  HOUR,
  START_TIME,
  formatStem,
  isSegment,
  queryMarks,
  writeProfile,
} from './store.js';

const compact = (box, store = 'store') => box.run('compact', store, '--older-than', '0s');
const getPath = name => `store/${DIRECTORY}/${name}`;

function describePprof(file) {
  const profile = decodePprof(file);
  const {message, text, types, comments} = profile;
  return {
    types,
    comments: comments.toSorted(),
    totals: sumByStack(profile),
    numbers: [message.timeNanos, message.durationNanos, message.period].map(String),
    strings: [message.defaultSampleType, message.dropFrames, message.periodType.type].map(text),
  };
}

function describeOtlp({profiles, types, samples, resource, scope}) {
  const headers = profiles.map(each => [each.profileId, each.timeUnixNano, each.durationNano]);
  return {types, samples, resource, scope, headers};
}

// Maps each profile's name without its extension to what the independent decoders find in it.
function describeStore(box, store, format) {
  const directory = fs.mkdtempSync(box.path('converted-'));
  box.run('convert', store, '--out-dir', directory, '--format', format, '--sample-per-context');
  const names = box.list(directory).filter(name => box.read(`${directory}/${name}`).length);
  const files = names.map(name => `${directory}/${name}`);
  const profiles =
    format === 'otlp' ? decodeOtlp(...files).map(describeOtlp) : files.map(describePprof);
  return Object.fromEntries(names.map((name, i) => [name, profiles[i]]));
}

async function storeVariedProfiles(host, args) {
  const inputs = [
    createRichPprof(),
    createLabelledPprof(
      [['size', 0]],
      [
        ['tag', 'b'],
        ['tag', 'a'],
        ['size', 7, 'bytes'],
      ],
      [
        ['trace_id', '1'.repeat(32)],
        ['span_id', '2'.repeat(16)],
      ],
    ),
    createSmallProfile(0),
    ...range(6).flatMap(seed => [createRandomTimeProfile(seed), createRandomHeapProfile(seed)]),
  ];
  inputs.forEach((input, i) => host.write(`inputs/${i}`, input));
  await host.serve({args, env: {OTEL_RESOURCE_ATTRIBUTES: 'region=west'}});
  host.run('send', 'inputs', '--socket', host.socket, '--time', '2024-01-02T10:00:00Z');
  await host.stop();
  return inputs.length;
}

for (const [format, ...args] of [
  ['pprof'],
  ['pprof', '--pprof-dialect', 'datadog'],
  ['otlp', '--sample-per-context'],
]) {
  test(`every profile stored as ${[format, ...args].join(' ')} comes back equal`, async t => {
    const host = new Host(t);
    const count = await storeVariedProfiles(host, ['--format', format, ...args]);
    assert.equal(host.list('out').length, count);
    const expected = describeStore(host, 'out', format);

    assert.doesNotMatch(compact(host, 'out').stderr, /not compacted/);
    const remaining = host.list('out').filter(name => host.read(`out/${name}`).length);
    assert.deepEqual(remaining.map(isSegment), [true, true, true]);
    assert.deepEqual(describeStore(host, 'out', format), expected);
  });
}

test('a store that release 0.1 wrote reads the same before and after compaction', t => {
  const box = new Sandbox(t);
  fs.cpSync(path.join(root, 'tests/compaction/store-0.1'), box.path('store'), {recursive: true});
  const names = box.list('store');
  const expected = Object.fromEntries(
    names
      .filter(name => name.endsWith('.pb.gz'))
      .map(name => [name, describePprof(box.path(`store/${name}`))]),
  );
  assert.equal(Object.keys(expected).length, 8);
  assert.deepEqual(describeStore(box, 'store', 'pprof'), expected);

  compact(box);
  assert.deepEqual(
    box.list('store').filter(name => !isSegment(name)),
    names.filter(name => name.endsWith('.folded')),
  );
  assert.deepEqual(describeStore(box, 'store', 'pprof'), expected);
});

test('a segment is one OTLP message with a shared dictionary, in standard zstd', t => {
  const box = new Sandbox(t);
  for (const mark of [1, 2, 3]) writeProfile(box, 'store', mark, {resource: {host: `h${mark}`}});
  assert.match(compact(box).stderr, /compacted 3 files \(.+\) into 1 new segment /);
  const [name] = box.list('store');
  assert.match(
    name,
    /\/20240102T100000\.001000000Z-20240102T100000\.003000000Z-\w{16}\.otlp\.zst$/,
  );

  box.execChecked('zstd', ['-d', `store/${name}`, '-o', 'segment.otlp']);
  const script = path.join(root, 'tests/support/otlp_to_json.py');
  const python = path.join(root, 'build/venv/bin/python');
  const [{resourceProfiles, dictionary}] = JSON.parse(
    box.execChecked(python, [script, 'segment.otlp']).stdout,
  );
  assert.deepEqual(
    resourceProfiles.map(({resource}) => resource.attributes[0].value.stringValue),
    ['h1', 'h2', 'h3'],
  );
  assert.equal(dictionary.locationTable.length, 5); // the zero entry, main and three marks
  assert.deepEqual(queryMarks(box, 'segment.otlp'), [1, 2, 3]);
});

test('convert writes the members of a segment under their original names', t => {
  const box = new Sandbox(t);
  const files = [1, 2].map(mark => writeProfile(box, 'store', mark));
  compact(box);
  fs.renameSync(box.path(`store/${box.list('store')[0]}`), box.path('renamed.otlp.zst'));
  box.run('convert', 'renamed.otlp.zst', '--out-dir', 'files');
  assert.deepEqual(
    box.list('files'),
    files.map(file => path.basename(file)),
  );
  assert.deepEqual(queryMarks(box, `files/${path.basename(files[1])}`), [2]);
});

test('the path of a compacted file still reads its profile, and send reads segments', async t => {
  const host = new Host(t);
  const files = [1, 2, 3].map(mark => writeProfile(host, 'store', mark));
  compact(host);
  assert.deepEqual(queryMarks(host, files[0], files[2]), [1, 3]);
  host.expectFailure(1, /No such file/, 'top', getPath(`${formatStem(START_TIME + 2, 9)}.pb.gz`));

  await host.serve();
  assert.match(host.run('send', 'store', '--socket', host.socket).stderr, /stored 3 profiles/);
  assert.deepEqual(queryMarks(host, 'out'), [1, 2, 3]);
});

test('each hour, group and mode has its own segment, with the newest modification time', t => {
  const box = new Sandbox(t);
  const otherGroup = process.getuid() ? process.getgroups().at(-1) : 4321;
  const sources = [
    {mode: 0o600, modified: 3000},
    {mode: 0o640, modified: 4000, group: otherGroup},
    {mode: 0o600, modified: 2000},
    {mode: 0o600, modified: 5000, time: START_TIME + HOUR},
  ];
  sources.forEach(({mode, modified, group = process.getgid(), time}, i) => {
    const file = writeProfile(box, 'store', i + 1, {time});
    fs.chownSync(file, process.getuid(), group);
    fs.chmodSync(file, mode);
    fs.utimesSync(file, modified, modified);
  });
  compact(box);
  assert.deepEqual(
    box
      .list('store')
      .map(name => fs.statSync(box.path(`store/${name}`)))
      .map(({mode, gid, mtimeMs}) => [mode & 0o777, gid, mtimeMs / 1000]),
    [
      [0o600, process.getgid(), 3000],
      [0o640, otherGroup, 4000],
      [0o600, process.getgid(), 5000],
    ],
  );
  assert.deepEqual(queryMarks(box, 'store'), [1, 2, 3, 4]);
});

test('root keeps the owner of the files', {skip: process.getuid() !== 0 && 'needs root'}, t => {
  const box = new Sandbox(t);
  fs.chownSync(writeProfile(box, 'store', 1), 1234, 1234);
  compact(box);
  assert.equal(fs.statSync(box.path(`store/${box.list('store')[0]}`)).uid, 1234);
});

test('the main binary stays the first mapping when another profile has used a library first', t => {
  const box = new Sandbox(t);
  const frames = {'/bin/app': 0x10000, '/lib/libc.so': 0x90000};
  Object.entries(frames).forEach(([file, start], i) =>
    box.write(
      `${i}.pb`,
      buildPprof({mapping: {start, file}, samples: [[[{address: start + 1}], 1]]}),
    ),
  );
  const paths = [1, 2].map(id => getPath(`${formatStem(START_TIME, id)}.pb.gz`));
  paths.forEach(file => box.write(file, ''));
  box.run('convert', '1.pb', '-o', paths[0]);
  box.run('convert', '0.pb', '1.pb', '-o', paths[1]);
  compact(box);
  assert.deepEqual(box.list('store').map(isSegment), [true]);
  box.run('convert', paths[1], '-o', 'result.pb.gz');
  const {message, text} = decodePprof(box.path('result.pb.gz'));
  assert.deepEqual(
    message.mapping.map(({filename}) => text(filename)),
    Object.keys(frames),
  );
});

test('recent files, other formats and files that would not come back equal stay', t => {
  const box = new Sandbox(t);
  const compacted = [1, 5].map(mark => writeProfile(box, 'store', mark));
  writeProfile(box, 'store', 2, {time: Date.now() - HOUR / 2});
  // In OTLP, all values of one key have one unit.
  const unequal = getPath(`${formatStem(START_TIME + 3, 3)}.pb.gz`);
  const labels = [
    ['cost', 1, 'bytes'],
    ['cost', 2, 'seconds'],
  ];
  box.write(unequal, zlib.gzipSync(createLabelledPprof(labels)));
  box.write(getPath(`${formatStem(START_TIME + 4, 4)}.pb.gz`), 'not a profile\0');
  for (const extension of ['.folded', '.json', '.sums'])
    box.write(getPath(formatStem(START_TIME + 1, 1) + extension), 'main 1\n');
  box.write(getPath('notes.pb.gz'), zlib.gzipSync(createRichPprof()));
  writeProfile(box, 'store/.spool', 6);
  const readFiles = () =>
    Object.fromEntries(
      box.list('store').map(name => [box.path(`store/${name}`), box.read(`store/${name}`)]),
    );
  const expected = readFiles();
  for (const file of compacted) delete expected[file];

  const {stderr} = box.run('compact', 'store');
  assert.match(stderr, /0003\.pb\.gz: not compacted: a segment would not give back an equal/);
  assert.match(stderr, /0004\.pb\.gz: not compacted: /);
  const actual = readFiles();
  const segments = Object.keys(actual).filter(isSegment);
  assert.deepEqual(queryMarks(box, ...segments), [1, 5]);
  delete actual[segments[0]];
  assert.deepEqual(actual, expected);
  assert.match(box.run('compact', 'store').stderr, /no file was compacted/);
});

test('a profile in both a file and a segment counts once, and the file goes only if equal', t => {
  const box = new Sandbox(t);
  const writeAll = () => [1, 2, 3].map(mark => writeProfile(box, 'store', mark, {id: mark % 3}));
  writeAll();
  compact(box);
  const [segment] = box.list('store');
  writeAll();
  assert.deepEqual(queryMarks(box, 'store'), [1, 2, 3]);

  const changed = writeProfile(box, 'store', 2, {resource: {host: 'other'}});
  assert.match(compact(box).stderr, /compacted 2 files .* into 0 new segments/);
  assert.deepEqual(box.list('store'), [segment, path.relative(box.path('store'), changed)]);
  assert.deepEqual(queryMarks(box, 'store'), [1, 2, 3]);
});

test('a file that differs from its member in any one respect stays', t => {
  const box = new Sandbox(t);
  const changes = [
    {samples: [['main;work', 2]]},
    {samples: [['work;main', 1]]},
    {samples: [[[{name: 'main'}, {name: 'work', file: 'a.c'}], 1]]},
    {types: ['samples/events']},
    {period: 5},
    {duration: 5},
    {resource: {host: 'other'}},
    {},
  ];
  const writeAll = getChange =>
    changes.map((_, i) =>
      writeProfile(box, 'store', i + 1, {samples: [['main;work', 1]], ...getChange(i)}),
    );
  writeAll(() => ({}));
  compact(box);
  const files = writeAll(i => changes[i]);
  compact(box);
  assert.deepEqual(
    files.map(file => fs.existsSync(file)),
    changes.map(change => Object.keys(change).length > 0),
  );
});

test('a profile stored as both pprof and OTLP becomes one member, which gives back both', async t => {
  const host = new Host(t);
  await storeVariedProfiles(host, ['--format', 'pprof,otlp']);
  const pprofNames = host.list('out').filter(name => name.endsWith('.pb.gz'));
  const expectedPprof = pprofNames.map(name => [name, describePprof(host.path(`out/${name}`))]);
  const expectedOtlp = describeStore(host, 'out', 'otlp');

  compact(host, 'out');
  // The labelled profile has no period, and its OTLP file has a period of 1.
  const remaining = host.list('out').filter(name => !isSegment(name));
  assert.deepEqual(
    remaining.map(name => describePprof(host.path(`out/${name}`)).numbers[2]),
    ['0'],
  );
  assert.deepEqual(describeStore(host, 'out', 'otlp'), expectedOtlp);
  const actual = describeStore(host, 'out', 'pprof');
  for (const [name, expected] of expectedPprof)
    if (!remaining.includes(name)) assert.deepEqual(actual[name], expected);
});

test('--since and --until select the members of a segment', t => {
  const box = new Sandbox(t);
  for (const mark of range(4, 1))
    writeProfile(box, 'store', mark, {time: START_TIME + mark * 60_000});
  compact(box);
  const interval = ['--since', '2024-01-02T10:02:00Z', '--until', '2024-01-02T10:04:00Z'];
  assert.deepEqual(queryMarks(box, 'store', ...interval), [2, 3]);
});

test('a damaged segment is an error that names it, and its duplicates stay', t => {
  const box = new Sandbox(t);
  for (const mark of [1, 2]) writeProfile(box, 'store', mark);
  compact(box);
  const segment = `store/${box.list('store')[0]}`;
  const original = box.read(segment);
  const flipByte = offset => original.map((byte, i) => (i === offset ? ~byte : byte));

  for (const [content, message] of [
    [flipByte(30), /otlp\.zst: the segment's index is damaged/],
    [original.subarray(0, 50), /otlp\.zst: the segment's index is damaged/],
    [original.subarray(0, -9), /otlp\.zst: .*the file is truncated/],
    [flipByte(original.length - 20), /otlp\.zst: .*the zstd data is damaged/],
  ]) {
    box.write(segment, content);
    box.expectFailure(1, message, 'top', 'store');
  }
  writeProfile(box, 'store', 1);
  box.expectFailure(1, /otlp\.zst: .*damaged/, 'compact', 'store');
  assert.equal(box.list('store').length, 2);
});

test('compact refuses wrong arguments', t => {
  const box = new Sandbox(t);
  box.expectFailure(2, /compact takes one directory/, 'compact');
  box.expectFailure(2, /--older-than takes .* not 'soon'/, 'compact', '.', '--older-than', 'soon');
  box.expectFailure(1, /missing: No such file/, 'compact', 'missing');
  box.expectFailure(1, /file: Not a directory/, 'compact', box.write('file', ''));
});
