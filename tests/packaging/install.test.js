// What `cmake --install` lays out works from there.
import assert from 'node:assert/strict';
import path from 'node:path';
import test from 'node:test';
import {build, isSanitized, root} from '../support/cli.js';
import {Host} from '../support/daemon.js';
import {decodePprof, sumValues} from '../support/decode.js';

const example = path.join(root, 'examples/producer.c');

test('the installed tree', {skip: isSanitized}, async t => {
  const host = new Host(t);
  host.execChecked('cmake', ['--install', build, '--prefix', host.path('usr')]);
  const env = {
    PATH: `${host.path('usr/bin')}:${process.env.PATH}`,
    PKG_CONFIG_PATH: host.path('usr/lib/pkgconfig'),
    LD_LIBRARY_PATH: host.path('usr/lib'),
    STACKPIPE_SOCKET: host.socket,
  };
  const shell = script => host.execChecked('bash', ['-ec', script, '-', example], {env}).stdout;

  await t.test('profiles a program', () => {
    shell(`stackpipe run -- node ${root}/examples/app.js`);
    assert.ok(sumValues(decodePprof(host.path('profile.pb.gz')), 'sample') > 0);
  });

  await t.test('links through pkg-config, statically, and through CMake', async () => {
    await host.serve();
    shell('cc "$1" -o shared $(pkg-config --cflags --libs stackpipe-producer); ./shared');
    shell(
      'cc "$1" -static -o static $(pkg-config --static --cflags --libs stackpipe-producer); ./static',
    );
    shell(
      'cc "$1" -o whole usr/lib/libstackpipe.a $(pkg-config --static --cflags --libs stackpipe); ./whole',
    );
    shell(
      `cmake -S ${root}/tests/packaging/consumer -B own -DEXAMPLE="$1" -DCMAKE_PREFIX_PATH="$PWD/usr"; cmake --build own; own/producer`,
    );
    assert.equal(host.getTenant().stored, 4);
  });

  await t.test('has headers that each compile as C11 and as C++17', () => {
    shell(`for header in usr/include/stackpipe/*.h; do
      cc -std=c11 -x c -pedantic-errors -Wall -Werror -fsyntax-only -Iusr/include - <<<"#include \\"$header\\""
      c++ -std=c++17 -x c++ -pedantic-errors -Wall -Werror -fsyntax-only -Iusr/include - <<<"#include \\"$header\\""
    done`);
  });

  await t.test('exports only its own names, with versions', () => {
    const names = script =>
      shell(script)
        .trim()
        .split('\n')
        .filter(line => / [TDRBW] /.test(line));
    for (const line of names('nm -g --defined-only usr/lib/*.a'))
      assert.match(line, / stackpipe_\w+$/);
    for (const line of names('nm -D --defined-only usr/lib/*.so'))
      assert.match(line, / stackpipe_\w+@@STACKPIPE_0.1$/);
  });

  for (const [name, complete] of Object.entries({
    bash: words =>
      `. usr/share/bash-completion/completions/stackpipe; COMP_WORDS=(stackpipe ${words.join(' ')}) COMP_CWORD=${words.length}; _stackpipe stackpipe ${words.at(-1)}; printf '%s\\n' "\${COMPREPLY[@]}"`,
    zsh: words =>
      `zsh -fc '_describe() { print -l -- \${(M)\${(P)2}:#$words[-1]*} }; words=(stackpipe ${words.join(' ')}); CURRENT=$#words; . usr/share/zsh/vendor-completions/_stackpipe'`,
    fish: words =>
      `HOME=$PWD fish -Nc 'source usr/share/fish/vendor_completions.d/stackpipe.fish; complete -C "stackpipe ${words.join(' ')}"'`,
  })) {
    await t.test(`${name} completes commands and options`, () => {
      const offered = (...words) =>
        shell(complete(words))
          .match(/^[a-z-]+/gm)
          .sort()
          .join(' ');
      assert.deepEqual([offered('se'), offered('serve', '--sp')], ['send serve', '--spool-dir']);
    });
  }
});
