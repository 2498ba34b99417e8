import { hashAction } from '../core/hash.js';
import { isObject, type JsonObject } from '../core/json.js';
import { cutShort, rewritten } from './check-log.js';
import type { Checkpoint } from './format.js';
import { verifyConsistency, verifyInclusion } from './proofs.js';
import { decodeBase64, flaw, type Flaw, type Receipt } from './signatures.js';

export type ReceiptOnLine = Receipt & { line: number };

const entriesOf = (list: unknown): JsonObject[] => (Array.isArray(list) ? list.filter(isObject) : []);

function hashesOf(proof: JsonObject | undefined): Buffer[] | undefined {
  if (!Array.isArray(proof?.hashes)) return undefined;
  const hashes = proof.hashes.map(decodeBase64);
  return hashes.every((hash) => hash !== undefined) ? hashes : undefined;
}

function checkOrder(receipts: ReceiptOnLine[]): Flaw | undefined {
  const indexes = receipts.map(({ predicate }) => predicate.log_index);
  for (const [at, { predicate, line }] of receipts.entries()) {
    const { log_index: index, supersedes } = predicate;
    if (indexes.indexOf(index) < at)
      return flaw('duplicated', `Receipt ${index} appears a second time.`, line);
    if (index < (indexes[at - 1] ?? 0))
      return flaw('reordered', `Receipt ${index} comes after receipt ${indexes[at - 1]}.`, line);
    if (supersedes !== undefined && !indexes.includes(supersedes))
      return flaw('removed', `Receipt ${supersedes}, which this one supersedes, is missing.`, line);
  }
  return undefined;
}

function checkInclusion(receipts: ReceiptOnLine[], proofs: JsonObject[], head: Checkpoint): Flaw | undefined {
  for (const {
    predicate: { log_index: index },
    leaf,
    line,
  } of receipts) {
    const path = hashesOf(proofs.find((proof) => proof.log_index === index));
    if (!path || !verifyInclusion(leaf, index, head, path))
      return flaw(
        'bad_proof',
        `No proof puts receipt ${index} in the log that the checkpoint attests.`,
        line,
      );
  }
  return undefined;
}

function hashesTo(action: unknown, hash: string): boolean {
  try {
    return hashAction(action) === hash;
  } catch {
    // What is nested too deep to be written out was never an action.
    return false;
  }
}

function checkEarlier(earlier: Checkpoint, head: Checkpoint, proofs: JsonObject[]): Flaw | undefined {
  if (earlier.size === 0) return undefined;
  if (earlier.size > head.size) return cutShort(earlier, head.size);
  const path = earlier.size === head.size ? [] : hashesOf(proofs.find(({ from }) => from === earlier.size));
  if (!path)
    return flaw(
      'unlinked',
      `Nothing links this one request to the earlier checkpoint of size ${earlier.size}. Export it again with --checkpoint, or export the whole log.`,
    );
  return verifyConsistency(earlier, head, path) ? undefined : rewritten(earlier);
}

/** Checks an export of one request. `last` is its last line, which holds the proofs. */
export function checkRequest(
  receipts: ReceiptOnLine[],
  last: { fields: JsonObject; head: Checkpoint; line: number },
  earlier: readonly Checkpoint[],
): Flaw | undefined {
  const { fields, head, line } = last;
  const proofs = entriesOf(fields.proofs);
  const found = checkOrder(receipts) ?? checkInclusion(receipts, proofs, head);
  if (found) return found;
  if (receipts.length === 0 || proofs.length > receipts.length)
    return flaw('removed', 'A receipt of this request is missing: its proof is here, but it is not.', line);
  if (fields.action != null && !receipts.every(({ hash }) => hashesTo(fields.action, hash)))
    return flaw('action_mismatch', 'The action is not the one that the receipts are about.', line);
  return earlier.map((each) => checkEarlier(each, head, entriesOf(fields.consistency))).find(Boolean);
}
