import { LATEST_PROTOCOL_VERSION, SUPPORTED_PROTOCOL_VERSIONS } from '@modelcontextprotocol/sdk/types.js';
import type { Request, Response } from 'express';
import { CODES } from '../../upstream/codes.js';
import type { Subscribers } from './subscribers.js';
import { exchangeOf, type Methods } from './methods.js';
import { McpResponse, turnAway } from './response.js';
import { failure, type Message, objectAt, type Outcome, readMessage, type RpcRequest } from './rpc.js';
import { type Exchange, type McpParts, routeTo, type Scope, serversOf } from './scope.js';
import type { Session } from './session.js';
import { createSessions } from './sessions.js';

const BATCH_MAX = 100;
const NOT_PASSED_ON = /^notifications\/(?:initialized|progress|tasks\/.*)$/;

/** Streamable HTTP for the revisions up to 2025-11-25. */
export function createSessionGeneration(parts: McpParts, methods: Methods, subscribers: Subscribers) {
  const sessions = createSessions(parts, subscribers);

  function admitted(res: Response, session: Session | 'full' | undefined): Session | undefined {
    if (typeof session === 'object') return session;
    if (session)
      turnAway(res, 429, failure(CODES.transport, 'This agent has too many sessions with calls in flight.'));
    else
      turnAway(res, 404, failure(CODES.sessionNotFound, 'Session not found. Send initialize for a new one.'));
    return undefined;
  }

  function sessionOf(req: Request, res: Response, scope: Scope): Session | undefined {
    const id = req.get('mcp-session-id');
    if (id !== undefined) return admitted(res, sessions.find(scope, id));
    turnAway(
      res,
      400,
      failure(CODES.transport, 'The Mcp-Session-Id header is missing. POST initialize first.'),
    );
    return undefined;
  }

  async function initialize(req: Request, res: Response, scope: Scope, request: RpcRequest): Promise<void> {
    const session = admitted(res, sessions.open(scope, objectAt(request.params, 'capabilities') ?? {}));
    if (!session) return;
    const asked = request.params?.protocolVersion;
    const protocolVersion =
      SUPPORTED_PROTOCOL_VERSIONS.find((each) => each === asked) ?? LATEST_PROTOCOL_VERSION;
    res.setHeader('mcp-session-id', session.subscriber.scope.session ?? '');
    const response = new McpResponse(req, res);
    session.listen();
    await session.run(request, response, async () => ({
      result: { ...(await methods.describe(session.subscriber.scope)), protocolVersion },
    }));
    session.expectStream();
    response.end();
  }

  function serve({ subscriber }: Session, method: string, exchange: Exchange): Promise<Outcome> {
    if (method === 'resources/subscribe') return subscribers.subscribe(subscriber, exchange);
    if (method === 'resources/unsubscribe') return subscribers.unsubscribe(subscriber, exchange);
    if (method === 'logging/setLevel') return subscribers.setLevel(subscriber, exchange);
    return methods.serve(method, exchange);
  }

  function hear(session: Session, message: Exclude<Message, { type: 'request' }>): void {
    if (message.type === 'response') return session.answered(message.id, message.outcome);
    const { method, params } = message;
    if (method === 'notifications/cancelled') return session.cancel(params?.requestId);
    // A lax server would run a `tools/call` that has no id, so only what is named as a notification goes on.
    if (!method.startsWith('notifications/') || NOT_PASSED_ON.test(method)) return;
    const { scope } = session.subscriber;
    for (const server of serversOf(parts.config(), scope))
      parts.upstreams.notify(routeTo(server, scope), method, params);
  }

  async function post(req: Request, res: Response, scope: Scope): Promise<void> {
    const body: unknown = req.body;
    const values: unknown[] = Array.isArray(body) ? body : [body];
    const messages = values.slice(0, BATCH_MAX).flatMap((value) => readMessage(value) ?? []);
    const [first] = messages;
    if (!first || messages.length < values.length) {
      const expected = `one JSON-RPC 2.0 message, or a list of up to ${BATCH_MAX}`;
      return turnAway(res, 400, failure(CODES.invalidRequest, `The body must be ${expected}.`));
    }
    if (first === messages.at(-1) && first.type === 'request' && first.method === 'initialize') {
      return initialize(req, res, scope, first);
    }
    const version = req.get('mcp-protocol-version');
    if (version !== undefined && !SUPPORTED_PROTOCOL_VERSIONS.includes(version)) {
      const supported = SUPPORTED_PROTOCOL_VERSIONS.join(', ');
      return turnAway(
        res,
        400,
        failure(CODES.transport, `Unsupported protocol version. Use one of ${supported}.`),
      );
    }
    const passing = req.get('mcp-session-id') === undefined;
    const session = passing ? sessions.passing(scope) : sessionOf(req, res, scope);
    if (!session) return;
    const response = new McpResponse(req, res, Array.isArray(body));
    if (passing) response.onClose(() => sessions.end(session));
    const own = { ...scope, session: session.subscriber.scope.session };
    await Promise.all(
      messages.map(async (message) => {
        if (message.type !== 'request') return hear(session, message);
        await session.run(message, response, (caller) =>
          serve(session, message.method, exchangeOf(own, message, caller, req.get('traceparent'))),
        );
      }),
    );
    response.end();
  }

  function stream(req: Request, res: Response, scope: Scope): void {
    if (!req.get('accept')?.includes('text/event-stream')) {
      return turnAway(
        res,
        406,
        failure(CODES.transport, 'This is an MCP endpoint. GET needs Accept: text/event-stream.'),
      );
    }
    sessionOf(req, res, scope)?.openStream(new McpResponse(req, res));
  }

  function end(req: Request, res: Response, scope: Scope): void {
    const session = sessionOf(req, res, scope);
    if (!session) return;
    sessions.end(session);
    res.status(200).end();
  }

  return { post, stream, end, close: sessions.close };
}
