import { v7 as uuid } from 'uuid';
import { actionHash, hashJson } from './hash.js';
import type { Profile } from './judgement.js';
import type { Received, RequestRecord } from './record.js';
import type { Call, GrantLink, Origin } from './request.js';

/** Keys that the gateway makes, which a caller may not use. */
export const RESERVED_KEY = /^(repeat|undo|purge|fresh):/;

export const KEY_CHARS_MAX = 255;

export interface RequestOptions extends Pick<
  RequestRecord,
  | 'session'
  | 'sessionName'
  | 'executor'
  | 'traceparent'
  | 'mustAsk'
  | 'repeatsAction'
  | 'askedBy'
  | 'byApprover'
> {
  origin: Origin;
  grants: GrantLink[];
  callerKey?: string;
  observed: boolean;
  canElicit?: boolean;
  now: number;
  expiresMs: number;
}

export const hashTarget = (server: string, target: string): string => hashJson([server, target]);

export const hashTargets = (server: string, targets: string[]): string[] => [
  ...new Set(targets.map((target) => hashTarget(server, target))),
];

function keyFor(id: string, profile: Profile, { origin, callerKey }: RequestOptions): RequestRecord['key'] {
  if (origin.type !== 'call') return { source: 'gateway', value: `${origin.type}:${origin.of}` };
  if (callerKey !== undefined) return { source: 'caller', value: callerKey };
  return profile.kind === 'read' ? { source: 'gateway', value: `fresh:${id}` } : null;
}

export function newRequest(call: Call, profile: Profile, options: RequestOptions): Received {
  const { origin, grants, session, traceparent, mustAsk, observed, now } = options;
  const id = uuid();
  const key = keyFor(id, profile, options);
  const identity = actionHash(call, null);
  return {
    id,
    hash: key ? actionHash(call, key.value) : identity,
    identity,
    key,
    agent: call.agent,
    user: call.user,
    env: call.env,
    server: call.server,
    tool: call.tool,
    ...profile,
    targets: hashTargets(call.server, profile.targets),
    origin,
    askedBy: options.askedBy,
    byApprover: options.byApprover,
    grants,
    repeatsAction: options.repeatsAction,
    sharedWith: [],
    session,
    sessionName: options.sessionName,
    executor: options.executor,
    traceparent,
    observed,
    canElicit: options.canElicit ?? false,
    mustAsk,
    status: 'received',
    executed: 'no',
    reason: null,
    createdAt: now,
    expiresAt: now + options.expiresMs,
    votes: [],
    uncollected: false,
  };
}
