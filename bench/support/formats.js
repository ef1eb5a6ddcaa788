// One recorded profile in each input format.
import {readJson} from './inputs.js';

// As DevTools has a tree: nodes that link by id, and a sample for each hit.
function flattenTree(tree, parent, flat = {nodes: [], samples: []}) {
  const id = flat.nodes.length + 1;
  const callFrame = {
    functionName: tree.name,
    url: tree.scriptName,
    lineNumber: tree.lineNumber,
    columnNumber: tree.columnNumber,
  };
  flat.nodes.push({id, parent, callFrame});
  flat.samples.push(...Array(tree.hitCount).fill(id));
  for (const child of tree.children) flattenTree(child, id, flat);
  return flat;
}

export function writeEachFormat(bench, time, heap) {
  const cpuProfile = flattenTree(readJson(time).topDownRoot);
  const timeDeltas = cpuProfile.samples.map(() => 1000);
  const event = (name, data) => ({name, id: 1, pid: 1, args: {data}});
  const formatFrames = ({id, parent, callFrame}) =>
    `\t${id} ${callFrame.functionName} (/bin/node)\n${parent ? formatFrames(cpuProfile.nodes[parent - 1]) : ''}`;
  bench.run('convert', time, '-o', 'in.pb.gz', '-o', 'in.otlp', '-o', 'in.folded');
  return {
    'time JSON': time,
    'heap JSON': heap,
    cpuprofile: bench.write('in.cpuprofile', {
      ...cpuProfile,
      timeDeltas,
      startTime: 0,
      endTime: 1000 * timeDeltas.length,
    }),
    trace: bench.write('in.json', [
      event('Profile', {startTime: 0}),
      event('ProfileChunk', {cpuProfile, timeDeltas}),
    ]),
    pprof: 'in.pb.gz',
    OTLP: 'in.otlp',
    folded: 'in.folded',
    'perf script': bench.write(
      'in.txt',
      cpuProfile.samples
        .map(id => `node 1 1.0: 1 cycles:\n${formatFrames(cpuProfile.nodes[id - 1])}\n`)
        .join(''),
    ),
  };
}
