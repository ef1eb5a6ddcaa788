// Independent decoders. Both give `{types, samples}`, and totals() makes those comparable.
import assert from 'node:assert/strict';
import {execFileSync} from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import zlib from 'node:zlib';
import {Profile} from 'pprof-format';
import {root} from './cli.js';

const toSigned = value => BigInt.asIntN(64, BigInt(value));

// A key that repeats gets the list of its values.
function groupByKey(pairs) {
  const lists = new Map();
  for (const [key, value] of pairs) lists.set(key, [...(lists.get(key) ?? []), value]);
  return Object.fromEntries(
    [...lists].map(([key, list]) => [key, list.length > 1 ? list : list[0]]),
  );
}

export function decodePprof(source) {
  const bytes = typeof source === 'string' ? fs.readFileSync(source) : source;
  const message = Profile.decode(bytes[0] === 0x1f ? zlib.gunzipSync(bytes) : bytes);
  const text = id => message.stringTable.strings[Number(id)];
  const byId = list => new Map(list.map(entry => [Number(entry.id), entry]));
  const functions = byId(message.function);
  const frames = new Map(
    message.location.map(location => [
      Number(location.id),
      location.line.map(line => {
        const {name, filename} = functions.get(Number(line.functionId));
        return {
          name: text(name),
          file: text(filename),
          line: Number(line.line),
          column: Number(line.column ?? 0),
        };
      }),
    ]),
  );
  return {
    message,
    text,
    comments: message.comment.map(text),
    types: message.sampleType.map(({type}) => text(type)),
    samples: message.sample.map(sample => ({
      stack: sample.locationId.flatMap(id => frames.get(Number(id))),
      values: sample.value.map(toSigned),
      labels: groupByKey(
        sample.label.map(({key, str, num}) => [text(key), str ? text(str) : toSigned(num)]),
      ),
    })),
  };
}

const base64ToHex = base64 => Buffer.from(base64, 'base64').toString('hex');
const isZero = value =>
  typeof value === 'object' ? Object.values(value).every(isZero) : !Number(value);

// The rules that receivers enforce, and the project's own: nothing is repeated or unused.
function createCheckedLookup(dictionary) {
  const used = new Map();
  for (const [name, table] of Object.entries(dictionary)) {
    assert.ok(table.length && isZero(table[0]), `${name} starts with its zero value`);
    assert.equal(
      new Set(table.map(entry => JSON.stringify(entry))).size,
      table.length,
      `${name} has no repeat`,
    );
    used.set(name, new Set([0]));
  }
  const get = (name, index) => {
    assert.ok(index < dictionary[name].length, `${name} has entry ${index}`);
    used.get(name).add(index);
    return dictionary[name][index];
  };
  const finish = () =>
    used.forEach((set, name) =>
      assert.deepEqual(
        dictionary[name].filter((_, i) => !set.has(i)),
        [],
        `${name} is all used`,
      ),
    );
  return {get, finish};
}

export function readOtlp({resourceProfiles, dictionary}) {
  const {get, finish} = createCheckedLookup(dictionary);
  const text = index => get('stringTable', index);
  const decodeValue = value => {
    if (value.stringValueStrindex) return text(value.stringValueStrindex);
    return (
      value.stringValue ??
      (value.intValue
        ? BigInt(value.intValue)
        : (value.boolValue ?? value.arrayValue.values.map(decodeValue)))
    );
  };
  const attributes = indices => {
    const entries = indices.map(index => get('attributeTable', index));
    entries.forEach(entry => text(entry.unitStrindex));
    assert.equal(new Set(entries.map(entry => entry.keyStrindex)).size, entries.length);
    return Object.fromEntries(
      entries.map(entry => [text(entry.keyStrindex), decodeValue(entry.value)]),
    );
  };
  const decodeFrames = index => {
    const location = get('locationTable', index);
    const mapping = get('mappingTable', location.mappingIndex);
    const frameAttributes = {
      binary: text(mapping.filenameStrindex),
      ...attributes(mapping.attributeIndices),
      ...attributes(location.attributeIndices),
    };
    return location.lines.map(({functionIndex, line, column}) => {
      const entry = get('functionTable', functionIndex);
      text(entry.systemNameStrindex);
      return {
        name: text(entry.nameStrindex),
        file: text(entry.filenameStrindex),
        line: Number(line),
        column: Number(column),
        attributes: frameAttributes,
      };
    });
  };

  const [
    {
      resource,
      scopeProfiles: [{scope, profiles}],
    },
  ] = resourceProfiles;
  const types = [...new Set(profiles.map(profile => text(profile.sampleType.typeStrindex)))];
  const samples = profiles.flatMap(profile => {
    [profile.sampleType.unitStrindex, ...Object.values(profile.periodType)].forEach(text);
    attributes(profile.attributeIndices);
    assert.equal(
      new Set(profile.samples.map(sample => !sample.timestampsUnixNano.length)).size,
      1,
      'one shape',
    );
    const start = BigInt(profile.timeUnixNano);
    const ownType = text(profile.sampleType.typeStrindex);
    return profile.samples.flatMap(sample => {
      const labels = attributes(sample.attributeIndices);
      const link = get('linkTable', sample.linkIndex);
      if (sample.linkIndex)
        Object.assign(labels, {
          trace_id: base64ToHex(link.traceId),
          span_id: base64ToHex(link.spanId),
        });
      const stack = get('stackTable', sample.stackIndex).locationIndices.flatMap(decodeFrames);
      const times = sample.timestampsUnixNano.map(BigInt);
      assert.equal(sample.values.length, times.length || 1);
      assert.ok(times.every(time => time >= start && time < start + BigInt(profile.durationNano)));
      return sample.values.map((value, i) => ({
        stack,
        labels,
        time: times[i],
        isLinked: sample.linkIndex > 0,
        values: types.map(type => (type === ownType ? BigInt(value) : 0n)),
      }));
    });
  });
  const decodeAttributes = ({attributes}) =>
    Object.fromEntries(
      attributes.map(({key, keyStrindex, value}) => [key || text(keyStrindex), decodeValue(value)]),
    );
  const result = {
    scope: {...scope, attributes: decodeAttributes(scope)},
    profiles,
    types,
    samples,
    resource: decodeAttributes(resource),
  };
  finish();
  return result;
}

export function decodeOtlp(...files) {
  const python = path.join(root, 'build/venv/bin/python');
  const json = execFileSync(python, [path.join(root, 'tests/support/otlp_to_json.py'), ...files], {
    maxBuffer: 1 << 30,
  });
  return JSON.parse(json).map(readOtlp);
}

export const sumByName = frame => frame.name;
const formatFrame = frame => `${frame.name} ${frame.file}:${frame.line}`;

// From "type root;...;leaf {labels}" to its sum, without zeros.
export function sumByStack({types, samples}, {frame = formatFrame, withLabels = true, only} = {}) {
  const sums = {};
  for (const {stack, labels, values} of samples) {
    const pairs = withLabels
      ? Object.entries(labels)
          .map(pair => pair.join('='))
          .sort()
      : [];
    const stackKey = stack.map(frame).reverse().join(';') + (pairs.length ? ` {${pairs}}` : '');
    types.forEach((type, i) => {
      const key = only ? stackKey : `${type} ${stackKey}`;
      if (values[i] && type === (only ?? type)) sums[key] = (sums[key] ?? 0) + Number(values[i]);
    });
  }
  return sums;
}

export function sumValues(profile, type, filter = () => true) {
  const column = profile.types.indexOf(type);
  assert.ok(column >= 0, `${type} is among ${profile.types}`);
  return Number(
    profile.samples.filter(filter).reduce((sum, sample) => sum + sample.values[column], 0n),
  );
}
