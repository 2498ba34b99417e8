import { isObject } from './json.js';
import type { Outcome } from './record.js';
import type { Kind } from './request.js';
import type { Reply, RpcError, ToolResult } from './upstream.js';

/** Parse error, invalid request and no such method: all come before any tool runs. */
const NEVER_REACHED_A_TOOL = [-32700, -32600, -32601];
const INVALID_PARAMS = -32602;
const SIGN_IN_REQUIRED = -32042;

/** The pages that a person must visit before the server will take the call. */
export function signInLinks({ code, data }: RpcError): string[] {
  if (code !== SIGN_IN_REQUIRED || !isObject(data) || !Array.isArray(data.elicitations)) return [];
  return data.elicitations.flatMap((each) =>
    isObject(each) && typeof each.url === 'string' ? [each.url] : [],
  );
}

export const neverReachedATool = (error: RpcError): boolean =>
  NEVER_REACHED_A_TOOL.includes(error.code) || signInLinks(error).length > 0;

/** The server's own words about an error, for the model and the approver. */
export function detailOf(error: RpcError): string {
  const links = signInLinks(error);
  const advice = `Ask the user to open ${links.join(' and ')} and finish there, then make the same call again.`;
  return `It said: ${error.message}${links.length > 0 ? `\n${advice}` : ''}`;
}

/** What the upstream said, in the shape that `no_effect_if` reads. */
function resultIn(reply: Reply): ToolResult | undefined {
  if (reply.kind === 'result') return reply.result;
  if (reply.kind !== 'rpc_error') return undefined;
  return { isError: true, content: [{ type: 'text', text: reply.error.message }] };
}

export function meaningOf(reply: Reply, kind: Kind, hadNoEffect: (result: ToolResult) => boolean): Outcome {
  const failure = (reason: string): Outcome => ({
    status: 'failed',
    executed: hadNoEffect(resultIn(reply) ?? {}) ? 'no' : 'unknown',
    reason,
  });
  // A read leaves nothing to settle.
  const unknown = (reason: string): Outcome => ({
    status: kind === 'read' ? 'failed' : 'ambiguous',
    executed: 'unknown',
    reason,
  });

  switch (reply.kind) {
    case 'result':
      return reply.result.isError
        ? failure('The tool reported an error')
        : { status: 'succeeded', executed: 'yes', reason: null };
    case 'not_sent':
      return { status: 'failed', executed: 'no', reason: `It was not sent: ${reply.cause}` };
    case 'lost':
      return unknown(`The server gave no usable answer: ${reply.cause}`);
    case 'rpc_error': {
      const reason = `The server answered with JSON-RPC error ${reply.error.code}`;
      if (neverReachedATool(reply.error)) return { status: 'failed', executed: 'no', reason };
      return reply.error.code === INVALID_PARAMS ? failure(reason) : unknown(reason);
    }
  }
}
