import {getScriptPath} from './bench.js';

// Node's arguments for one run of the compiler workload.
export const COMPILER_ARGUMENTS = [
  '--input-type=module',
  '-e',
  `(await import('${getScriptPath('workloads/compiler.js')}')).compile()`,
];
