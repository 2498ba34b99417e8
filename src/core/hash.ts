import { createHash } from 'node:crypto';
import canonicalize from 'canonicalize';
import { ExactNumber, hasCanonicalValue, isObject, restoreExactNumbers } from './json.js';
import type { Call } from './request.js';

export const sha256 = (data: string | Uint8Array): string => createHash('sha256').update(data).digest('hex');

/** RFC 8785. An `ExactNumber` keeps its digits. */
export const canonicalJson = (value: unknown): string => restoreExactNumbers(canonicalize(value) ?? 'null');

/** A value with half a surrogate pair has no RFC 8785 form. Arguments are refused for that; a result is hashed as JSON. */
export function hashJson(value: unknown): string {
  try {
    return sha256(canonicalJson(value));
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
