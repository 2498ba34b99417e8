import type { Outcome } from './record.js';
import type { Kind } from './request.js';
import type { Reply, ToolResult } from './upstream.js';

/** Parse error, invalid request and no such method: all come before any tool runs. */
export const NEVER_REACHED_A_TOOL = [-32700, -32600, -32601];
const INVALID_PARAMS = -32602;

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
      if (NEVER_REACHED_A_TOOL.includes(reply.error.code))
        return { status: 'failed', executed: 'no', reason };
      return reply.error.code === INVALID_PARAMS ? failure(reason) : unknown(reason);
    }
  }
}
