import { z } from 'zod';
import { isOpen } from '../../core/request.js';
import { KEY_CHARS_MAX } from '../../core/new-request.js';
import { ok, refuse, type Result } from '../../core/result.js';
import type { RequestView } from '../../core/views.js';
import type { Answer, WaitOptions } from '../../service/gate.js';
import { validTraceparent } from '../../upstream/traceparent.js';
import { jsonObject, label, remark, text, wait, waitQuery } from './fields.js';
import { listingRoutes } from './listing.js';
import { asItems, mapResult, route } from './route.js';
import { component, envelopeList, eventList, requestView } from './views.js';

const requestOf = (result: Result<Answer>) => mapResult(result, ({ request }) => request);

const waitOptions = (seconds: number | undefined, gone: AbortSignal): WaitOptions =>
  seconds === undefined ? { gone } : { gone, waitMs: Math.round(seconds * 1000) };

const startsRequest = {
  query: waitQuery,
  answer: requestView,
  statuses: { 200: 'It ended, or is ambiguous. Read `status`.', 202: 'It is still open, and goes on.' },
  statusOf: (request: RequestView) => (isOpen(request.status) ? 202 : 200),
};

function idempotencyKey(header: unknown, field: string | undefined): Result<string | undefined> {
  if (typeof header !== 'string') return ok(field);
  // The header's specification quotes the value; most clients do not.
  const key = header.replace(/^"(.*)"$/, '$1');
  if (!/^[ -~]+$/.test(key) || key.length > KEY_CHARS_MAX) {
    return refuse('invalid_request', `Idempotency-Key must be 1 to ${KEY_CHARS_MAX} ASCII characters.`);
  }
  if (field !== undefined && field !== key) {
    return refuse('invalid_request', 'The Idempotency-Key header and idempotency_key differ. Send one.');
  }
  return ok(key);
}

const voteRoute = (vote: 'approve' | 'reject', summary: string) =>
  route({
    name: vote,
    method: 'post',
    path: `/v1/actions/:id/${vote}`,
    who: 'approver',
    summary,
    body: z.strictObject({
      hash: label.optional().describe('The vote counts only if the request has this hash.'),
      comment: remark.optional(),
    }),
    answer: requestView,
    handle: ({ gate, who, id, body }) => gate.vote(who, id, { vote, channel: 'api', ...body }),
  });

export const actionRoutes = [
  route({
    ...startsRequest,
    name: 'submit',
    method: 'post',
    path: '/v1/actions',
    who: 'agent',
    summary: 'Call a tool through the gate',
    headers: {
      'Idempotency-Key': 'The same as `idempotency_key`.',
      traceparent: 'W3C trace context, passed to the upstream.',
    },
    body: z.strictObject({
      server: label,
      tool: label,
      args: jsonObject.optional(),
      idempotency_key: text(KEY_CHARS_MAX).min(1).nullish(),
      session: text(KEY_CHARS_MAX).min(1).nullish().describe("The caller's name for its session."),
      context: jsonObject.optional().describe('For a client server: what the caller knows of the call.'),
      wait,
    }),
    async handle({ gate, who, query, body, headers, gone }) {
      const key = idempotencyKey(headers['idempotency-key'], body.idempotency_key ?? undefined);
      if (!key.ok) return key;
      const { server, tool, args = {}, context } = body;
      const traceparent = validTraceparent(headers.traceparent);
      const submission = {
        server,
        tool,
        args,
        idempotencyKey: key.value,
        traceparent,
        sessionName: body.session ?? undefined,
        context,
      };
      return requestOf(await gate.submit(who, submission, waitOptions(body.wait ?? query.wait, gone)));
    },
  }),
  ...listingRoutes,
  route({
    name: 'getRequest',
    method: 'get',
    path: '/v1/actions/:id',
    who: 'either',
    summary: 'Read a request, or wait for it to end',
    query: waitQuery,
    answer: requestView,
    handle: async ({ gate, who, id, query, gone }) =>
      requestOf(await gate.status(who, id, waitOptions(query.wait ?? 0, gone))),
  }),
  voteRoute('approve', 'Approve a pending request'),
  voteRoute('reject', 'Reject a pending request; the agent receives the comment'),
  route({
    name: 'resolve',
    method: 'post',
    path: '/v1/actions/:id/resolve',
    who: 'approver',
    summary: 'Settle a request whose outcome is unknown',
    body: z.strictObject({ executed: z.enum(['yes', 'no']), note: remark.trim().min(1) }),
    answer: requestView,
    handle: ({ gate, who, id, body }) => gate.resolve(who, id, body),
  }),
  route({
    ...startsRequest,
    name: 'repeat',
    method: 'post',
    path: '/v1/actions/:id/repeat',
    who: 'either',
    summary: 'Run an action again on purpose, as a new request',
    body: z.strictObject({ reason: remark.optional(), wait }),
    handle: async ({ gate, who, id, query, body, gone }) =>
      requestOf(await gate.repeat(who, id, body.reason, waitOptions(body.wait ?? query.wait, gone))),
  }),
  route({
    ...startsRequest,
    name: 'undo',
    method: 'post',
    path: '/v1/actions/:id/undo',
    who: 'either',
    summary: 'Reverse an action, as a new request',
    body: z.strictObject({
      wait,
      and_later: z
        .boolean()
        .optional()
        .describe('With every later step of its session, from their snapshots.'),
    }),
    handle: async ({ gate, who, id, query, body, gone }) =>
      requestOf(
        await gate.undo(who, id, { ...waitOptions(body.wait ?? query.wait, gone), andLater: body.and_later }),
      ),
  }),
  route({
    name: 'withdraw',
    method: 'post',
    path: '/v1/actions/:id/withdraw',
    who: 'either',
    summary: 'Take back a request that has not been sent',
    answer: requestView,
    handle: async ({ gate, who, id }) => requestOf(await gate.withdraw(who, id)),
  }),
  route({
    name: 'listReceipts',
    method: 'get',
    path: '/v1/actions/:id/receipts',
    who: 'either',
    summary: "A request's signed receipts, oldest first",
    answer: envelopeList,
    handle: async ({ gate, who, id }) => asItems(await gate.receipts(who, id)),
  }),
  route({
    name: 'listEvents',
    method: 'get',
    path: '/v1/actions/:id/events',
    who: 'either',
    summary: "A request's timeline",
    answer: eventList,
    handle: async ({ gate, who, id }) => asItems(await gate.events(who, id)),
  }),
  route({
    name: 'getAction',
    method: 'get',
    path: '/v1/actions/:id/action',
    who: 'approver',
    summary: 'Exactly what was hashed; null once erased, or if part of it is redacted',
    answer: component(
      'HashedAction',
      z.object({
        action: z
          .object({
            agent: z.string(),
            user: z.string().optional(),
            env: z.string(),
            server: z.string(),
            tool: z.string(),
            args: jsonObject,
            idempotency_key: z.string().nullable(),
          })
          .nullable(),
      }),
    ),
    handle: async ({ gate, who, id }) => mapResult(await gate.action(who, id), (action) => ({ action })),
  }),
];
