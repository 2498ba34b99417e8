// Where a request spent its time until it first ended, and how much of that no fault and no planned wait accounts for.
import { TIMEOUT_MS } from './plan.mjs';

export const SLOW_MS = 15_000;
const SHOWN = 10;
const ENDING = /^request\.(succeeded|failed|ambiguous|denied|rejected|expired|stale|withdrawn)$/;

/** How much of the time from `from` to `to` lies under at least one of `spans`, which are in order of their starts. */
function overlapMs(from, to, spans) {
  let total = 0;
  for (const span of spans) {
    const [start, end] = [Math.max(from, span.from), Math.min(to, span.to)];
    if (end > start) [total, from] = [total + end - start, end];
  }
  return total;
}

/** The step that begins with this event, and until when it is meant to last. */
function stepAfter({ type, data }, at, { executor, expires_at }) {
  const [expiry, isCallers] = [Date.parse(expires_at), executor === 'client'];
  const approved = isCallers ? ['approved, for its caller to claim', expiry] : ['approved', at];
  return {
    'request.created': ['received', at],
    'decision.made': data.decision === 'allow' ? approved : undefined,
    'request.pending': ['pending', expiry],
    'approval.granted': approved,
    'proxy.forwarding': ['executing', isCallers ? at + TIMEOUT_MS : at],
  }[type];
}

/** `events` are the request's own, from the API, and `spans` are the faults as `{kind, from, to}`. */
export function timeOf(request, events, spans) {
  const steps = [];
  let end = Date.now();
  for (const event of events) {
    const at = Date.parse(event.at);
    if (ENDING.test(event.type)) {
      end = at;
      break;
    }
    const [step, plannedUntil] = stepAfter(event, at, request) ?? [];
    if (step) steps.push({ step, from: at, plannedUntil });
  }
  const waits = steps.map(({ step, from, plannedUntil }, index) => {
    const to = steps[index + 1]?.from ?? end;
    const lateFrom = Math.min(to, Math.max(from, plannedUntil));
    return { step, ms: to - from, lateMs: to - lateFrom, faultMs: overlapMs(lateFrom, to, spans) };
  });
  const sum = (name) => waits.reduce((total, wait) => total + wait[name], 0);
  const began = Date.parse(request.created_at);
  return {
    id: request.id,
    hash: request.hash,
    server: request.server,
    status: request.status,
    created_at: request.created_at,
    ms: sum('lateMs'),
    unaccountedMs: sum('lateMs') - sum('faultMs'),
    waitedAt: waits.toSorted((a, b) => b.lateMs - a.lateMs)[0]?.step,
    steps: waits.map(({ step, ms }) => ({ step, ms })),
    faults: spans.filter(({ from, to }) => from < end && to > began).map(({ kind }) => kind),
  };
}

/** Reads the events of as few requests as it must: the time until the first receipt bounds each one's wait. */
export async function findSlowest({ requests, receipts, spans }, eventsOf) {
  const firstEnd = new Map(
    receipts.toReversed().map(({ request_id, ended_at }) => [request_id, Date.parse(ended_at)]),
  );
  const byLength = requests
    .map((request) => ({
      request,
      ms: (firstEnd.get(request.id) ?? Date.now()) - Date.parse(request.created_at),
    }))
    .sort((a, b) => b.ms - a.ms);
  let slowest = [];
  const slow = [];
  for (const { request, ms } of byLength) {
    if (ms <= SLOW_MS && ms <= (slowest[SHOWN - 1]?.ms ?? -1)) break;
    const time = timeOf(request, await eventsOf(request.id), spans);
    slowest = [...slowest, time].sort((a, b) => b.ms - a.ms).slice(0, SHOWN);
    if (time.ms > SLOW_MS) slow.push(time);
  }
  const unaccounted = slow.filter(({ unaccountedMs }) => unaccountedMs > SLOW_MS);
  return {
    slowest,
    slow: slow.length,
    unaccounted: unaccounted.sort((a, b) => b.unaccountedMs - a.unaccountedMs),
  };
}
