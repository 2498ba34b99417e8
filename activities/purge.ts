import type { RequestRecord } from '../src/core/record.js';
import { applicationFor, reversalOrder } from './application.js';
import type { Parts } from './parts.js';

/** Makes the `afterwards` call into a request of its own, once the time for an undo is over. */
export async function purge(parts: Parts, record: RequestRecord): Promise<void> {
  const order = reversalOrder(record, await parts.ledger.loadPayload(record.id), 'purge');
  const started = order && (await parts.ledger.startPurge(record, await applicationFor(parts, order)));
  if (started) void parts.runs.start(started);
}
