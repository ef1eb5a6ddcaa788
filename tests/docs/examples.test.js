// The manual's examples run as they are written, and its links lead somewhere.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import test from 'node:test';
import {build, isSanitized, root} from '../support/cli.js';
import {decodePprof, sumValues} from '../support/decode.js';
import {createNodeHost} from '../support/node.js';
import {createSmallProfile} from '../support/trees.js';

const readPage = name => fs.readFileSync(path.join(root, name), 'utf8');
const findCodeBlocks = (name, language) =>
  [...readPage(name).matchAll(new RegExp(`\`\`\`${language}\\n([^]*?)\`\`\``, 'g'))].map(
    match => match[1],
  );

function createProject(t) {
  const host = createNodeHost(t);
  for (const directory of ['examples', 'include'])
    fs.symlinkSync(path.join(root, directory), host.path(directory));
  host.write('app.js', 'for (const end = Date.now() + 100; Date.now() < end; );');
  host.write('package.json', {scripts: {test: 'node app.js'}});
  host.write('app.cpuprofile', createSmallProfile());
  host.shell = script =>
    host.execChecked('bash', ['-ec', script], {env: {PATH: `${build}:${process.env.PATH}`}});
  return host;
}

test('the README and the Node page', {skip: isSanitized}, t => {
  const host = createProject(t);
  findCodeBlocks('README.md', 'sh')
    .filter(block => block.startsWith('stackpipe'))
    .forEach(host.shell);
  host.shell(findCodeBlocks('docs/node.md', 'sh')[0]);
  host.execChecked(process.execPath, [
    '-e',
    `const work = () => require('./app.js');${findCodeBlocks('docs/node.md', 'js').at(-1)}`,
  ]);
  for (const name of ['app.pb.gz', 'tests.pb.gz', 'app.pb'])
    assert.ok(sumValues(decodePprof(host.path(name)), 'sample') > 0);
});

test('the pages on rigs, on analysis and on the library', t => {
  const host = createProject(t);
  const run = createSmallProfile();
  run.hasCpuTime = true;
  run.topDownRoot.children[0].contexts = [{cpuTime: 5, context: {route: '/cart'}}];
  host.write('profiles/a.json', run);
  for (const side of ['main', 'branch']) host.run('convert', 'profiles', '--out-dir', side);
  for (const page of ['rigs', 'analysis', 'library'])
    findCodeBlocks(`docs/${page}.md`, 'sh').forEach(host.shell);
  for (const name of ['flame.html', 'diff.html', 'app.totals']) assert.ok(host.read(name).length);
});

test('the CI job on the page on rigs', {skip: isSanitized}, t => {
  const host = createProject(t);
  for (const side of ['base', 'new']) host.write(`${side}/bench.js`, host.read('app.js'));
  const [job] = findCodeBlocks('docs/rigs.md', 'yaml');
  const [record, compare] = [...job.matchAll(/run: \|\n((?: {10}.*\n)+)/g)].map(match => match[1]);
  host.shell(`${record}${compare.trimEnd()} || [ $? = 3 ]`);
  assert.match(host.read('comment.md', 'utf8'), /^\*\*\w+\*\*: [^]*6 runs against 6/);
});

test("the daemon's configuration", async t => {
  const host = createProject(t);
  const config = findCodeBlocks('docs/configuration.md', 'ini')[0]
    .replaceAll('/run/', '')
    .replace('= users', `= ${process.getgid()}`)
    .replace(/https:.*/, '');
  await host.serve({config});
  assert.deepEqual(
    host
      .getStats()
      .tenants.map(({name}) => name)
      .filter(name => !name.startsWith('uid-'))
      .sort(),
    ['search', 'shop'],
  );
});

for (const name of ['host', 'benchmarks', 'collector']) {
  test(`getting started: ${name}`, {skip: isSanitized}, t => {
    const host = createProject(t);
    for (const side of ['main', 'branch']) host.write(`${side}/bench.js`, host.read('app.js'));
    const script = findCodeBlocks(`docs/getting-started/${name}.md`, 'sh').join('');
    const {stdout} = host.shell(`trap 'kill $(jobs -p) 2>/dev/null || true' EXIT\n${script}`);
    assert.match(stdout, / of wall in all/);
  });
}

test('the examples in CONTRIBUTING.md compile', t => {
  const host = createProject(t);
  const layers = fs.globSync(`${build}/layers/*`).map(directory => `-I${directory}`);
  const examples = findCodeBlocks('CONTRIBUTING.md', 'c');
  assert.equal(examples.length, 2);
  for (const source of examples) {
    const flags = ['-std=gnu23', '-D_GNU_SOURCE', '-Wall', '-Werror', '-Iinclude', ...layers];
    host.execChecked('cc', [...flags, '-fsyntax-only', host.write('example.c', source)]);
  }
});

test('the command reference equals what the option table generates', t => {
  const {stdout} = createProject(t).execChecked(path.join(build, 'cli/stackpipe-manual'), []);
  assert.equal(readPage('docs/commands.md'), stdout, 'run ./dev format');
});

test('links lead to a file and a heading', () => {
  const toAnchor = heading =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-');
  for (const name of fs.globSync(['*.md', 'docs/**/*.md'], {cwd: root})) {
    for (const [link, target, anchor] of readPage(name).matchAll(/\]\(([^)#]*)#?([^)]*)\)/g)) {
      const file = target ? path.join(path.dirname(name), target) : name;
      assert.ok(fs.existsSync(path.join(root, file)), `${name}: ${link}`);
      const anchors =
        anchor && [...readPage(file).matchAll(/^#+ (.*)/gm)].map(match => toAnchor(match[1]));
      assert.ok(!anchor || anchors.includes(anchor), `${name}: ${link}`);
    }
  }
});
