// The daemon's socket and the service's identity. The add-on connects later, on its own thread.
'use strict';
const path = require('node:path');

const MAX_SOCKET_PATH_BYTES = 107;

/**
 * @param {string} socket
 * @param {string} [service]
 * @returns {import('./native').ClientConfig}
 */
function createClientConfig(socket, service = '') {
  // The program may change its working directory.
  const absolutePath = path.resolve(socket);
  /** @param {string} name */
  const formatVariable = name => `${name}=${process.env[name] ?? ''}`;
  return {
    socket: Buffer.byteLength(absolutePath) > MAX_SOCKET_PATH_BYTES ? socket : absolutePath,
    service,
    serviceVariable: formatVariable('OTEL_SERVICE_NAME'),
    attributesVariable: formatVariable('OTEL_RESOURCE_ATTRIBUTES'),
  };
}

module.exports = {createClientConfig};
