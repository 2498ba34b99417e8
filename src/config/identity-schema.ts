import { z } from 'zod';
import { expression, httpUrl, match, name, period, text } from './values.js';

const scope = z.string().regex(/^[!#-[\]-~]+$/, 'expected one scope, with no space or quote');
const condition = expression.optional().describe('An expression over `claims` that must hold.');

export const oidcSchema = z.strictObject({
  issuer: httpUrl.describe("The provider's issuer, exactly as its tokens give it in `iss`."),
  client_id: text.optional().describe("The gateway's own client at the provider, which signs people in."),
  client_secret: text.optional().describe("That client's secret, of 16 characters or more."),
  scopes: z
    .array(scope)
    .default(['openid', 'profile', 'email'])
    .describe('What a sign-in asks the provider for.'),
  user: expression.default('claims.sub').describe("An expression over `claims` for a person's name."),
  agents: z
    .strictObject({
      audience: text
        .optional()
        .describe('What `aud` must hold. Absent: `public_url`, or an MCP endpoint under it.'),
      name: expression
        .default('claims.azp or claims.client_id')
        .describe("An expression over `claims` for the agent's name."),
      if: condition,
      scopes: z.array(scope).default([]).describe('The scopes that MCP clients are told to ask for.'),
    })
    .optional()
    .describe('Takes access tokens from agents. Absent: none is taken.'),
  approvers: z
    .strictObject({
      roles: expression.optional().describe('An expression over `claims` for a list of roles. Absent: none.'),
      if: condition,
      session: period.prefault('8h').describe('How long a sign-in lasts, with the roles that it began with.'),
    })
    .optional()
    .describe('Lets people sign in as approvers. Absent: nobody does.'),
});

export const RIGHTS = ['see', 'vote', 'resolve', 'repeat', 'undo', 'withdraw', 'pause', 'admin'] as const;
export type Right = (typeof RIGHTS)[number];

export const rightSchema = z.strictObject({
  roles: z.array(name).min(1).describe('An approver with any of these roles has the rights.'),
  can: z
    .array(z.enum(RIGHTS))
    .min(1)
    .describe("`admin` covers grants, tool definitions, others' accounts, the log and exports."),
  match: match
    .omit({ if: true })
    .optional()
    .describe('The requests that the rights cover. Absent: all. It cannot narrow `pause` or `admin`.'),
});

export type OidcConfig = z.output<typeof oidcSchema>;
