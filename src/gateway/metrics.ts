import { collectDefaultMetrics, Counter, Gauge, Histogram, Registry } from 'prom-client';
import type { Config } from '../config/schema.js';
import type { Upstreams } from '../core/upstream.js';
import type { Gate } from '../service/gate.js';

/** From an allowed write, in milliseconds, to an approval that takes hours. */
const DURATION_BUCKETS_SECONDS = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 300, 1800, 7200];

export interface Metrics {
  /** For a refusal that the service never sees. */
  noteOverload(limit: 'bytes_in_flight'): void;
  scrape(): Promise<string>;
  close(): void;
}

/** Every label comes from config or from a closed set: an agent can neither write one nor multiply them. */
export function createMetrics(parts: {
  gate: Pick<Gate, 'onActivity' | 'backlog'>;
  upstreams: Upstreams;
  config: () => Config;
}): Metrics {
  const { gate, upstreams, config } = parts;
  const registry = new Registry();
  collectDefaultMetrics({ register: registry });

  const metric = (name: string, help: string, labelNames: string[] = []) => ({
    name: `countersign_${name}`,
    help,
    labelNames,
    registers: [registry],
  });
  const ended = new Counter(
    metric('requests_total', 'Requests that this node ended.', ['server', 'status', 'executed']),
  );
  const duration = new Histogram({
    ...metric('request_duration_seconds', 'From admission to the end, waiting included.', [
      'server',
      'status',
    ]),
    buckets: DURATION_BUCKETS_SECONDS,
  });
  const duplicates = new Counter(
    metric('duplicates_prevented_total', 'Calls answered from an earlier request.', ['server', 'how']),
  );
  const overloads = new Counter(
    metric('overload_refusals_total', 'Calls refused because a limit on load was reached.', ['limit']),
  );
  // From zero, or `rate` would miss the first refusal.
  for (const limit of ['in_flight', 'bytes_in_flight', 'open_per_agent']) overloads.inc({ limit }, 0);
  const pending = new Gauge(metric('pending_requests', 'Requests that wait for a person, on all nodes.'));
  const oldest = new Gauge(metric('oldest_pending_seconds', 'How long the oldest of them has waited.'));
  const unknown = new Gauge(metric('unknown_outcomes', 'Writes whose outcome nobody has settled.'));
  const paused = new Gauge(metric('paused', '1 while writes are paused.'));
  const ledgerUp = new Gauge(metric('ledger_up', '1 if this scrape could read the ledger.'));
  const upstreamDown = new Gauge(
    metric('upstream_down', '1 while the server cannot be reached.', ['server']),
  );

  const close = gate.onActivity((activity) => {
    if (activity.type === 'overload') return overloads.inc({ limit: activity.limit });
    const server = config().servers.some(({ name }) => name === activity.server) ? activity.server : '';
    if (activity.type === 'duplicate') {
      duplicates.inc({ server, how: activity.how });
    } else {
      ended.inc({ server, status: activity.status, executed: activity.executed });
      duration.observe({ server, status: activity.status }, activity.durationMs / 1000);
    }
  });

  async function scrape(): Promise<string> {
    // The rest matters most when the ledger is down, and its gauges then say NaN, not an old figure.
    const backlog = await gate.backlog().catch(() => undefined);
    const since = backlog?.oldest_pending_at;
    ledgerUp.set(backlog ? 1 : 0);
    pending.set(backlog?.pending ?? NaN);
    unknown.set(backlog?.unknown ?? NaN);
    paused.set(Number(backlog?.paused));
    oldest.set(since === undefined ? NaN : since === null ? 0 : (Date.now() - Date.parse(since)) / 1000);
    upstreamDown.reset();
    for (const { name, state } of upstreams.states())
      upstreamDown.set({ server: name }, Number(state === 'down'));
    return registry.metrics();
  }

  return { scrape, close, noteOverload: (limit) => overloads.inc({ limit }) };
}
