import { z } from 'zod';
import { stringifyJson } from '../../core/json.js';
import { isOpen, type Status, STATUSES } from '../../core/request.js';
import { ok, type Result } from '../../core/result.js';
import { shorten } from '../../core/text.js';
import type { RequestView } from '../../core/views.js';
import type { Approver, Gate } from '../../service/gate.js';
import { jsonObject, label } from './fields.js';
import { mapResult, route } from './route.js';
import { component } from './views.js';

const ROWS_DEFAULT = 200;
const ROWS_MAX = 500;
const PREVIEW_CHARS_MAX = 500;
/** On top of the server's timeout, for the checks before the send. */
const RUN_MARGIN_MS = 30_000;

/** A status that ctrl has no word for keeps its own: `ambiguous` above all must not read as `failed`. */
const CTRL_STATUS: Partial<Record<Status, string>> = {
  received: 'proposed',
  executing: 'approved',
  succeeded: 'executed',
  rejected: 'denied',
};

const ctrlStatus = (status: Status): string => CTRL_STATUS[status] ?? status;
const ctrlTime = (time: string): string => time.replace(/\.\d+Z$/, 'Z');

const summary = z.object({
  id: z.string(),
  created_at: z.string(),
  server: z.string(),
  tool: z.string(),
  env: z.string(),
  status: z.string(),
  risk_score: z.number().nullable(),
});
const summaries = component('CtrlSummaries', z.array(summary));
const outcome = component(
  'CtrlOutcome',
  z.object({ ok: z.boolean(), status: z.string(), detail: z.string().optional() }),
);

const summaryOf = ({ id, created_at, server, tool, env, status, risk }: RequestView) => ({
  id,
  created_at: ctrlTime(created_at),
  server,
  tool,
  env,
  status: ctrlStatus(status),
  risk_score: risk?.score ?? null,
});

async function listSummaries(
  gate: Gate,
  who: Approver,
  { status: wanted, limit }: { status?: string; limit: number },
): Promise<Result<z.output<typeof summary>[]>> {
  const statuses =
    wanted === undefined
      ? [undefined]
      : STATUSES.filter((each) => [each, ctrlStatus(each)].some((name) => name === wanted));
  const requests: RequestView[] = [];
  for (const status of statuses) {
    const page = await gate.list(who, { status, limit });
    if (!page.ok) return page;
    requests.push(...page.value.items);
  }
  requests.sort((a, b) => b.created_at.localeCompare(a.created_at));
  return ok(requests.slice(0, limit).map(summaryOf));
}

function outcomeOf({ status, reason }: RequestView): z.output<typeof outcome> {
  if (status === 'succeeded' || isOpen(status)) return { ok: true, status: ctrlStatus(status) };
  return { ok: false, status: ctrlStatus(status), detail: reason ?? `The request ended ${status}.` };
}

const vote = {
  method: 'post',
  who: 'approver',
  body: z.object({ approved_by: z.unknown().optional().describe('Ignored: the token names the approver.') }),
  answer: outcome,
  refusals: { not_pending: 400 },
} as const;

export const ctrlRoutes = [
  route({
    name: 'ctrlPending',
    method: 'get',
    path: '/pending',
    who: 'approver',
    summary: 'Pending requests, as ctrl lists them',
    answer: summaries,
    handle: ({ gate, who }) => listSummaries(gate, who, { status: 'pending', limit: ROWS_DEFAULT }),
  }),
  route({
    name: 'ctrlRequests',
    method: 'get',
    path: '/requests',
    who: 'approver',
    summary: 'Requests, as ctrl lists them',
    query: z.object({ status: label.optional(), limit: z.coerce.number().int().default(ROWS_DEFAULT) }),
    answer: summaries,
    handle: ({ gate, who, query }) =>
      listSummaries(gate, who, { ...query, limit: Math.min(Math.max(query.limit, 1), ROWS_MAX) }),
  }),
  route({
    name: 'ctrlStatus',
    method: 'get',
    path: '/status/:id',
    who: 'approver',
    summary: 'A request and its decision, as ctrl shows them',
    answer: component(
      'CtrlStatus',
      z.object({
        request: summary.extend({ arguments: jsonObject.nullable(), result_preview: z.string().nullable() }),
        decision: z
          .object({
            decided_at: z.string(),
            decision: z.string(),
            policy_id: z.string().nullable(),
            reason: z.string().nullable(),
          })
          .nullable(),
      }),
    ),
    async handle({ gate, who, id }) {
      const found = await gate.status(who, id, { waitMs: 0 });
      if (!found.ok) return found;
      const { request } = found.value;
      const { args, result, decision, policy_id, reason } = request;
      return mapResult(await gate.events(who, id), (events) => {
        const decidedAt = events.find(({ type }) => type === 'decision.made')?.at ?? request.created_at;
        const preview = result && shorten(stringifyJson(result), PREVIEW_CHARS_MAX);
        return {
          request: { ...summaryOf(request), arguments: args, result_preview: preview },
          decision: decision && { decided_at: ctrlTime(decidedAt), decision, policy_id, reason },
        };
      });
    },
  }),
  route({
    ...vote,
    name: 'ctrlApprove',
    path: '/approve/:id',
    summary: 'Approve a request and wait for it to run, as in ctrl',
    statuses: {
      200: 'It ran.',
      202: 'The vote counts, and the request is still open.',
      500: 'It was approved but did not succeed.',
    },
    statusOf: (answer) => (answer.status === 'executed' ? 200 : answer.ok ? 202 : 500),
    async handle({ gate, config, who, id, gone }) {
      const voted = await gate.vote(who, id, { vote: 'approve', channel: 'api' });
      if (!voted.ok) return voted;
      const { approvals, needs, server } = voted.value;
      if (approvals.length < (needs?.quorum ?? 1)) return ok(outcomeOf(voted.value));
      const timeoutMs = config().servers.find(({ name }) => name === server)?.timeout ?? 0;
      const ran = await gate.status(who, id, { waitMs: timeoutMs + RUN_MARGIN_MS, gone });
      return mapResult(ran, ({ request }) => outcomeOf(request));
    },
  }),
  route({
    ...vote,
    name: 'ctrlDeny',
    path: '/deny/:id',
    summary: 'Reject a request, as in ctrl',
    handle: async ({ gate, who, id }) =>
      mapResult(await gate.vote(who, id, { vote: 'reject', channel: 'api' }), () => ({
        ok: true,
        status: 'denied',
      })),
  }),
];
