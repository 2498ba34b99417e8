import { v7 as uuid } from 'uuid';
import { actionHash, hashJson } from './hash.js';
import type { Profile } from './judgement.js';
import type { Received, RequestRecord } from './record.js';
import type { Call, GrantLink, Origin } from './request.js';

/** Keys that the gateway makes, which a caller may not use. */
export const RESERVED_KEY = /^(repeat|undo|purge|fresh):/;

export const KEY_CHARS_MAX = 255;

export interface Circumstances extends Pick<
  RequestRecord,
  'session' | 'traceparent' | 'mustAsk' | 'repeatsAction' | 'askedBy' | 'byApprover'
> {
  origin: Origin;
  grants: GrantLink[];
  callerKey?: string;
  observed: boolean;
  canElicit?: boolean;
  now: number;
  expiresMs: number;
}

export const hashTargets = (server: string, targets: string[]): string[] => [
  ...new Set(targets.map((target) => hashJson([server, target]))),
];

function keyFor(id: string, profile: Profile, { origin, callerKey }: Circumstances): RequestRecord['key'] {
  if (origin.type !== 'call') return { source: 'gateway', value: `${origin.type}:${origin.of}` };
  if (callerKey !== undefined) return { source: 'caller', value: callerKey };
  return profile.kind === 'read' ? { source: 'gateway', value: `fresh:${id}` } : null;
}

export function newRequest(call: Call, profile: Profile, circumstances: Circumstances): Received {
  const { origin, grants, session, traceparent, mustAsk, observed, now } = circumstances;
  const id = uuid();
  const key = keyFor(id, profile, circumstances);
  const identity = actionHash(call, null);
  return {
    id,
    hash: key ? actionHash(call, key.value) : identity,
    identity,
    key,
    agent: call.agent,
    env: call.env,
    server: call.server,
    tool: call.tool,
    ...profile,
    targets: hashTargets(call.server, profile.targets),
    origin,
    askedBy: circumstances.askedBy,
    byApprover: circumstances.byApprover,
    grants,
    repeatsAction: circumstances.repeatsAction,
    sharedWith: [],
    session,
    traceparent,
    observed,
    canElicit: circumstances.canElicit ?? false,
    mustAsk,
    status: 'received',
    executed: 'no',
    reason: null,
    createdAt: now,
    expiresAt: now + circumstances.expiresMs,
    votes: [],
    uncollected: false,
  };
}
