// Serializes a raw profile with stackpipe's Node API. See support/serializer.js.
import {createRequire} from 'node:module';
import {build} from '../../tests/support/cli.js';
import {runSerializer} from '../support/serializer.js';

const stackpipe = createRequire(import.meta.url)(`${build}/node`);

runSerializer(raw =>
  raw.topDownRoot
    ? stackpipe.serializeTimeProfile(raw, undefined, {gzip: true})
    : stackpipe.serializeHeapProfile(raw, undefined, undefined, {gzip: true}),
);
