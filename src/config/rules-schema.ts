import { z } from 'zod';
import { hookSchema } from './hook-schema.js';
import { CHANNELS, KINDS } from '../core/request.js';
import { amount, count, duration, expression, match, name, period, template } from './values.js';

const call = z
  .strictObject({
    server: name.optional().describe('Another server to call. Absent: the same one.'),
    tool: name.describe('The tool to call.'),
    args: z.record(z.string(), z.unknown()).default({}).describe('Its arguments. Strings are templates.'),
  })
  .describe('A call that the gateway makes.');

export const approvalsSchema = z.strictObject({
  roles: z.array(name).optional().describe("Who may approve. `owner` is the agent's owner. Absent: anyone."),
  quorum: count.optional().describe('How many different people must approve.'),
  not_owner: z.boolean().optional().describe("The agent's owner may not approve."),
  escalate: z
    .strictObject({
      after: duration.describe('How long to wait first.'),
      roles: z.array(name).min(1).describe('The roles that are asked then.'),
    })
    .optional()
    .describe('Asks more people when nobody answers.'),
  hold: duration.optional().describe('How long a call is kept open before it is answered "waiting".'),
  expires: period.optional().describe('How long a request may wait for approval.'),
  remember: duration.optional().describe('How long a rejection answers the same call.'),
  channels: z.array(z.enum(CHANNELS)).optional().describe('Where a vote may come from.'),
  standing: duration.optional().describe('The longest that a standing approval may last. `0s` allows none.'),
  slack_channel: name
    .optional()
    .describe('The id of the Slack channel for the cards. Absent: `slack.channel`.'),
});

export const policySchema = z.strictObject({
  id: name.describe('A unique name, which goes into receipts.'),
  match,
  effect: z.enum(['allow', 'deny', 'pending']).describe('Run the call, refuse it, or ask a person.'),
  reason: z.string().optional().describe('Told to the agent and the approver.'),
  deny: expression.optional().describe('Denies the call if this holds or fails. A denial is final.'),
  require_approval_if: expression.optional().describe('Asks a person if this holds or fails.'),
  approvals: approvalsSchema.optional().describe('Overrides the top-level `approvals`.'),
});

const lookup = z.strictObject({
  call,
  value: expression.default('result.text').describe('What to keep of the result.'),
  optional: z
    .boolean()
    .default(false)
    .describe('An error result gives None, where it would deny the call. No answer at all still denies.'),
  pin: z
    .union([z.boolean(), z.literal('seen')])
    .default(false)
    .describe('Read again before the send; a change is stale. `seen`: also since the agent last saw it.'),
  assume: z
    .unknown()
    .optional()
    .describe('Its value in `policy test` and `policy explain`, unless they give one.'),
  send_as: name.optional().describe('Sends the value as this argument, if the tool has it and it is unset.'),
});

export const toolSchema = z.strictObject({
  match,
  kind: z.enum(KINDS).optional().describe('What an identical call does: reads again, runs again, or not.'),
  window: z
    .union([z.enum(['until_next_write', 'until_changed', 'forever', 'none']), duration])
    .optional()
    .describe('How long a success answers an identical call. Absent: 24h.'),
  reversible: z
    .union([z.boolean(), expression])
    .optional()
    .describe('Whether the effect can be taken back. Absent: true where an undo applies.'),
  error_if: expression
    .optional()
    .describe('Holds for the results that are errors, though the server does not say so.'),
  no_effect_if: expression.optional().describe('Holds for the error results that prove nothing happened.'),
  idempotency_arg: name
    .optional()
    .describe(
      'An argument by which the upstream removes duplicates. It gets the request id, and a lost call is sent again.',
    ),
  target: z
    .union([template, z.array(template)])
    .optional()
    .describe('What the call touches. It sees arguments, not `context`.'),
  effect_key: template.optional().describe('Names the effect, whatever the agent, tool or wording.'),
  summary: template.optional().describe('One line for the approver.'),
  why_ask: template.optional().describe('What about this call made it ask. It follows the reason.'),
  diff: z
    .strictObject({
      before: expression.describe('The text as it is.'),
      after: expression.describe('The text as it will be.'),
      within: expression
        .optional()
        .describe(
          'The whole text, when `before` and `after` are passages of it, or lists of passages. None if it is not known.',
        ),
    })
    .optional()
    .describe('Shown to the approver as a diff.'),
  redact: z.array(name).optional().describe('Arguments that are masked where the request is shown.'),
  mask_tokens: z
    .array(name)
    .optional()
    .describe('Arguments that hold a command line or a URL, in which only tokens and passwords are masked.'),
  check_schema: z
    .boolean()
    .optional()
    .describe("`false`: a write's arguments need not fit the tool's input schema."),
  hide: z.boolean().optional().describe('The tool is not listed, and calls to it are denied.'),
  paths: z
    .strictObject({
      args: z.array(name).describe('The arguments that hold paths.'),
      allow: z.array(z.string()).describe('The folders that they must stay in.'),
    })
    .optional()
    .describe('Keeps path arguments inside given folders.'),
  files: z
    .strictObject({
      args: z.array(name).describe('The arguments that hold paths, relative ones too.'),
      recursive: z.boolean().default(false).describe('The tool acts on all that a folder holds.'),
    })
    .optional()
    .describe("Which arguments name files, for `on_disk` and to keep the gateway's own files closed."),
  context: z.record(z.string(), lookup).optional().describe('Reads made before judging, by name.'),
  refuse: z
    .array(
      z.strictObject({
        if: expression.describe('Denies the call if this holds or fails.'),
        reason: z.string().describe('Told to the agent.'),
      }),
    )
    .optional()
    .describe('Checks made before anyone is asked. They add up across entries.'),
  confirm: z
    .strictObject({
      call,
      happened: expression.describe("Holds if the probe's result shows the effect."),
      settle: duration.optional().describe('After this long, no sign of the effect proves there was none.'),
    })
    .optional()
    .describe('A read that settles a call whose reply was lost.'),
  snapshot: z
    .union([
      z.literal(false),
      z.strictObject({
        workspace: template.optional().describe('A folder. All of the repository that it is in is kept.'),
        paths: z
          .union([template, z.array(template)])
          .optional()
          .describe('What the call may lose. With no `workspace`, only these are kept.'),
      }),
    ])
    .optional()
    .describe(
      "For a stdio server on the gateway's machine: what to copy before the call, so that it can be undone.",
    ),
  instead: call.optional().describe('The call that is sent in place of this one.'),
  undo: z
    .strictObject({
      call,
      if: expression.optional().describe('The undo applies only where this holds.'),
      within: duration.optional().describe('How long the undo is offered.'),
      afterwards: call.optional().describe('Sent when `within` ends, if the call was never undone.'),
    })
    .optional()
    .describe('How to take the call back.'),
});

export const budgetSchema = z.strictObject({
  id: name.describe('A unique name. Spending is kept under it.'),
  match: match.default({}).describe('The calls that are charged. Absent: all.'),
  sum: expression.optional().describe('What a call costs. Absent: 1.'),
  limit: amount.describe('The most that may be spent.'),
  per: period.describe('The period that the limit covers.'),
  each: expression.optional().describe('Each value of this has its own pool. Absent: one pool.'),
  over: z.enum(['deny', 'pending']).default('deny').describe('What happens to a call past the limit.'),
});

const riskRule = z.strictObject({
  name: z.string().default('rule').describe('Shown among the reasons.'),
  when: match
    .extend({
      args: z
        .record(z.string(), z.record(z.string(), z.unknown()))
        .optional()
        .describe('Tests by argument: eq, ne, in, gt, gte, lt, lte, contains.'),
    })
    .default({})
    .describe('The calls that the rule applies to.'),
  reason: z.string().optional().describe('Shown to the approver.'),
  score_expr: expression.optional().describe('Gives the new score, from 0 to 100.'),
  set_mode: z.string().optional().describe('The new mode.'),
  escalate: z.literal('one_level').optional().describe('Moves safe to review, and review to danger.'),
});

export const riskSchema = z.strictObject({
  mode: z.literal('modes').optional().describe("Accepted for ctrl's sake; it changes nothing."),
  modes: z
    .record(z.string(), z.strictObject({ score: z.int().describe('The least score in this mode.') }))
    .default({ safe: { score: 0 }, review: { score: 50 }, danger: { score: 90 } })
    .describe('The modes by name. It must hold safe, review and danger.'),
  vars: z.record(z.string(), expression).default({}).describe('Named expressions for the rules to use.'),
  rules: z.array(riskRule).default([]).describe('Every rule that matches applies, in order.'),
  set_mode_by_score: z
    .record(z.string(), expression)
    .default({})
    .describe('After the rules, the first of these that holds sets the mode.'),
});

export const packSchema = z.strictObject({
  name,
  /** Globs for the name that a server gives itself in its handshake. */
  servers: z.array(z.string()).default([]),
  /** Globs for the versions, as given in the handshake, that the pack was written for. Empty: any. */
  versions: z.array(z.string()).default([]),
  tools: z.array(toolSchema),
  hook: hookSchema.optional(),
});

export type PolicyConfig = z.output<typeof policySchema>;
export type ToolConfig = z.output<typeof toolSchema>;
export type RiskConfig = z.output<typeof riskSchema>;
export type Pack = z.output<typeof packSchema>;
