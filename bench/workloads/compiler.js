// The TypeScript compiler, checking and compiling some of the installed packages.
import fs from 'node:fs';
import {fileURLToPath} from 'node:url';
import typescript from 'typescript-workload';

const directory = fileURLToPath(new URL('../../node_modules/eslint/lib/rules/', import.meta.url));
const files = fs
  .readdirSync(directory)
  .filter(name => name.endsWith('.js'))
  .map(name => directory + name);

export function compile(ts = typescript) {
  const options = {
    allowJs: true,
    checkJs: true,
    strict: true,
    target: ts.ScriptTarget.ES5,
    outDir: '/unused',
    types: ['node'],
  };
  const host = ts.createCompilerHost(options);
  host.getDefaultLibFileName = () => typescript.getDefaultLibFilePath(options);
  host.getDefaultLibLocation = undefined;
  const program = ts.createProgram(files, options, host);
  ts.getPreEmitDiagnostics(program);
  program.emit(undefined, () => {});
  return program;
}
