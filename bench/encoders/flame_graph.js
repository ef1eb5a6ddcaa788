// How long the flame graph takes to load and to respond, in headless Chromium with no GPU.
import path from 'node:path';
import {launchBrowser} from '../../tests/support/browser.js';
import {root} from '../../tests/support/cli.js';
import {getQuantile, roundSignificant, formatSpread} from '../support/bench.js';
import {getRecordedProfile} from '../support/inputs.js';

const MAX_INTERACTION_MS = 50;
const LOAD_ROUND_COUNT = 3;
const INTERACTIONS = [
  'hover',
  'zoom',
  'search',
  'bottom-up',
  'sample type',
  'choose a function',
  'callers',
  'sort',
];

// Runs in the page. Reading a pixel back makes the canvas finish drawing, and the layout finish.
function timeInteraction(name) {
  const findElement = selector => document.querySelector(selector);
  const canvas = findElement('#graph');
  const sendPointerEvent = (type, index) =>
    canvas.dispatchEvent(
      new MouseEvent(type, {
        clientX: (97 * index) % canvas.clientWidth,
        clientY: canvas.getBoundingClientRect().top + 18 * (index % 30) + 9,
      }),
    );
  const setValue = (selector, value, type = 'change') =>
    Object.assign(findElement(selector), {value}).dispatchEvent(new Event(type));
  const actions = {
    hover: index => sendPointerEvent('mousemove', index),
    zoom: index => (index % 2 ? findElement('#reset').click() : sendPointerEvent('click', index)),
    search: index => setValue('#search', 'printer'.slice(0, (index + 1) % 8), 'input'),
    'bottom-up': index => setValue('#view', index % 2 ? 'top-down' : 'bottom-up'),
    'sample type': index => setValue('#type', index % 2 ? 'wall' : 'sample'),
    'choose a function': index =>
      document.querySelectorAll('#functions td button')[23 - index].click(),
    callers: index => setValue('#view', index % 2 ? 'top-down' : 'callers'),
    sort: index => document.querySelectorAll('#functions th button')[index % 3].click(),
  };
  return Array.from({length: 24}, (_, index) => {
    const start = performance.now();
    actions[name](index);
    canvas.getContext('2d').getImageData(0, 0, 1, 1);
    canvas.getBoundingClientRect();
    return performance.now() - start;
  });
}

// `load` resolves once the page shows the graph. Returns the last page and each round's time.
async function timeLoading(browser, load) {
  const times = [];
  let page;
  for (let index = 0; index < LOAD_ROUND_COUNT; index++) {
    await page?.close();
    page = await browser.newPage();
    await page.setViewport({width: 1400, height: 900});
    const start = performance.now();
    await load(page);
    await page.evaluate(() => new Promise(requestAnimationFrame));
    times.push(performance.now() - start);
  }
  return {page, times};
}

export default async function run(bench) {
  bench.run(
    'convert',
    getRecordedProfile('unseen-time-large'),
    '-o',
    'out.html',
    '-o',
    'out.pb.gz',
  );
  const browser = await launchBrowser();
  const peer = await timeLoading(browser, async page => {
    await page.goto(`file://${path.join(root, 'node_modules/speedscope/dist/release/index.html')}`);
    await (await page.waitForSelector('input[type=file]')).uploadFile(bench.path('out.pb.gz'));
    await page.waitForSelector('::-p-text(Left Heavy)', {timeout: 0});
  });
  await peer.page.close();
  const {page, times} = await timeLoading(browser, each =>
    each.goto(`file://${bench.path('out.html')}`),
  );
  const nodeCount = await page.$eval(
    '#data',
    ({textContent}) => JSON.parse(textContent).nodes.length / 2,
  );
  bench.addReductionRow(
    `Loading ${nodeCount} nodes, against speedscope on the pprof`,
    times,
    peer.times,
    5,
  );
  for (const name of INTERACTIONS) {
    const durations = await page.evaluate(timeInteraction, name);
    const p90 = getQuantile(durations, 0.9);
    bench.addRow(
      name,
      formatSpread(durations),
      '',
      `p90 ${roundSignificant(p90)} ms`,
      `${MAX_INTERACTION_MS} ms`,
      p90 < MAX_INTERACTION_MS,
    );
  }
  await browser.close();
}
