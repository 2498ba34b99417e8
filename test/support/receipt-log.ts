import { generateKeyPairSync } from 'node:crypto';
import { actionHash, actionOf } from '../../src/core/hash.js';
import {
  appendLeaf,
  consistencyProof,
  inclusionProof,
  leafHash,
  rootHash,
} from '../../src/receipts/merkle.js';
import { createSigner } from '../../src/receipts/signer.js';

export function newSigner() {
  const { privateKey } = generateKeyPairSync('ed25519');
  return createSigner(() => privateKey);
}

export const toLines = (entries) => entries.map((entry) => `${JSON.stringify(entry)}\n`).join('');

const callOf = (id) => ({ agent: 'ci-bot', env: 'dev', server: 'pay', tool: 'refund', args: { charge: id } });
const encoded = (hashes) => hashes.map((hash) => hash.toString('base64'));

/** A log in memory, with one receipt for each request id given. An id that repeats supersedes its earlier receipt. */
export async function receiptLog(signer, ids, origin = 'countersign/test') {
  const rows = [];
  const envelopes = [];
  const read = async (level, index) => rows[(index + 1) * 2 ** level - 1][level];
  for (const [index, id] of ids.entries()) {
    const earlier = ids.slice(0, index).lastIndexOf(id);
    const envelope = signer.signReceipt(actionHash(callOf(id), null), {
      request_id: id,
      status: 'succeeded',
      executed: 'yes',
      server: 'pay',
      tool: 'refund',
      log: origin,
      log_index: index,
      ...(earlier >= 0 ? { supersedes: earlier } : {}),
    });
    envelopes.push(envelope);
    rows.push(await appendLeaf(index, leafHash(Buffer.from(envelope.payload, 'base64')), read));
  }
  const size = ids.length;
  const checkpoint = signer.signCheckpoint({ origin, size, root: await rootHash(size, read) });

  async function request(id, from?) {
    const indexes = ids.flatMap((each, index) => (each === id ? [index] : []));
    const proofs = await Promise.all(
      indexes.map(async (index) => ({
        log_index: index,
        hashes: encoded(await inclusionProof(index, size, read)),
      })),
    );
    const consistency = from && [{ from, hashes: encoded(await consistencyProof(from, size, read)) }];
    const last = { checkpoint, action: actionOf(callOf(id), null), proofs, consistency };
    return [...indexes.map((index) => envelopes[index]), last];
  }

  return { entries: [...envelopes, { checkpoint }], checkpoint, request };
}
