import { createHash } from 'node:crypto';
import canonicalize from 'canonicalize';
import { restoreExactNumbers, stringifyJson } from './json.js';
import type { Call } from './request.js';

export const sha256 = (data: string | Uint8Array): string => createHash('sha256').update(data).digest('hex');

/** RFC 8785. Numbers beyond it, which only results may hold, keep their digits. */
export const canonicalJson = (value: unknown): string => restoreExactNumbers(canonicalize(value) ?? 'null');

/** A value with half a surrogate pair has no RFC 8785 form. Arguments are refused for that; a result is hashed as JSON. */
export function hashJson(value: unknown): string {
  try {
    return sha256(canonicalJson(value));
  } catch {
    return sha256(stringifyJson(value));
  }
}

export interface Action extends Call {
  idempotency_key: string | null;
}

export const actionOf = ({ agent, env, server, tool, args }: Call, key: string | null): Action => ({
  agent,
  env,
  server,
  tool,
  args,
  idempotency_key: key,
});

/** The workflow id, and the subject of every receipt. */
export const actionHash = (call: Call, key: string | null): string => hashJson(actionOf(call, key));
