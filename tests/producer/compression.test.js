// Compressed inputs, as the compressors' own commands write them.
import assert from 'node:assert/strict';
import test from 'node:test';
import {Sandbox, createSeededRandom} from '../support/cli.js';
import {expectFailure, runTop} from '../support/inputs.js';
import {createRichPprof} from '../support/protobuf.js';

const random = createSeededRandom(1);
// Larger than a read, even when it is compressed.
const FOLDED = Array.from({length: 60_000}, () => `main;f${random.below(2 ** 30)} 1\n`).join('');

for (const [command, extension] of Object.entries({gzip: 'gz', zstd: 'zst', lz4: 'lz4'})) {
  const compress = (t, input) =>
    new Sandbox(t).execChecked(command, ['-c'], {input: Buffer.from(input), encoding: 'buffer'})
      .stdout;

  test(`${command}: every frame of a file is read`, t => {
    const frames = [FOLDED, '', 'main;last 5\n'].map(text => compress(t, text));
    assert.equal(runTop(t, Buffer.concat(frames)).total, 60_005);
  });

  test(`${command}: a file in a directory is converted under its stem`, t => {
    const box = new Sandbox(t);
    box.write(`in/cpu.pb.${extension}`, compress(t, createRichPprof()));
    box.run('convert', 'in', '--out-dir', 'out');
    box.run('convert', box.write('plain.pb', createRichPprof()), '-o', 'expected.pb.gz');
    assert.deepEqual(box.list('out'), ['cpu.pb.gz']);
    assert.deepEqual(box.read('out/cpu.pb.gz'), box.read('expected.pb.gz'));
  });

  test(`${command}: truncation and damage are errors with a position`, t => {
    const bytes = compress(t, FOLDED);
    for (const size of [5, bytes.length >> 1, bytes.length - 1])
      expectFailure(
        t,
        bytes.subarray(0, size),
        RegExp(`in: byte ${size}: the ${command} data ends`),
      );
    bytes[bytes.length - 2] ^= 1;
    expectFailure(t, bytes, RegExp(`in: near byte \\d+: the ${command} data is damaged`));
  });
}
