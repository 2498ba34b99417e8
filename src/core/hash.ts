import { createHash, hash as hashOnce } from 'node:crypto';
import canonicalize from 'canonicalize';
import { HALF_A_PAIR } from './bounds.js';
import { ExactNumber, hasCanonicalValue, isObject, restoreExactNumbers } from './json.js';
import type { Call } from './request.js';
import { isLarge } from './size.js';

const PIECE_CHARS = 16_384;

export const sha256 = (data: string | Uint8Array): string => hashOnce('sha256', data);

/** RFC 8785. An `ExactNumber` keeps its digits. */
export const canonicalJson = (value: unknown): string => restoreExactNumbers(canonicalize(value) ?? 'null');

/** Gives a value's canonical form in small pieces, so that a large one is never copied whole. */
function writeCanonical(value: unknown, write: (piece: string) => void): void {
  if (!isLarge(value)) return write(canonicalJson(value));
  if (typeof value === 'string' && !HALF_A_PAIR.test(value)) {
    write('"');
    for (let start = 0, end; start < value.length; start = end) {
      end = start + PIECE_CHARS;
      if ((value.codePointAt(end - 1) ?? 0) > 0xffff) end++;
      write(JSON.stringify(value.slice(start, end)).slice(1, -1));
    }
    write('"');
  } else if (Array.isArray(value)) {
    for (const [index, item] of value.entries()) {
      write(index === 0 ? '[' : ',');
      writeCanonical(item, write);
    }
    write(']');
  } else if (isObject(value)) {
    const keys = Object.keys(value).filter((key) => value[key] !== undefined);
    write('{');
    for (const [index, key] of keys.sort().entries()) {
      write(`${index === 0 ? '' : ','}${canonicalJson(key)}:`);
      writeCanonical(value[key], write);
    }
    write('}');
  } else write(canonicalJson(value));
}

function hashCanonical(value: unknown): string {
  if (!isLarge(value)) return sha256(canonicalJson(value));
  const hash = createHash('sha256');
  let unhashed = '';
  writeCanonical(value, (piece) => {
    unhashed += piece;
    if (unhashed.length < PIECE_CHARS) return;
    hash.update(unhashed);
    unhashed = '';
  });
  return hash.update(unhashed).digest('hex');
}

/** A value with half a surrogate pair has no RFC 8785 form. Arguments are refused for that; a result is hashed as JSON. */
export function hashJson(value: unknown): string {
  try {
    return hashCanonical(value);
  } catch {
    return sha256(restoreExactNumbers(JSON.stringify(value)));
  }
}

export interface Action extends Call {
  idempotency_key: string | null;
}

export const actionOf = ({ agent, user, env, server, tool, args }: Call, key: string | null): Action => ({
  agent,
  ...(user !== undefined && { user }),
  env,
  server,
  tool,
  args,
  idempotency_key: key,
});

function withCanonicalNumbers(value: unknown): unknown {
  if (value instanceof ExactNumber) return hasCanonicalValue(value.digits) ? Number(value) : value;
  if (Array.isArray(value)) return value.map(withCanonicalNumbers);
  if (!isObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, withCanonicalNumbers(item)]));
}

/** 1e21 is one action however it is written, though with all its zeros it is an `ExactNumber`. */
export const hashAction = (action: unknown): string => hashJson(withCanonicalNumbers(action));

/** The workflow id, and the subject of every receipt. */
export const actionHash = (call: Call, key: string | null): string => hashAction(actionOf(call, key));
