// The flame graph, in headless Chromium and Firefox.
import assert from 'node:assert/strict';
import {after, before, describe, test} from 'node:test';
import {launchBrowser} from '../support/browser.js';
import {Sandbox, createSeededRandom, waitUntil} from '../support/cli.js';
import {range} from '../support/daemon.js';
import {createNode, createRandomTimeProfile, createTimeProfile} from '../support/trees.js';

const ROW_HEIGHT = 18;
const MARKUP = '</script><img src=x onerror=alert(1)><!--';
const collapseSpaces = text => text.replace(/\s+/g, ' ').trim();

function convertInput(t, name, content, ...options) {
  const box = new Sandbox(t);
  box.run('convert', box.write(name, content), '-o', 'out.html', ...options);
  return box;
}

function convertSmallProfile(t) {
  const createLeaf = hitCount => createNode('leaf', {hitCount, lineNumber: 7});
  const children = [
    createNode('big', {hitCount: 1}, createLeaf(6)),
    createNode(MARKUP, {hitCount: 1}, createLeaf(2)),
  ];
  return convertInput(t, 'in.json', createTimeProfile(children));
}

class FlameGraphPage {
  static async open(browser, box, {fragment = '', width = 1200, height = 500, isDark} = {}) {
    const page = await browser.newPage();
    await page.setViewport({width, height});
    if (isDark) await page.emulateMediaFeatures([{name: 'prefers-color-scheme', value: 'dark'}]);
    const problems = [];
    page.on('pageerror', error => problems.push(error));
    page.on(
      'request',
      request => request.url().startsWith('file:') || problems.push(request.url()),
    );
    box.t.after(async () => {
      await page.close();
      assert.deepEqual(problems, []);
    });
    await page.goto(`file://${box.path('out.html')}${fragment}`);
    return Object.assign(new FlameGraphPage(), {page});
  }

  async getText(selector = '#status') {
    return collapseSpaces(await this.page.$eval(selector, element => element.innerText));
  }

  async getBounds(selector) {
    return (await this.page.$(selector)).boundingBox();
  }

  async fill(selector, text) {
    await this.page.click(selector, {count: 3});
    await this.page.keyboard.type(text);
  }

  getRows(table = '#functions') {
    return this.page.$$eval(`${table} tbody tr`, rows =>
      rows.map(row =>
        [...row.cells]
          .map(cell => cell.textContent)
          .join(' ')
          .replace(/\s+/g, ' ')
          .trim(),
      ),
    );
  }

  // `fraction` is of the graph's width. Returns the footer's text.
  async point(action, fraction, row) {
    const {x, y, width} = await this.getBounds('#graph');
    await this.page.mouse[action](x + fraction * width, y + ROW_HEIGHT * row + 9);
    return this.getText();
  }

  async press(...keys) {
    for (const key of keys) await this.page.keyboard.press(key);
    return this.getText();
  }

  getPixel(fraction, row) {
    return this.page.$eval(
      '#graph',
      (canvas, [x, y]) => [...canvas.getContext('2d').getImageData(x * canvas.width, y, 1, 1).data],
      [fraction, ROW_HEIGHT * row + 2],
    );
  }
}

const getTopRows = (box, ...args) =>
  box
    .run('top', '-n', 50, ...args)
    .stdout.trim()
    .split('\n')
    .slice(2)
    .map(collapseSpaces);

for (const browserName of ['chromium', 'firefox']) {
  describe(browserName, () => {
    let browser;
    before(async () => (browser = await launchBrowser(browserName)));
    after(() => browser.close());
    const openPage = (box, options) => FlameGraphPage.open(browser, box, options);

    test('hover, zoom and the sample type keep the footer current, and markup stays text', async t => {
      const view = await openPage(convertSmallProfile(t));
      assert.equal(
        await view.point('move', 0.1, 2),
        'leaf /app.js:7 6.00 ms · 60.0% · self 6.00 ms',
      );
      assert.equal(
        await view.point('click', 0.9, 1),
        `${MARKUP} /app.js:1 3.00 ms · 30.0% · self 1.00 ms`,
      );
      await view.page.select('#type', 'sample');
      assert.equal(await view.getText(), `${MARKUP} /app.js:1 3 · 30.0% · self 1`);
      await view.press('f');
      assert.equal(await view.getText('#details h2'), `${MARKUP} /app.js:1`);
      assert.equal(await view.page.$('img'), null);
    });

    test('the keys work, also after a click on a control', async t => {
      const view = await openPage(convertSmallProfile(t));
      await view.page.click('#theme');
      assert.match(await view.press('ArrowDown', 'ArrowRight', 'ArrowDown'), /^leaf .* 2.00 ms/);
      assert.match(await view.press('b', 'ArrowDown'), /^leaf .* 8.00 ms · 80.0%/);
      assert.match(await view.press('ArrowDown'), /^big .* 6.00 ms/);
      await view.press('t', 'ArrowDown', 'Enter');
      assert.equal(await view.getText('#details h2'), 'big /app.js:1');
      assert.match(
        await view.press('Escape', 'ArrowUp', 'Enter', 'ArrowDown', 'ArrowRight'),
        /^<\/script/,
      );
      await view.press('/', 'L', 'e', 'a', 'Enter');
      assert.deepEqual(await view.getRows(), ['8.00 ms 80.0% 8.00 ms 80.0% leaf /app.js:7']);
    });

    test('the table equals that of top, by type, order and label', async t => {
      const box = convertInput(t, 'in.json', createRandomTimeProfile(8));
      const view = await openPage(box);
      const compareRows = async (...args) => {
        const actual = (await view.getRows()).filter(row => !row.startsWith('Show more'));
        const expected = getTopRows(box, 'in.json', ...args);
        assert.ok(expected.length > 2);
        assert.deepEqual(actual, expected);
      };
      await compareRows();
      await view.page.click('#functions th button[value=total]');
      await compareRows('--sort', 'total');
      await view.page.select('#type', 'cpu');
      await view.page.select(
        'select[aria-label=route]',
        await view.page.$eval('option::-p-text(route: /b)', option => option.value),
      );
      // `top` sees only the selected frames, so it may break a tie or pick a function's line differently.
      const normalizeRows = rows => rows.map(row => row.replace(/:\d+$/, '')).sort();
      const expected = getTopRows(box, 'in.json', '--sample-type', 'cpu', '--filter', 'route=/b');
      assert.ok(expected.length > 2);
      assert.deepEqual(normalizeRows(await view.getRows()), normalizeRows(expected));
    });

    test('a search lists its matches, and one can be chosen with its callers and callees', async t => {
      const stacks = 'main;parse;parse;parse;lex 5\nmain;load;parse 2\nmain;parseAll 3\n';
      const view = await openPage(convertInput(t, 'in.folded', stacks));
      await view.fill('#search', 'parse');
      assert.equal(await view.getText('#matched'), '10 · 100.0% matched');
      assert.deepEqual(await view.getRows(), ['3 30.0% 3 30.0% parseAll', '2 20.0% 7 70.0% parse']);
      await view.page.click('#functions tr:nth-child(2) td button');
      assert.equal(await view.getText('#matched'), '7 · 70.0% in the chosen function');
      assert.deepEqual(await view.getRows('#callers'), [
        '5 50.0% parse',
        '5 50.0% main',
        '2 20.0% load',
      ]);
      assert.deepEqual(await view.getRows('#callees'), ['5 50.0% lex', '5 50.0% parse']);
      await view.page.select('#view', 'callers');
      assert.equal(await view.point('move', 0.5, 0), 'parse 7 · 70.0%');
      assert.equal(await view.point('move', 0.9, 1), 'load 2 · 20.0%');
      await view.page.select('#view', 'callees');
      assert.equal(await view.point('move', 0.5, 3), 'lex 5 · 50.0% · self 5');
    });

    test('Back, reload and a pasted link restore the view', async t => {
      const box = convertSmallProfile(t);
      const view = await openPage(box);
      const getView = async each => [
        await each.getText(),
        await each.getText('#matched'),
        await each.getRows(),
      ];
      await view.page.select('#type', 'sample');
      await view.point('click', 0.1, 1);
      await view.page.mouse.move(0, 0);
      const zoomed = await getView(view);
      await view.press('/', 'l', 'e', 'a');
      const searched = await getView(view);
      assert.deepEqual(searched.slice(0, 2), [
        'big /app.js:1 7 · 70.0% · self 1',
        '8 · 80.0% matched',
      ]);

      const fragment = await view.page.evaluate(() => location.hash);
      await view.page.reload();
      assert.deepEqual(await getView(view), searched);
      await view.page.evaluate(() => history.back());
      await waitUntil(async () => !(await view.page.$eval('#search', input => input.value)));
      assert.deepEqual(await getView(view), zoomed);
      assert.deepEqual(await getView(await openPage(box, {fragment})), searched);
      const invalid = await openPage(box, {
        fragment: '#type=x&function=99&zoom=7.x&labels=50&view=callers&sort=x',
      });
      assert.match(await invalid.getText(), /^all 10.0 ms/);
    });

    test('the timeline selects a range by pointer and by keyboard', async t => {
      const createContexts = first => range(5, first).map(i => ({timestamp: 1.8e15 + 1000 * i}));
      const children = [
        createNode('early', {hitCount: 5, contexts: createContexts(0)}),
        createNode('late', {hitCount: 5, contexts: createContexts(5)}),
      ];
      const view = await openPage(
        convertInput(t, 'in.json', createTimeProfile(children), '--sample-per-context'),
      );
      const {x, y, width} = await view.getBounds('#histogram');
      await view.page.mouse.move(x + 0.5 * width, y + 5);
      await view.page.mouse.down();
      await view.page.mouse.move(x + 0.85 * width, y + 5);
      await view.page.mouse.up();
      assert.deepEqual(await view.getRows(), ['3.00 ms 100.0% 3.00 ms 100.0% late /app.js:1']);
      await view.fill('#from', '4');
      await view.press('Enter');
      assert.equal((await view.getRows())[1], '1.00 ms 25.0% 1.00 ms 25.0% early /app.js:1');
      await view.page.click('#all-time');
      assert.match(await view.getText(), /^all 10.0 ms/);
    });

    test('a deep frame scrolls into view, and a narrow window cuts nothing off', async t => {
      const names = range(200).map(i => `f${i}_${'x'.repeat(60)}`);
      const box = convertInput(t, 'in.folded', `${names.join(';')} 1\n`);
      const {functions} = JSON.parse(
        /id="data">(.*?)<\/script>/s.exec(box.read('out.html', 'utf8'))[1],
      );
      const path = names.slice(0, 150).map(name => functions.findIndex(([each]) => each === name));
      const fragment = `#zoom=${path.join('.')}`;
      const view = await openPage(box, {fragment, width: 360, height: 640});
      assert.match(await view.getText(), /^f149_/);
      const [top, height] = await view.page.$eval('main', main => [
        main.scrollTop,
        main.clientHeight,
      ]);
      assert.ok(top <= 150 * ROW_HEIGHT && 151 * ROW_HEIGHT <= top + height);
      const overflows = await view.page.$$eval('html, header, footer, footer div', elements =>
        elements
          .filter(element => element.scrollWidth > element.clientWidth)
          .map(({tagName}) => tagName),
      );
      assert.deepEqual(overflows, []);
    });

    test('a difference opens on the largest changes, with the numbers and verdict of diff', async t => {
      const box = new Sandbox(t);
      for (const [name, stacks] of Object.entries({
        base: 'same 9000\ngrew 1000\ngone 500\n',
        new: 'same 9000\ngrew 9000\n',
      }))
        box.run(
          'convert',
          box.write(`${name}.folded`, stacks),
          '--iterations',
          3,
          '-o',
          `${name}.pb`,
        );
      const lines = box
        .run('diff', 'base.pb', '--against', 'new.pb', '-o', 'out.html')
        .stdout.trim()
        .split('\n');
      const view = await openPage(box);
      const [verdict, basis] = (
        await view.page.$eval('#summary', element => element.innerText)
      ).split('\n');
      assert.equal(verdict, lines.at(-1));
      assert.ok(basis.includes('per iteration') && lines[0].startsWith(basis));
      const expected = lines.slice(3, -1).map(line => collapseSpaces(line.replace(/%[!?]/, '%')));
      const actual = (await view.getRows()).map(row => row.split(' ').toSpliced(3, 1).join(' '));
      assert.deepEqual(actual.slice(0, 2), expected.slice(0, 2));
      assert.match(actual[0], /grew$/);

      const [grew, gone] = [await view.getPixel(0.2, 1), await view.getPixel(0.5, 1)];
      assert.ok(grew[0] > grew[2] + 50 && gone[2] > gone[0] + 50);
      await view.fill('#search', 'gone');
      assert.equal(await view.getText('#matched'), '167 → 0 · -4.8% of the base total matched');
    });

    test(
      'it follows the theme',
      {skip: browserName === 'firefox' && 'the scheme cannot be emulated'},
      async t => {
        const box = convertSmallProfile(t);
        const [light, dark] = [await openPage(box), await openPage(box, {isDark: true})];
        assert.ok((await light.getPixel(0.5, 1))[0] > (await dark.getPixel(0.5, 1))[0] + 50);
        await dark.page.click('#theme');
        assert.deepEqual(await dark.getPixel(0.5, 1), await light.getPixel(0.5, 1));
      },
    );

    test('of 200,000 nodes it draws only those that can be seen', async t => {
      const random = createSeededRandom(1);
      const createLine = () =>
        `${range(14)
          .map(() => `f${random.below(5)}`)
          .join(';')} 1\n`;
      const view = await openPage(
        convertInput(t, 'in.folded', range(30_000).map(createLine).join('')),
      );
      const [nodeCount, drawnCount] = await view.page.evaluate(() => {
        let count = 0;
        CanvasRenderingContext2D.prototype.fillRect = () => count++;
        document.querySelector('#reset').click();
        return [JSON.parse(document.querySelector('#data').textContent).nodes.length / 2, count];
      });
      assert.ok(
        nodeCount > 200_000 && drawnCount > 500 && drawnCount < 5000,
        `${drawnCount} of ${nodeCount}`,
      );
    });
  });
}
