export type RefusalCode =
  | 'unauthenticated'
  | 'forbidden'
  | 'not_found'
  | 'unknown_server'
  | 'invalid_request'
  | 'unsafe_number'
  | 'too_large'
  | 'too_deep'
  | 'too_many_open'
  | 'overloaded'
  | 'unavailable'
  | 'idempotency_key_reused'
  | 'not_pending'
  | 'hash_mismatch'
  | 'already_voted'
  | 'already_claimed'
  | 'not_claimable'
  | 'not_claimed'
  | 'already_reported'
  | 'paused'
  | 'not_unknown'
  | 'too_early'
  | 'not_repeatable'
  | 'not_undoable'
  | 'bad_token'
  | 'grant_too_deep';

/** The product saying no. `message` is a whole sentence that a person or a model can act on. */
export interface Refusal {
  ok: false;
  code: RefusalCode;
  message: string;
}

export type Result<T> = { ok: true; value: T } | Refusal;

export const ok = <T>(value: T): { ok: true; value: T } => ({ ok: true, value });

export const refuse = (code: RefusalCode, message: string): Refusal => ({ ok: false, code, message });

export type FaultCode =
  | 'config'
  | 'usage'
  | 'listen'
  | 'temporal'
  | 'ledger'
  | 'keys'
  | 'upstream'
  | 'sign_in'
  | 'gateway'
  | 'invariant';

/** Something is broken. The message names the cause and the remedy, and is printed without a stack. */
export class Fault extends Error {
  constructor(
    readonly code: FaultCode,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

/** An upstream cannot be used until a person connects an account there. */
export const needsSignIn = (error: unknown): error is Fault =>
  error instanceof Fault && error.code === 'sign_in';

export const messageOf = (error: unknown): string =>
  typeof error === 'object' && error !== null && 'message' in error ? String(error.message) : String(error);
