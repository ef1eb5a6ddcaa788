// Prettier, laying out some of the installed packages. Do not tune the C code to its profiles.
import fs from 'node:fs';
import {fileURLToPath} from 'node:url';
import prettier from 'prettier';

const PARTS = ['eslint/lib/rules', 'playwright-core/lib/server', 'webpack/lib'];

// Keeps the smaller parts' layouts, so that a heap profile has something to show.
export async function formatSources(partCount) {
  const layouts = [];
  for (const part of PARTS.slice(0, partCount)) {
    const directory = fileURLToPath(new URL(`../../node_modules/${part}/`, import.meta.url));
    for (const name of fs
      .readdirSync(directory, {recursive: true})
      .filter(each => each.endsWith('.js'))) {
      for (const parser of ['babel', 'typescript']) {
        const layout = await prettier.__debug.printToDoc(
          fs.readFileSync(directory + name, 'utf8'),
          {parser},
        );
        if (part !== PARTS.at(-1)) layouts.push(layout);
      }
    }
  }
  return layouts;
}
