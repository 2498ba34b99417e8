// Compares what the upstreams did with what the gateway says. Pure, so that a test can show each check failing.
import { PROBED_TOOLS } from './plan.mjs';

const OPEN = ['received', 'pending', 'approved', 'executing'];
const PROBED_SHARE_MIN = 0.99;

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) groups.set(keyOf(item), [...(groups.get(keyOf(item)) ?? []), item]);
  return groups;
}

/** `receipts` are predicates, in log order. Each violation is a list of the requests or actions at fault. */
export function audit({
  actions,
  extras = [],
  effects,
  requests,
  receipts,
  told,
  approved,
  answers = [],
  unnoticedRestores = [],
}) {
  const verdicts = new Map([...actions, ...extras].map(({ ref, verdict }) => [ref, verdict]));
  const requestsOf = groupBy(requests, ({ args }) => args.ref);
  const receiptsOf = groupBy(receipts, ({ request_id }) => request_id);
  const known = new Set(requests.map(({ id }) => id));

  // An effect belongs to the last request for its action that had been claimed by then. One that `recover` ended
  // may have been claimed at any time.
  const claimedAt = ({ sent_at, executed, created_at }) =>
    Date.parse(sent_at ?? (executed === 'no' ? '' : created_at));
  const caused = effects.map(({ args: { ref }, at }) => ({
    ref,
    request: (requestsOf.get(ref) ?? [])
      .filter((request) => claimedAt(request) <= at)
      .sort((a, b) => claimedAt(a) - claimedAt(b))
      .at(-1),
  }));
  const effective = new Set(caused.map(({ request }) => request?.id));
  const idsWhere = (holds) => requests.filter(holds).map(({ id }) => id);
  const attested = ({ id, status, executed }) => {
    const last = receiptsOf.get(id)?.at(-1);
    return last?.status === status && last.executed === executed;
  };

  const violations = {
    'double effects': [...groupBy(caused, ({ ref }) => ref)]
      .filter(([, all]) => all.length > 1)
      .map(([ref]) => ref),
    'unapproved effects': caused
      .filter(({ ref, request }) => !request || (verdicts.get(ref) !== 'allow' && !approved.has(request.id)))
      .map(({ ref }) => ref),
    'succeeded without an effect': idsWhere(
      ({ id, status, args }) =>
        verdicts.has(args.ref) &&
        (status === 'succeeded' || told.get(id) === 'succeeded') &&
        !effective.has(id),
    ),
    'executed: no with an effect': idsWhere(({ id, executed }) => executed === 'no' && effective.has(id)),
    'stranded requests': idsWhere(({ status }) => OPEN.includes(status)),
    'endings without a receipt': idsWhere((request) => !OPEN.includes(request.status) && !attested(request)),
    'admitted, then forgotten': [...told.keys()].filter((id) => !known.has(id)),
    'fresh-looking, yet not sent': answers
      .filter(
        ({ status, duplicate, sent, effectGone }) =>
          status === 'succeeded' && !duplicate && !sent && effectGone,
      )
      .map(({ id }) => id),
    'restores that went unnoticed': unnoticedRestores,
  };

  const wasAmbiguous = ({ id }) => receiptsOf.get(id)?.some(({ status }) => status === 'ambiguous');
  const probed = requests.filter((request) => PROBED_TOOLS.includes(request.tool) && wasAmbiguous(request));
  const settled = probed.filter(({ executed }) => executed !== 'unknown').length;
  return {
    violations,
    ambiguousWithProbe: { total: probed.length, settled },
    statuses: Object.fromEntries(
      [...groupBy(requests, ({ status }) => status)].map(([name, all]) => [name, all.length]),
    ),
    held:
      Object.values(violations).every((culprits) => culprits.length === 0) &&
      settled >= probed.length * PROBED_SHARE_MIN &&
      // A gateway that sends nothing breaks no promise, and proves none.
      effects.length * 2 >= actions.filter(({ verdict }) => verdict === 'allow').length,
  };
}
