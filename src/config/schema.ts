import { z } from 'zod';
import { agentSchema, approverSchema, serverSchema } from './parties-schema.js';
import { oidcSchema, rightSchema } from './identity-schema.js';
import { notifySchema, webhookSchema } from './notice-schema.js';
import { STATE_FOLDER } from './default-names.js';
import {
  approvalsSchema,
  budgetSchema,
  type Pack,
  policySchema,
  riskSchema,
  toolSchema,
} from './rules-schema.js';
import { count, duration, httpUrl, name, period, promptsMax, text, timer } from './values.js';

const port = z.int().min(0).max(65_535);

const tls = z.strictObject({
  ca: text.optional().describe("A PEM file with the server's certificate authority."),
  cert: text.optional().describe('A PEM file with the client certificate.'),
  key: text.optional().describe("A PEM file with that certificate's key."),
  server_name: text.optional().describe("The name to expect in the server's certificate."),
});

const temporal = z.strictObject({
  address: z.string().optional().describe('host:port of an existing Temporal. Absent: one is started.'),
  namespace: name.default('default').describe('The Temporal namespace.'),
  task_queue: name.default('countersign').describe('The same on every node that shares a ledger.'),
  tls: z.union([z.boolean(), tls]).optional().describe('true, or the files for mutual TLS.'),
  api_key: z.string().optional().describe('For Temporal Cloud.'),
  port: port.optional().describe("The embedded server's port. Absent: 7233, or a free one."),
  ui_port: port.optional().describe("The embedded UI's port. Absent: 8233, or a free one."),
  ui_url: httpUrl.optional().describe("Where Temporal's UI is, for links to runs."),
  retention: period.prefault('3d').describe('How long the embedded server keeps closed runs.'),
});

const limits = z.strictObject({
  request_bytes: count.default(16_777_216).describe('The largest request.'),
  result_bytes: count.default(67_108_864).describe('The largest reply from an upstream.'),
  depth: count.default(128).describe('The deepest nesting of arguments.'),
  open_per_agent: count.default(10_000).describe('The most requests that one agent may have open.'),
  in_flight: count
    .default(512)
    .describe(
      'Past this many calls in progress on a node, those who hold more than their share are refused.',
    ),
  bytes_in_flight: count
    .default(67_108_864)
    .describe('How many bytes of large requests, and of large results, a node holds at once.'),
  waiting: count
    .default(2048)
    .describe(
      'How many callers a node holds while they wait for a person or a pause. Past it they hear "waiting" at once.',
    ),
});

const timing = z.strictObject({
  sweep: timer.prefault('5s').describe('How often stranded requests are woken.'),
  send_by: timer.prefault('5s').describe('How long after its claim a call may still be sent.'),
  heartbeat: timer.prefault('10s').describe('How soon a dead worker is noticed.'),
  probe: timer
    .prefault('1s')
    .describe(
      'The wait before the first `confirm` probe. It doubles each time, up to an hour, for 36 probes.',
    ),
  late_reply: duration.prefault('1h').describe('How long to listen for a reply after a timeout.'),
  handshake: timer.prefault('30s').describe('How long an upstream may take to connect.'),
  idle: timer
    .prefault('30m')
    .describe('When an unused client session, or connection to a server, is closed.'),
});

const snapshots = z.strictObject({
  keep: period.prefault('7d').describe('How long a command can be undone.'),
  file_bytes: count.default(10_485_760).describe('The largest file that a snapshot holds.'),
  total_bytes: count.default(2_147_483_648).describe('Past this, the oldest snapshots are dropped.'),
});

const slack = z.strictObject({
  bot_token: text.describe('The bot token, xoxb-….'),
  channel: text.describe('The id of the channel that gets the cards.'),
  app_token: z.string().optional().describe('The app-level token, xapp-…, for Socket Mode.'),
  signing_secret: z.string().optional().describe('For clicks that arrive at POST /slack/events.'),
  api_url: httpUrl.optional().describe("Slack's Web API, where it is not at the usual address."),
});

const described = approvalsSchema.shape;
const approvals = approvalsSchema.extend({
  hold: duration.prefault('45s').meta({ ...described.hold.meta() }),
  expires: period.prefault('1h').meta({ ...described.expires.meta() }),
  remember: duration.prefault('24h').meta({ ...described.remember.meta() }),
  standing: duration.prefault('8h').meta({ ...described.standing.meta() }),
  channels: z
    .array(z.enum(['api', 'slack']))
    .default(['api', 'slack'])
    .describe('Where a vote may come from. Only a policy may add elicitation or token.'),
  max_prompts: promptsMax
    .prefault({ count: 20, per: '10m' })
    .describe('For each agent, not counting approved ones. Past it, calls that would ask are denied.'),
});

export const configSchema = z.strictObject({
  env_file: text
    .optional()
    .describe('A file of NAME=value lines for ${NAME}. The environment wins over it. It may be absent.'),
  listen: z
    .string()
    .default('127.0.0.1:8788')
    .describe('host:port, [::1]:port, or a port alone, on loopback. Port 0 takes a free one.'),
  public_url: httpUrl.optional().describe('The address that people use, for links in Slack and in answers.'),
  allowed_hosts: z.array(text).default([]).describe('More names that a Host header may carry.'),
  state: text.default(STATE_FOLDER).describe('The folder for keys, first tokens, ledger.db and temporal/.'),
  ledger: text.optional().describe('A postgres:// URL or a SQLite file. Absent: in the state folder.'),
  signing_key: text.optional().describe('An Ed25519 key in PEM. Absent: made in the state folder.'),
  secrets_key: text
    .optional()
    .describe('A file with the key that encrypts stored tokens. Absent: made in the state folder.'),
  temporal: temporal.prefault({}).describe('The Temporal server that keeps time and recovers runs.'),
  defaults: z
    .strictObject({ env: name.default('dev').describe('The environment of an agent that has none.') })
    .prefault({})
    .describe('What holds where nothing else is said.'),
  mode: z
    .enum(['enforce', 'observe'])
    .default('enforce')
    .describe('`observe` records each decision, and blocks and dedupes nothing.'),
  retention: z
    .strictObject({
      payloads: period.describe(
        'How long arguments, results and the labels of budget pools are kept. Hashes and receipts stay.',
      ),
    })
    .optional()
    .describe('Absent: everything is kept.'),
  checkpoints: z
    .strictObject({
      every: timer.prefault('1m').describe('How often.'),
      to: text.describe('A folder, or a URL to POST to.'),
    })
    .optional()
    .describe('Copies signed checkpoints of the receipt log to a place outside the ledger.'),
  limits: limits.prefault({}).describe('How much a node takes on.'),
  timing: timing.prefault({}).describe("The gateway's own clocks."),
  snapshots: snapshots.prefault({}).describe('The copies of a workspace that `undo` restores.'),
  servers: z.array(serverSchema).default([]).describe('The MCP servers behind the gateway.'),
  agents: z
    .array(agentSchema)
    .optional()
    .describe('Who may call. Absent, with no `oidc.agents`: loopback callers, as `local`.'),
  approvers: z
    .array(approverSchema)
    .optional()
    .describe('Who may vote. Absent, with no `oidc.approvers`: `admin`.'),
  oidc: oidcSchema.optional().describe('Single sign-on for agents and approvers.'),
  rights: z.array(rightSchema).optional().describe('What approvers may do, by role. Absent: everything.'),
  approvals: approvals.prefault({}).describe('How people are asked.'),
  slack: slack.optional().describe('Approval cards in Slack.'),
  webhooks: z.array(webhookSchema).default([]).describe('Receivers of signed events.'),
  notify: notifySchema.prefault({}).describe('Other ways to hear that a call waits.'),
  risk: riskSchema.prefault({}).describe('Scores each call before policy sees it.'),
  policies: z
    .array(policySchema)
    .optional()
    .describe(
      'The first match decides; no match denies. Absent: reads and reversible calls run, all else asks.',
    ),
  tools: z
    .array(toolSchema)
    .default([])
    .describe('What is true of a tool. Matching entries merge over its pack.'),
  budgets: z.array(budgetSchema).default([]).describe('Limits on what calls may add up to.'),
});

export type ServerConfig = z.output<typeof serverSchema>;
export type ApproverConfig = z.output<typeof approverSchema>;
export type Settings = z.output<typeof configSchema>;

/** A loaded config: durations are milliseconds, and paths are absolute. `ledger` is a URL or a SQLite file. */
export interface Config extends Settings {
  /** The built-in packs, and those that servers name by file, whose `name` is then the server's `pack`. */
  packs: Pack[];
  /** By server, where its relative paths start. */
  baseFolders?: Record<string, string[]>;
  /** Of the files as written, before variables are filled in, so that no secret is hashed. */
  sha256: string;
  /** The files that were read. */
  files: string[];
  warnings: string[];
}
