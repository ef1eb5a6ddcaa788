// Messages by hand, for what no encoder here writes: message([1, 5], [2, 'text'], [3, message()]).
function encodeVarint(number) {
  const bytes = [];
  for (let rest = BigInt.asUintN(64, BigInt(number)); !bytes.length || rest; rest >>= 7n)
    bytes.push(Number(rest & 127n) | (rest > 127n ? 128 : 0));
  return Buffer.from(bytes);
}

export const encodePacked = (...numbers) => Buffer.concat(numbers.map(encodeVarint));
export const encodeFixed64 = (...numbers) =>
  Buffer.from(BigUint64Array.from(numbers, BigInt).buffer);

export function encodeMessage(...fields) {
  return Buffer.concat(
    fields.flatMap(([number, value]) => {
      if (value.fixed64) return [encodeVarint(number * 8 + 1), encodeFixed64(value.fixed64)];
      if (typeof value !== 'object' && typeof value !== 'string')
        return [encodeVarint(number * 8), encodeVarint(value)];
      return [
        encodeVarint(number * 8 + 2),
        encodeVarint(Buffer.byteLength(value)),
        Buffer.from(value),
      ];
    }),
  );
}

// A pprof with everything in it, with sparse ids and its fields in an unusual order.
export function createRichPprof({unit = 'nanoseconds', value = 30} = {}) {
  const strings = [
    '',
    'cpu',
    unit,
    'hits',
    'count',
    'inner',
    '_Z5inner',
    'a.c',
    'outer',
    '/bin/app',
    'c0ffee',
    'size',
    'bytes',
    'route',
    '/a',
    'a note',
    'drop.*',
  ];
  const s = text => strings.indexOf(text);
  return encodeMessage(
    ...strings.map(text => [6, text]),
    [
      2,
      encodeMessage(
        [1, 70],
        [1, 9],
        [2, encodePacked(value, -2)],
        [3, encodeMessage([1, s('size')], [3, 512], [4, s('bytes')])],
        [3, encodeMessage([1, s('route')], [2, s('/a')])],
      ),
    ],
    [2, encodeMessage([2, encodePacked(5, 1)])],
    [4, encodeMessage([1, 9], [2, 4], [3, 0x1234])],
    [
      4,
      encodeMessage(
        [1, 70],
        [2, 4],
        [3, 0x1500],
        [4, encodeMessage([1, 8], [2, 11], [3, 4])],
        [4, encodeMessage([1, 3], [2, 22])],
        [5, 1],
      ),
    ],
    [5, encodeMessage([1, 8], [2, s('inner')], [3, s('_Z5inner')], [4, s('a.c')], [5, 10])],
    [5, encodeMessage([1, 3], [2, s('outer')], [4, s('a.c')])],
    [
      3,
      encodeMessage(
        [1, 4],
        [2, 0x1000],
        [3, 0x2000],
        [4, 16],
        [5, s('/bin/app')],
        [6, s('c0ffee')],
        [7, 1],
        [10, 1],
      ),
    ],
    [1, encodeMessage([1, s('cpu')], [2, 2])],
    [1, encodeMessage([1, s('hits')], [2, s('count')])],
    [7, s('drop.*')],
    [9, 1_800_000_000_000_000_001n],
    [10, 5000],
    [11, encodeMessage([1, s('cpu')], [2, 2])],
    [12, 10],
    [13, s('a note')],
    [14, s('hits')],
  );
}

// A pprof with one sample for each list of [key, text] or [key, number, unit].
export function createLabelledPprof(...lists) {
  const strings = [
    ...new Set(['', 'n', ...lists.flat(2).filter(each => typeof each === 'string')]),
  ];
  const s = text => strings.indexOf(text);
  const label = ([key, value, unit = '']) => [
    3,
    encodeMessage([1, s(key)], typeof value === 'string' ? [2, s(value)] : [3, value], [
      4,
      s(unit),
    ]),
  ];
  return encodeMessage(
    [1, encodeMessage([1, s('n')])],
    ...lists.map(list => [2, encodeMessage([2, encodePacked(1)], ...list.map(label))]),
    ...strings.map(text => [6, text]),
  );
}
