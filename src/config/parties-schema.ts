import { z } from 'zod';
import { oauthSchema } from './oauth.js';
import { DEFINITION_MODES } from '../core/definitions.js';
import { httpUrl, name, promptsMax, strings, text, timer } from './values.js';

const anyServer = {
  name: name.describe('A unique name, which is part of each action hash. The server is at /mcp/<name>.'),
  timeout: timer.prefault('5m').describe('How long a call may take before its outcome counts as unknown.'),
  pack: text
    .optional()
    .describe("A built-in pack, a pack file, or `none`. Absent: by the server's own name."),
  connection: z
    .enum(['per_window', 'per_agent', 'shared', 'per_session'])
    .default('per_window')
    .describe(
      'Who shares one connection or process. `per_window` is `per_agent`, with a stdio process for each named session.',
    ),
  reads: z
    .enum(['workflow', 'direct', 'fast'])
    .default('workflow')
    .describe(
      '`direct`: allowed reads skip Temporal, and are recorded before they are answered. `fast`: they are recorded just after.',
    ),
  mode: z
    .enum(['enforce', 'observe'])
    .optional()
    .describe('In place of the top-level `mode`, for this server.'),
  definitions: z
    .enum(DEFINITION_MODES)
    .default('watch')
    .describe(
      'When its tools change: `watch` reports it and believes no loosening, `pinned` hides and denies them until accepted, `trust` believes all.',
    ),
  roots: z
    .boolean()
    .default(false)
    .describe("Passes on the client's roots, which may widen what the server reaches."),
};

export const serverSchema = z.discriminatedUnion(
  'transport',
  [
    z.strictObject({
      ...anyServer,
      transport: z
        .enum(['http', 'sse'])
        .describe('`http` is Streamable HTTP, and is implied by `base_url`. `sse` is the older HTTP+SSE.'),
      base_url: httpUrl.describe("The server's MCP endpoint."),
      headers: strings.default({}).describe('Sent with every request, such as Authorization.'),
      oauth: oauthSchema.optional().describe('Signs in to the server with OAuth. `{}` is enough for most.'),
    }),
    z.strictObject({
      ...anyServer,
      transport: z.literal('stdio').describe('A process that the gateway starts. Implied by `command`.'),
      command: text.describe('The program. No shell is used.'),
      args: z.array(z.string()).default([]).describe('Its arguments.'),
      env: strings.default({}).describe('Its variables, beyond a few basic ones such as PATH and HOME.'),
      cwd: text.optional().describe("Its working folder. Absent: the config file's."),
    }),
    z.strictObject({
      name: name.describe('A unique name, which callers give as `server`.'),
      transport: z
        .literal('client')
        .describe('No upstream: the caller claims each call, runs it and reports.'),
      timeout: timer
        .prefault('5m')
        .describe('How long after a claim its outcome counts as unknown, with no report.'),
      pack: anyServer.pack,
      reads: anyServer.reads,
      mode: anyServer.mode,
    }),
  ],
  { error: 'expected http, sse, stdio or client' },
);

export const agentSchema = z.strictObject({
  name: name.describe('A unique name, which goes into hashes and receipts.'),
  token: text.optional().describe('What it sends as `Authorization: Bearer`. Absent: an access token.'),
  owner: name.optional().describe('The approver who answers for it.'),
  env: name.optional().describe('Its environment, for `match.env`. Absent: `defaults.env`.'),
  max_prompts: promptsMax.optional().describe('Its own cap, in place of `approvals.max_prompts`.'),
  servers: z
    .record(
      z.string(),
      z.strictObject({
        headers: strings.optional().describe("Added to an HTTP server's headers."),
        env: strings.optional().describe("Added to a stdio server's variables."),
      }),
    )
    .default({})
    .describe('Its own upstream credentials, by server.'),
});

export const approverSchema = z.strictObject({
  name: name.describe('A unique name, which goes into receipts.'),
  token: text.optional().describe('For the dashboard, the CLI and the REST API.'),
  roles: z.array(name).default([]).describe('For `approvals.roles`.'),
  slack: text.optional().describe('Their Slack user id. One who votes only in Slack needs no token.'),
});
