import { createHash, type KeyObject } from 'node:crypto';
import { sha256 } from '../core/hash.js';
import type { ReceiptPredicate } from '../core/receipt.js';
import type { PublicKeyView } from '../core/views.js';

export const PAYLOAD_TYPE = 'application/vnd.in-toto+json';
export const STATEMENT_TYPE = 'https://in-toto.io/Statement/v1';
export const PREDICATE_TYPE = 'urn:countersign:receipt:v1';

export interface Statement {
  _type: typeof STATEMENT_TYPE;
  subject: [{ name: string; digest: { sha256: string } }];
  predicateType: typeof PREDICATE_TYPE;
  predicate: ReceiptPredicate;
}

export interface Checkpoint {
  origin: string;
  size: number;
  root: Buffer;
}

/** DSSE's pre-authentication encoding: the bytes that a receipt's signature covers. */
export const signedBytes = (payload: Buffer): Buffer =>
  Buffer.concat([Buffer.from(`DSSEv1 ${PAYLOAD_TYPE.length} ${PAYLOAD_TYPE} ${payload.length} `), payload]);

export const keyIdOf = (publicKey: KeyObject): string =>
  sha256(publicKey.export({ type: 'spki', format: 'der' }));

export const describeKey = (publicKey: KeyObject): PublicKeyView => ({
  keyid: keyIdOf(publicKey),
  pem: publicKey.export({ type: 'spki', format: 'pem' }).toString(),
});

/** The four bytes that lead a signed note's signature and say which Ed25519 key made it. */
export const noteKeyId = (name: string, publicKey: KeyObject): Buffer =>
  createHash('sha256')
    .update(`${name}\n\x01`)
    .update(publicKey.export({ type: 'spki', format: 'der' }).subarray(-32))
    .digest()
    .subarray(0, 4);

/** For naming and paging. It checks nothing: `verifyCheckpoint` does. */
export const sizeInNote = (note: string): number => Number(note.trim().split('\n')[1]);
