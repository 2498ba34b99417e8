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
  writtenSince(earlier: RequestRecord, by?: string): Promise<boolean>;
}

export interface Leeway {
  /** An approver has said since that this call may be asked again. */
  rejectionLifted: boolean;
  /** The upstream could not say what kind of tool this is, so the earlier request's word stands. */
  kindGuessed: boolean;
}

export async function isWithin(
  window: Window,
  earlier: RequestRecord,
  now: number,
  writtenSince: Past['writtenSince'],
): Promise<boolean> {
  if (window === 'forever') return true;
  if (window === 'until_next_write') return !(await writtenSince(earlier));
  return now < (earlier.ending?.at ?? now) + window;
}

const endedWithin = ({ ending }: RequestRecord, ms: number | undefined, now: number): boolean =>
  ending !== undefined && ms !== undefined && now < ending.at + ms;

/** Decides what an identical call gets. The first rule that fits wins. */
export async function admissionOf(
  call: RequestRecord,
  past: Past,
  leeway: Leeway,
  now: number,
): Promise<Admission> {
  if (call.observed && call.origin.type === 'call') return { how: 'new' };
  const keyed = call.key?.source === 'caller' || call.origin.type !== 'call';
  const freshRead = call.kind === 'read' && !keyed;
  const same = past.remembered.filter((earlier) =>
    freshRead ? earlier.uncollected && earlier.key?.source !== 'caller' : earlier.hash === call.hash,
  );

  const open = same.find((earlier) => isOpen(earlier.status));
  if (open) return { how: 'attached', earlier: open };

  const waited = same.find((earlier) => earlier.uncollected && earlier.executed !== 'no');
  if (waited && waited.status !== 'ambiguous' && endedWithin(waited, waited.verdict?.rule.expiresMs, now)) {
    const overtaken =
      waited.reversal?.state === 'undone' ||
      (waited.kind === 'idempotent' && !keyed && (await past.writtenSince(waited, call.agent)));
    if (!overtaken) return { how: 'collected', earlier: waited };
  }

  // A repeat has a key of its own, yet it is this action's latest run.
  const last =
    !keyed && past.lastOfIdentity?.origin.type === 'repeat' ? past.lastOfIdentity : past.lastOfAction;
  if (keyed && last?.status === 'succeeded') return { how: 'stored', earlier: last };

  const rejected = past.remembered.find(
    (earlier) => earlier.status === 'rejected' && endedWithin(earlier, earlier.verdict?.rule.rememberMs, now),
  );
  // A rejection that a later, approved run has overtaken no longer speaks for the action.
  const overruled = rejected && past.lastOfIdentity && past.lastOfIdentity.createdAt > rejected.createdAt;
  if (rejected && !overruled && !leeway.rejectionLifted && !reversedBy(call))
    return { how: 'rejected', earlier: rejected };

  const { kind, window } = (leeway.kindGuessed ? past.lastOfIdentity : undefined) ?? call;
  if (kind === 'read') return { how: 'new' };
  if (last?.status === 'ambiguous' && (keyed || kind === 'once')) return { how: 'unknown', earlier: last };

  const sibling = past.lastOfIdentity;
  if (sibling?.status === 'ambiguous' && kind === 'once' && !reversedBy(call)) {
    return call.origin.type === 'repeat'
      ? { how: 'new', mustAsk: `The outcome of request ${sibling.id} is unknown` }
      : { how: 'unknown', earlier: sibling };
  }

  if (!last || last.reversal?.state === 'undone' || (kind === 'idempotent' && !keyed)) return { how: 'new' };
  if (!(await isWithin(keyed ? 'forever' : window, last, now, (...args) => past.writtenSince(...args))))
    return { how: 'new' };
  return last.status === 'succeeded'
    ? { how: 'stored', earlier: last }
    : { how: 'new', mustAsk: `The same call failed as request ${last.id}, and may have had an effect` };
}
