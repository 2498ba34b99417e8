import type { Lifetime } from './lifetime.js';
import { listen } from './listen.js';
import type { Node } from './node.js';

/** A worker has no API, yet a container's health check needs something to ask. Every path gives this answer. */
export async function serveHealth(port: number, node: Node, lifetime: Lifetime): Promise<void> {
  const server = await listen('127.0.0.1', port);
  lifetime.onStop(() => server.close(() => undefined));
  server.serve((_request, response) => {
    void node.health().then((parts) => {
      const ready = Object.values(parts).every(Boolean);
      response.writeHead(ready ? 200 : 503, { 'content-type': 'application/json' });
      response.end(JSON.stringify({ ready, ...parts }));
    });
  });
}
