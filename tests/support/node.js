// A sandbox in which `require('stackpipe')` is the built package, with the test programs in it.
import {execFileSync} from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import test from 'node:test';
import {build, root} from './cli.js';
import {Host} from './daemon.js';
import {decodePprof, sumValues} from './decode.js';

// More Nodes to test with, as in NODES=/opt/node24/bin/node:/opt/node26/bin/node.
export const NODES = [
  ...new Set([process.execPath, ...(process.env.NODES?.split(':').filter(Boolean) ?? [])]),
];

export function createNodeHost(t) {
  const host = new Host(t);
  fs.cpSync(path.join(root, 'tests/programs'), host.dir, {recursive: true});
  fs.mkdirSync(host.path('node_modules'));
  fs.symlinkSync(path.join(build, 'node'), host.path('node_modules/stackpipe'));
  fs.symlinkSync(
    path.join(root, 'node_modules/@opentelemetry'),
    host.path('node_modules/@opentelemetry'),
  );
  return host;
}

let versions;

// Defines a test for each Node. `body` gets a sandbox, that Node's path and its version.
export function testEachNode(name, body, options = {}) {
  versions ??= NODES.map(node => execFileSync(node, ['--version'], {encoding: 'utf8'}).trim());
  NODES.forEach((node, index) =>
    test(`${versions[index]}: ${name}`, options, t =>
      body(createNodeHost(t), node, versions[index]),
    ),
  );
}

export const within = name => sample => sample.stack.some(frame => frame.name === name);

// The default output of `stackpipe run`.
export const readRunOutput = host => decodePprof(host.path('profile.pb.gz'));

export const countSamples = (profile, name) => sumValues(profile, 'sample', within(name));
