import { isDeeperThan } from '../core/bounds.js';
import { hashJson } from '../core/hash.js';
import type { JsonObject } from '../core/json.js';
import type { Plan, Watch } from '../core/judgement.js';
import {
  callOf,
  factsOf,
  type Outcome,
  type Payload,
  type RequestRecord,
  type StoredRequest,
} from '../core/record.js';
import { detailOf, meaningOf } from '../core/replies.js';
import { sizeIfLarge } from '../core/size.js';
import type { Reply, ToolResult } from '../core/upstream.js';
import type { OutcomeDetails, Report } from '../ledger/requests/outcomes.js';
import { hadNoEffect, isUnmarkedError, lookupValue, reversalOf } from '../policy/plan.js';
import { readPins, seenAs, UNREAD } from './lookups.js';
import type { ReadingParts } from './parts.js';

/** Past this, turning a result back into text could overflow the stack. */
const RESULT_DEPTH_MAX = 1000;

/** A judged request, with all that sending it takes. */
export interface Planned {
  record: RequestRecord;
  args: JsonObject;
  meta?: JsonObject;
  /** What the caller of a client server sent as its context. */
  given?: JsonObject;
  context: JsonObject;
  plan: Plan;
  watches: Watch[];
}

export function plannedOf(record: RequestRecord, { sent, judged }: Payload): Planned | undefined {
  return (
    sent &&
    judged?.plan && {
      record,
      ...sent,
      given: sent.context,
      context: judged.context,
      plan: judged.plan,
      watches: judged.watches,
    }
  );
}

export const scopeOf = ({ record, args, context }: Planned, result: ToolResult) => ({
  call: callOf(record, args),
  request: factsOf(record),
  context,
  result,
});

function undoOf(planned: Planned, result: ToolResult | undefined): OutcomeDetails {
  const { undo } = planned.plan;
  // Filled from a result that never came, the call would reverse something else.
  if (!undo || (!result && /\bresult\b/.test(JSON.stringify(undo)))) return {};
  return { ended: reversalOf(planned.plan, scopeOf(planned, result ?? {})), undoWithinMs: undo.withinMs };
}

/** For a call that a person or a probe found to have run. The error that it reported is no longer its result. */
export function detailsOfFinding({ record, payload }: StoredRequest): OutcomeDetails {
  const planned = plannedOf(record, payload);
  const undo = planned ? undoOf(planned, undefined) : {};
  return { ...undo, ended: { ...payload.ended, ...undo.ended } };
}

/** Some servers hand on an API's refusal as an ordinary result. */
function withErrorMarked(planned: Planned, reply: Reply): Reply {
  if (reply.kind !== 'result' || !isUnmarkedError(planned.plan, scopeOf(planned, reply.result))) return reply;
  return { ...reply, result: { ...reply.result, isError: true } };
}

export function reportOf(planned: Planned, received: Reply): Report {
  const reply = withErrorMarked(planned, received);
  const outcome = meaningOf(reply, planned.record.kind, (result) =>
    hadNoEffect(planned.plan, scopeOf(planned, result)),
  );
  if (reply.kind === 'rpc_error') return { outcome, ended: { detail: detailOf(reply.error) } };
  if (reply.kind === 'lost' && reply.said) return { outcome, ended: { detail: detailOf(reply.said) } };
  if (reply.kind !== 'result') return { outcome };
  return reportOfResult(planned, outcome, reply.result);
}

export function reportOfResult(planned: Planned, outcome: Outcome, result: ToolResult): Report {
  if (isDeeperThan(result, RESULT_DEPTH_MAX)) {
    return {
      outcome,
      ended: { detail: `Its result nests deeper than ${RESULT_DEPTH_MAX} levels, and was not kept.` },
    };
  }
  const undo = outcome.status === 'succeeded' ? undoOf(planned, result) : {};
  return {
    ...undo,
    outcome,
    resultSha256: hashJson(result),
    resultBytes: sizeIfLarge(result),
    ended: { ...undo.ended, result },
  };
}

const isOwnLookup = ({ plan }: Planned, { lookup }: Watch) =>
  hashJson(lookup.call) === hashJson(plan.outbound);

export async function readWatches(parts: ReadingParts, { record, args, context }: Planned, watches: Watch[]) {
  const seen: Record<string, string> = {};
  for (const watch of watches) {
    const pins = await readPins(parts, record, args, context, [watch.lookup]);
    Object.assign(seen, seenAs(record, watch, pins[watch.lookup.name]));
  }
  return seen;
}

/** Looked up before a read, not after, so that a change in between counts as unseen. */
export const seenBeforeRead = (parts: ReadingParts, planned: Planned) =>
  readWatches(
    parts,
    planned,
    planned.watches.filter((watch) => !isOwnLookup(planned, watch)),
  );

/** Where the read is the lookup itself, its own result is exactly what the agent saw. */
export function seenInRead(planned: Planned, result: ToolResult): Record<string, string> {
  const own = planned.watches.filter((watch) => isOwnLookup(planned, watch));
  return Object.fromEntries(
    own.flatMap((watch) => {
      const found = lookupValue(watch.lookup, scopeOf(planned, result));
      return Object.entries(seenAs(planned.record, watch, found.ok ? hashJson(found.value ?? null) : UNREAD));
    }),
  );
}
