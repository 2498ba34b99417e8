import { z } from 'zod';
import { DEFINITION_MODES } from '../../core/definitions.js';
import { ok } from '../../core/result.js';
import type { ToolChangeView, ToolsView } from '../../core/views.js';
import { jsonObject, label } from './fields.js';
import { route } from './route.js';
import { component, listOf } from './views.js';

const toolChange = component<ToolChangeView>(
  'ToolChange',
  z.object({
    tool: z.string().nullable().describe("Null for the server's own name."),
    agent: z
      .string()
      .nullable()
      .describe('Set for a list that an agent gets with its own credentials; `user:<id>` for a user.'),
    change: z.enum(['added', 'changed', 'removed', 'renamed']),
    loosens: z.boolean().describe('It newly calls itself read-only or idempotent.'),
    before: jsonObject.nullable(),
    after: jsonObject.nullable(),
    hash: z.string().describe("Stands for this tool's changes."),
  }),
);

const toolsView = component<ToolsView>(
  'ServerTools',
  z.object({
    server: z.string(),
    definitions: z.enum(DEFINITION_MODES),
    problem: z.string().nullable().describe('Why the server could not be asked just now.'),
    hash: z.string().describe('Stands for all these changes.'),
    changes: z.array(toolChange),
  }),
);

export const toolRoutes = [
  route({
    name: 'listToolChanges',
    method: 'get',
    path: '/v1/tools',
    who: 'approver',
    summary: "How each server's tools differ from those that were accepted",
    query: z.object({ server: label.optional() }),
    answer: listOf('ServerToolsList', toolsView),
    async handle({ gate, who, query }) {
      const found = await gate.toolChanges(who, query.server);
      return found.ok ? ok({ items: found.value }) : found;
    },
  }),
  route({
    name: 'acceptTools',
    method: 'post',
    path: '/v1/tools/accept',
    who: 'approver',
    summary: "Accept the changes to a server's tools, or to one of them",
    body: z.strictObject({
      server: label,
      tool: label.optional(),
      hash: z
        .string()
        .regex(/^[0-9a-f]{16,64}$/, 'must be 16 to 64 hex digits')
        .optional()
        .describe('Accepts only if the changes have this hash, or one that begins so.'),
    }),
    answer: listOf('ToolChangeList', toolChange),
    async handle({ gate, who, body }) {
      const accepted = await gate.acceptTools(who, body);
      return accepted.ok ? ok({ items: accepted.value }) : accepted;
    },
  }),
];
