// Connects the controls and the keys to the state, and renders what a change of state affects.
import {createBoxTree} from './boxes.js';
import {findElement, isDarkTheme} from './dom.js';
import {renderFilters, selectSamplesByLabel} from './filters.js';
import {formatValues} from './format.js';
import {
  getSelectedBox,
  renderGraph,
  selectFirstChild,
  selectParent,
  selectSibling,
  zoomToBox,
} from './graph.js';
import {measureMatches, measureSamples} from './measurement.js';
import {data, functionCount, isDifference} from './profile.js';
import {state, stateEvents, updateState} from './state.js';
import {chooseFunction, renderCallTables, renderFunctionTable} from './tables.js';
import {renderTimeline, selectSamplesByTime} from './timeline.js';

/** @type {Map<string, {inputs: unknown[], result: unknown}>} */
const memos = new Map();

/**
 * Calls `compute` only if `inputs` differ from those of the last call with this `name`.
 * @template Result
 * @param {string} name @param {unknown[]} inputs @param {() => Result} compute
 */
function memoize(name, inputs, compute) {
  if (!memos.get(name)?.inputs.every((input, index) => input === inputs[index]))
    memos.set(name, {inputs, result: compute()});
  return /** @type {Result} */ (memos.get(name)?.result);
}

function findMatches() {
  if (!state.search) return undefined;
  const text = state.search.toLowerCase();
  const haystacks = memoize('haystacks', [], () =>
    data.functions.map(([name, file]) => `${name}\n${file}`.toLowerCase()),
  );
  return Uint8Array.from(haystacks, (haystack, id) => Number(id > 0 && haystack.includes(text)));
}

/** @param {import('./measurement.js').Measurement} measurement @param {number} functionId */
function renderSearch(measurement, functionId) {
  const isMatch = memoize('matches', [state.search], findMatches);
  let isHighlighted = isMatch;
  if (functionId) {
    isHighlighted = new Uint8Array(functionCount);
    isHighlighted[functionId] = 1;
  }
  const subject = functionId ? 'in the chosen function' : 'matched';
  findElement('#matched').textContent = isHighlighted
    ? `${formatValues(measurement, measureMatches(measurement, isHighlighted))} ${subject}`
    : '';
  memoize('table', [measurement, isMatch, state.sort, functionId], () =>
    renderFunctionTable(measurement, isMatch),
  );
  return isHighlighted;
}

function renderPage() {
  const functionId = data.functions[Number(state.function)] ? Number(state.function) : 0;
  const view = state.view.startsWith('calle') && !functionId ? 'top-down' : state.view;
  const foundType = isDifference ? -1 : data.types.findIndex(({name}) => name === state.type);
  const typeIndex = foundType < 0 ? data.defaultType : foundType;
  findElement('#type').value = data.types[typeIndex].name;
  findElement('#view').value = view;
  findElement('#search').value = state.search;
  for (const name of ['callers', 'callees'])
    findElement(`option[value=${name}]`).disabled = !functionId;

  const hasLabels = memoize('labels', [state.labels], selectSamplesByLabel);
  const measurement = memoize('measurement', [typeIndex, hasLabels, state.from, state.to], () =>
    measureSamples(typeIndex, selectSamplesByTime(hasLabels)),
  );
  const rootFunction = view.startsWith('calle') ? functionId : 0;
  const tree = memoize('tree', [measurement, view, rootFunction], () =>
    createBoxTree(measurement, view, rootFunction),
  );
  renderFilters();
  renderTimeline(measurement.type.values, hasLabels);
  memoize('calls', [measurement, functionId], () => renderCallTables(measurement, functionId));
  renderGraph({measurement, tree, isHighlighted: renderSearch(measurement, functionId)});
}

/** @param {boolean} isDark */
function setTheme(isDark) {
  document.documentElement.classList.toggle('dark', isDark);
  renderPage();
}

/** @param {string} view */
const setView = view => updateState({view, zoom: ''});
const focusGraph = () => findElement('main').focus();

/** @type {Record<string, () => void>} */
const KEY_ACTIONS = {
  arrowup: selectParent,
  arrowdown: selectFirstChild,
  arrowleft: () => selectSibling(-1),
  arrowright: () => selectSibling(1),
  enter: () => zoomToBox(getSelectedBox()),
  escape: () => updateState({zoom: ''}),
  '/': () => findElement('#search').focus(),
  b: () => setView(state.view === 'bottom-up' ? 'top-down' : 'bottom-up'),
  f: () => chooseFunction(getSelectedBox().functionId),
  t: () => findElement('#functions td button')?.focus(),
};

/** @param {Element} button @param {number} step */
function focusAdjacentRow(button, step) {
  const buttons = [...findElement('aside').querySelectorAll(':not([hidden]) > table td button')];
  /** @type {HTMLElement | undefined} */ (buttons[buttons.indexOf(button) + step])?.focus();
}

/** Returns what a key does, unless the focused control needs it. @param {KeyboardEvent} event */
function findKeyAction({key, target, ctrlKey, metaKey, altKey}) {
  const element = /** @type {Element} */ (target);
  const step = {ArrowUp: -1, ArrowDown: 1}[key];
  if (ctrlKey || metaKey || altKey) return undefined;
  if (element.matches('input, select')) {
    if (key === 'Escape' || (key === 'Enter' && element.matches('input'))) return focusGraph;
    return element.matches('select') && key.length === 1
      ? KEY_ACTIONS[key.toLowerCase()]
      : undefined;
  }
  if (element.matches('td button') && (step || key === 'Escape'))
    return step ? () => focusAdjacentRow(element, step) : focusGraph;
  if (element.matches('button') && key === 'Enter') return undefined;
  return KEY_ACTIONS[key.toLowerCase()];
}

addEventListener('keydown', event => {
  const action = findKeyAction(event);
  if (action) event.preventDefault();
  action?.();
});

// A menu that was used with the pointer returns the arrow keys to the graph.
let isPointerInput = false;
addEventListener('pointerdown', () => (isPointerInput = true));
addEventListener('keydown', () => (isPointerInput = false));
addEventListener('change', ({target}) => {
  if (isPointerInput && target instanceof HTMLSelectElement) focusGraph();
});

findElement('#type').append(...data.types.map(({name}) => new Option(name, name)));
findElement('#type').hidden = isDifference;
findElement('#summary').hidden = !isDifference;
findElement('#summary').textContent = data.differenceSummary ?? '';
findElement('#type').onchange = () => updateState({type: findElement('#type').value});
findElement('#view').onchange = () => setView(findElement('#view').value);
// One history entry stands for all the keystrokes of a search.
findElement('#search').oninput = () =>
  updateState(
    {search: findElement('#search').value},
    Boolean(state.search && findElement('#search').value),
  );
findElement('#reset').onclick = KEY_ACTIONS.escape;
findElement('#theme').onclick = () => setTheme(!isDarkTheme());
stateEvents.addEventListener('change', renderPage);
addEventListener('resize', renderPage);

const darkPreference = matchMedia('(prefers-color-scheme: dark)');
darkPreference.onchange = () => setTheme(darkPreference.matches);
setTheme(darkPreference.matches);
focusGraph();
