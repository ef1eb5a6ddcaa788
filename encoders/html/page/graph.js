// Draws the flame graph, visiting only the boxes that are in view and wide enough to see.
import {findBox, getBoxPath, getChildren} from './boxes.js';
import {findElement, isDarkTheme, resetCanvas} from './dom.js';
import {formatAmount, formatLocation, formatValues} from './format.js';
import {data, functionCount, isDifference} from './profile.js';
import {parseIds, state, updateState} from './state.js';

/**
 * @typedef {import('./boxes.js').Box} Box
 *
 * @typedef {object} GraphInput
 * @property {import('./measurement.js').Measurement} measurement
 * @property {import('./boxes.js').BoxTree} tree
 * @property {Uint8Array | undefined} isHighlighted  For each function.
 *
 * @typedef {object} Drawing
 * @property {CanvasRenderingContext2D} context
 * @property {number} top
 * @property {boolean} isDark
 * @property {string[]} colors  By function. A difference colors each box by its own change.
 */

const ROW_HEIGHT = 18;
const MIN_BOX_WIDTH = 1;
const MIN_LABEL_WIDTH = 28;
const CHARACTER_WIDTH = 6.7;

const viewport = findElement('main');
const graphCanvas = findElement('#graph');

/** @type {GraphInput} */
let graph;
/** @type {Box} */
let zoomedBox;
/** The keyboard's cursor. @type {Box} */
let selectedBox;

/** @param {Box} box @param {boolean} isDark */
function computeColor({functionId, value, base, width}, isDark) {
  const [plain, strong] = isDark ? [27, 42] : [88, 64];
  if (graph.isHighlighted?.[functionId]) return `hsl(285 70% ${strong + 6}%)`;
  if (state.search) return `hsl(30 4% ${plain}%)`;
  if (isDifference) {
    const change = Math.min((2 * Math.abs(value - base)) / (width || 1), 1);
    return `hsl(${value > base ? 8 : 212} ${80 * Math.sqrt(change)}% ${plain + (strong - plain) * change}%)`;
  }
  const [name, file] = data.functions[functionId];
  const hash = [...name.slice(0, 40)].reduce(
    (sum, letter) => (sum * 31 + letter.charCodeAt(0)) % 997,
    0,
  );
  const isRuntime = !functionId || file.startsWith('node:') || file.startsWith('[');
  const hueAndSaturation = isRuntime ? '200 22%' : `${14 + (hash % 34)} ${isDark ? 58 : 88}%`;
  return `hsl(${hueAndSaturation} ${(plain + strong) / 2 + (hash % 7) - 3}%)`;
}

/** @param {Drawing} drawing @param {Box} box @param {number} x @param {number} width */
function drawBox({context, top, isDark, colors}, box, x, width) {
  const y = box.depth * ROW_HEIGHT - top;
  if (y < -ROW_HEIGHT) return;
  context.fillStyle = isDifference
    ? computeColor(box, isDark)
    : (colors[box.functionId] ??= computeColor(box, isDark));
  context.fillRect(x, y, width > 2 ? width - 1 : width, ROW_HEIGHT - 1);
  if (box === selectedBox)
    context.strokeRect(x + 0.5, y + 0.5, Math.max(width - 2, 1), ROW_HEIGHT - 2);
  if (width < MIN_LABEL_WIDTH) return;
  const [name] = data.functions[box.functionId];
  const capacity = Math.floor((width - 8) / CHARACTER_WIDTH);
  context.fillStyle = context.strokeStyle;
  context.fillText(
    name.length > capacity ? `${name.slice(0, capacity - 1)}…` : name,
    x + 4,
    y + 12.5,
    width - 8,
  );
}

/** The scrollable height grows as deeper rows come into view. @param {number} rowCount */
function setRowCount(rowCount) {
  findElement('#extent').style.height =
    `${Math.max(rowCount * ROW_HEIGHT, viewport.clientHeight)}px`;
}

function drawGraph() {
  const {clientWidth: width, clientHeight: height, scrollTop: top} = viewport;
  const context = resetCanvas('#graph', width, height);
  const drawing = {context, top, isDark: isDarkTheme(), colors: Array(functionCount)};
  Object.assign(graphCanvas.style, {width: `${width}px`, height: `${height}px`});
  context.font = '11px ui-monospace, monospace';
  context.strokeStyle = drawing.isDark ? '#f4f3f0' : '#1d1c1a';

  const lastRow = Math.ceil((top + height) / ROW_HEIGHT);
  for (let box = zoomedBox.parent; box; box = box.parent) {
    if (box.depth <= lastRow) drawBox(drawing, box, 0, width);
  }
  const scale = width / (zoomedBox.width || 1);
  let maxDepth = 0;
  for (let pending = [zoomedBox], box; (box = pending.pop());) {
    drawBox(drawing, box, (box.left - zoomedBox.left) * scale, box.width * scale);
    maxDepth = Math.max(maxDepth, box.depth);
    if (box.depth >= lastRow) continue;
    for (const child of getChildren(graph.tree, box)) {
      if (child.width * scale >= MIN_BOX_WIDTH) pending.push(child);
    }
  }
  setRowCount(maxDepth + 1 + (maxDepth >= lastRow ? height / ROW_HEIGHT : 0));
}

/** @param {Box} box */
function describeBox(box) {
  const {measurement, tree} = graph;
  let amounts = formatValues(measurement, box);
  if (isDifference) {
    amounts += ' · red grew, blue shrank';
  } else if (!tree.isInverted) {
    const self = box.nodes.reduce((sum, node) => sum + measurement.self.value[node], 0);
    amounts += ` · self ${formatAmount(measurement, self)}`;
  }
  findElement('#name').textContent = data.functions[box.functionId][0];
  findElement('#location').textContent = formatLocation(box.functionId);
  findElement('#amounts').textContent = amounts;
}

/** Scrolls until `box` and `rowCount` rows below it are in view. @param {Box} box @param {number} rowCount */
function scrollToBox({depth}, rowCount) {
  const minTop = (depth + 1 + rowCount) * ROW_HEIGHT - viewport.clientHeight;
  const top = Math.min(Math.max(viewport.scrollTop, minTop), depth * ROW_HEIGHT);
  setRowCount((top + viewport.clientHeight) / ROW_HEIGHT);
  viewport.scrollTop = top;
}

/** @param {GraphInput} input */
export function renderGraph(input) {
  graph = input;
  const box = findBox(graph.tree, parseIds(state.zoom));
  if (box !== zoomedBox) {
    zoomedBox = selectedBox = box;
    scrollToBox(box, (0.75 * viewport.clientHeight) / ROW_HEIGHT);
  }
  describeBox(selectedBox);
  drawGraph();
}

/** @param {Box | undefined} box */
export function zoomToBox(box) {
  if (!box) return;
  selectedBox = box;
  updateState({zoom: getBoxPath(box).join('.')});
}

export const getSelectedBox = () => selectedBox;

/** @param {Box | undefined} box */
function selectBox(box) {
  if (!box) return;
  if (box.depth <= zoomedBox.depth && box !== zoomedBox) return zoomToBox(box);
  selectedBox = box;
  scrollToBox(box, 0);
  describeBox(box);
  drawGraph();
}

export const selectParent = () => selectBox(selectedBox.parent);
export const selectFirstChild = () => selectBox(getChildren(graph.tree, selectedBox)[0]);

/** @param {number} step */
export function selectSibling(step) {
  const siblings = selectedBox.parent?.children ?? [];
  selectBox(siblings[siblings.indexOf(selectedBox) + step]);
}

/** @param {MouseEvent} event */
function findBoxAt({offsetX, offsetY}) {
  const depth = Math.floor((offsetY + viewport.scrollTop) / ROW_HEIGHT);
  const position = zoomedBox.left + (offsetX / viewport.clientWidth) * zoomedBox.width;
  /** @type {Box | undefined} */
  let box = zoomedBox;
  while (box && box.depth > depth) box = box.parent;
  while (box && box.depth < depth)
    box = getChildren(graph.tree, box).find(child => position < child.left + child.width);
  return box;
}

graphCanvas.onclick = event => zoomToBox(findBoxAt(event));
graphCanvas.onmousemove = event => describeBox(findBoxAt(event) ?? selectedBox);
graphCanvas.onmouseleave = () => describeBox(selectedBox);
viewport.onscroll = drawGraph;
new ResizeObserver(drawGraph).observe(viewport);
