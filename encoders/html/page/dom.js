/// <reference lib="dom" />

/** @param {string} selector */
export const findElement = selector =>
  /** @type {HTMLInputElement} */ (document.querySelector(selector));

/**
 * Strings among `children` become text nodes, so a name is never parsed as markup.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, unknown>} properties
 * @param {(Node | string)[]} children
 */
export function createElement(tag, properties, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, properties);
  element.append(...children);
  return element;
}

export const isDarkTheme = () => document.documentElement.classList.contains('dark');

/**
 * Clears the canvas, and returns a context that draws on it in CSS pixels.
 * @param {string} selector @param {number} width @param {number} height
 */
export function resetCanvas(selector, width, height) {
  const canvas = /** @type {HTMLCanvasElement} */ (document.querySelector(selector));
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
  Object.assign(canvas, {width: width * devicePixelRatio, height: height * devicePixelRatio});
  context.scale(devicePixelRatio, devicePixelRatio);
  return context;
}
