import { Registry } from 'prom-client';
import { createMetrics } from '../../gateway/metrics.js';
import type { Lifetime } from './lifetime.js';
import { listen } from './listen.js';
import type { Node } from './node.js';

/** A worker has no API, yet only it can count the requests that it ends. Every other path gives its health. */
export async function serveHealth(host: string, port: number, node: Node, lifetime: Lifetime): Promise<void> {
  const { ledger, upstreams } = node.parts;
  const metrics = createMetrics({
    gate: { onActivity: (listener) => ledger.feed.activity.on(listener), backlog: ledger.backlogOf },
    upstreams,
    config: node.config,
  });

  async function answer(path: string | undefined) {
    if (path === '/metrics')
      return { status: 200, type: Registry.PROMETHEUS_CONTENT_TYPE, text: await metrics.scrape() };
    const parts = await node.health();
    const ready = parts.ledger && parts.temporal && parts.worker;
    return { status: ready ? 200 : 503, type: 'application/json', text: JSON.stringify({ ready, ...parts }) };
  }

  const server = await listen(host, port, '--health-');
  lifetime.onStop(() => server.close(() => undefined));
  server.serve((request, response) => {
    answer(request.url?.split('?')[0]).then(
      ({ status, type, text }) => response.writeHead(status, { 'content-type': type }).end(text),
      () => response.writeHead(500).end(),
    );
  });
}
