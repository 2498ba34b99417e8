import { type Action, actionOf, hashJson } from '../core/hash.js';
import { callOf, type RequestRecord } from '../core/record.js';
import type { Ledger } from '../ledger/ledger.js';
import { createRedactor } from '../policy/redact.js';

/** Exactly what was hashed. Null once erased, or when `redact` covers part of it. */
export async function shownAction(ledger: Ledger, record: RequestRecord): Promise<Action | null> {
  const args = (await ledger.loadPayload(record.id)).sent?.args;
  if (!args || hashJson(createRedactor(args, record.redact)(args)) !== hashJson(args)) return null;
  return actionOf(callOf(record, args), record.key?.value ?? null);
}
