import { createPublicKey, type KeyObject, verify } from 'node:crypto';
import { isObject } from '../core/json.js';
import type { ReceiptPredicate } from '../core/receipt.js';
import { Fault } from '../core/result.js';
import {
  type Checkpoint,
  keyIdOf,
  noteKeyId,
  PAYLOAD_TYPE,
  PREDICATE_TYPE,
  signedBytes,
  STATEMENT_TYPE,
  type Statement,
} from './format.js';
import { leafHash } from './merkle.js';

export type FlawCode =
  | 'malformed'
  | 'unknown_key'
  | 'edited'
  | 'foreign'
  | 'removed'
  | 'reordered'
  | 'duplicated'
  | 'missing_checkpoint'
  | 'bad_checkpoint'
  | 'root_mismatch'
  | 'truncated'
  | 'rewritten'
  | 'bad_proof'
  | 'action_mismatch'
  | 'unlinked';

/** The first thing that is wrong. `line` counts from 1. */
export interface Flaw {
  ok: false;
  code: FlawCode;
  message: string;
  line?: number;
}

export type Verdict<T> = { ok: true; value: T } | Flaw;

export const flaw = (code: FlawCode, message: string, line?: number): Flaw => ({
  ok: false,
  code,
  message,
  ...(line === undefined ? {} : { line }),
});

/** By key id. */
export type TrustedKeys = ReadonlyMap<string, KeyObject>;

export interface Receipt {
  /** The action hash. */
  hash: string;
  predicate: ReceiptPredicate;
  keyid: string;
  /** Its hash in the Merkle log. */
  leaf: Buffer;
}

const PEM_BLOCK = /-----BEGIN [A-Z ]+-----[^-]+-----END [A-Z ]+-----/g;
const NOTE = /^((.+)\n(0|[1-9]\d{0,14})\n([A-Za-z0-9+/]{43}=)\n(?:.+\n)*)\n((?:— \S+ \S+\n)+)$/;

function readPublicKey(pem: string): KeyObject {
  let key: KeyObject;
  try {
    key = createPublicKey(pem);
  } catch (cause) {
    throw new Fault('usage', 'The key is not a public key in PEM form.', { cause });
  }
  if (key.asymmetricKeyType === 'ed25519') return key;
  throw new Fault('usage', `The key is ${key.asymmetricKeyType}; receipts are signed with Ed25519.`);
}

/** Each text holds one PEM key or several. Throws for one that is not an Ed25519 key. */
export const trustKeys = (pems: readonly string[]): TrustedKeys =>
  new Map(
    pems
      .flatMap((text) => text.match(PEM_BLOCK) ?? [text])
      .map(readPublicKey)
      .map((key) => [keyIdOf(key), key]),
  );

/** Node's decoder skips what it does not know, which would let an edited line pass. */
export function decodeBase64(text: unknown): Buffer | undefined {
  if (typeof text !== 'string') return undefined;
  const bytes = Buffer.from(text, 'base64');
  return bytes.toString('base64') === text ? bytes : undefined;
}

function readStatement(payload: Buffer): Statement | undefined {
  try {
    const statement = JSON.parse(payload.toString()) as Statement;
    const { predicate, subject } = statement;
    const texts = [subject[0].digest.sha256, predicate.log, predicate.request_id];
    const isReceipt =
      statement._type === STATEMENT_TYPE &&
      statement.predicateType === PREDICATE_TYPE &&
      texts.every((text) => typeof text === 'string') &&
      Number.isSafeInteger(predicate.log_index) &&
      predicate.log_index >= 0;
    return isReceipt ? statement : undefined;
  } catch {
    return undefined;
  }
}

/** Checks one DSSE envelope. Nothing in its payload is read until the signature holds. */
export function verifyReceipt(envelope: unknown, keys: TrustedKeys): Verdict<Receipt> {
  if (!isObject(envelope) || envelope.payloadType !== PAYLOAD_TYPE || !Array.isArray(envelope.signatures))
    return flaw('malformed', `This is not a DSSE envelope of type ${PAYLOAD_TYPE}.`);
  const payload = decodeBase64(envelope.payload);
  if (!payload) return flaw('malformed', "The receipt's payload is not standard base64.");
  const signatures = envelope.signatures.filter(isObject);
  if (signatures.length === 0) return flaw('malformed', 'The receipt has no signature.');

  for (const { keyid, sig } of signatures) {
    const key = keys.get(keyid as string);
    if (!key) continue;
    const signature = decodeBase64(sig);
    if (!signature || !verify(null, signedBytes(payload), key, signature))
      return flaw('edited', 'The signature does not match the receipt: it was changed after signing.');
    const statement = readStatement(payload);
    if (!statement) return flaw('malformed', `The signed payload is not a ${PREDICATE_TYPE} statement.`);
    const { subject, predicate } = statement;
    const receipt = {
      hash: subject[0].digest.sha256,
      predicate,
      keyid: keyid as string,
      leaf: leafHash(payload),
    };
    return { ok: true, value: receipt };
  }
  const named = JSON.stringify(signatures[0]?.keyid ?? null).slice(0, 66);
  return flaw(
    'unknown_key',
    `The receipt is signed by key ${named}, which is not among the trusted keys. Either it is foreign, or that key was left out.`,
  );
}

/** Undoes what saving or pasting does to a note: a BOM, CRLF, and spaces at the ends of lines. */
const asSigned = (note: string): string =>
  note
    .trim()
    .split('\n')
    .map((line) => `${line.trimEnd()}\n`)
    .join('');

/** Checks a C2SP signed note. Signatures by others, such as witnesses, are passed over. */
export function verifyCheckpoint(note: string, keys: TrustedKeys): Verdict<Checkpoint> {
  const [, text, origin, size, root, lines] = NOTE.exec(asSigned(note)) ?? [];
  if (!text || !origin || !size || !root || !lines)
    return flaw('malformed', 'The checkpoint is not a signed note of origin, size and root hash.');

  for (const line of lines.trimEnd().split('\n')) {
    const [, name, encoded] = line.split(' ');
    const signature = decodeBase64(encoded);
    if (name !== origin || !signature) continue;
    const key = [...keys.values()].find((each) => noteKeyId(origin, each).equals(signature.subarray(0, 4)));
    if (!key) continue;
    if (!verify(null, Buffer.from(text), key, signature.subarray(4)))
      return flaw(
        'bad_checkpoint',
        'The signature does not match the checkpoint: it was changed after signing.',
      );
    return { ok: true, value: { origin, size: Number(size), root: Buffer.from(root, 'base64') } };
  }
  return flaw('unknown_key', 'The checkpoint is not signed by any of the trusted keys.');
}
