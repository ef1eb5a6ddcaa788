import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import test from 'node:test';
import {setTimeout as sleep} from 'node:timers/promises';
import {promisify} from 'node:util';
import mappers from '@datadog/pprof/out/src/sourcemapper/sourcemapper.js';
import {
  TraceMap,
  LEAST_UPPER_BOUND,
  encodedMappings,
  originalPositionFor,
} from '@jridgewell/trace-mapping';
import esbuild from 'esbuild';
import webpack from 'webpack';
import {Sandbox, TIME, root, createSeededRandom} from '../support/cli.js';
import {Host, range} from '../support/daemon.js';
import {decodePprof} from '../support/decode.js';
import {mapPositions} from '../support/maps.js';
import {createNode, serializeWithReference, createTimeProfile} from '../support/trees.js';

const makeWorkSource = factor => `// Both files have this function on this line.
export function work(rounds: number): number[] {
  const kept: number[] = [];
  for (let i = 0; i < rounds; i++) kept[i % 50000] = Math.sqrt(i * ${factor}) + 0.5;
  return kept;
}`;
const PROGRAM = {
  'left.ts': makeWorkSource(2),
  'right.ts': makeWorkSource(3),
  'main.ts': `import {work as left} from './left';\nimport {work as right} from './right';
export const run = () => [left, right].map((each: (rounds: number) => number[], i) => each(2e7 + i));`,
};

const tsc = (box, dir, ...flags) =>
  box.execChecked(process.execPath, [
    path.join(root, 'node_modules/typescript-workload/bin/tsc'),
    `${dir}/src/main.ts`,
    '--outDir',
    `${dir}/dist`,
    '--lib',
    'es5',
    '--skipLibCheck',
    ...flags,
  ]);
const bundle = (box, dir, options) =>
  esbuild.build({
    entryPoints: [box.path(`${dir}/src/main.ts`)],
    outdir: box.path(`${dir}/dist`),
    bundle: true,
    platform: 'node',
    sourcemap: true,
    ...options,
  });
const BUILDERS = {
  tsc: (box, dir) => tsc(box, dir, '--sourceMap'),
  'tsc, inline': (box, dir) => tsc(box, dir, '--inlineSourceMap'),
  esbuild: bundle,
  // With `sourcesContent`, functions get original names that the reference does not find.
  'esbuild, minified': (box, dir) => bundle(box, dir, {minify: true, sourcesContent: false}),
  webpack: async (box, dir) => {
    await bundle(box, dir, {
      entryPoints: Object.keys(PROGRAM).map(name => box.path(`${dir}/src/${name}`)),
      bundle: false,
      sourcemap: false,
      outdir: box.path(`${dir}/src`),
    });
    for (const name of Object.keys(PROGRAM)) fs.rmSync(box.path(`${dir}/src/${name}`));
    await promisify(webpack)({
      mode: 'development',
      devtool: 'source-map',
      target: 'node',
      context: box.path(dir),
      entry: './src/main.js',
      output: {
        path: box.path(`${dir}/dist`),
        library: {type: 'commonjs2'},
        devtoolNamespace: 'app',
      },
    });
  },
};

async function buildAndProfile(box, dir, builder) {
  for (const [name, text] of Object.entries(PROGRAM)) box.write(`${dir}/src/${name}`, text);
  await builder(box, dir);
  const capture = `import {captureHeap, captureTime} from ${JSON.stringify(path.join(root, 'tests/support/capture.js'))};
    import {createRequire} from 'node:module';
    const {run} = createRequire(import.meta.url)('./${dir}/dist/main.js');
    console.log(JSON.stringify([await captureTime(run), await captureHeap(run)]));`;
  return JSON.parse(
    box.execChecked(process.execPath, ['--no-turbo-inlining', box.write('capture.mjs', capture)])
      .stdout,
  );
}

function convert(box, raw, ...options) {
  box.run('convert', box.write('raw.json', raw), '--time', TIME, '-o', 'out.pb', ...options);
  return decodePprof(box.read('out.pb'));
}

const listWorkFiles = profile =>
  [
    ...new Set(
      profile.samples
        .flatMap(({stack}) => stack)
        .filter(({file, line}) => line > 0 && /left|right/.test(file))
        .map(({file}) => file),
    ),
  ].sort();

for (const [name, builder] of Object.entries(BUILDERS)) {
  test(`a program built with ${name} maps as in @datadog/pprof`, async t => {
    const box = new Sandbox(t);
    const profiles = await buildAndProfile(box, 'app', builder);
    const maps = await mappers.SourceMapper.create([box.path('app')]);
    for (const raw of profiles) {
      const actual = convert(box, raw, '--source-maps', 'app', '--pprof-dialect', 'datadog');
      const expected = serializeWithReference(raw, {maps});
      if (name === 'webpack') {
        // The reference joins webpack's URLs to a directory.
        const frames = profile =>
          profile.samples.map(({stack}) =>
            stack.map(frame => ({...frame, file: path.basename(frame.file)})),
          );
        assert.deepEqual(frames(actual), frames(decodePprof(expected)));
        assert.deepEqual(listWorkFiles(actual), [
          'webpack://app/./src/left.js',
          'webpack://app/./src/right.js',
        ]);
      } else {
        assert.ok(box.read('out.pb').equals(expected));
        assert.deepEqual(
          listWorkFiles(actual),
          ['left', 'right'].map(file => box.path(`app/src/${file}.ts`)),
        );
      }
    }
  });
}

for (const [start, mark, banner] of [
  ['a CRLF line', '', {js: 'x => x;\r\n'}],
  ['a byte-order mark', '\ufeff', {}],
]) {
  test(`\`x => ...\` after ${start} is named after its variable, and a map in a string is no map`, async t => {
    const box = new Sandbox(t);
    const source = `const tag = (map: string) => 'é😀//# sourceMappingURL=data:application/json;base64,' + map;
    const checksum = rounds => { let sum = 0; while (rounds--) sum += Math.sin(sum + 1); return sum; };
    export function run() { return [3e6].map(amount => tag(checksum(amount)) + checksum(0) + tag('')); }`;
    const [raw] = await buildAndProfile(box, 'app', async (_, dir) => {
      box.write(`${dir}/src/main.ts`, source);
      await bundle(box, dir, {minify: true, charset: 'utf8', sourcemap: 'external', banner});
      box.write(`${dir}/dist/main.js`, mark + box.read(`${dir}/dist/main.js`, 'utf8'));
    });
    const {samples} = convert(box, raw, '--source-maps', 'app');
    const {stack} = samples.find(each => each.stack.some(({name}) => name === 'checksum'));
    const names = stack.filter(({file}) => file.endsWith('main.ts')).map(({name}) => name);
    assert.deepEqual(names.map(name => name.replace(/:.*/, '')).sort(), [
      '(anonymous',
      'checksum',
      'run',
    ]);
  });
}

for (const name of ['tsc', 'esbuild']) {
  test(`a path with a space and an accent, built with ${name}`, async t => {
    const box = new Sandbox(t);
    const [raw] = await buildAndProfile(box, 'my café', (_, dir) =>
      name === 'tsc'
        ? BUILDERS.tsc(box, dir)
        : bundle(box, dir, {outdir: box.path('out')}).then(() => {
            box.write(`${dir}/dist/main.js`, 'module.exports = require("../../out/main.js");');
          }),
    );
    assert.deepEqual(
      listWorkFiles(convert(box, raw, '--source-maps', '.')),
      ['left', 'right'].map(file => box.path(`my café/src/${file}.ts`)),
    );
  });
}

test('seeded random maps give what trace-mapping gives, also as sections and out of order', t => {
  const box = new Sandbox(t);
  for (const seed of range(9)) {
    const random = createSeededRandom(seed);
    const segment = column =>
      [column, random.below(2), random.below(5000), random.below(90), random.below(2)].slice(
        0,
        random.pick([1, 4, 4, 5]),
      );
    const lines = range(12).map(() =>
      range(random.pick([0, 3, 150]))
        .filter(() => random.below(3))
        .map(segment),
    );
    const header = {version: 3, sources: ['/a.ts', '/b.ts'], names: ['first', 'second']};
    const encode = mappings => ({...header, mappings: encodedMappings({_decoded: mappings})});
    const forms = [
      encode(lines),
      encode(lines.map(line => [...line].reverse())),
      {
        version: 3,
        sections: [0, 5].map((line, i) => ({
          map: encode(lines.slice(line, i ? 12 : 5)),
          offset: {line, column: 0},
        })),
      },
    ];
    const positions = range(600).map(() => [1 + random.below(13), random.below(160)]);
    const peer = new TraceMap(forms[0]);
    const expected = positions.map(([line, column]) => {
      const found = originalPositionFor(
        peer,
        column > 1 ? {line, column: column - 1} : {line, column: 0, bias: LEAST_UPPER_BOUND},
      );
      return found.source
        ? [found.name ?? 'own', found.source, found.line, found.column + 1]
        : ['own', box.path('app.js'), line, column];
    });
    assert.deepEqual(
      mapPositions(box, forms[seed % 3], positions).frames,
      expected,
      `seed ${seed}`,
    );
  }
});

const makeMap = (source, fields) => ({
  version: 3,
  sources: [source],
  names: [],
  mappings: 'AAAA',
  ...fields,
});
const makeScript = url => `code();\n//# sourceMappingURL=${url}\n`;

// From each script to its verdict and the file of its frame.
function getVerdicts(box, scripts, ...options) {
  const raw = createTimeProfile(
    scripts.map((scriptName, i) => createNode(`f${i}`, {scriptName, hitCount: 1, columnNumber: 7})),
  );
  const {stderr} = box.run('convert', box.write('raw.json', raw), '-o', 'out.json', ...options);
  const {frames, scripts: verdicts, mapsMissing} = JSON.parse(box.read('out.json'));
  return {
    raw,
    stderr,
    mapsMissing,
    rows: frames.map(({file}, i) => [verdicts[i].verdict, file.replace(box.dir, '')]).reverse(),
  };
}

test('each way to declare a map and to name a source', t => {
  const box = new Sandbox(t);
  const inline = Buffer.from(
    JSON.stringify(makeMap('in.ts', {sourcesContent: ['x'.repeat(1e5)]})),
  ).toString('base64');
  const cases = [
    [
      makeScript('../maps/a%20b.map?v=2').replaceAll('\n', '\r\n\r\n'),
      [
        'maps/a b.map',
        `\ufeff)]}'\n${JSON.stringify(makeMap('x.ts', {sourceRoot: '../src', file: 'wrong.js'}))}`,
      ],
      '/src/x.ts',
    ],
    [
      `${makeScript(`data:application/json;charset=utf-8;base64,${inline}`)}//# debugId=1\n`,
      [],
      '/dist/in.ts',
    ],
    [
      `code() /*# sourceMappingURL=data:application/json,${encodeURIComponent(JSON.stringify(makeMap('file:///my%20src/y.ts')))} */`,
      [],
      '/my src/y.ts',
    ],
    [
      makeScript('gone.map'),
      ['dist/3.js.map', makeMap('webpack://app/./z.ts', {sourceRoot: '/ignored'})],
      'webpack://app/./z.ts',
    ],
    [
      'log("//# sourceMappingURL=no.map")',
      ['dist/4.js.map', makeMap('src/w.ts', {sourceRoot: '/'})],
      '/src/w.ts',
    ],
  ];
  const scripts = cases.map(([text, map], i) => {
    if (map.length) box.write(...map);
    return box.write(`dist/${i}.js`, text);
  });
  assert.deepEqual(
    getVerdicts(box, scripts, '--source-maps', '.').rows,
    cases.map(([, , file]) => ['mapped', file]),
  );
});

test('FROM=DIR rewrites paths and URLs', t => {
  const box = new Sandbox(t);
  box.write('copy/shop/js/a.js.map', makeMap('../src/a.ts'));
  const {rows} = getVerdicts(
    box,
    ['/app/js/a.js', 'https://shop.example/static/js/a.js?v=1', '/application/js/a.js'],
    '--source-maps',
    '/app=copy/{service}',
    '--source-maps',
    'https://shop.example/static/=copy/shop',
    '--service',
    'shop',
  );
  assert.deepEqual(rows, [
    ['mapped', '/app/src/a.ts'],
    ['mapped', 'https://shop.example/static/src/a.ts'],
    ['outside the roots', '/application/js/a.js'],
  ]);
  assert.deepEqual(
    getVerdicts(
      box,
      ['/app/shop/js/a.js'],
      '--source-maps',
      '/app=copy/shop/{service}',
      '--service',
      '..',
    ).rows[0][0],
    'outside the roots',
  );
  box.expectFailure(
    2,
    /a directory that exists/,
    'convert',
    'raw.json',
    '-o',
    'x.pb',
    '--source-maps',
    'nowhere',
  );
});

test('nothing outside the roots is read, and no map fails a profile', t => {
  const box = new Sandbox(t);
  const secret = box.write('secret/a.js.map', makeMap('secret.ts'));
  const script = (name, url) => box.write(`app/${name}.js`, url ? makeScript(url) : 'code();');
  box.write('app/broken.map', '{"version": 3, "sources": [], "mappings": "AAAA"}');
  fs.symlinkSync(secret, box.path('app/link.map'));
  fs.symlinkSync('../secret', box.path('app/linked'));
  fs.symlinkSync('/dev/zero', box.path('app/device.map'));
  fs.truncateSync(box.write('app/huge.map', ''), 2 ** 33);
  box.execChecked('mkfifo', ['app/fifo.map', 'app/fifo.js']);
  const cases = {
    'outside the roots': [
      script('up', '../secret/a.js.map'),
      script('escaped', '%2e%2e/secret/a.js.map'),
      script('absolute', secret),
      script('link', 'link.map'),
      script('device', 'device.map'),
      script('web', 'http://127.0.0.1:9/a.map'),
      `${box.dir}/app/../secret/a.js`,
      `${box.dir}/app/linked/a.js`,
    ],
    invalid: [
      script('broken', 'broken.map'),
      script('huge', 'huge.map'),
      script('piped', 'fifo.map'),
      box.path('app/fifo.js'),
      script('data', 'data:;base64,!!'),
    ],
    missing: [script('missing', 'gone.map')],
    'none declared': [script('plain')],
  };
  const {rows, stderr} = getVerdicts(box, Object.values(cases).flat(), '--source-maps', 'app');
  assert.deepEqual(
    rows,
    Object.entries(cases).flatMap(([verdict, scripts]) =>
      scripts.map(name => [verdict, name.replace(box.dir, '')]),
    ),
  );
  assert.match(
    stderr,
    /missing +6\.7% .*app\/missing.js\n.*source maps: 6.7% none declared, 6.7% missing, 33.3% invalid, 53.3% outside the roots/s,
  );
});

test('a missing map shows in the comment, and in --columns', async t => {
  const box = new Sandbox(t);
  const {raw, mapsMissing} = getVerdicts(
    box,
    [box.write('app/a.js', makeScript('gone.map')), box.write('app/b.js', '')],
    '--source-maps',
    'app',
  );
  assert.ok(mapsMissing);
  assert.deepEqual(convert(box, raw, '--source-maps', 'app').comments, [
    `missing source maps: ${box.path('app/a.js')}`,
  ]);
  const maps = await mappers.SourceMapper.create([box.path('app')]);
  for (const columns of ['drop', 'pack', 'emit']) {
    convert(box, raw, '--source-maps', 'app', '--pprof-dialect', 'datadog', '--columns', columns);
    assert.deepEqual(box.read('out.pb'), serializeWithReference(raw, {maps, columns}));
  }
});

async function getNextProfileFile(host, producer) {
  const before = new Set(host.list('out'));
  assert.equal(await producer.store(1), 0);
  return decodePprof(
    host.path(`out/${host.list('out').find(name => !before.has(name))}`),
  ).samples[0].stack.at(-1).file;
}

test('two versions at one path at once: a new map is never applied to old code', async t => {
  const host = new Host(t);
  const deploy = async version => {
    await sleep(30);
    for (const dir of ['live', `kept/${version}`]) {
      host.write(`${dir}/a.js`, makeScript('a.js.map'));
      host.write(`${dir}/a.js.map`, makeMap(`${version}.ts`));
    }
    await sleep(30);
  };
  const start = (version, top) =>
    host.startProducer({
      env: {MARK_SCRIPT: `${top}/a.js`, OTEL_RESOURCE_ATTRIBUTES: `service.version=${version}`},
    });
  await deploy('v1');
  await host.serve({
    args: ['--source-maps', '/live=live', '--source-maps', '/kept=kept/{version}'],
  });
  const old = [start('v1', '/live'), start('v1', '/kept')];
  assert.equal(await getNextProfileFile(host, old[0]), '/live/v1.ts');
  await deploy('v2');
  const files = [];
  for (const producer of [...old, start('v2', '/live'), start('v2', '/kept'), ...old])
    files.push(await getNextProfileFile(host, producer));
  assert.deepEqual(files, [
    '/live/a.js',
    '/kept/v1.ts',
    '/live/v2.ts',
    '/kept/v2.ts',
    '/live/a.js',
    '/kept/v1.ts',
  ]);
  assert.deepEqual(
    host
      .getTenant()
      .scripts.map(({name, verdict}) => `${verdict} ${name}`)
      .sort(),
    ['mapped /kept/a.js', 'mapped /live/a.js', 'stale /live/a.js'],
  );
  assert.match(
    host.run('stats', '--socket', host.socket, '--detail').stdout,
    /script stale +0\.3% {2}\/live\/a.js/,
  );
});

const link = (target, path) => {
  fs.rmSync(path, {force: true});
  fs.symlinkSync(target, path);
};
const rename = host => {
  fs.renameSync(host.path('live'), host.path('old'));
  fs.renameSync(host.path('v2'), host.path('live'));
};
for (const [how, swap, hasProfiled] of [
  ['a link', host => link('v2', host.path('live'))],
  ['a rename', rename],
  ['a rename that a new file hides', host => (rename(host), host.write('live/pid', '1')), true],
]) {
  test(`a release that is swapped in by ${how} is not applied to old code`, async t => {
    const host = new Host(t);
    for (const version of ['v1', 'v2']) {
      host.write(`${version}/a.js`, makeScript('a.js.map'));
      host.write(`${version}/a.js.map`, makeMap(`${version}.ts`));
    }
    if (how === 'a link') link('v1', host.path('live'));
    else fs.renameSync(host.path('v1'), host.path('live'));
    await host.serve({args: ['--source-maps', '/app=live']});
    await sleep(30);
    const start = () => host.startProducer({env: {MARK_SCRIPT: '/app/a.js'}});
    const old = start();
    await sleep(30);
    if (hasProfiled) assert.equal(await getNextProfileFile(host, old), '/app/v1.ts');
    swap(host);
    await sleep(30);
    assert.deepEqual(
      [await getNextProfileFile(host, old), await getNextProfileFile(host, start())],
      ['/app/a.js', '/app/v2.ts'],
    );
  });
}

test("a new file or a new mode in a script's directories leaves it mapped", async t => {
  const host = new Host(t);
  host.write('live/js/a.js', makeScript('a.js.map'));
  host.write('live/js/a.js.map', makeMap('a.ts'));
  await host.serve({args: ['--source-maps', '/app=live']});
  await sleep(30);
  const producer = host.startProducer({env: {MARK_SCRIPT: '/app/js/a.js'}});
  await sleep(30);
  fs.chmodSync(host.path('live/js'), 0o750);
  await sleep(50);
  host.write('live/log', '');
  assert.equal(await getNextProfileFile(host, producer), '/app/js/a.ts');
});

test('tenants share no root unless the configuration says so', async t => {
  const host = new Host(t);
  for (const dir of ['mine', 'each/a', 'each/b', 'only-a'])
    host.write(`${dir}/x.js.map`, makeMap(`${dir}.ts`));
  await sleep(30);
  await host.serve({
    config: '[tenant a]\nsocket = a.sock\nsource_maps = /3=only-a\n[tenant b]\nsocket = b.sock',
    args: ['--source-maps', '/1=mine', '--source-maps', '/2=each/{tenant}'],
  });
  const files = [];
  for (const socket of ['a.sock', 'b.sock']) {
    for (const top of [1, 2, 3])
      files.push(
        await getNextProfileFile(
          host,
          host.startProducer({socket, env: {MARK_SCRIPT: `/${top}/x.js`}}),
        ),
      );
  }
  assert.deepEqual(files, [
    '/1/x.js',
    '/2/each/a.ts',
    '/3/only-a.ts',
    '/1/x.js',
    '/2/each/b.ts',
    '/3/x.js',
  ]);
});
