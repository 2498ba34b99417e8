import type { RequestRecord } from '../core/record.js';
import { prepareCall, reversalInput } from './prepare.js';
import type { JudgingParts } from './parts.js';

/** Makes the `afterwards` call into a request of its own, once the time for an undo is over. */
export async function purge(parts: JudgingParts, record: RequestRecord): Promise<void> {
  const input = reversalInput(record, await parts.ledger.loadPayload(record.id), 'purge');
  if (input) await parts.ledger.startPurge(record, await prepareCall(parts, input));
}
