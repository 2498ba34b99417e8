import type { RequestRecord } from '../core/record.js';
import { Fault, ok, refuse, type Result } from '../core/result.js';
import type { Ledger } from '../ledger/ledger.js';
import { exportRequest } from '../receipts/export.js';
import { shownAction } from './shown-action.js';

function hashesOf(proof: Result<string[]>): string[] {
  if (proof.ok) return proof.value;
  throw new Fault('ledger', proof.message);
}

/** What `receipts export --request` writes. Of other requests it holds only hashes, so it takes no further right. */
export async function proofOf(ledger: Ledger, record: RequestRecord): Promise<Result<string>> {
  if (!record.ending) return refuse('not_found', 'That request has not ended, so it has no receipt yet.');
  const { log } = ledger;
  const source = {
    receipts: () => log.receiptsOf(record.id),
    action: () => shownAction(ledger, record),
    checkpoint: () => log.checkpoint(),
    inclusion: (index: number, size: number) => log.inclusion(index, size).then(hashesOf),
    consistency: (from: number, to: number) => log.consistency(from, to).then(hashesOf),
  };
  return ok((await exportRequest(source, record.id, [])).text.join(''));
}
