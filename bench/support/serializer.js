// The command line of the scripts that serialize a raw profile: SCRIPT RAW OUTPUT converts a file,
// and SCRIPT RAW OUTPUT ROUNDS also prints the CPU milliseconds of each warm serialization.
import fs from 'node:fs';

const WARM_UP_ROUNDS = 5;

/** @param {(raw: any) => Uint8Array} serialize */
export function runSerializer(serialize) {
  const [input, output, roundCount] = process.argv.slice(2);
  const raw = JSON.parse(fs.readFileSync(input, 'utf8'));
  fs.writeFileSync(output, serialize(raw));
  if (!roundCount) return;

  const all = Array.from({length: Number(roundCount) + WARM_UP_ROUNDS}, () => {
    const before = process.cpuUsage();
    serialize(raw);
    const {user, system} = process.cpuUsage(before);
    return (user + system) / 1000;
  });
  console.log(JSON.stringify({all: all.slice(WARM_UP_ROUNDS)}));
}
