import { isDeepStrictEqual } from 'node:util';
import { modeOf } from '../config/modes.js';
import { isClientServer } from '../config/servers.js';
import type { JsonObject } from '../core/json.js';
import type { GrantTerms, UpstreamFacts } from '../core/judgement.js';
import { type RequestOptions, newRequest } from '../core/new-request.js';
import { factsOf, type Payload, type RequestRecord } from '../core/record.js';
import type { Call } from '../core/request.js';
import { sizeOf } from '../core/size.js';
import type { Route } from '../core/upstream.js';
import type { PreparedCall } from '../ledger/requests/admit.js';
import { createRedactor } from '../policy/redact.js';
import { askUpstream } from './lookups.js';
import type { ReadingParts } from './parts.js';
import { RESTORE_TOOL } from '../core/snapshot-undo.js';
import { RESTORE_PROFILE } from './restore.js';

export interface CallInput extends Omit<RequestOptions, 'grants' | 'observed' | 'now' | 'expiresMs'> {
  call: Call;
  grants: GrantTerms[];
  meta?: JsonObject;
  /** From the caller of a client server. */
  context?: JsonObject;
  /** Shown to whoever is asked to approve. */
  remark?: string;
  /** Names to redact beyond the tool's own. */
  redact?: string[];
  /** In place of `approvals.expires`, if sooner. */
  lapsesAt?: number | null;
}

/** What the upstream says of this tool, or nothing if it cannot be reached: judging reports that. */
export const factsIfUp = (
  parts: ReadingParts,
  route: Route,
  tool: string,
  given?: JsonObject,
): Promise<UpstreamFacts> => askUpstream(parts, route, tool, { given }).catch(() => ({}));

/** The undo or the purge of a request. What was redacted there stays so here, under whatever name it now has. */
export function reversalInput(
  record: RequestRecord,
  { sent, ended }: Payload,
  type: 'undo' | 'purge',
): CallInput | undefined {
  const call = type === 'undo' ? ended?.undo : ended?.afterwards;
  if (!call || !sent) return undefined;
  const masked = createRedactor(sent.args, record.redact)(call.args);
  const carried = Object.keys(call.args).filter((name) => !isDeepStrictEqual(masked[name], call.args[name]));
  return {
    call: { agent: record.agent, user: record.user, env: record.env, ...call },
    origin: { type, of: record.id },
    grants: [],
    session: record.session,
    sessionName: record.sessionName,
    redact: [...record.redact, ...carried],
  };
}

/** Hashes and classifies a call, ready for the ledger to admit. */
export async function prepareCall(parts: ReadingParts, input: CallInput): Promise<PreparedCall> {
  const { call, grants, meta, context, origin, session, sessionName } = input;
  const route = { server: call.server, agent: call.agent, user: call.user, session, sessionName };
  const restores = origin.type === 'undo' && call.tool === RESTORE_TOOL;
  const upstream = restores ? {} : await factsIfUp(parts, route, call.tool, context);
  const { config, rulebook } = parts.rules();
  await rulebook.load(call, upstream, grants);
  const profile = restores ? RESTORE_PROFILE : rulebook.profile(call, upstream);
  const now = Date.now();
  const record = newRequest(
    call,
    { ...profile, redact: [...profile.redact, ...(input.redact ?? [])] },
    {
      ...input,
      grants: grants.map(({ id, name }) => ({ id, name })),
      observed:
        modeOf(config, call.server) === 'observe' && (origin.type === 'call' || origin.type === 'repeat'),
      executor: !restores && isClientServer(config, call.server) ? 'client' : input.executor,
      now,
      expiresMs: Math.min(config.approvals.expires, (input.lapsesAt ?? Infinity) - now),
    },
  );
  const reverses = origin.type === 'undo' || origin.type === 'purge';
  const sent = { args: call.args, meta, context, remark: input.remark };
  return {
    record: { ...record, bytes: sizeOf(sent) },
    sent,
    upstream,
    openMax: config.limits.open_per_agent,
    kindGuessed: !restores && !upstream.definition,
    forbids:
      reverses || record.observed
        ? undefined
        : (earlier) => rulebook.forbids({ call, request: factsOf(record), upstream, grants }, earlier),
  };
}
