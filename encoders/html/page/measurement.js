// The values of nodes and functions, for one sample type and one selection of samples.
import {
  data,
  functionCount,
  isDifference,
  nodeCount,
  nodeFunctions,
  parents,
  sampleNodes,
  subtreeEnds,
} from './profile.js';

/**
 * @typedef {object} Values  Each is indexed by node, or each by function.
 * @property {Float64Array} value
 * @property {Float64Array} base  The base side of a difference. Otherwise it is `value`.
 *
 * @typedef {Values & {width: Float64Array}} NodeValues
 * A width is a magnitude, and in a difference that of the larger side, so removed code shows.
 *
 * @typedef {object} Measurement
 * @property {import('./profile.js').SampleType} type
 * @property {NodeValues} self
 * @property {NodeValues} total
 * @property {Values} functionSelf
 * @property {Values} functionTotal
 * @property {number} magnitude  What shares are relative to.
 */

/** @param {number[]} values @param {Uint8Array | undefined} isSelected */
function sumByNode(values, isSelected) {
  const sums = new Float64Array(nodeCount);
  for (let sample = 0; sample < values.length; sample++) {
    if (!isSelected || isSelected[sample]) sums[sampleNodes[sample]] += values[sample];
  }
  return sums;
}

/** @param {Float64Array} self */
function sumSubtrees(self) {
  const totals = self.slice();
  for (let node = nodeCount - 1; node > 0; node--) totals[parents[node]] += totals[node];
  return totals;
}

/** @param {Float64Array} self */
function sumSelfByFunction(self) {
  const sums = new Float64Array(functionCount);
  for (let node = 0; node < nodeCount; node++) sums[nodeFunctions[node]] += self[node];
  return sums;
}

/** A recursive call lies inside a subtree that is already counted. @param {Float64Array} total */
function sumTotalByFunction(total) {
  const sums = new Float64Array(functionCount);
  const countedUntil = new Int32Array(functionCount);
  for (let node = 0; node < nodeCount; node++) {
    const functionId = nodeFunctions[node];
    if (node < countedUntil[functionId]) continue;
    countedUntil[functionId] = subtreeEnds[node];
    sums[functionId] += total[node];
  }
  return sums;
}

/**
 * @param {Values} values @param {(values: Float64Array) => Float64Array} transform
 * @returns {Values}
 */
function transformSides({value, base}, transform) {
  const result = transform(value);
  return {value: result, base: isDifference ? transform(base) : result};
}

/** @param {Values} self */
function computeWidths({value, base}) {
  const widths = new Float64Array(nodeCount);
  for (let node = 0; node < nodeCount; node++)
    widths[node] = Math.max(Math.abs(value[node]), Math.abs(base[node]));
  return widths;
}

/**
 * @param {number} typeIndex @param {Uint8Array | undefined} isSelected  For each sample.
 * @returns {Measurement}
 */
export function measureSamples(typeIndex, isSelected) {
  const type = data.types[typeIndex];
  const value = sumByNode(type.values, isSelected);
  const self = {value, base: isDifference ? sumByNode(data.types[0].values, isSelected) : value};
  const total = transformSides(self, sumSubtrees);
  const selfWidths = computeWidths(self);
  const totalWidths = sumSubtrees(selfWidths);
  return {
    type,
    self: {...self, width: selfWidths},
    total: {...total, width: totalWidths},
    functionSelf: transformSides(self, sumSelfByFunction),
    functionTotal: transformSides(total, sumTotalByFunction),
    magnitude: isDifference ? total.base[0] : totalWidths[0],
  };
}

/**
 * Sums the samples in which each other function directly calls, or is called by, `functionId`.
 * A sample counts once for each pair, however often recursion repeats it.
 * @param {Measurement} measurement @param {number} functionId @param {'callers' | 'callees'} side
 */
export function measureCalls({total}, functionId, side) {
  return transformSides(total, values => {
    const sums = new Float64Array(functionCount);
    const countedUntil = new Int32Array(functionCount);
    const isCallers = side === 'callers';
    for (let node = 1; node < nodeCount; node++) {
      const caller = nodeFunctions[parents[node]];
      if ((isCallers ? nodeFunctions[node] : caller) !== functionId) continue;
      const other = isCallers ? caller : nodeFunctions[node];
      if (node < countedUntil[other]) continue;
      countedUntil[other] = subtreeEnds[node];
      sums[other] += values[node];
    }
    return sums;
  });
}

/**
 * Sums the samples that have at least one matching frame.
 * @param {Measurement} measurement @param {Uint8Array} isMatch  For each function.
 */
export function measureMatches({total}, isMatch) {
  let [value, base] = [0, 0];
  for (let node = 1; node < nodeCount;) {
    if (isMatch[nodeFunctions[node]]) {
      value += total.value[node];
      base += total.base[node];
      node = subtreeEnds[node];
    } else {
      node++;
    }
  }
  return {value, base};
}
