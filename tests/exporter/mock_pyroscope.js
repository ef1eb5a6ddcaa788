// A model of Pyroscope's /ingest, with its default limits, error texts and deduplication.
import {TIME} from '../support/cli.js';
import {decodePprof} from '../support/decode.js';
import {respondWithStatus, startReceiver} from '../support/receivers.js';

const EXEMPT_LABELS = ['span_id', 'profile_id', 'trace_id'];
const MINUTE = 60_000_000_000n;
export const PUSH_ERROR =
  'pushing IngestInput-pprof failed push series with index 0 and id  failed';

export const respondWithIngestError = (message, status = 422) =>
  respondWithStatus(status, JSON.stringify({code: 'unknown', message}));

function parseName(name) {
  const [, service, pairs] = /^([\w./-]+)\{([^}]*)\}$/.exec(name) ?? [];
  const tags = pairs ? pairs.split(',').map(pair => /^([\w.]+)=(.*)$/.exec(pair)?.slice(1)) : [];
  if (!service || !tags.every(Boolean)) return null;
  return {...Object.fromEntries(tags), service_name: service};
}

function getMetricName(types) {
  if (types.includes('wall')) return 'wall';
  for (const type of types) {
    if (type === 'samples' || type.includes('cpu')) return 'process_cpu';
    if (/alloc_|inuse_|^space$|^objects$/.test(type)) return 'memory';
    if (type === 'contentions' || type === 'delay') return 'mutex';
  }
  return types.at(-1);
}

function getSeriesLabels(tags, sample) {
  const own = Object.entries(sample.labels).filter(
    ([key, value]) => typeof value === 'string' && !EXEMPT_LABELS.includes(key),
  );
  return {...tags, ...Object.fromEntries(own)};
}

function findViolation(profile, tags, size, {maxSamples, maxSize, now}) {
  const time = BigInt(profile.message.timeNanos);
  if (time < now - 60n * MINUTE || time > now + 10n * MINUTE)
    return `is outside of ingestion window (profile timestamp: ${time}, the ingestion window starts at T and ends at T)`;
  if (size > maxSize)
    return `exceeds the size limit (max_profile_size_byte, actual: ${size}, limit: ${maxSize})`;
  if (profile.samples.length > maxSamples)
    return `exceeds the samples count limit (max_profile_stacktrace_samples, actual: ${profile.samples.length}, limit: ${maxSamples})`;
  if (profile.types.some(type => type.includes('-'))) return 'sample type contains -';
  for (const sample of profile.samples) {
    if (Object.keys(sample.labels).length > 100) return 'has too many sample labels';
    const labels = Object.entries(getSeriesLabels(tags, sample));
    const count = labels.length + ['__name__', '__delta__', 'pyroscope_spy'].length;
    if (count > 30) return `has ${count} label names; limit 30`;
    if (labels.some(([key, value]) => key.length > 1024 || value.length > 2048))
      return 'has a label that is too long';
  }
  return null;
}

// One row for each series of the profile, which has the sum of its samples.
function getRows(profile, tags, tenant) {
  const {message, text} = profile;
  const formatType = ({type, unit}) => `${text(type)}:${text(unit)}`;
  const millis = BigInt(message.timeNanos) / 1_000_000n;
  const rows = new Map();
  message.sampleType.forEach((type, column) => {
    const id = `${getMetricName(profile.types)}:${formatType(type)}:${formatType(message.periodType)}`;
    for (const sample of profile.samples) {
      const labels = getSeriesLabels(tags, sample);
      const key = JSON.stringify([tenant, id, Object.entries(labels).sort(), `${millis}`]);
      rows.getOrInsert(key, {id, labels, value: 0}).value += Number(sample.values[column]);
    }
  });
  return rows;
}

export async function startPyroscope(t, options = {}) {
  const limits = {maxSamples: 16_000, maxSize: 4 << 20, now: BigInt(TIME), ...options};
  const stored = new Map();
  function ingest(response, {url, headers, body}) {
    const {pathname, searchParams} = new URL(url, 'http://pyroscope');
    const tags = parseName(searchParams.get('name'));
    if (pathname !== '/ingest') return respondWithStatus(404)(response);
    if (!tags || searchParams.get('format') !== 'pprof')
      return respondWithIngestError('invalid name or format', 400)(response);
    if (body.length > 2 << 20)
      return respondWithIngestError('push rate limit (4.0 MiB) exceeded', 429)(response);

    const profile = decodePprof(body);
    const violation = findViolation(profile, tags, body.length, limits);
    if (violation) {
      const cause = `the profile with labels '${JSON.stringify(tags)}' ${violation}`;
      return respondWithIngestError(`${PUSH_ERROR}: invalid_argument: ${cause}`)(response);
    }
    for (const [key, row] of getRows(profile, tags, headers['x-scope-orgid']))
      stored.getOrInsert(key, row);
    return respondWithStatus(200)(response);
  }

  const receiver = await startReceiver(t, {respond: ingest, responses: options.responses});
  return Object.assign(receiver, {
    url: `pyroscope+${receiver.url}`,
    ingest,
    // The total of each type id that a query can name, over the series that have `labels`.
    queryTotals(labels = {}) {
      const totals = {};
      for (const row of stored.values()) {
        const matches = Object.entries(labels).every(([key, value]) => row.labels[key] === value);
        if (matches && row.id.split(':').length === 5)
          totals[row.id] = (totals[row.id] ?? 0) + row.value;
      }
      return totals;
    },
  });
}
