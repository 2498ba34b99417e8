import { z } from 'zod';
import {
  approvalsSchema,
  budgetSchema,
  type Pack,
  policySchema,
  riskSchema,
  toolSchema,
} from './rules-schema.js';
import { duration, name, strings } from './values.js';

const count = z.int().min(1);
const port = z.int().min(0).max(65_535);

const anyServer = {
  name,
  timeout: duration.prefault('5m'),
  pack: z.string().optional(),
  connection: z.enum(['per_agent', 'shared', 'per_session']).default('per_agent'),
  roots: z.boolean().default(false),
  reads: z.enum(['workflow', 'direct']).default('workflow'),
};

const serverSchema = z.discriminatedUnion('transport', [
  z.strictObject({
    ...anyServer,
    transport: z.literal('http'),
    base_url: z.url(),
    headers: strings.default({}),
  }),
  z.strictObject({
    ...anyServer,
    transport: z.literal('stdio'),
    command: z.string().min(1),
    args: z.array(z.string()).default([]),
    env: strings.default({}),
    cwd: z.string().optional(),
  }),
]);

const agentSchema = z.strictObject({
  name,
  token: z.string().min(1),
  owner: name.optional(),
  env: name.optional(),
  servers: z
    .record(z.string(), z.strictObject({ headers: strings.optional(), env: strings.optional() }))
    .default({}),
});

const approverSchema = z.strictObject({
  name,
  token: z.string().min(1).optional(),
  roles: z.array(name).default([]),
  slack: z.string().optional(),
});

export const configSchema = z.strictObject({
  listen: z.string().default('127.0.0.1:8788'),
  public_url: z.url().optional(),
  allowed_hosts: z.array(z.string()).default([]),
  state: z.string().default('.countersign'),
  ledger: z.string().optional(),
  signing_key: z.string().optional(),
  temporal: z
    .strictObject({
      address: z.string().optional(),
      namespace: name.default('default'),
      task_queue: name.default('countersign'),
      tls: z
        .union([
          z.boolean(),
          z.strictObject({
            ca: z.string().optional(),
            cert: z.string().optional(),
            key: z.string().optional(),
            server_name: z.string().optional(),
          }),
        ])
        .optional(),
      api_key: z.string().optional(),
      port: port.optional(),
      ui_port: port.optional(),
      ui_url: z.url().optional(),
      retention: duration.prefault('3d'),
    })
    .prefault({}),
  defaults: z.strictObject({ env: name.default('dev') }).prefault({}),
  mode: z.enum(['enforce', 'observe']).default('enforce'),
  retention: z.strictObject({ payloads: duration }).optional(),
  checkpoints: z.strictObject({ every: duration.prefault('1m'), to: z.string() }).optional(),
  limits: z
    .strictObject({
      request_bytes: count.default(16_777_216),
      result_bytes: count.default(67_108_864),
      depth: count.default(128),
      open_per_agent: count.default(10_000),
      in_flight: count.default(512),
    })
    .prefault({}),
  timing: z
    .strictObject({
      sweep: duration.prefault('5s'),
      send_by: duration.prefault('5s'),
      heartbeat: duration.prefault('10s'),
      probe: duration.prefault('1s'),
      late_reply: duration.prefault('1h'),
      handshake: duration.prefault('30s'),
      idle: duration.prefault('30m'),
    })
    .prefault({}),
  servers: z.array(serverSchema).default([]),
  agents: z.array(agentSchema).optional(),
  approvers: z.array(approverSchema).optional(),
  approvals: approvalsSchema
    .extend({
      hold: duration.prefault('45s'),
      expires: duration.prefault('1h'),
      remember: duration.prefault('24h'),
      channels: z.array(z.enum(['api', 'slack'])).default(['api', 'slack']),
      max_prompts: z.strictObject({ count, per: duration }).prefault({ count: 20, per: '10m' }),
    })
    .prefault({}),
  slack: z
    .strictObject({
      bot_token: z.string().min(1),
      channel: z.string().min(1),
      app_token: z.string().optional(),
      signing_secret: z.string().optional(),
      api_url: z.url().optional(),
    })
    .optional(),
  risk: riskSchema.prefault({}),
  policies: z.array(policySchema).optional(),
  tools: z.array(toolSchema).default([]),
  budgets: z.array(budgetSchema).default([]),
});

export type ServerConfig = z.output<typeof serverSchema>;
export type AgentConfig = z.output<typeof agentSchema>;
export type ApproverConfig = z.output<typeof approverSchema>;

export type Settings = z.output<typeof configSchema>;

/** A loaded config: durations are milliseconds, and paths are absolute. `ledger` is a URL or a SQLite file. */
export interface Config extends Settings {
  /** The built-in packs, and those that servers name by file, whose `name` is then the server's `pack`. */
  packs: Pack[];
  /** Of the files as written, before variables are filled in, so that no secret is hashed. */
  sha256: string;
  /** The files that were read. */
  files: string[];
  warnings: string[];
}
