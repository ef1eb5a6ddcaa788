// The npm package as it is shipped: its binaries, its tarball and its compile fallback.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import test from 'node:test';
import {binary, build, isSanitized, root} from '../support/cli.js';
import {NODES, createNodeHost, testEachNode} from '../support/node.js';

const PREBUILDS = fs.realpathSync(path.join(build, 'node/prebuilds', process.arch));
const SKIP_IF_SANITIZED = {skip: isSanitized};
const DEBIAN_12_VERSIONS = {GLIBC: '2.36', GLIBCXX: '3.4.30', CXXABI: '1.3.13', GCC: '12.0.0'};
const compareVersions = new Intl.Collator('en', {numeric: true}).compare;

test("the binaries need no newer runtime than Debian 12's", SKIP_IF_SANITIZED, t => {
  const addons = fs.readdirSync(PREBUILDS).filter(name => name.endsWith('.node'));
  const files = [binary, ...addons.map(name => path.join(PREBUILDS, name))];
  for (const file of files) {
    const {stdout} = createNodeHost(t).execChecked('objdump', ['-p', file]);
    const versions = [...stdout.matchAll(/ (GLIBC|GLIBCXX|CXXABI|GCC)_([\d.]+)$/gm)];
    assert.ok(versions.length, file);
    for (const [name, library, version] of versions)
      assert.ok(compareVersions(version, DEBIAN_12_VERSIONS[library]) <= 0, `${file}:${name}`);
  }
});

testEachNode(
  "the add-ons bind only to the package, the C and C++ runtimes, and Node's API",
  (host, node) => {
    const scriptName = host.write('a.js', '//# sourceMappingURL=a.js.map');
    host.write('a.js.map', {version: 3, sources: ['a.ts'], names: [], mappings: 'AAAA'});
    const child = {scriptName, lineNumber: 1, hitCount: 1};
    const tree = JSON.stringify({topDownRoot: {children: [child]}});
    const script = `require('stackpipe').normalizeTimeProfile(${tree}, {sourceMaps: ['.']}).frames[0].file`;
    const {stdout, stderr} = host.execChecked(node, ['-p', script], {
      env: {LD_DEBUG: 'bindings', LD_BIND_NOW: '1'},
    });
    assert.equal(stdout, `${host.path('a.ts')}\n`);

    const bindings = [...stderr.matchAll(/binding file (\S+) .* to (\S+) .*symbol `(.+)'(.*)/g)]
      .filter(([, importer]) => importer.startsWith(PREBUILDS))
      .map(([, importer, exporter, symbol, version]) => ({importer, exporter, symbol, version}));
    assert.ok(bindings.some(({symbol}) => symbol.includes('simdjson')));
    const isNodeApi = symbol => /^(napi_|node_|uv_|_ZNK?(2v8|4node))/.test(symbol);
    // The dynamic linker unifies these two, of simdjson's number conversion, which is not used.
    const isConstantTable = symbol => /^_ZZN8simdjson.*(kCachedPowers|powers)$/.test(symbol);
    const unexpected = bindings.filter(
      ({exporter, symbol, version}) =>
        !exporter.startsWith(PREBUILDS) &&
        !/\[(GLIBC|CXXABI|GCC)/.test(version) &&
        !/\/libstdc\+\+\.so/.test(exporter) &&
        !isNodeApi(symbol) &&
        !isConstantTable(symbol),
    );
    assert.deepEqual(unexpected, []);
  },
  SKIP_IF_SANITIZED,
);

test(
  'the tarball installs offline, runs without a compiler, and has types',
  SKIP_IF_SANITIZED,
  t => {
    const host = createNodeHost(t);
    fs.rmSync(host.path('node_modules'), {recursive: true});
    host.execChecked('npm', ['pack', '--pack-destination', host.dir], {
      cwd: path.join(root, 'node'),
      timeout: 0,
    });
    host.write('package.json', {});
    const env = {CC: 'false', CXX: 'false'};
    const tarball = fs.readdirSync(host.dir).find(name => name.endsWith('.tgz'));
    host.execChecked('npm', ['install', '--offline', `./${tarball}`], {env});

    const source = `import {time, withLabels} from 'stackpipe';
    time.start(); withLabels({a: 1}, () => 0); console.log(typeof time.stopNormalized().metadata.timeNanos);`;
    for (const node of NODES) {
      const {stdout, stderr} = host.execChecked(node, [host.write('use.mjs', source)], {env});
      assert.deepEqual([stdout, stderr], ['bigint\n', '']);
    }
    host.execChecked(path.join(root, 'node_modules/typescript/bin/tsc'), [
      ...['--noEmit', '--strict', '--module', 'nodenext'],
      ...['--typeRoots', path.join(root, 'node_modules/@types')],
      host.write('use.mts', source),
    ]);
  },
);

test('without a prebuilt add-on, it says that it compiles, or what it needs', t => {
  const host = createNodeHost(t);
  fs.cpSync(fs.realpathSync(path.join(build, 'node')), host.path('unbuilt'), {
    recursive: true,
    filter: name => !/prebuilds|CMakeFiles/.test(name),
  });
  const runProgram = env => {
    const {stdout, stderr} = host.execChecked(
      process.execPath,
      ['--require', './unbuilt/register.js', '-p', '"ran"'],
      {
        env: {STACKPIPE_SOCKET: host.socket, XDG_CACHE_HOME: host.path('cache'), ...env},
        timeout: 0,
      },
    );
    assert.equal(stdout, 'ran\n');
    return stderr;
  };
  assert.match(
    runProgram({CC: 'false'}),
    /false failed.*needs GCC 16.*headers in .*not profiling\n$/,
  );
  assert.match(runProgram(), /^stackpipe: compiling the add-on for Node v.*\n.*no daemon.*\n$/);
  assert.match(runProgram({CC: 'false'}), /^.*no daemon.*\n$/);
});
