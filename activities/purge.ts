import type { RequestRecord } from '../src/core/record.js';
import { applicationFor } from './application.js';
import type { Parts } from './parts.js';

/** Makes the `afterwards` call into a request of its own, once the time for an undo is over. */
export async function purge(parts: Parts, record: RequestRecord): Promise<void> {
  const afterwards = (await parts.ledger.loadPayload(record.id)).ended?.afterwards;
  if (!afterwards) return;
  const application = await applicationFor(parts, {
    call: { agent: record.agent, env: record.env, ...afterwards },
    origin: { type: 'purge', of: record.id },
    grants: [],
    redact: record.redact,
  });
  const started = await parts.ledger.startPurge(record, application);
  if (started) void parts.runs.start(started);
}
