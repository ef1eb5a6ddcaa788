// The data that html.c writes, with the call tree renumbered in preorder. The subtree of a node is
// then the range from the node to its `subtreeEnds` entry, and a sum over the tree is a plain loop.
import {findElement} from './dom.js';

/**
 * @typedef {object} SampleType
 * @property {string} name
 * @property {number} dimension  An `enum dimension`.
 * @property {number} scale  Converts a value to nanoseconds, bytes or a count.
 * @property {number[]} values  One for each sample.
 *
 * @typedef {object} PageData
 * @property {[name: string, file: string, line: number][]} functions  Function 0 is the root.
 * @property {number[]} nodes  For each node, the distance to its parent, then its function.
 * @property {number[]} sampleNodes  Each relative to the one before.
 * @property {SampleType[]} types  In a difference: the base, then the new side.
 * @property {number} defaultType
 * @property {[key: string, value: string][]} labels
 * @property {number[]} labelLists  For each list, its parent list, then its first label.
 * @property {number[]} [sampleLabelLists]
 * @property {number[]} [sampleTimes]  Microseconds since the first timestamp, or -1 for none.
 * @property {string} [differenceSummary]
 */

/** @type {PageData} */
export const data = JSON.parse(findElement('#data').textContent);
export const isDifference = data.differenceSummary !== undefined;
export const nodeCount = data.nodes.length / 2;
export const functionCount = data.functions.length;

export const parents = new Int32Array(nodeCount);
export const nodeFunctions = new Int32Array(nodeCount);
export const subtreeEnds = new Int32Array(nodeCount);
export const sampleNodes = new Int32Array(data.sampleNodes.length);

function renumberNodes() {
  const {nodes, sampleNodes: deltas} = data;
  const sizes = new Int32Array(nodeCount).fill(1);
  for (let node = nodeCount - 1; node > 0; node--) sizes[node - nodes[2 * node]] += sizes[node];

  // A subtree's end advances as its children are placed, and is final after the last.
  const indexes = new Int32Array(nodeCount);
  subtreeEnds[0] = 1;
  for (let node = 1; node < nodeCount; node++) {
    const parent = indexes[node - nodes[2 * node]];
    const index = (indexes[node] = subtreeEnds[parent]);
    subtreeEnds[parent] += sizes[node];
    subtreeEnds[index] = index + 1;
    parents[index] = parent;
    nodeFunctions[index] = nodes[2 * node + 1];
  }
  for (let sample = 0, node = 0; sample < deltas.length; sample++)
    sampleNodes[sample] = indexes[(node += deltas[sample])];
}
renumberNodes();

/**
 * Returns the nodes of a function that are not inside another call of it.
 * @param {number} functionId
 */
export function findOutermostNodes(functionId) {
  const nodes = [];
  for (
    let node = 0;
    (node = nodeFunctions.indexOf(functionId, node)) >= 0;
    node = subtreeEnds[node]
  )
    nodes.push(node);
  return nodes;
}
