// What the real OpenTelemetry Collector writes is what went in.
import assert from 'node:assert/strict';
import path from 'node:path';
import test from 'node:test';
import {Sandbox, TIME, root} from '../support/cli.js';
import {startCollector} from '../support/collector.js';
import {decodeOtlp} from '../support/decode.js';
import {createRandomHeapProfile, createRandomTimeProfile} from '../support/trees.js';

const createInputs = box => ({
  time: [box.write('time.json', createRandomTimeProfile(1))],
  timestamped: [box.write('timestamped.json', createRandomTimeProfile(2)), '--sample-per-context'],
  heap: [box.write('heap.json', createRandomHeapProfile(2))],
  real: [path.join(box.dir, 'real.cpuprofile')],
});

for (const scheme of ['http', 'grpc']) {
  test(`over ${scheme}`, async t => {
    const box = new Sandbox(t);
    box.execChecked(process.execPath, [
      '--cpu-prof',
      '--cpu-prof-name=real.cpuprofile',
      path.join(root, 'examples/app.js'),
    ]);
    const collector = await startCollector(box);
    const address = collector.getAddress(scheme);

    const sent = Object.entries(createInputs(box)).map(([name, args]) => {
      box.run(
        'convert',
        ...args,
        '--service',
        name,
        '--time',
        TIME,
        '-o',
        `${name}.otlp`,
        '--export',
        `${scheme}://${address}`,
      );
      return box.path(`${name}.otlp`);
    });
    const received = await collector.stop();
    const [expected, actual] = [decodeOtlp(...sent), decodeOtlp(...received)];
    assert.ok(expected[1].samples.some(sample => sample.time && sample.isLinked));
    assert.deepEqual(actual, expected);
  });
}
