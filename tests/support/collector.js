// The real OpenTelemetry Collector, which `./dev interop` builds from tests/interop/collector.
import assert from 'node:assert/strict';
import path from 'node:path';
import {build, waitUntil} from './cli.js';

const FILE_EXPORTERS = {file: {path: 'received', format: 'proto', flush_interval: '10ms'}};

function createConfig(tokenFile, exporters) {
  const server = {
    endpoint: '127.0.0.1:0',
    ...(tokenFile && {auth: {authenticator: 'bearertokenauth'}}),
  };
  return {
    extensions: tokenFile ? {bearertokenauth: {filename: tokenFile}} : {},
    receivers: {otlp: {protocols: {grpc: server, http: server}}},
    exporters,
    service: {
      extensions: tokenFile ? ['bearertokenauth'] : [],
      telemetry: {metrics: {level: 'none'}},
      pipelines: {profiles: {receivers: ['otlp'], exporters: Object.keys(exporters)}},
    },
  };
}

// The file exporter writes a 32-bit length before each message. Returns a path for each message.
function splitMessages(box) {
  const paths = [];
  for (let rest = box.read('received'); rest.length; rest = rest.subarray(4 + rest.readUInt32BE()))
    paths.push(box.write(`received-${paths.length}`, rest.subarray(4, 4 + rest.readUInt32BE())));
  return paths;
}

// With `tokenFile`, it requires the bearer token in that file, which it watches for changes.
export async function startCollector(box, {tokenFile, exporters = FILE_EXPORTERS} = {}) {
  const collector = box.start(path.join(build, 'collector'), [
    '--config',
    box.write('collector.yaml', createConfig(tokenFile, exporters)),
    '--feature-gates=service.profilesSupport',
  ]);
  await waitUntil(
    () => collector.log.includes('Everything is ready') || collector.exitCode !== null,
  );
  collector.getAddress = scheme => {
    const pattern = new RegExp(`Starting ${scheme} server.*"(127\\.0\\.0\\.1:\\d+)"`, 'i');
    assert.match(collector.log, pattern);
    return pattern.exec(collector.log)[1];
  };
  collector.stop = async () => {
    collector.kill('SIGTERM');
    await collector.ended;
    return splitMessages(box);
  };
  return collector;
}
