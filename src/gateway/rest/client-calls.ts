import { z } from 'zod';
import { isObject, stringifyJson } from '../../core/json.js';
import type { ToolResult } from '../../core/upstream.js';
import { jsonObject } from './fields.js';
import { route } from './route.js';
import { requestView } from './views.js';

/** A request's result is always an object, so any other value is kept as text. */
function asToolResult(result: unknown): ToolResult | undefined {
  if (result === undefined || result === null) return undefined;
  if (isObject(result)) return result;
  return { content: [{ type: 'text', text: typeof result === 'string' ? result : stringifyJson(result) }] };
}

export const clientCallRoutes = [
  route({
    name: 'claim',
    method: 'post',
    path: '/v1/actions/:id/claim',
    who: 'agent',
    summary: 'Take an approved call of a client server, to run it. Exactly one caller gets 200',
    body: z.strictObject({
      context: jsonObject
        .optional()
        .describe('As it is now. One that differs from the judged one ends it `stale`.'),
    }),
    answer: requestView,
    handle: ({ gate, who, id, body }) => gate.claim(who, id, body.context),
  }),
  route({
    name: 'report',
    method: 'post',
    path: '/v1/actions/:id/report',
    who: 'agent',
    summary: 'Say how a claimed call went, which ends it',
    body: z.strictObject({
      executed: z
        .union([z.enum(['yes', 'no', 'unknown']), z.boolean()])
        .describe('`unknown`: it failed, and may have had an effect. `true` is `yes`, and `false` is `no`.'),
      result: z.unknown().optional().describe('Kept, and given to identical calls.'),
    }),
    answer: requestView,
    handle({ gate, who, id, body: { executed, result } }) {
      const word = executed === true ? 'yes' : executed || 'no';
      return gate.report(who, id, word, asToolResult(result));
    },
  }),
];
