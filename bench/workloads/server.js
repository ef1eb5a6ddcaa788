// An HTTP server that labels each request. `labelled(labels, work)` is the profiler's part.
import crypto from 'node:crypto';
import http from 'node:http';

const items = Array.from({length: 60}, (_, id) => ({
  id,
  name: `item ${id}`,
  price: (id * 37) % 100,
}));
const routes = [
  () => JSON.stringify([...items].sort((a, b) => a.price - b.price)),
  () => crypto.createHash('sha256').update(JSON.stringify(items)).digest('hex'),
  () =>
    items
      .map(item => `<li>${item.name.replace(/\s/g, '-')}: ${item.price.toFixed(2)}</li>`)
      .join(''),
];

export function startServer(labelled) {
  let count = 0;
  const server = http.createServer((request, response) => {
    const route = count++ % routes.length;
    const ids = crypto.randomUUID().replaceAll('-', '');
    labelled(
      {
        route: `/route/${route}`,
        method: request.method,
        trace_id: ids,
        span_id: ids.slice(16),
        request: count,
      },
      async () => {
        await null;
        response.end(routes[route]());
      },
    );
  });
  return new Promise(resolve => server.listen(0, '127.0.0.1', () => resolve(server)));
}
