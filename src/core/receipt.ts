import type { Decision } from './judgement.js';
import type { Fork } from './recovery.js';
import type { EndedStatus, Executed, Executor, GrantLink, Origin, Risk, Settler, Vote } from './request.js';
import type { Envelope, PublicKeyView } from './views.js';

/** What a receipt attests. It holds hashes of arguments and results, never their text. */
export interface ReceiptPredicate {
  request_id: string;
  status: EndedStatus;
  executed: Executed;
  reason: string | null;
  agent: string;
  /** The person for whom the agent acted. Absent if it named none. */
  user?: string;
  /** From the root agent's grant down to the caller's. */
  grants: GrantLink[];
  env: string;
  server: string;
  tool: string;
  /** This and `executor` are absent from older receipts. */
  session?: string | null;
  /** With `client`, the outcome is what the caller reported. */
  executor?: Executor;
  origin: Origin;
  /** Who asked for this repeat, undo or withdrawal. */
  asked_by?: string;
  mode: 'enforce' | 'observe';
  decision: Decision | null;
  policy_id: string | null;
  config_sha256: string | null;
  risk: Risk | null;
  approvals: (Vote & { proof_of_person: boolean })[];
  /** Context name to the hash of its RFC 8785 form. */
  pins: Record<string, string>;
  /** Over the RFC 8785 form of `{server, tool, args}` as sent; null if never claimed. */
  sent_sha256: string | null;
  /** What the gateway substituted or added: the tool sent, and the names of arguments that differ. */
  rewritten?: { server: string; tool: string; args: string[] };
  /** Over the RFC 8785 form of the upstream's result. */
  result_sha256: string | null;
  /** The caller's answers to the upstream's own questions in mid-call. */
  answers?: { method: string; sha256: string }[];
  created_at: string;
  sent_at: string | null;
  ended_at: string;
  /** The log that holds this receipt, as a checkpoint's origin names it. */
  log: string;
  log_index: number;
  supersedes?: number;
  settled_by?: Settler;
  /** Only in the entry that `recover` adds, which is of no request. */
  fork?: Fork;
}

export interface Signer {
  /** The key that signs now; it changes on rotation. */
  publicKey(): PublicKeyView;
  signReceipt(actionHash: string, predicate: ReceiptPredicate): Envelope;
  /** A C2SP signed note. */
  signCheckpoint(checkpoint: { origin: string; size: number; root: Buffer }): string;
}
