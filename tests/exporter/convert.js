// Exporting one profile with `stackpipe convert`.
import assert from 'node:assert/strict';
import {TIME} from '../support/cli.js';
import {range} from '../support/daemon.js';
import {runAsync} from '../support/receivers.js';
import {createNode, createSmallProfile, createTimeProfile} from '../support/trees.js';

export const INJECTED_SERVICE = ['--service', 'shop{a=b},c:d\r\nX-Added: 1'];

export const createWideProfile = sampleCount =>
  createTimeProfile(range(sampleCount).map(i => createNode(`function-${i}`, {hitCount: 2})));

function runConvert(box, url, {profile = createSmallProfile(), args = [], env, time = TIME} = {}) {
  const input = box.write('input', profile);
  return runAsync(box, ['convert', input, '--time', time, '--export', url, ...args], env);
}

// Both return the log.
export async function expectDelivery(...args) {
  const {status, log} = await runConvert(...args);
  assert.equal(status, 0, log);
  return log;
}

export async function expectExportFailure(pattern, ...args) {
  const {status, log} = await runConvert(...args);
  assert.match(log, pattern);
  assert.equal(status, 1);
  return log;
}
