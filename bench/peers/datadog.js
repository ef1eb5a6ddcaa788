// Serializes, encodes and gzips a raw profile with @datadog/pprof. See support/serializer.js.
import zlib from 'node:zlib';
import serializer from '@datadog/pprof/out/src/profile-serializer.js';
import {runSerializer} from '../support/serializer.js';

runSerializer(raw => {
  const profile = raw.topDownRoot
    ? serializer.serializeTimeProfile(raw, raw.intervalMicros, undefined, true)
    : serializer.serializeHeapProfile(raw, 0, raw.intervalBytes);
  return zlib.gzipSync(profile.encode());
});
