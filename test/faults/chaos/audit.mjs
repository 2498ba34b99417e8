// Compares what the upstreams did with what the gateway says. Pure, so that a test can show each check failing.
import { PROBED_TOOLS } from './plan.mjs';

const OPEN = ['received', 'pending', 'approved', 'executing'];
const PROBED_SHARE_MIN = 0.99;
/** A provider's answer exists only in one process until it is saved, and these can come between. */
const LOSES_TOKENS = ['kill-gateway', 'kill-postgres', 'full-disk', 'partition-postgres', 'rollback'];
const SAVING_MS = 2000;
/** A gateway that was frozen for longer has given up on that answer. */
const PROVIDER_MS_MAX = 15_000;

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

/** The keys that more than `most` items have. */
const repeated = (items, keyOf, most = () => 1) =>
  [...groupBy(items, keyOf)].filter(([key, all]) => all.length > most(key)).map(([key]) => key);

export const endingKey = (id, { status, executed }) => `${id} ${status} ${executed}`;

/** The endings since `from` that the receiver has not taken. */
export function undelivered({ requests, receipts }, { delivered, from }) {
  // The log's entry for a recovery is no request's.
  const known = new Set(requests.map(({ id }) => id));
  return receipts
    .filter(({ request_id, ended_at }) => known.has(request_id) && Date.parse(ended_at) >= from)
    .map((receipt) => endingKey(receipt.request_id, receipt))
    .filter((key) => !delivered.has(key));
}

/** The last request for the action that had been claimed by then. One that `recover` ended may have been at any time. */
function causeOf({ at }, requests, skewMs) {
  const claimed = requests
    .map((request) => {
      const { sent_at, executed, created_at } = request;
      return { request, at: Date.parse(sent_at ?? (executed === 'no' ? '' : created_at)) };
    })
    .filter((claim) => claim.at - skewMs <= at)
    .sort((a, b) => a.at - b.at);
  // Skewed clocks leave the order of close claims open, so any of those may be the last.
  const surely = claimed.findLast((claim) => claim.at + skewMs <= at)?.at ?? -Infinity;
  const possible = claimed.filter((claim) => claim.at >= surely - 2 * skewMs).map(({ request }) => request);
  return possible.findLast(({ executed }) => executed !== 'no') ?? possible.at(-1);
}

/** The times at which refresh tokens were spent that came again, though no fault kept their successors from the ledger. */
function reusedTokens(refreshes, spans) {
  const losing = spans.filter(
    ({ kind, from, to }) =>
      LOSES_TOKENS.includes(kind) || (kind === 'freeze-gateway' && to - from > PROVIDER_MS_MAX),
  );
  return [...groupBy(refreshes, ({ token }) => token).values()]
    .filter(
      ([first, second]) =>
        second && !losing.some(({ from, to }) => first.at >= from - SAVING_MS && first.at <= to),
    )
    .map(([{ at }]) => new Date(at).toISOString());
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
  claims = [],
  standings = [],
  refreshes = [],
  webhooks = { delivered: new Set(), unverified: [], from: Infinity },
  upgrade,
  broken = [],
  abandoned = [],
  spans = [],
  skewMs = 0,
}) {
  const verdicts = new Map([...actions, ...extras].map(({ ref, verdict }) => [ref, verdict]));
  const requestsOf = groupBy(requests, ({ args }) => args.ref);
  const receiptsOf = groupBy(receipts, ({ request_id }) => request_id);
  const known = new Set(requests.map(({ id }) => id));

  const caused = effects.map((effect) => ({
    ...effect.args,
    request: causeOf(effect, requestsOf.get(effect.args.ref) ?? [], skewMs),
  }));
  const standingOf = ({ request }) => request?.approvals?.find(({ standing }) => standing)?.standing;
  const isApproved = (effect) =>
    ({ allow: true, standing: standingOf(effect) })[verdicts.get(effect.ref)] ??
    approved.has(effect.request.id);
  const standingFor = new Map(standings.map((standing) => [standing.batch, standing]));
  const covered = caused.filter((effect) => standingOf(effect) && standingFor.has(effect.batch));
  const usesOf = new Map(covered.map((effect) => [standingOf(effect), standingFor.get(effect.batch).uses]));
  const effective = new Set(caused.map(({ request }) => request?.id));
  const idsWhere = (holds) => requests.filter(holds).map(({ id }) => id);
  const attested = ({ id, status, executed }) => {
    const last = receiptsOf.get(id)?.at(-1);
    return last?.status === status && last.executed === executed;
  };

  const violations = {
    'double effects': repeated(caused, ({ ref }) => ref),
    'unapproved effects': caused
      .filter((effect) => !effect.request || !isApproved(effect))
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
    'client claims granted twice': repeated(claims, (id) => id),
    'standing approvals overused': [
      ...repeated(covered, standingOf, (id) => usesOf.get(id)),
      // An order whose answer was lost is sent again, and may then stand twice.
      ...repeated(
        covered,
        ({ batch }) => batch,
        (batch) => standingFor.get(batch).uses * standingFor.get(batch).tries,
      ),
    ],
    'refresh tokens used twice': reusedTokens(refreshes, spans),
    'endings with no webhook': undelivered({ requests, receipts }, webhooks),
    'webhooks that do not verify': webhooks.unverified,
    'old nodes on a migrated ledger': upgrade?.refused === false ? [new Date(upgrade.at).toISOString()] : [],
    'nodes that did not recover': broken,
    'work refused or unanswered': abandoned,
  };

  const wasAmbiguous = ({ id }) => receiptsOf.get(id)?.some(({ status }) => status === 'ambiguous');
  const probed = requests.filter((request) => PROBED_TOOLS.includes(request.tool) && wasAmbiguous(request));
  const settled = probed.filter(({ executed }) => executed !== 'unknown').length;
  return {
    violations,
    standingEffects: covered.length,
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
