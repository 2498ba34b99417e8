import { isUnclaimed } from './lifecycle.js';
import { type RequestRecord, reversedBy } from './record.js';
import { isOpen, type Window } from './request.js';

/** Each way in which an earlier request answers an identical call. */
export type Duplicate = 'attached' | 'collected' | 'rejected' | 'unknown' | 'stored';

export type Admission = { how: 'new'; mustAsk?: string } | { how: Duplicate; earlier: RequestRecord };

/** Earlier requests for the same call, read in the transaction that admits the new one. */
export interface Past {
  /** Open, uncollected or rejected, under any key, newest first. */
  remembered: RequestRecord[];
  /** The last that ended with `executed` not `no`, under this key. */
  lastOfAction?: RequestRecord;
  /** The same, under any key. */
  lastOfIdentity?: RequestRecord;
  /** Whether a later write reached that request's target, or else its server. */
  writtenSince: (earlier: RequestRecord) => Promise<boolean>;
  /** The same, for that request's own agent. A write that names no target may have reached any. */
  agentWroteSince: (earlier: RequestRecord) => Promise<boolean>;
}

export interface Exceptions {
  /** An approver has said since that this call may be asked again. */
  rejectionLifted: boolean;
  /** The upstream could not say what kind of tool this is, so the earlier request's word stands. */
  kindGuessed: boolean;
  /** The earlier request whose pinned context this call has just found as it was left. */
  stillStands?: string;
}

/** Even a caller who does not wait gets this long for the look after a write. Then it may go on to change things. */
export const LOOK_GRACE_MS = 2000;

export async function isWithin(
  window: Window,
  earlier: RequestRecord,
  now: number,
  writtenSince: Past['writtenSince'],
): Promise<boolean> {
  if (window === 'forever' || window === 'none') return window === 'forever';
  if (window === 'until_changed' && earlier.left) return !earlier.left.changed;
  // Where nobody saw what the call left behind, the gateway's own writes are all that it can go by.
  if (typeof window === 'string') return !(await writtenSince(earlier));
  return now < (earlier.ending?.at ?? now) + window;
}

/**
 * Whether a success stops answering for its action once its pinned context changes. That is safe for an unheard
 * `idempotent` write, which may run again. Any other kind must ask for it, as its pins may change by themselves.
 */
export const lastsUntilChanged = ({ window, kind, uncollected }: RequestRecord): boolean =>
  window === 'until_changed' || (kind === 'idempotent' && uncollected);

const endedWithin = ({ ending }: RequestRecord, ms: number | undefined, now: number): boolean =>
  ending !== undefined && ms !== undefined && now < ending.at + ms;

const isKeyed = (call: RequestRecord): boolean =>
  call.key?.source === 'caller' || call.origin.type !== 'call';

/** Ledger formats 1 and 2 gave each observed call a key of its own. */
const lostItsKey = ({ observed, origin, key }: RequestRecord): boolean =>
  observed && origin.type === 'call' && key?.source === 'gateway';

/** A repeat has a key of its own, yet it is a run of this action. Only a key's own outcome comes before it. */
const isRunOf = (call: RequestRecord, past: Past, earlier: RequestRecord): boolean =>
  earlier.hash === call.hash ||
  (lostItsKey(earlier) && !isKeyed(call)) ||
  (earlier.repeatsAction === call.hash && !(isKeyed(call) && past.lastOfAction));

/** The same words can mean another repository or page in another window. */
const inOtherWindow = (call: RequestRecord, earlier: RequestRecord): boolean =>
  !isKeyed(call) &&
  call.sessionName !== undefined &&
  earlier.sessionName !== undefined &&
  call.sessionName !== earlier.sessionName;

/** The remembered requests that are attempts at this very action, newest first. */
export const twinsOf = (call: RequestRecord, past: Past): RequestRecord[] =>
  past.remembered.filter((earlier) => {
    if (inOtherWindow(call, earlier) && (call.kind !== 'once' || call.window === 'none')) return false;
    return call.kind === 'read' && !isKeyed(call)
      ? earlier.uncollected && earlier.key?.source !== 'caller'
      : isRunOf(call, past, earlier);
  });

/** A result is a claim about the past. It may pass for this call's own only while nothing known has overtaken it. */
async function isStillNews(waited: RequestRecord, past: Past, now: number): Promise<boolean> {
  const awaited = waited.origin.type === 'call' || (waited.askedBy !== undefined && !waited.byApprover);
  const newest = (past.lastOfIdentity?.claim?.at ?? 0) <= (waited.claim?.at ?? 0);
  return (
    awaited &&
    waited.executor !== 'client' &&
    newest &&
    waited.status !== 'ambiguous' &&
    endedWithin(waited, waited.verdict?.rule.expiresMs, now) &&
    waited.reversal?.state !== 'undone' &&
    !waited.left?.changed &&
    !(await past.agentWroteSince(waited))
  );
}

/** Its result stands only while its pinned context does. */
const restsOnPins = (waited: RequestRecord): boolean =>
  waited.status === 'succeeded' &&
  lastsUntilChanged(waited) &&
  Object.keys(waited.verdict?.pins ?? {}).length > 0;

/** An earlier request that is still open, or whose caller has yet to hear how it went. */
async function outstanding(
  call: RequestRecord,
  past: Past,
  { stillStands }: Exceptions,
  now: number,
): Promise<Admission | undefined> {
  const twins = twinsOf(call, past);
  const open = twins.find((earlier) => isOpen(earlier.status));
  if (open) {
    const overtaken = open.status === 'executing' && (await past.agentWroteSince(open));
    if (!overtaken && !inOtherWindow(call, open)) return { how: 'attached', earlier: open };
    // Its reply will tell of a state that the agent has changed since, or of another window's.
    return call.kind === 'once' || isKeyed(call) ? { how: 'stored', earlier: open } : undefined;
  }
  const waited = twins.find((earlier) => earlier.uncollected && earlier.executed !== 'no');
  return waited && !inOtherWindow(call, waited) && (await isStillNews(waited, past, now))
    ? { how: restsOnPins(waited) && stillStands !== waited.id ? 'stored' : 'collected', earlier: waited }
    : undefined;
}

function standingRejection(
  call: RequestRecord,
  past: Past,
  exceptions: Exceptions,
  now: number,
): RequestRecord | undefined {
  if (exceptions.rejectionLifted || reversedBy(call)) return undefined;
  // A rejection that a later, approved run has overtaken no longer speaks for the action.
  const lastRanAt = past.lastOfIdentity?.createdAt ?? 0;
  return past.remembered.find(
    (earlier) =>
      earlier.status === 'rejected' &&
      earlier.createdAt >= lastRanAt &&
      endedWithin(earlier, earlier.verdict?.rule.rememberMs, now),
  );
}

/** What follows from the last request that ran, or may have. */
async function afterLastRun(
  call: RequestRecord,
  past: Past,
  exceptions: Exceptions,
  now: number,
): Promise<Admission> {
  const keyed = isKeyed(call);
  const sibling = past.lastOfIdentity;
  const last = sibling && isRunOf(call, past, sibling) ? sibling : past.lastOfAction;
  if (keyed && last?.status === 'succeeded') return { how: 'stored', earlier: last };

  const { kind, window } = (exceptions.kindGuessed ? sibling : undefined) ?? call;
  if (kind === 'read') return { how: 'new' };
  if (last?.status === 'ambiguous' && (keyed || kind === 'once')) return { how: 'unknown', earlier: last };
  if (sibling?.status === 'ambiguous' && kind === 'once' && !reversedBy(call)) {
    return call.origin.type === 'repeat'
      ? { how: 'new', mustAsk: `The outcome of request ${sibling.id} is unknown` }
      : { how: 'unknown', earlier: sibling };
  }

  if (!last || last.reversal?.state === 'undone' || (kind === 'idempotent' && !keyed)) return { how: 'new' };
  if (!keyed && !(await isWithin(window, last, now, past.writtenSince))) return { how: 'new' };
  return last.status === 'succeeded'
    ? { how: 'stored', earlier: last }
    : { how: 'new', mustAsk: `The same call failed as request ${last.id}, and may have had an effect` };
}

/** `window: none`, for calls whose text does not say what they will do. Only what the agent has yet to hear answers. */
function withoutWindow(call: RequestRecord, past: Past, now: number): Admission {
  const twins = twinsOf(call, past);
  const waiting = twins.find(isUnclaimed);
  if (waiting) return { how: 'attached', earlier: waiting };
  const rejected = twins.find(({ status, uncollected }) => status === 'rejected' && uncollected);
  if (rejected && endedWithin(rejected, rejected.verdict?.rule.rememberMs, now))
    return { how: 'rejected', earlier: rejected };
  if (call.kind !== 'once') return { how: 'new' };
  const last = past.lastOfIdentity;
  const running = past.remembered.find(
    ({ status, createdAt }) => status === 'executing' && createdAt >= (last?.createdAt ?? 0),
  );
  if (running)
    return {
      how: 'new',
      mustAsk: `The same call was let through as request ${running.id}, and has not ended yet`,
    };
  return last?.status === 'ambiguous'
    ? {
        how: 'new',
        mustAsk: `The same call was let through as request ${last.id}, and its outcome is unknown`,
      }
    : { how: 'new' };
}

/** Decides what an identical call gets. The first rule that fits wins. */
export async function admissionOf(
  call: RequestRecord,
  past: Past,
  exceptions: Exceptions,
  now: number,
): Promise<Admission> {
  if (call.observed && call.origin.type === 'call') return { how: 'new' };
  if (call.window === 'none' && !isKeyed(call)) return withoutWindow(call, past, now);
  const waiting = await outstanding(call, past, exceptions, now);
  if (waiting) return waiting;
  const admission = await afterLastRun(call, past, exceptions, now);
  const rejected = standingRejection(call, past, exceptions, now);
  // "Rejected, and did not run" would be false of a call that has run: under this key, or before a rejected repeat.
  const hasRun =
    admission.how !== 'new' &&
    (rejected?.origin.type === 'repeat' || (isKeyed(call) && admission.earlier.hash === call.hash));
  return rejected && !hasRun ? { how: 'rejected', earlier: rejected } : admission;
}
