// The boxes of one view of the flame graph. A box's children are computed when it is first drawn.
import {
  findOutermostNodes,
  functionCount,
  isDifference,
  nodeCount,
  nodeFunctions,
  parents,
  subtreeEnds,
} from './profile.js';

/**
 * @typedef {object} Box
 * @property {number} functionId
 * @property {number[]} nodes  The nodes that it merges.
 * @property {number[]} origins  In an inverted view, the node whose value each of `nodes` carries.
 * @property {number} value
 * @property {number} base
 * @property {number} width
 * @property {number} left
 * @property {number} depth
 * @property {Box} [parent]
 * @property {Box[]} [children]
 *
 * @typedef {object} BoxTree
 * @property {Box} root
 * @property {boolean} isInverted  Whether the children of a box are its callers.
 * @property {import('./measurement.js').NodeValues} values
 */

/** Scratch space of expandBox(), which leaves it empty. @type {(Box | undefined)[]} */
const boxByFunction = Array.from({length: functionCount});

/** @param {number} functionId @param {Box} [parent] @returns {Box} */
function createBox(functionId, parent) {
  const depth = parent ? parent.depth + 1 : 0;
  return {
    functionId,
    nodes: [],
    origins: [],
    value: 0,
    base: 0,
    width: 0,
    left: 0,
    depth,
    parent,
    children: undefined,
  };
}

/** @param {BoxTree} tree @param {Box} box @param {number} node @param {number} origin */
function addNode({values, isInverted}, box, node, origin) {
  box.nodes.push(node);
  if (isInverted) box.origins.push(origin);
  box.value += values.value[origin];
  box.base += values.base[origin];
  box.width += values.width[origin];
}

/**
 * @param {import('./measurement.js').Measurement} measurement
 * @param {string} view @param {number} functionId  The root of the callers and callees views.
 */
export function createBoxTree({self, total}, view, functionId) {
  const isBottomUp = view === 'bottom-up';
  /** @type {BoxTree} */
  const tree = {
    root: createBox(view.startsWith('calle') ? functionId : 0),
    isInverted: isBottomUp || view === 'callers',
    values: isBottomUp ? self : total,
  };
  if (isBottomUp) {
    for (let node = 0; node < nodeCount; node++) {
      if (self.width[node]) addNode(tree, tree.root, node, node);
    }
  } else {
    for (const node of findOutermostNodes(tree.root.functionId))
      addNode(tree, tree.root, node, node);
  }
  return tree;
}

/** @param {BoxTree} tree @param {Box} parent */
function expandBox(tree, parent) {
  /** @type {Box[]} */
  const children = [];
  /** @param {number} node @param {number} origin */
  const addChild = (node, origin) => {
    if (!node || !tree.values.width[origin]) return;
    const functionId = nodeFunctions[node];
    let box = boxByFunction[functionId];
    if (!box) children.push((box = boxByFunction[functionId] = createBox(functionId, parent)));
    addNode(tree, box, node, origin);
  };
  const {nodes, origins} = parent;
  for (let index = 0; index < nodes.length; index++) {
    const node = nodes[index];
    if (tree.isInverted) {
      // The root of the bottom-up view holds the leaves themselves, and not their callees.
      addChild(parent.functionId ? parents[node] : node, origins[index]);
    } else {
      for (let child = node + 1; child < subtreeEnds[node]; child = subtreeEnds[child])
        addChild(child, child);
    }
  }
  for (const {functionId} of children) boxByFunction[functionId] = undefined;
  return children;
}

/** @param {BoxTree} tree @param {Box} parent */
export function getChildren(tree, parent) {
  if (parent.children) return parent.children;
  /** @param {Box} box */
  const getChange = box => (isDifference ? Math.abs(box.value - box.base) : 0);
  parent.children = expandBox(tree, parent).sort(
    (a, b) => getChange(b) - getChange(a) || b.width - a.width,
  );
  let {left} = parent;
  for (const box of parent.children) {
    box.left = left;
    left += box.width;
  }
  return parent.children;
}

/** Returns the function ids on the way from the root to `box`. @param {Box} box */
export function getBoxPath(box) {
  const path = [];
  for (; box.parent; box = box.parent) path.push(box.functionId);
  return path.reverse();
}

/** Follows `path` as far as it exists. @param {BoxTree} tree @param {number[]} path */
export function findBox(tree, path) {
  let box = tree.root;
  for (const functionId of path) {
    const child = getChildren(tree, box).find(each => each.functionId === functionId);
    if (!child) break;
    box = child;
  }
  return box;
}
