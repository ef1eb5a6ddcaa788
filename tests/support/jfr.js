// Builds a small JFR chunk with the fields that Pyroscope's async-profiler writes.
const encodeVarint = value =>
  value < 128 ? [value] : [(value % 128) + 128, ...encodeVarint(Math.floor(value / 128))];
const encode = (...values) =>
  values.flat(Infinity).flatMap(value => {
    if (typeof value === 'number') return encodeVarint(value);
    return [3, ...encodeVarint(Buffer.byteLength(value)), ...Buffer.from(value)];
  });
const counted = list => [list.length, list];

function encodeEvent(...values) {
  const body = encode(...values);
  const size = body.length + 2;
  return [(size % 128) + 128, size >> 7, ...body];
}

// A field is "name:type", with * after a constant's type and [] after an array's.
const TYPES = {
  long: '',
  'java.lang.String': '',
  Thread: 'osThreadId:long javaName:java.lang.String',
  Class: 'name:java.lang.String',
  Method: 'type:Class* name:java.lang.String',
  Frame: 'method:Method* lineNumber:long',
  Trace: 'truncated:long frames:Frame[]',
  'jdk.ActiveSetting': 'id:long name:java.lang.String value:java.lang.String',
  'jdk.ExecutionSample':
    'startTime:long sampledThread:Thread* stackTrace:Trace* contextId:long spanId:long',
};
const getTypeId = name => Object.keys(TYPES).indexOf(name) + 2;

function encodeMetadata() {
  const strings = [];
  const intern = text => (strings.includes(text) ? strings.indexOf(text) : strings.push(text) - 1);
  const makeElement = (tag, attributes, children = []) => [
    intern(tag),
    counted(Object.entries(attributes).map(pair => pair.map(text => intern(`${text}`)))),
    counted(children),
  ];
  const makeField = ([, name, type, suffix]) =>
    makeElement('field', {
      name,
      class: getTypeId(type),
      constantPool: suffix === '*',
      dimension: Number(suffix === '[]'),
    });
  const classes = Object.entries(TYPES).map(([name, fields]) =>
    makeElement(
      'class',
      {name, id: getTypeId(name)},
      [...fields.matchAll(/(\w+):([\w.]+)(\S*)/g)].map(makeField),
    ),
  );
  const root = makeElement('root', {}, classes);
  return encodeEvent(0, 0, 0, 0, counted(strings), root);
}

// Each of `samples` has the stack app.Main.run, and may set `ticks`, `contextId` and `spanId`.
export function makeJfr(samples = [{}], settings = {period: '20 ms'}) {
  const sampleType = getTypeId('jdk.ExecutionSample');
  const constants = {
    Thread: [7, 'main'],
    Class: ['app/Main'],
    Method: [1, 'run'],
    Trace: [0, 1, 1, 12],
  };
  const pools = Object.entries(constants).map(([type, value]) => [getTypeId(type), 1, 1, value]);
  const metadata = encodeMetadata();
  const events = [
    ...samples.map(({ticks = 0, contextId = 0, spanId = 0}) =>
      encodeEvent(sampleType, ticks, 1, 1, contextId, spanId),
    ),
    ...Object.entries(settings).map(pair =>
      encodeEvent(getTypeId('jdk.ActiveSetting'), sampleType, pair),
    ),
  ];
  const checkpoint = encodeEvent(1, 0, 0, 0, 0, counted(pools));
  const header = Buffer.concat([Buffer.from('FLR\0\0\x02')], 68);
  const chunk = Buffer.concat([header, Buffer.from([metadata, checkpoint, events].flat(2))]);
  [chunk.length, 68 + metadata.length, 68, 1.8e18, 1e9, 0, 1000].forEach((value, i) =>
    chunk.writeBigInt64BE(BigInt(value), 8 + 8 * i),
  );
  return chunk;
}
