// Selecting samples by label. Threads and processes are labels too.
import {createElement, findElement} from './dom.js';
import {data, sampleNodes} from './profile.js';
import {parseIds, state, updateState} from './state.js';

// A label such as a trace id has a value for each request, which a menu cannot list.
const MAX_MENU_VALUES = 200;

const labelIdsByKey = Map.groupBy(data.labels.keys().drop(1), id => data.labels[id][0]);
const getFilterLabels = () => parseIds(state.labels).filter(id => data.labels[id]);

/** @param {string} key @param {number[]} labelIds */
function createFilter(key, labelIds) {
  /** @param {number} id */
  const getValue = id => data.labels[id][1];
  /** @param {number | undefined} labelId */
  const setFilter = labelId => {
    const others = getFilterLabels().filter(id => data.labels[id][0] !== key);
    updateState({labels: (labelId ? [...others, labelId] : others).join('.')});
  };
  const getLabel = () => getFilterLabels().find(id => data.labels[id][0] === key);

  if (labelIds.length > MAX_MENU_VALUES) {
    const input = createElement('input', {placeholder: key, ariaLabel: key});
    input.onchange = () => {
      const labelId = labelIds.find(id => getValue(id) === input.value);
      input.setCustomValidity(input.value && !labelId ? `No sample has this ${key}` : '');
      if (input.reportValidity()) setFilter(labelId);
    };
    return {element: input, render: () => (input.value = getValue(getLabel() ?? 0))};
  }
  const {compare} = new Intl.Collator('en', {numeric: true});
  const menu = createElement(
    'select',
    {ariaLabel: key, onchange: () => setFilter(Number(menu.value))},
    new Option(`${key}: all`, '0'),
    ...labelIds
      .sort((a, b) => compare(getValue(a), getValue(b)))
      .map(id => new Option(`${key}: ${getValue(id)}`, String(id))),
  );
  return {element: menu, render: () => (menu.value = String(getLabel() ?? 0))};
}

const filters = [...labelIdsByKey].map(([key, labelIds]) => createFilter(key, labelIds));
findElement('#filters').append(...filters.map(filter => filter.element));

export function renderFilters() {
  for (const filter of filters) filter.render();
}

/** Returns whether each sample has every label of the state, or undefined if there is none. */
export function selectSamplesByLabel() {
  const {labelLists, sampleLabelLists} = data;
  const required = new Set(getFilterLabels());
  if (!required.size || !sampleLabelLists) return undefined;

  // A list's parent precedes it.
  const matchCounts = new Uint16Array(labelLists.length / 2);
  for (let list = 1; list < matchCounts.length; list++)
    matchCounts[list] =
      matchCounts[labelLists[2 * list]] + Number(required.has(labelLists[2 * list + 1]));
  const isSelected = new Uint8Array(sampleNodes.length);
  for (let sample = 0; sample < isSelected.length; sample++)
    isSelected[sample] = Number(matchCounts[sampleLabelLists[sample]] >= required.size);
  return isSelected;
}
