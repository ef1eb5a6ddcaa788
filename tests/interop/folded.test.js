// flamegraph.pl and speedscope read every line of folded output.
import assert from 'node:assert/strict';
import test from 'node:test';
import {launchBrowser} from '../support/browser.js';
import {Sandbox, root} from '../support/cli.js';
import {createNode, createTimeProfile} from '../support/trees.js';

const INPUTS = {
  'odd names': [
    createTimeProfile([
      createNode(
        'a;b',
        {hitCount: 1},
        createNode('worker 2', {hitCount: 3}),
        createNode('x\ny', {hitCount: 4}),
      ),
    ]),
    {'a:b': 100, worker_2: 37.5, 'x y': 50},
  ],
  fractions: ['a;b 0.25\na;c 1\na 0.75\n', {a: 100, b: 12.5, c: 50}],
};

for (const [name, [input, percents]] of Object.entries(INPUTS)) {
  const convertToFolded = t => {
    const box = new Sandbox(t);
    box.run('convert', box.write('in', input), '-o', 'out.folded');
    return box;
  };

  test(`flamegraph.pl: ${name}`, t => {
    const {stdout, stderr} = convertToFolded(t).execChecked('perl', [
      '/usr/share/perl5/Devel/NYTProf/flamegraph.pl',
      'out.folded',
    ]);
    const boxes = [...stdout.matchAll(/<title>(.*) \([\d,]+ samples, ([\d.]+)%\)/g)];
    assert.deepEqual(
      [Object.fromEntries(boxes.map(([, title, percent]) => [title, Number(percent)])), stderr],
      [{all: 100, ...percents}, ''],
    );
  });

  test(`speedscope: ${name}`, async t => {
    const browser = await launchBrowser();
    t.after(() => browser.close());
    const page = await browser.newPage();
    await page.goto(`file://${root}/node_modules/speedscope/dist/release/index.html#view=sandwich`);
    await (
      await page.waitForSelector('input[type=file]')
    ).uploadFile(convertToFolded(t).path('out.folded'));
    await (await page.waitForSelector('::-p-text(Sandwich)')).click();
    await page.waitForSelector('td');
    const rows = await page.$$eval('tr', elements =>
      elements.map(element => [element.lastChild.innerText.trim(), element.innerText]),
    );
    for (const [title, percent] of Object.entries(percents)) {
      const row = new Map(rows).get(title);
      assert.equal(Number(row.match(/\(([\d.]+)%\)/)[1]), Math.round(percent), row);
    }
  });
}
