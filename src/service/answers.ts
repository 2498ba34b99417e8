import { viewingOf } from '../engine/viewing.js';
import type { Parts } from '../engine/parts.js';
import { type AnswerFacts, toolResultOf } from '../core/answer-text.js';
import { sha256 } from '../core/hash.js';
import { newToken } from '../core/ids.js';
import { atTime } from '../core/lifecycle.js';
import { payloadBytes, type RequestRecord, type StoredRequest } from '../core/record.js';
import { isOpen } from '../core/request.js';
import { viewOf } from '../core/request-view.js';
import { Fault } from '../core/result.js';
import { LARGE_BYTES } from '../core/size.js';
import type { RequestView } from '../core/views.js';
import { letOthersRun } from '../load/let-others-run.js';
import type { Answer } from './gate.js';
import { offersToken } from './hold.js';

const TOKENS_KEPT_MAX = 8;

export interface Delivery {
  how: AnswerFacts['how'];
  /** The request's own agent is there to read this answer. */
  toAgent: boolean;
}

export function answerOf(
  parts: Pick<Parts, 'links' | 'rules'>,
  stored: StoredRequest,
  { how, toAgent }: Delivery,
  token?: string,
): Answer {
  const { record } = stored;
  const duplicate = how !== 'new' && how !== 'collected';
  const request = viewOf(stored, { ...viewingOf(parts, stored), forAgent: toAgent, duplicate });
  const facts = {
    how,
    token,
    ownKey: record.key?.source === 'caller',
    retryable: record.kind === 'idempotent' && !record.key && !record.verdict?.effectKey,
    held: record.heldUntil !== undefined,
    probing: typeof record.probe?.dueAt === 'number',
  };
  return { request, toolResult: toolResultOf(request, facts) };
}

export async function loadStored({ ledger }: Pick<Parts, 'ledger'>, id: string): Promise<StoredRequest> {
  const stored = await ledger.loadRequest(id);
  if (!stored) throw new Fault('ledger', `Request ${id} is not in the ledger.`);
  return stored;
}

/** Loads a request's payload once the node has room for it. The room is kept until the answer has been written out. */
export async function withRoomFor<T>(
  { results }: Pick<Parts, 'results'>,
  record: RequestRecord,
  load: () => Promise<T>,
): Promise<T> {
  const bytes = payloadBytes(record);
  if (bytes <= LARGE_BYTES) return load();
  const release = await results.take(bytes);
  try {
    await letOthersRun(bytes);
    const loaded = await load();
    await letOthersRun(bytes);
    return loaded;
  } finally {
    setImmediate(release);
  }
}

export async function viewById(
  parts: Pick<Parts, 'ledger' | 'links' | 'rules'>,
  id: string,
): Promise<RequestView> {
  const stored = await loadStored(parts, id);
  return viewOf(stored, viewingOf(parts, stored));
}

/** Notes what the agent is about to be told: "waiting", perhaps with a token, or the outcome at last. */
function told(record: RequestRecord, token: string): RequestRecord {
  // A caller that runs the call itself has heard all there is once it may go ahead.
  const uncollected =
    record.executor === 'client'
      ? record.status === 'received' || record.status === 'pending'
      : isOpen(record.status) || (record.uncollected && record.status === 'ambiguous');
  if (record.asked && offersToken(record)) {
    const tokens = [...record.asked.tokens, sha256(token)].slice(-TOKENS_KEPT_MAX);
    return { ...record, uncollected, asked: { ...record.asked, tokens } };
  }
  return uncollected === record.uncollected ? record : { ...record, uncollected };
}

/** The ledger failed after it had taken a request. The message is for the caller. */
export class Unreadable extends Fault {
  constructor({ id, status }: RequestRecord, cause: unknown) {
    const known = isOpen(status)
      ? `so it cannot tell whether request ${id} has run. It may have, or may run yet`
      : `and so not the result of request ${id}, whose status is ${status}`;
    const advice = 'Ask for that request later, or make exactly the same call again.';
    super('ledger', `The gateway cannot read its ledger, ${known}. ${advice}`, { cause });
  }
}

/** The answer for a request as it stands. Throws `Unreadable` rather than say "not sent" on old knowledge. */
export async function deliver(
  parts: Pick<Parts, 'ledger' | 'links' | 'rules' | 'results'>,
  latest: RequestRecord,
  delivery: Delivery,
): Promise<Answer> {
  const { ledger } = parts;
  const token = isOpen(latest.status) ? newToken('cst') : '';
  const tell = (record: RequestRecord) => (delivery.toAgent ? told(record, token) : record);
  const unchanged = tell(latest) === latest && atTime(latest, Date.now()) === latest;
  const record = unchanged ? latest : await ledger.update(latest, tell).catch(() => latest);
  const stored = await withRoomFor(parts, record, () => loadStored(parts, record.id)).catch(
    (error: unknown) => {
      if (record.status === 'executing') return { record, summary: null, payload: {} };
      throw new Unreadable(record, error);
    },
  );
  if (stored.record.claim && !record.claim) return deliver(parts, stored.record, delivery);
  // The payload may already hold the result of a call that `record` shows as running.
  const payload = isOpen(record.status) ? { ...stored.payload, ended: undefined } : stored.payload;
  const issued = record.asked?.tokens.includes(sha256(token)) === true;
  return answerOf(parts, { record, summary: stored.summary, payload }, delivery, issued ? token : undefined);
}
