import { isObject, tryParseJson } from '../core/json.js';
import type { JudgeInput, PlanScope } from '../core/judgement.js';
import { type Call, STATUSES } from '../core/request.js';
import type { ToolResult } from '../core/upstream.js';
import { fail, type Scope } from '../expr/index.js';
import { rowsOf } from './result-rows.js';

const CALL_NAMES = ['args', 'server', 'tool', 'env', 'agent', 'user'];
const PLAN_NAMES = [...CALL_NAMES, 'request', 'context'];
const LOOKUP_NAMES = [...PLAN_NAMES, 'kind', 'history', 'on_disk'];

/** The names that expressions see, by how far the call has come. */
export const NAMES = {
  call: CALL_NAMES,
  entry: [...CALL_NAMES, 'on_disk', 'definition', 'context'],
  lookup: LOOKUP_NAMES,
  risk: [...LOOKUP_NAMES, 'reversible'],
  decision: [...LOOKUP_NAMES, 'reversible', 'risk', 'risk_mode', 'risk_score'],
  result: [...PLAN_NAMES, 'result'],
};

const NO_HISTORY = Object.fromEntries(STATUSES.map((status) => [status, 0]));

export const callScope = ({ args, server, tool, env, agent, user }: Call): Scope => ({
  args,
  server,
  tool,
  env,
  agent,
  user: user ?? null,
});

export const historyScope = (history: JudgeInput['history']): Scope => ({ ...NO_HISTORY, ...history });

const textOfResult = (result: ToolResult): string =>
  (Array.isArray(result.content) ? result.content : [])
    .flatMap((block) => (isObject(block) && typeof block.text === 'string' ? block.text : []))
    .join('\n');

function jsonOf(text: string): unknown {
  const json = tryParseJson(text);
  // None here would let a garbled reply pass for "no such thing".
  return json === undefined ? fail('the result is not JSON') : json;
}

export function resultScope({ call, request, context, result }: PlanScope): Scope {
  const text = textOfResult(result);
  let json: unknown;
  let rows: unknown;
  const view = Object.defineProperties(
    { text, content: result.content ?? [], structured: result.structuredContent, is_error: !!result.isError },
    { json: { get: () => (json ??= jsonOf(text)) }, rows: { get: () => (rows ??= rowsOf(text)) } },
  );
  return { ...callScope(call), request, context, result: view };
}
