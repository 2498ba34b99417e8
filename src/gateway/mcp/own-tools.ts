import type { Config } from '../../config/schema.js';
import type { JsonObject } from '../../core/json.js';
import { refuse, type Result } from '../../core/result.js';
import type { ToolDefinition } from '../../core/upstream.js';
import type { Agent, Answer, Gate, WaitOptions } from '../../service/gate.js';

const FIELDS = {
  id: "The request id from the gateway's answer",
  reason: 'Why this action has to run a second time',
  token: 'The token from the waiting answer',
};

type Field = keyof typeof FIELDS;

interface OwnTool {
  name: string;
  description: string;
  fields: Field[];
  annotations: JsonObject;
  listed?: (config: Config) => boolean;
  run(gate: Gate, agent: Agent, args: Record<Field, string>, wait: WaitOptions): Promise<Result<Answer>>;
}

const OWN_TOOLS: OwnTool[] = [
  {
    name: 'countersign_status',
    description:
      'Get the state of an earlier tool call, and its result if it has run. Use it when a call was answered ' +
      'with "waiting" or with an unknown outcome. It never runs anything.',
    fields: ['id'],
    annotations: { readOnlyHint: true, openWorldHint: false },
    run: (gate, agent, { id }, { gone }) => gate.status(agent, id, { gone }),
  },
  {
    name: 'countersign_repeat',
    description:
      'Run an earlier tool call a second time, on purpose. Use it only when the effect is wanted twice, never ' +
      'to retry. A person may have to approve it.',
    fields: ['id', 'reason'],
    annotations: { destructiveHint: true, idempotentHint: true },
    run: (gate, agent, { id, reason }, wait) => gate.repeat(agent, id, reason, wait),
  },
  {
    name: 'countersign_withdraw',
    description: 'Take back a tool call that is still waiting for approval, so that it never runs.',
    fields: ['id'],
    annotations: { destructiveHint: false, idempotentHint: true, openWorldHint: false },
    run: (gate, agent, { id }) => gate.withdraw(agent, id),
  },
  {
    name: 'countersign_undo',
    description:
      'Take back an earlier tool call or shell command, such as one that deleted or overwrote files by mistake. ' +
      'A file that has changed again since is left alone, and named.',
    fields: ['id'],
    annotations: { destructiveHint: true, idempotentHint: true },
    listed: ({ servers }) => servers.some(({ transport }) => transport === 'client'),
    run: (gate, agent, { id }, wait) => gate.undo(agent, id, wait),
  },
  {
    name: 'countersign_confirm',
    description:
      'Run a waiting tool call whose answer gave a confirmation token. Show the user the preview first, and ' +
      'confirm only if they agree.',
    fields: ['id', 'token'],
    annotations: { destructiveHint: true },
    listed: ({ policies }) =>
      policies?.some(({ approvals }) => approvals?.channels?.includes('token')) ?? false,
    run: (gate, agent, { id, token }, wait) => gate.confirm(agent, id, token, wait),
  },
];

export const findOwnTool = (name: string): OwnTool | undefined =>
  OWN_TOOLS.find((tool) => tool.name === name);

export const listOwnTools = (config: Config): ToolDefinition[] =>
  OWN_TOOLS.filter(({ listed }) => listed?.(config) ?? true).map(
    ({ name, description, fields, annotations }) => ({
      name,
      description,
      inputSchema: {
        type: 'object',
        properties: Object.fromEntries(
          fields.map((field) => [field, { type: 'string', description: FIELDS[field] }]),
        ),
        required: fields,
      },
      annotations,
    }),
  );

export function readOwnArguments(tool: OwnTool, args: JsonObject): Result<Record<Field, string>> {
  const missing = tool.fields.find((field) => typeof args[field] !== 'string' || args[field] === '');
  return missing
    ? refuse('invalid_request', `${tool.name} needs the argument "${missing}", as text.`)
    : { ok: true, value: args as Record<Field, string> };
}
