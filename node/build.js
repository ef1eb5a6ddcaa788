// The package's npm scripts.
//
//   node build.js           compiles the sampling add-on, unless one is prebuilt for this Node
//   node build.js --pack    in a checkout, builds the add-ons and gathers the C sources
'use strict';
require('./lib/platform').checkPlatform();
const {execFileSync} = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const {PREBUILT_SAMPLING_PATH} = require('./lib/addons');
const {compileSamplingAddon} = require('./lib/compile');

function gatherBuildOutputs() {
  const checkout = path.dirname(__dirname);
  for (const args of [
    ['-S', '.', '-B', 'build'],
    ['--build', 'build', '--target', 'node-package'],
  ]) {
    execFileSync('cmake', args, {cwd: checkout, stdio: ['ignore', 2, 2]});
  }
  for (const name of ['csrc', 'prebuilds']) {
    const destination = path.join(__dirname, name);
    fs.rmSync(destination, {recursive: true, force: true});
    fs.cpSync(path.join(checkout, 'build/node', name), destination, {recursive: true});
  }
}

if (process.argv[2] === '--pack') gatherBuildOutputs();
else if (!fs.existsSync(PREBUILT_SAMPLING_PATH)) compileSamplingAddon(PREBUILT_SAMPLING_PATH);
