// `stackpipe run --sampler native` preloads this. With --perf-basic-prof, V8 also creates a log
// file in the working directory, and NODE_OPTIONS does not accept the flag that would prevent it.
'use strict';
const fs = require('node:fs');

try {
  for (const name of fs.globSync(`isolate-0x*-${process.pid}-v8.log`)) fs.rmSync(name);
} catch {
  // A file that is left behind must not stop the program.
}
