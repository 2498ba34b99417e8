import { z } from 'zod';
import type { ExactNumber } from '../../core/json.js';
import { match } from '../../config/values.js';
import { CHANNELS, ENDED_STATUSES, KINDS, STATUSES } from '../../core/request.js';
import type * as Views from '../../core/views.js';
import { jsonObject } from './fields.js';

/** The schemas that `/openapi.json` gives a name. */
export const components = z.registry<{ id: string }>();

/** The type argument ties a schema to the view that it describes, so the compiler finds any drift. */
export function component<View>(id: string, schema: z.ZodType<View>): z.ZodType<View> {
  components.add(schema, { id });
  return schema;
}

export const listOf = <Item>(id: string, item: z.ZodType<Item>) =>
  component(id, z.object({ items: z.array(item) }));

const time = z.string().meta({ format: 'date-time' });
const maybeText = z.string().nullable();
const texts = z.array(z.string());
const globs = z.union([z.string(), texts]);
const status = z.enum(STATUSES);

const settler = z.discriminatedUnion('type', [
  z.object({ type: z.enum(['late_reply', 'probe']) }),
  z.object({ type: z.literal('person'), name: z.string(), note: z.string() }),
]);

const vote = z.object({
  by: z.string(),
  channel: z.enum(CHANNELS),
  vote: z.enum(['approve', 'reject']),
  at: time,
  comment: z.string().optional(),
  permit: z.string().optional(),
  standing: z.string().optional(),
  signed_in: z.object({ issuer: z.string(), roles: texts }).optional(),
});

export const requestView = component<Views.RequestView>(
  'Request',
  z.object({
    id: z.string(),
    hash: z.string().describe('SHA-256 of the action, in hex.'),
    agent: z.string(),
    user: maybeText.describe('The person for whom the agent acts.'),
    grants: z.array(z.object({ id: z.string(), name: z.string() })),
    env: z.string(),
    server: z.string(),
    tool: z.string(),
    args: jsonObject.nullable().describe('After `redact`. Null once retention has erased them.'),
    status,
    executed: z.enum(['yes', 'no', 'unknown']),
    held: z.boolean().describe('Approved, and waiting for writes to be resumed.'),
    duplicate: z.boolean().describe('This call was answered from an earlier request; nothing new was sent.'),
    reason: maybeText,
    policy_id: maybeText,
    decision: z.enum(['allow', 'deny', 'pending']).nullable(),
    risk: z.object({ mode: z.string(), score: z.number(), reasons: texts }).nullable(),
    context: jsonObject,
    approvals: z.array(vote),
    result: jsonObject.nullable().describe("The upstream's MCP tool result. Null in lists."),
    created_at: time,
    expires_at: time,
    sent_at: time.nullable(),
    ended_at: time.nullable(),
    temporal_url: maybeText,
    url: z.string().describe("The request's page in the dashboard."),
    summary: z.string(),
    kind: z.enum(KINDS),
    session: maybeText.describe('As the caller named it.'),
    executor: z.enum(['gateway', 'client']).describe('With `client`, the caller claims, runs and reports.'),
    asked_by: z.string().nullable().describe('Who asked for this repeat, undo or withdrawal.'),
    origin: z.discriminatedUnion('type', [
      z.object({ type: z.literal('call') }),
      z.object({ type: z.enum(['repeat', 'undo', 'purge']), of: z.string() }),
    ]),
    reversible: z.boolean(),
    outbound: z
      .object({ server: z.string(), tool: z.string(), args: jsonObject })
      .nullable()
      .describe('What goes upstream, where that differs from what was asked.'),
    diff: z
      .object({
        before: z.string(),
        after: z.string(),
        excerpt: z.boolean().optional().describe('Passages whose place in the whole text is not known.'),
      })
      .nullable(),
    needs: z
      .object({
        roles: texts,
        quorum: z.int(),
        not_owner: z.boolean(),
        channels: z.array(z.enum(CHANNELS)),
        escalated: z.boolean(),
        given: z.int().describe('The approvals that count under the config as it is.'),
        uncounted: texts.describe('Why each of the other approvals does not.'),
      })
      .nullable(),
    standing_offer: z
      .object({
        longest_ms: z.int(),
        choices: z.array(
          z.object({ label: z.string(), if: z.string().optional(), session: z.string().optional() }),
        ),
      })
      .nullable()
      .describe('Proposed standing approvals, narrowest first. Null where none could answer this request.'),
    earlier: z.array(
      z.object({
        id: z.string(),
        agent: z.string(),
        tool: z.string(),
        status,
        reason: maybeText,
        created_at: time,
      }),
    ),
    undo: z
      .object({
        state: z.enum(['available', 'lapsed', 'undone', 'purged']),
        until: time.nullable(),
        from: z.literal('snapshot').optional(),
      })
      .nullable(),
    evidence: z
      .object({ send_by: time, probes: z.int(), last_probe: maybeText, settled_by: settler.nullable() })
      .nullable(),
    login_url: maybeText.describe('Where a person connects the account that this call lacked.'),
    notice_error: maybeText,
  }),
);

export const requestPage = component<Views.Page<Views.RequestView>>(
  'RequestPage',
  z.object({ items: z.array(requestView), next: maybeText.describe('The `cursor` of the next page.') }),
);

export const eventList = listOf<Views.EventView>(
  'EventList',
  z.object({ at: time, type: z.string(), data: jsonObject }),
);

export const envelopeList = listOf<Views.Envelope>(
  'EnvelopeList',
  z.object({
    payloadType: z.string(),
    payload: z.string(),
    signatures: z.array(z.object({ keyid: z.string(), sig: z.string() })),
  }),
);

export const permitView = component<Views.PermitView>(
  'Permit',
  z.object({ id: z.string(), hash: z.string(), by: z.string(), expires_at: time }),
);

const grant = z.object({
  id: z.string(),
  name: z.string(),
  agent: z.string(),
  user: maybeText,
  parent: maybeText,
  allow: z.array(z.object({ server: globs, tool: globs, if: z.string().optional() })),
  budgets: z.array(
    z.object({
      id: z.string(),
      match,
      sum: z.string().optional(),
      limit: z.custom<number | ExactNumber>().meta({ type: 'number' }),
      per: z.number().describe('Milliseconds.'),
      each: z.string().optional(),
      over: z.enum(['deny', 'pending']),
    }),
  ),
  created_at: time,
  expires_at: time,
  revoked_at: time.nullable(),
});

export const grantView = component<Views.GrantView>('Grant', grant);
export const newGrant = component(
  'NewGrant',
  grant.extend({ token: z.string().describe('Shown only now.') }),
);

export const budgetList = listOf<Views.BudgetView>(
  'BudgetList',
  z.object({
    budget: z.string(),
    grant: maybeText,
    each: z.string(),
    limit: z.string(),
    used: z.string(),
    left: z.string(),
    per_ms: z.number(),
    frees_at: time.nullable(),
  }),
);

const pause = {
  paused: z.boolean(),
  paused_by: z.string().nullable().describe('The approver who paused.'),
  paused_at: time.nullable(),
};

export const pauseState = component<Views.PauseState>('PauseState', z.object(pause));

export const modes = {
  mode: z.enum(['enforce', 'observe']).describe('`observe` if any server is observed.'),
  observing: texts.describe('The servers under `observe`, for which nothing is blocked.'),
  enforcing: texts.describe('The other servers.'),
};

export const overview = component<Views.Overview>(
  'Overview',
  z.object({
    pending: z.int(),
    unknown: z.int(),
    oldest_pending_at: time.nullable(),
    ...pause,
    ...modes,
    tools_changed: texts.describe('Servers whose tools differ from those that were accepted.'),
    credentials_refused: z.array(z.string()).describe("The servers that refuse this node's credentials."),
    hours: z.array(
      z.object({
        start: time,
        outcomes: z.partialRecord(z.enum(ENDED_STATUSES), z.int()),
        duplicates: z.int(),
      }),
    ),
    time_to_decision: z.array(z.object({ under_ms: z.number().nullable(), count: z.int() })),
  }),
);

export const problem = component(
  'Problem',
  z.object({
    type: z.string(),
    title: z.string(),
    status: z.int(),
    code: z.string().describe('Stable: branch on this.'),
    detail: z.string(),
    instance: z.string(),
  }),
);
