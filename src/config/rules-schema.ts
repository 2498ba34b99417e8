import { z } from 'zod';
import { CHANNELS, KINDS } from '../core/request.js';
import { duration, expression, match, name, template } from './values.js';

const templates = z.union([template, z.array(template)]);

const call = z.strictObject({
  server: name.optional(),
  tool: name,
  args: z.record(z.string(), z.unknown()).default({}),
});

export const approvalsSchema = z.strictObject({
  roles: z.array(name).optional(),
  quorum: z.int().min(1).optional(),
  not_owner: z.boolean().optional(),
  escalate: z.strictObject({ after: duration, roles: z.array(name).min(1) }).optional(),
  hold: duration.optional(),
  expires: duration.optional(),
  remember: duration.optional(),
  channels: z.array(z.enum(CHANNELS)).optional(),
});

export const policySchema = z.strictObject({
  id: name,
  match,
  effect: z.enum(['allow', 'deny', 'pending']),
  reason: z.string().optional(),
  deny: expression.optional(),
  require_approval_if: expression.optional(),
  approvals: approvalsSchema.optional(),
});

export const toolSchema = z.strictObject({
  match,
  kind: z.enum(KINDS).optional(),
  window: z.union([z.enum(['until_next_write', 'forever']), duration]).optional(),
  reversible: z.union([z.boolean(), expression]).optional(),
  no_effect_if: expression.optional(),
  idempotency_arg: name.optional(),
  target: templates.optional(),
  effect_key: template.optional(),
  summary: template.optional(),
  diff: z.strictObject({ before: expression, after: expression }).optional(),
  redact: z.array(name).optional(),
  hide: z.boolean().optional(),
  paths: z.strictObject({ args: z.array(name), allow: z.array(z.string()) }).optional(),
  context: z
    .record(
      z.string(),
      z.strictObject({
        call,
        value: expression.default('result.text'),
        optional: z.boolean().default(false),
        pin: z.union([z.boolean(), z.literal('seen')]).default(false),
        send_as: name.optional(),
      }),
    )
    .optional(),
  refuse: z.array(z.strictObject({ if: expression, reason: z.string() })).optional(),
  confirm: z.strictObject({ call, happened: expression, settle: duration.optional() }).optional(),
  instead: call.optional(),
  undo: z
    .strictObject({
      call,
      if: expression.optional(),
      within: duration.optional(),
      afterwards: call.optional(),
    })
    .optional(),
});

export const budgetSchema = z.strictObject({
  id: name,
  match: match.default({}),
  sum: expression.optional(),
  limit: z.number().min(0),
  per: duration,
  each: expression.optional(),
  over: z.enum(['deny', 'pending']).default('deny'),
});

export const riskSchema = z.strictObject({
  mode: z.literal('modes').optional(),
  modes: z
    .record(z.string(), z.strictObject({ score: z.int() }))
    .default({ safe: { score: 0 }, review: { score: 50 }, danger: { score: 90 } }),
  vars: z.record(z.string(), expression).default({}),
  rules: z
    .array(
      z.strictObject({
        name: z.string().default('rule'),
        when: match
          .extend({ args: z.record(z.string(), z.record(z.string(), z.unknown())).optional() })
          .default({}),
        reason: z.string().optional(),
        score_expr: expression.optional(),
        set_mode: z.string().optional(),
        escalate: z.literal('one_level').optional(),
      }),
    )
    .default([]),
  set_mode_by_score: z.record(z.string(), expression).default({}),
});

export const packSchema = z.strictObject({
  name,
  /** Globs for the name that a server gives itself in its handshake. */
  servers: z.array(z.string()).default([]),
  tools: z.array(toolSchema),
});

export type PolicyConfig = z.output<typeof policySchema>;
export type ToolConfig = z.output<typeof toolSchema>;
export type RiskConfig = z.output<typeof riskSchema>;
export type Pack = z.output<typeof packSchema>;
