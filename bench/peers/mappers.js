// mappers.js datadog|trace-mapping DIRECTORY loads the bundle's map, maps each distinct position of
// its profile, and prints the CPU time and the growth of the peak memory for that alone.
import fs from 'node:fs';
import mappers from '@datadog/pprof/out/src/sourcemapper/sourcemapper.js';
import {TraceMap, originalPositionFor} from '@jridgewell/trace-mapping';

const [peer, directory] = process.argv.slice(2);
const file = `${directory}/bundle.cjs`;
const positions = JSON.parse(fs.readFileSync(0, 'utf8'));

// Not maxRSS, which starts at that of the parent process.
const getPeakMemory = () =>
  Number(/VmHWM:\s*(\d+)/.exec(fs.readFileSync('/proc/self/status', 'utf8'))[1]);
const peakBefore = getPeakMemory();
const before = process.resourceUsage();
if (peer === 'datadog') {
  const maps = await mappers.SourceMapper.create([directory]);
  for (const [line, column] of positions) maps.mappingInfo({file, line, column});
} else {
  const map = new TraceMap(fs.readFileSync(`${file}.map`, 'utf8'));
  for (const [line, column] of positions) originalPositionFor(map, {line, column: column - 1});
}
const after = process.resourceUsage();
const cpu =
  (after.userCPUTime + after.systemCPUTime - before.userCPUTime - before.systemCPUTime) / 1e3;
console.log(JSON.stringify({cpu, memory: ((getPeakMemory() - peakBefore) * 1024) / 1e6}));
