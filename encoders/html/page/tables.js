// The table of functions, and the callers and callees of the chosen one.
import {createElement, findElement} from './dom.js';
import {formatAmount, formatChange, formatLocation, formatShare} from './format.js';
import {measureCalls} from './measurement.js';
import {data, functionCount, isDifference} from './profile.js';
import {state, updateState} from './state.js';

/**
 * @typedef {import('./measurement.js').Measurement} Measurement
 * @typedef {import('./measurement.js').Values} Values
 *
 * @typedef {object} Column
 * @property {string} name
 * @property {(functionId: number) => number} getSortKey  Larger keys come first.
 * @property {(functionId: number) => string} format
 * @property {(functionId: number) => string} [getClass]
 * @property {boolean} [isWide]
 */

const FUNCTION_PAGE_SIZE = 50;
const CALL_PAGE_SIZE = 10;

/** @type {Int32Array | undefined} */
let nameRanks;

/** @param {number} functionId */
function getNameRank(functionId) {
  if (!nameRanks) {
    const names = data.functions.map(([name]) => name.toLowerCase());
    const ids = [...names.keys()].sort((a, b) =>
      names[a] < names[b] ? -1 : Number(names[a] > names[b]),
    );
    nameRanks = new Int32Array(functionCount);
    for (const [rank, id] of ids.entries()) nameRanks[id] = rank;
  }
  return nameRanks[functionId];
}

/** @param {Measurement} measurement @param {string} name @param {Float64Array} values @returns {Column} */
function createValueColumn(measurement, name, values) {
  /** @param {number} id */
  const formatValueShare = id => (isDifference ? '' : ` ${formatShare(measurement, values[id])}`);
  return {
    name,
    isWide: !isDifference,
    getSortKey: id => Math.abs(values[id]),
    format: id => formatAmount(measurement, values[id]) + formatValueShare(id),
  };
}

/** @param {Measurement} measurement @param {string} name @param {Values} values @returns {Column} */
function createChangeColumn(measurement, name, {value, base}) {
  return {
    name,
    getSortKey: id => Math.abs(value[id] - base[id]),
    format: id => formatChange(measurement, value[id] - base[id]),
    getClass: id => ['shrank', '', 'grew'][Math.sign(value[id] - base[id]) + 1],
  };
}

/** @param {Measurement} measurement @param {string} name @param {Values} values */
function createColumns(measurement, name, values) {
  if (!isDifference) return [createValueColumn(measurement, name, values.value)];
  return [
    createChangeColumn(measurement, 'change', values),
    createValueColumn(measurement, 'base', values.base),
    createValueColumn(measurement, 'new', values.value),
  ];
}

/** @param {Column[]} columns @param {number} functionId */
function createRow(columns, functionId) {
  const [name] = data.functions[functionId];
  const location = formatLocation(functionId);
  const button = createElement(
    'button',
    {
      title: `${name} ${location}`,
      ariaCurrent: String(state.function === String(functionId)),
      value: String(functionId),
      onclick: () => chooseFunction(functionId),
    },
    `${name} `,
    createElement('span', {className: 'file'}, location),
  );
  const cells = columns.map(({format, getClass}) =>
    createElement('td', {className: getClass?.(functionId) ?? ''}, format(functionId)),
  );
  return createElement('tr', {}, ...cells, createElement('td', {}, button));
}

/** @param {string} name @param {boolean} isSortable @param {boolean} [isWide] */
function createHeading(name, isSortable, isWide) {
  const heading = createElement('th', {className: isWide ? 'wide' : ''}, name);
  if (!isSortable) return heading;
  const onclick = () => updateState({sort: state.sort === name ? `-${name}` : name});
  heading.replaceChildren(createElement('button', {value: name, onclick}, name));
  if (state.sort.replace('-', '') === name)
    heading.ariaSort = (state.sort === name) === (name === 'function') ? 'ascending' : 'descending';
  return heading;
}

/**
 * Shows the first `rowCount` of `functionIds`, and keeps the focus on the same button.
 * @param {string} id @param {Column[]} columns @param {number[]} functionIds @param {number} rowCount
 */
function fillTable(id, columns, functionIds, rowCount) {
  const table = findElement(`#${id}`);
  const isMain = id === 'functions';
  const headings = columns.map(({name, isWide}) => createHeading(name, isMain, isWide));
  const rows = functionIds.slice(0, rowCount).map(functionId => createRow(columns, functionId));
  if (functionIds.length > rowCount) {
    const onclick = () => fillTable(id, columns, functionIds, 4 * rowCount);
    const more = createElement(
      'button',
      {value: 'more', onclick},
      `Show more of ${functionIds.length} functions`,
    );
    rows.push(createElement('tr', {}, createElement('td', {colSpan: columns.length + 1}, more)));
  }
  const focused = /** @type {HTMLButtonElement | null} */ (table.querySelector(':focus'));
  table.replaceChildren(
    createElement(
      'thead',
      {},
      createElement('tr', {}, ...headings, createHeading(isMain ? 'function' : id, isMain)),
    ),
    createElement('tbody', {}, ...rows),
  );
  if (!focused) return;
  const buttons = [...table.querySelectorAll('button')];
  (
    buttons.find(({value}) => value === focused.value) ??
    buttons.at(0) ??
    findElement('#close')
  ).focus({preventScroll: true});
}

/**
 * Returns the functions that have a value, by descending key.
 * @param {Values} values @param {Column['getSortKey']} getSortKey @param {Uint8Array} [isMatch]
 */
function sortFunctions({value, base}, getSortKey, isMatch) {
  const functionIds = [];
  const keys = new Float64Array(functionCount);
  for (let id = 1; id < functionCount; id++) {
    if (!(value[id] || base[id]) || (isMatch && !isMatch[id])) continue;
    functionIds.push(id);
    keys[id] = getSortKey(id);
  }
  return functionIds.sort((a, b) => keys[b] - keys[a] || value[b] - value[a]);
}

/** @param {number} functionId  0 clears the choice. */
export function chooseFunction(functionId) {
  const isRoot = state.view.startsWith('calle');
  updateState({
    function: functionId ? String(functionId) : '',
    ...(isRoot && {zoom: '', view: functionId ? state.view : 'top-down'}),
  });
}

/** @param {Measurement} measurement @param {Uint8Array | undefined} isMatch */
export function renderFunctionTable(measurement, isMatch) {
  const {functionSelf, functionTotal} = measurement;
  const columns = [
    ...createColumns(measurement, 'self', functionSelf),
    isDifference
      ? createChangeColumn(measurement, 'total', functionTotal)
      : createValueColumn(measurement, 'total', functionTotal.value),
  ];
  const sortName = state.sort.replace('-', '');
  const getSortKey =
    sortName === 'function'
      ? (/** @type {number} */ id) => -getNameRank(id)
      : (columns.find(({name}) => name === sortName) ?? columns[0]).getSortKey;
  const functionIds = sortFunctions(functionTotal, getSortKey, isMatch);
  if (state.sort !== sortName) functionIds.reverse();
  fillTable('functions', columns, functionIds, FUNCTION_PAGE_SIZE);
}

/** @param {Measurement} measurement @param {number} functionId */
export function renderCallTables(measurement, functionId) {
  findElement('#details').hidden = !functionId;
  if (!functionId) return;
  findElement('#details h2').textContent =
    `${data.functions[functionId][0]} ${formatLocation(functionId)}`;
  for (const side of /** @type {const} */ (['callers', 'callees'])) {
    const values = measureCalls(measurement, functionId, side);
    const columns = createColumns(measurement, 'total', values);
    fillTable(side, columns, sortFunctions(values, columns[0].getSortKey), CALL_PAGE_SIZE);
  }
  findElement('aside').scrollTop = 0;
}

findElement('#close').onclick = () => chooseFunction(0);
