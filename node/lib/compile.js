// Compiles the sampling add-on for a Node that has no prebuilt one. It downloads nothing.
'use strict';
const {execFileSync} = require('node:child_process');
const {createHash} = require('node:crypto');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');

const LIBRARY_DIRECTORY = path.join(__dirname, '../csrc');
const BINDING_DIRECTORY = path.join(__dirname, '../src/sampling');
const HEADER_DIRECTORY = path.resolve(fs.realpathSync(process.execPath), '../../include/node');
const REQUIREMENTS = `GCC 16 as cc and c++ (or $CC and $CXX), and Node's headers in ${HEADER_DIRECTORY}`;

const COMMON_FLAGS = [
  ...['-O2', '-fPIC', '-fvisibility=hidden', '-fno-strict-aliasing', '-ffunction-sections'],
  ...['-D_GNU_SOURCE', `-I${LIBRARY_DIRECTORY}`, `-I${LIBRARY_DIRECTORY}/include`],
];
const BINDING_FLAGS = [
  ...['-std=c++23', '-fno-exceptions', '-fno-rtti', '-DBUILDING_NODE_EXTENSION'],
  ...['-isystem', HEADER_DIRECTORY, '-idirafter', path.dirname(HEADER_DIRECTORY)],
];
// As in CMakeLists.txt, which gives the reasons.
const LINK_FLAGS = [
  ...['-shared', '-pthread', '-s', '-static-libstdc++', '-static-libgcc'],
  `-Wl,-z,nodelete,--gc-sections,--version-script=${BINDING_DIRECTORY}/exports.map`,
];

/** @param {string} directory */
const listFiles = directory =>
  fs
    .readdirSync(directory)
    .sort()
    .map(name => path.join(directory, name));

/** The binding, the producer library, and each module that their #include lines lead to. */
function findSourceFiles() {
  const directories = [BINDING_DIRECTORY, path.join(LIBRARY_DIRECTORY, 'producer/client')];
  const files = new Set(directories.flatMap(listFiles));
  for (const file of files) {
    for (const [, name] of fs.readFileSync(file, 'utf8').matchAll(/^#include "(\w+\/.+)\.h"/gm)) {
      const candidates = ['h', 'c'].map(suffix => `${LIBRARY_DIRECTORY}/${name}.${suffix}`);
      for (const candidate of candidates.filter(fs.existsSync)) files.add(candidate);
    }
  }
  return [...files];
}

/** @param {string} compiler may have arguments, as in CC='ccache gcc' @param {string[]} args @param {string} cwd */
function runCompiler(compiler, args, cwd) {
  const [command, ...prefix] = compiler.trim().split(/\s+/);
  try {
    execFileSync(command, [...prefix, ...COMMON_FLAGS, ...args], {cwd, stdio: 'pipe'});
  } catch (cause) {
    const {stderr, code, status} = /** @type {Record<string, unknown>} */ (cause);
    const reason = /.*error.*/.exec(String(stderr)) ?? code ?? `exit status ${status}`;
    throw new Error(`${compiler} failed (${reason}). Compiling needs ${REQUIREMENTS}`, {cause});
  }
}

/** @param {string} outputPath */
function compileSamplingAddon(outputPath) {
  if (!fs.existsSync(path.join(HEADER_DIRECTORY, 'node.h')))
    throw new Error(`none is prebuilt for this Node, and compiling needs ${REQUIREMENTS}`);
  fs.writeSync(
    2,
    `stackpipe: compiling the add-on for Node ${process.version} on ${process.arch}, once, into ${outputPath}\n`,
  );
  fs.mkdirSync(path.dirname(outputPath), {recursive: true});
  const directory = fs.mkdtempSync(`${outputPath}-`);
  try {
    const files = findSourceFiles();
    const cFiles = files.filter(file => file.endsWith('.c'));
    runCompiler(process.env.CC ?? 'cc', ['-c', '-std=gnu23', ...cFiles], directory);
    // In one translation unit, V8's headers are parsed once.
    const includes = files
      .filter(file => file.endsWith('.cpp'))
      .map(file => `#include "${file}"\n`);
    fs.writeFileSync(path.join(directory, 'unity.cpp'), includes.join(''));
    const args = [...BINDING_FLAGS, ...fs.readdirSync(directory), ...LINK_FLAGS, '-o', 'addon'];
    runCompiler(process.env.CXX ?? 'c++', args, directory);
    fs.renameSync(path.join(directory, 'addon'), outputPath);
  } finally {
    fs.rmSync(directory, {recursive: true});
  }
}

/** Returns the add-on's path. Other versions of the package share the cache, so it has a hash. */
function compileIntoCache() {
  const hash = createHash('sha256');
  for (const file of findSourceFiles()) hash.update(fs.readFileSync(file));
  const outputPath = path.join(
    process.env.XDG_CACHE_HOME || path.join(os.homedir(), '.cache'),
    'stackpipe',
    `sampling-${process.arch}-${process.versions.modules}-${hash.digest('hex').slice(0, 12)}.node`,
  );
  if (!fs.existsSync(outputPath)) compileSamplingAddon(outputPath);
  return outputPath;
}

module.exports = {compileIntoCache, compileSamplingAddon};
