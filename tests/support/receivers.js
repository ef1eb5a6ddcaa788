// Mock receivers on loopback, which record their requests and respond as a test directs.
import {once} from 'node:events';
import http from 'node:http';
import http2 from 'node:http2';
import https from 'node:https';
import {buffer} from 'node:stream/consumers';
import zlib from 'node:zlib';
import {binary, defer} from './cli.js';
import {decodeOtlp} from './decode.js';

export const respondWithStatus =
  (code, body = '', headers = {}) =>
  response =>
    response.writeHead(code, headers).end(body);

export const respondWithGrpcStatus =
  (code, trailers = {}, gzipped = null) =>
  response => {
    response.grpcStatus = code;
    response
      .writeHead(200, {'content-type': 'application/grpc'})
      .addTrailers({'grpc-status': code, ...trailers});
    response.end(
      gzipped
        ? Buffer.concat([Buffer.from([1, 0, 0, 0, gzipped.length]), gzipped])
        : Buffer.alloc(code ? 0 : 5),
    );
  };

// Listens on loopback, or on `socketPath`, until the test ends. Returns a function that closes it.
export async function listenOnLoopback(t, server, {port = 0, socketPath} = {}) {
  const sockets = new Set();
  server.on('connection', socket => sockets.add(socket));
  await once(server.listen(socketPath ?? {port, host: '127.0.0.1'}), 'listening');
  const close = () => {
    sockets.forEach(socket => socket.destroy());
    return new Promise(resolve => server.close(resolve));
  };
  defer(t, close);
  return close;
}

// The handlers in `responses` each serve one request, and `respond` serves the rest.
export async function startReceiver(t, options = {}) {
  const {isGrpc, tls, responses = [], readBody = buffer} = options;
  const factories = isGrpc
    ? [http2.createServer, http2.createSecureServer]
    : [http.createServer, https.createServer];
  const server = factories[tls ? 1 : 0](tls ?? {});
  const receiver = {
    requests: [],
    respond: options.respond ?? (isGrpc ? respondWithGrpcStatus(0) : respondWithStatus(200)),
  };
  server.on('request', async (message, response) => {
    const bytes = await readBody(message).catch(() => null);
    if (!bytes) return;
    const body = isGrpc ? bytes.subarray(5) : bytes;
    const request = {
      url: message.url,
      headers: message.headers,
      clientName: tls && message.socket.getPeerCertificate().subject?.CN,
      time: performance.now(),
      body: body[0] === 0x1f ? zlib.gunzipSync(body) : body,
      response,
    };
    receiver.requests.push(request);
    (responses.shift() ?? receiver.respond)(response, request);
  });
  receiver.close = await listenOnLoopback(t, server, options);
  receiver.port = server.address().port;
  receiver.host = `127.0.0.1:${receiver.port}`;
  receiver.url = `${isGrpc ? 'grpc' : 'http'}${tls ? 's' : ''}://${receiver.host}`;
  receiver.getAccepted = () =>
    receiver.requests.filter(
      ({response}) => response.headersSent && response.statusCode === 200 && !response.grpcStatus,
    );
  return receiver;
}

export function decodeRequests(box, requests) {
  return decodeOtlp(...requests.map(({body}, i) => box.write(`request-${i}`, body)));
}

// Runs stackpipe without blocking, because the receivers are in this process.
export async function runAsync(box, args, env) {
  const child = box.start(binary, args, {env});
  return {status: await child.ended, log: child.log};
}

// Writes a self-signed certificate for loopback, as NAME.pem and NAME.key.
export function createCertificate(box, name) {
  const options = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=${name}
    -addext subjectAltName=IP:127.0.0.1 -keyout ${name}.key -out ${name}.pem`;
  box.execChecked('openssl', options.split(/\s+/));
  return {key: box.read(`${name}.key`), cert: box.read(`${name}.pem`)};
}
