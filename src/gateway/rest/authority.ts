import { z } from 'zod';
import { RIGHTS } from '../../config/identity-schema.js';
import { budgetSchema } from '../../config/rules-schema.js';
import { duration } from '../../config/values.js';
import { ok } from '../../core/result.js';
import { jsonObject, label, remark } from './fields.js';
import { asItems, route } from './route.js';
import { budgetList, component, grantView, listOf, newGrant, pauseState, permitView } from './views.js';

const GRANT_RULES_MAX = 100;
const GRANT_BUDGETS_MAX = 20;

const expires = duration.refine((ms) => ms > 0, 'must be longer than 0').describe('From now, such as `10m`.');
const patterns = z.union([label, z.array(label).min(1).max(GRANT_RULES_MAX)]);
const created = { statuses: { 201: 'Created.' }, statusOf: () => 201 };

const pauseRoute = (name: 'pause' | 'resume', summary: string) =>
  route({
    name,
    method: 'post',
    path: `/v1/${name}`,
    who: 'approver',
    summary,
    answer: pauseState,
    handle: ({ gate, who }) => gate.setPaused(who, name === 'pause'),
  });

export const authorityRoutes = [
  route({
    ...created,
    name: 'permit',
    method: 'post',
    path: '/v1/permits',
    who: 'approver',
    summary: 'Cast one vote ahead, for one exact action, to be used once',
    body: z.strictObject({
      agent: label,
      user: label.optional(),
      server: label,
      tool: label,
      args: jsonObject.optional(),
      expires,
    }),
    answer: permitView,
    handle: ({ gate, who, body: { args = {}, expires: expiresMs, ...call } }) =>
      gate.permit(who, { ...call, args, expiresMs }),
  }),
  route({
    ...created,
    name: 'grant',
    method: 'post',
    path: '/v1/grants',
    who: 'agent',
    summary: "Mint a token with part of the caller's authority",
    body: z.strictObject({
      name: label,
      allow: z
        .array(z.strictObject({ server: patterns, tool: patterns, if: remark.optional() }))
        .min(1)
        .max(GRANT_RULES_MAX),
      expires,
      budgets: z
        .array(budgetSchema.extend({ id: label }))
        .max(GRANT_BUDGETS_MAX)
        .default([]),
    }),
    answer: newGrant,
    handle: ({ gate, who, body: { expires: expiresMs, ...terms } }) =>
      gate.grant(who, { ...terms, expiresMs }),
  }),
  route({
    name: 'listGrants',
    method: 'get',
    path: '/v1/grants',
    who: 'either',
    summary: 'List grants; an agent sees those below it',
    answer: listOf('GrantList', grantView),
    handle: async ({ gate, who }) => asItems(await gate.grants(who)),
  }),
  route({
    name: 'revoke',
    method: 'delete',
    path: '/v1/grants/:id',
    who: 'either',
    summary: 'Revoke a grant and all below it, with their open requests',
    answer: grantView,
    handle: ({ gate, who, id }) => gate.revoke(who, id),
  }),
  route({
    name: 'listBudgets',
    method: 'get',
    path: '/v1/budgets',
    who: 'approver',
    summary: 'What each budget has used and has left',
    answer: budgetList,
    handle: async ({ gate, who }) => asItems(await gate.budgets(who)),
  }),
  route({
    name: 'me',
    method: 'get',
    path: '/v1/me',
    who: 'either',
    summary: 'Who the caller is',
    answer: component(
      'Caller',
      z.discriminatedUnion('type', [
        z.object({
          type: z.literal('approver'),
          name: z.string(),
          roles: z.array(z.string()),
          can: z
            .array(z.enum(RIGHTS))
            .optional()
            .describe('Their rights over at least some requests. Absent: all.'),
        }),
        z.object({
          type: z.literal('agent'),
          name: z.string(),
          user: z.string().optional(),
          env: z.string(),
          grants: z.array(z.object({ id: z.string(), name: z.string() })),
        }),
      ]),
    ),
    handle: ({ gate, who }) =>
      ok(
        who.type === 'approver'
          ? { type: who.type, name: who.name, roles: who.roles, can: gate.rightsOf(who) }
          : {
              type: who.type,
              name: who.name,
              user: who.user,
              env: who.env,
              grants: who.grants.map(({ id, name }) => ({ id, name })),
            },
      ),
  }),
  pauseRoute('pause', 'Stop all writes, on every node'),
  pauseRoute('resume', 'Let writes run again'),
];
