// The profiles that are measured. They are taken once, on this machine, and kept in the build tree.
import {execFileSync} from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import {build} from '../../tests/support/cli.js';
import {getScriptPath} from './bench.js';

// Returns the path of `name`, which `make` writes if it is not there yet.
export function getCachedFile(name, make) {
  const file = path.join(build, 'bench/inputs', name);
  if (!fs.existsSync(file)) {
    fs.mkdirSync(path.dirname(file), {recursive: true});
    fs.rmSync(`${file}.part`, {recursive: true, force: true});
    make(`${file}.part`, file);
    fs.renameSync(`${file}.part`, file);
  }
  return file;
}

// workloads/record.js has the kinds.
export const getRecordedProfile = kind =>
  getCachedFile(`${kind}.json`, file =>
    execFileSync(process.execPath, [getScriptPath('workloads/record.js'), kind, file], {
      stdio: 'inherit',
    }),
  );

export const readJson = file => JSON.parse(fs.readFileSync(file, 'utf8'));
export const countNodes = tree =>
  tree.children.reduce((count, child) => count + countNodes(child), 1);

// Ten copies of the tree, each with functions of its own.
export function getTenfoldProfile(kind) {
  return getCachedFile(`${kind}-tenfold.json`, file => {
    const raw = readJson(getRecordedProfile(kind));
    const top = raw.topDownRoot ?? raw;
    const copy = (tree, i) => ({
      ...tree,
      name: `${tree.name}${i}`,
      children: tree.children.map(child => copy(child, i)),
    });
    top.children = Array.from({length: 10}, (_, i) =>
      top.children.map(child => copy(child, i || '')),
    ).flat();
    fs.writeFileSync(file, JSON.stringify(raw));
  });
}
