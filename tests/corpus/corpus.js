// Checks against public files that are not part of the project. CORPUS names their directory.
import fs from 'node:fs';
import path from 'node:path';
import zlib from 'node:zlib';

export const getCorpusPath = name => path.resolve(process.env.CORPUS, name);
export const listCorpusFiles = name =>
  fs
    .readdirSync(getCorpusPath(name))
    .map(file => getCorpusPath(`${name}/${file}`))
    .filter(file => fs.statSync(file).isFile());

export function readDecompressed(file) {
  const bytes = fs.readFileSync(file);
  return bytes[0] === 0x1f ? zlib.gunzipSync(bytes) : bytes;
}
