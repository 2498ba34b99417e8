import { z } from 'zod';
import type { AccountView, LoginView, LogoutView } from '../../core/accounts.js';
import { ok } from '../../core/result.js';
import { label } from './fields.js';
import { route } from './route.js';
import { component, listOf } from './views.js';

const account = z.object({
  server: z.string(),
  holder: z.union([
    z.object({ type: z.enum(['user', 'agent']), name: z.string() }),
    z.object({ type: z.literal('gateway'), name: z.null() }),
  ]),
});

const accountView = component<AccountView>(
  'Account',
  account.extend({
    state: z.enum(['connected', 'needs_sign_in']),
    problem: z.string().nullable(),
    scopes: z.array(z.string()),
    connected_at: z.string().meta({ format: 'date-time' }).nullable(),
    connected_by: z.string().nullable(),
  }),
);

const choice = z.strictObject({ server: label, agent: label.optional() });

export const accountRoutes = [
  route({
    name: 'listAccounts',
    method: 'get',
    path: '/v1/accounts',
    who: 'either',
    summary: 'The accounts at upstream servers that the caller may manage',
    answer: listOf('AccountList', accountView),
    handle: async ({ gate, who }) => ok({ items: await gate.accounts.list(who) }),
  }),
  route({
    name: 'login',
    method: 'post',
    path: '/v1/accounts/login',
    who: 'either',
    summary: 'Get the link with which a browser connects an account',
    body: choice,
    answer: component<LoginView>('Login', account.extend({ url: z.string() })),
    handle: ({ gate, who, body }) => gate.accounts.login(who, body),
  }),
  route({
    name: 'logout',
    method: 'post',
    path: '/v1/accounts/logout',
    who: 'either',
    summary: "Forget an account's tokens, and revoke them at the provider",
    body: choice.extend({ user: label.optional() }),
    answer: component<LogoutView>('Logout', account.extend({ revoked: z.boolean() })),
    handle: ({ gate, who, body }) => gate.accounts.logout(who, body),
  }),
];
