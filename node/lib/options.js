// Validates the API's options, before a profiler is stopped and its profile could be lost.
'use strict';
const {inspect} = require('node:util');

/** @typedef {(name: string, value: unknown) => void} Validator */
/** @typedef {Record<string, Validator>} Schema */

/**
 * @param {string} expected
 * @param {(value: unknown) => boolean} isValid
 * @param {ErrorConstructor} [ErrorType]
 * @returns {Validator}
 */
const createValidator =
  (expected, isValid, ErrorType = TypeError) =>
  (name, value) => {
    if (!isValid(value)) throw new ErrorType(`${name} must be ${expected}, not ${inspect(value)}`);
  };

/** @param {unknown[]} choices */
const createChoiceValidator = choices =>
  createValidator(`one of ${choices.join(', ')}`, value => choices.includes(value));

/** @param {number} min */
const createRangeValidator = min =>
  createValidator(
    `a number from ${min} to 2^31`,
    value => typeof value === 'number' && value >= min && value < 2 ** 31,
    RangeError,
  );

const checkBoolean = createChoiceValidator([true, false]);
const checkString = createValidator('a string', value => typeof value === 'string');
const checkStrings = createValidator('an array of strings', value =>
  [value].flat().every(item => typeof item === 'string'),
);

/** @type {Schema} */
const NORMALIZE_OPTIONS = {
  generateLabels: createValidator('a function', value => typeof value === 'function'),
  samplePerContext: checkBoolean,
  keepIdle: checkBoolean,
  ignorePaths: checkStrings,
  sourceMaps: checkStrings,
  intervalMicros: createRangeValidator(0),
  intervalBytes: createRangeValidator(0),
  timeNanos: createValidator(
    'a number or a bigint',
    value => typeof value === 'bigint' || Number.isFinite(value),
  ),
};

/** @type {Schema} */
const SERIALIZE_OPTIONS = {
  ...NORMALIZE_OPTIONS,
  format: createChoiceValidator(['pprof', 'otlp']),
  gzip: checkBoolean,
  dialect: createChoiceValidator(['standard', 'datadog']),
  columns: createChoiceValidator(['drop', 'pack', 'emit']),
};

const SCHEMAS = {
  normalize: NORMALIZE_OPTIONS,
  serialize: SERIALIZE_OPTIONS,
  startTime: {intervalMicros: createRangeValidator(50), lines: checkBoolean},
  startHeap: {intervalBytes: createRangeValidator(1)},
  stopRaw: {restart: checkBoolean},
  stopNormalized: {restart: checkBoolean, ...NORMALIZE_OPTIONS},
  stop: {restart: checkBoolean, ...SERIALIZE_OPTIONS},
  send: {socket: checkString, service: checkString},
};

/**
 * Returns `options`, or an empty object. An option that is undefined counts as absent.
 * @template {object} T
 * @param {keyof typeof SCHEMAS} schemaName
 * @param {T | undefined} options
 * @returns {Partial<T>}
 */
function checkOptions(schemaName, options) {
  const schema = /** @type {Schema} */ (SCHEMAS[schemaName]);
  if (typeof (options ?? {}) !== 'object')
    throw new TypeError(`options must be an object, not ${inspect(options)}`);
  for (const [name, value] of Object.entries(options ?? {})) {
    if (!Object.hasOwn(schema, name))
      throw new TypeError(
        `unknown option ${inspect(name)}: expected one of ${Object.keys(schema).join(', ')}`,
      );
    if (value !== undefined) schema[name](name, value);
  }
  return options ?? {};
}

module.exports = {checkOptions};
