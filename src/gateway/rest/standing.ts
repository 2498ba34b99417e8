import { z } from 'zod';
import { period } from '../../config/values.js';
import { KEY_CHARS_MAX } from '../../core/new-request.js';
import { ok } from '../../core/result.js';
import type { NewStanding, StandingView, VoteOutcome, WaitingCall } from '../../core/standing.js';
import { label, remark, text } from './fields.js';
import { asItems, route } from './route.js';
import { component, listOf } from './views.js';

const VOTES_MAX = 500;
const USES_MAX = 1_000_000_000;

const terms = z.strictObject({
  agent: label,
  user: label.optional().describe('The person for whom that agent acts, if it calls with access tokens.'),
  server: label.describe('A name or a glob.'),
  tool: label.describe('A name or a glob.'),
  if: remark
    .regex(/\S/, 'must not be empty')
    .optional()
    .describe('An expression that must hold for the call.'),
  session: text(KEY_CHARS_MAX).min(1).optional().describe('Only calls of the session with this name.'),
});

const time = z.string().meta({ format: 'date-time' });
const standing = z.object({
  id: z.string(),
  by: z.string(),
  ...terms.shape,
  state: z.enum(['active', 'used_up', 'expired', 'revoked']),
  uses: z.int().nullable(),
  used: z.int(),
  created_at: time,
  expires_at: time,
  revoked_by: z.string().nullable(),
});
const standingView = component<StandingView>('Standing', standing);

export const standingRoutes = [
  route({
    name: 'giveStanding',
    method: 'post',
    path: '/v1/standing',
    who: 'approver',
    summary: 'Vote ahead for every matching call, for a time',
    statuses: { 201: 'Created.' },
    statusOf: () => 201,
    body: terms.extend({
      expires: period.describe('From now, such as `1h`. At most `approvals.standing`.'),
      uses: z.int().min(1).max(USES_MAX).optional().describe('The most calls that it lets through.'),
      request: z
        .strictObject({ id: label, hash: label.optional() })
        .optional()
        .describe('A pending request to approve with it, whether or not it matches.'),
    }),
    answer: component<NewStanding>('NewStanding', standing.extend({ voted_on: z.array(z.string()) })),
    handle: ({ gate, who, body: { expires: expiresMs, ...order } }) =>
      gate.standing.give(who, { ...order, expiresMs, channel: 'api' }),
  }),
  route({
    name: 'previewStanding',
    method: 'post',
    path: '/v1/standing/preview',
    who: 'approver',
    summary: 'List the waiting calls that a standing approval would vote on, and change nothing',
    body: terms,
    answer: listOf<WaitingCall>(
      'WaitingCallList',
      z.object({ id: z.string(), hash: z.string(), summary: z.string() }),
    ),
    handle: async ({ gate, who, body }) => asItems(await gate.standing.preview(who, body)),
  }),
  route({
    name: 'listStanding',
    method: 'get',
    path: '/v1/standing',
    who: 'approver',
    summary: 'List standing approvals',
    query: z.strictObject({
      all: z
        .enum(['true', 'false'])
        .optional()
        .describe('Also those that have ended, until a day after they expire.'),
    }),
    answer: listOf('StandingList', standingView),
    handle: async ({ gate, who, query }) =>
      ok({
        items: (await gate.standing.list(who)).filter(
          ({ state }) => query.all === 'true' || state === 'active',
        ),
      }),
  }),
  route({
    name: 'revokeStanding',
    method: 'delete',
    path: '/v1/standing/:id',
    who: 'approver',
    summary: 'Revoke a standing approval, and its vote on every call that has not been sent',
    answer: standingView,
    handle: ({ gate, who, id }) => gate.standing.revoke(who, id),
  }),
  route({
    name: 'votes',
    method: 'post',
    path: '/v1/votes',
    who: 'approver',
    summary: 'Approve or reject several requests; each vote counts or fails by itself',
    body: z.strictObject({
      vote: z.enum(['approve', 'reject']),
      items: z
        .array(z.strictObject({ id: label, hash: label }))
        .min(1)
        .max(VOTES_MAX),
      comment: remark.optional(),
    }),
    answer: listOf<VoteOutcome>(
      'VoteOutcomeList',
      z.object({
        id: z.string(),
        ok: z.boolean(),
        code: z.string().optional(),
        message: z.string().optional(),
      }),
    ),
    async handle({ gate, who, body: { items, ...vote } }) {
      const outcomes: VoteOutcome[] = [];
      for (const { id, hash } of items) {
        const voted = await gate.vote(who, id, { ...vote, hash, channel: 'api' });
        outcomes.push(
          voted.ok ? { id, ok: true } : { id, ok: false, code: voted.code, message: voted.message },
        );
      }
      return ok({ items: outcomes });
    },
  }),
];
