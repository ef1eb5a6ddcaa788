import {createNode, createTimeProfile} from './trees.js';

// Puts `map` beside app.js, and returns [name, file, line, column] for each [line, column] of V8's.
export function mapPositions(box, map, positions) {
  box.write('app.js.map', map);
  const nodes = positions.map(([lineNumber, columnNumber]) =>
    createNode('own', {scriptName: box.path('app.js'), lineNumber, columnNumber, hitCount: 1}),
  );
  box.run(
    'convert',
    box.write('raw.json', createTimeProfile(nodes)),
    '--source-maps',
    '.',
    '-o',
    'out.json',
  );
  const {frames, stacks, samples, scripts} = JSON.parse(box.read('out.json'));
  return {
    verdict: scripts[0].verdict,
    frames: samples
      .map(({stack}) => frames[stacks[stack - 1].frame - 1])
      .map(({name, file, line, column}) => [name, file, line, column])
      .reverse(),
  };
}
