// The whole view, which is kept in the URL's fragment so that Back, reload and links restore it.
import {data, isDifference} from './profile.js';

const DEFAULT_STATE = {
  type: data.types[data.defaultType].name,
  view: 'top-down',
  /** The id of the chosen function. */
  function: '',
  /** The function ids from the root to the zoomed box, separated by periods. */
  zoom: '',
  search: '',
  /** A column's name. A leading minus sign reverses the order. */
  sort: isDifference ? 'change' : 'self',
  /** The ids of the labels that a sample must have, separated by periods. */
  labels: '',
  /** The time range, in milliseconds. */
  from: '',
  to: '',
};

/** @typedef {typeof DEFAULT_STATE} State */

/** @returns {State} */
const parseFragment = () => ({
  ...DEFAULT_STATE,
  ...Object.fromEntries(new URLSearchParams(location.hash.slice(1))),
});

export const state = parseFragment();
export const stateEvents = new EventTarget();

/** @param {string} text */
export const parseIds = text => (text ? text.split('.').map(Number) : []);

/**
 * @param {Partial<State>} changes
 * @param {boolean} [replacesEntry]  Whether Back skips the state before this change.
 */
export function updateState(changes, replacesEntry = false) {
  Object.assign(state, changes);
  const entries = Object.entries(state).filter(
    ([key, value]) => value !== DEFAULT_STATE[/** @type {keyof State} */ (key)],
  );
  const fragment = String(new URLSearchParams(entries));
  stateEvents.dispatchEvent(new Event('change'));
  if (fragment !== location.hash.slice(1))
    history[replacesEntry ? 'replaceState' : 'pushState'](null, '', `#${fragment}`);
}

addEventListener('popstate', () => {
  Object.assign(state, parseFragment());
  stateEvents.dispatchEvent(new Event('change'));
});
