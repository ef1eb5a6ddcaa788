// Accepts every request on loopback after the given number of milliseconds, and prints its port.
import http from 'node:http';

const latency = Number(process.argv[2] ?? 0);
const server = http.createServer((request, response) => {
  const respond = () => response.end();
  request.resume().on('end', latency ? () => setTimeout(respond, latency) : respond);
});
server.listen(0, '127.0.0.1', () => {
  const {port} = /** @type {import('node:net').AddressInfo} */ (server.address());
  console.log(String(port));
});
