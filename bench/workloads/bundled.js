// bundled.js DIRECTORY FINAL_DIRECTORY bundles and minifies the TypeScript compiler, and profiles it.
import fs from 'node:fs';
import {createRequire} from 'node:module';
import path from 'node:path';
import esbuild from 'esbuild';
import {captureTime} from '../../tests/support/capture.js';
import {root} from '../../tests/support/cli.js';
import {compile} from './compiler.js';

const [directory, finalDirectory] = process.argv.slice(2);
const outfile = path.join(directory, 'bundle.cjs');
await esbuild.build({
  stdin: {contents: 'module.exports = require("typescript-workload")', resolveDir: root},
  outfile,
  bundle: true,
  platform: 'node',
  minify: true,
  sourcemap: true,
  logLevel: 'error',
});
const raw = await captureTime(() => compile(createRequire(import.meta.url)(outfile)), {
  intervalMicros: 500,
});
fs.writeFileSync(
  path.join(directory, 'time.json'),
  JSON.stringify(raw).replaceAll(directory, finalDirectory),
);
