// Small pprof files with chosen sample types, periods, mappings and origins.
import {encodeMessage, encodePacked} from './protobuf.js';

// `samples` is a list of [stack, ...values]. A stack is "root;leaf", or a list of frames from the
// root, each {name, file, startLine, line} or {address}. Types are written "name/unit".
export function buildPprof({
  types = ['samples/count'],
  periodType = 'cpu/nanoseconds',
  period = 0,
  time = 1_800_000_000_000_000_000n,
  duration = 0,
  id,
  resource = {},
  mapping,
  samples,
}) {
  const strings = [''];
  const intern = text => (strings.includes(text) ? strings.indexOf(text) : strings.push(text) - 1);
  const encodeType = type =>
    encodeMessage(...type.split('/').map((part, i) => [i + 1, intern(part)]));
  const fields = types.map(type => [1, encodeType(type)]);

  let locationCount = 0;
  function addLocation({name, file = '', startLine = 0, line = 0, address}) {
    const index = ++locationCount;
    if (address) {
      fields.push([4, encodeMessage([1, index], [2, 1], [3, address])]);
    } else {
      fields.push([
        5,
        encodeMessage([1, index], [2, intern(name)], [4, intern(file)], [5, startLine]),
      ]);
      fields.push([4, encodeMessage([1, index], [4, encodeMessage([1, index], [2, line])])]);
    }
    return index;
  }
  for (const [stack, ...values] of samples) {
    const frames = Array.isArray(stack) ? stack : stack.split(';').map(name => ({name}));
    const locations = encodePacked(...frames.map(addLocation).reverse());
    fields.push([2, encodeMessage([1, locations], [2, encodePacked(...values)])]);
  }
  if (mapping) {
    const {start, offset = 0, file, buildId = ''} = mapping;
    const range = [start, start + 0x10000, offset, intern(file), intern(buildId)];
    fields.push([3, encodeMessage([1, 1], ...range.map((value, i) => [i + 2, value]))]);
  }
  const comments = Object.entries(resource).map(pair => `resource:${pair.join('=')}`);
  if (id) comments.push(`stackpipe.profile.id=${id}`);
  fields.push(...comments.map(comment => [13, intern(comment)]));
  fields.push([9, time], [10, duration], [11, encodeType(periodType)], [12, period]);
  return encodeMessage(...fields, ...strings.map(text => [6, text]));
}
