// Running stackpipe on one input, which is given by its content.
import {Sandbox} from './cli.js';
import {decodePprof} from './decode.js';

// Returns the decoded pprof output, with the folded output and stderr.
export function convert(t, content, ...options) {
  const box = new Sandbox(t);
  const input = box.write('in', content);
  const {stderr} = box.run('convert', input, '-o', 'out.pb', '-o', 'out.folded', ...options);
  return {...decodePprof(box.read('out.pb')), stderr, folded: box.read('out.folded', 'utf8')};
}

export function expectFailure(t, content, pattern) {
  const box = new Sandbox(t);
  box.expectFailure(1, pattern, 'convert', box.write('in', content), '-o', 'out.pb');
}

// Returns the report of `top --json`, with stderr.
export function runTop(t, content, ...options) {
  const box = new Sandbox(t);
  const {stdout, stderr} = box.run('top', '--json', box.write('in', content), ...options);
  return {...JSON.parse(stdout), stderr};
}

// Maps "name file" to the self value, for each row of a report that has one.
export function getSelfValues({functions}) {
  return Object.fromEntries(
    functions
      .filter(row => row.self)
      .map(row => [`${row.name} ${row.file ?? ''}`.trim(), row.self]),
  );
}
