import {
  classifyInboundRequest,
  CLIENT_CAPABILITIES_META_KEY,
  LOG_LEVEL_META_KEY,
  SERVER_INFO_META_KEY,
  SUBSCRIPTION_ID_META_KEY,
  UnsupportedProtocolVersionError,
} from '@modelcontextprotocol/server';
import type { Request, Response } from 'express';
import type { JsonObject } from '../../core/json.js';
import type { Caller } from '../../core/upstream.js';
import { CODES } from '../../upstream/codes.js';
import { NAME_FIELD, STATELESS_REVISION } from '../../upstream/stateless.js';
import { LISTS } from '../../upstream/wire.js';
import type { Subscribers } from './subscribers.js';
import { exchangeOf, type Methods } from './methods.js';
import { rankOf } from './notices.js';
import { McpResponse, turnAway } from './response.js';
import { createRounds, type Leg } from './rounds.js';
import {
  errorResult,
  failure,
  objectAt,
  type Outcome,
  readMessage,
  type RpcRequest,
  SAME_ARGUMENTS,
} from './rpc.js';
import { callerKeyIn, type McpParts, type Scope } from './scope.js';

const REVISIONS = [STATELESS_REVISION];
const STREAMS_PER_AGENT_MAX = 1000;
const CACHEABLE = /\/(?:list|read|discover)$/;
const SESSIONS_ONLY = new Set(['resources/subscribe', 'resources/unsubscribe', 'logging/setLevel']);
const ROUND_LOST =
  'The gateway no longer has the call that this input was for, and did not use the input. The call may be ' +
  `waiting or may have run. ${SAME_ARGUMENTS}`;

/** What one agent may see depends on its rights, which can change at any time, so nothing may be cached. */
function dress(method: string, outcome: Outcome): Outcome {
  if ('error' in outcome) {
    const { error } = outcome;
    return error.code === CODES.resourceNotFound
      ? { error: { ...error, code: CODES.invalidParams } }
      : outcome;
  }
  const caching = CACHEABLE.test(method) && { ttlMs: 0, cacheScope: 'private' };
  return { result: { resultType: 'complete', ...outcome.result, ...caching } };
}

/** Something in front of the gateway may have routed or authorized by these headers. */
function headerProblem(req: Request, { method, params }: RpcRequest): string | undefined {
  const missing = ['Mcp-Protocol-Version', 'Mcp-Method'].find((header) => req.get(header) === undefined);
  if (missing) return `The ${missing} header is missing.`;
  const field = NAME_FIELD.get(method);
  if (!field) return undefined;
  const named = req
    .get('mcp-name')
    ?.replace(/^=\?base64\?(.*)\?=$/, (_, text: string) => Buffer.from(text, 'base64').toString());
  return named === params?.[field] ? undefined : 'The Mcp-Name header is missing, or differs from the body.';
}

function objection(req: Request, request: RpcRequest | undefined): Outcome | undefined {
  const route = classifyInboundRequest({
    httpMethod: 'POST',
    protocolVersionHeader: req.get('mcp-protocol-version'),
    mcpMethodHeader: req.get('mcp-method'),
    body: req.body,
  });
  if (route.kind === 'reject')
    return { error: { code: route.code, message: route.message, data: route.data } };
  const requested = (route.kind === 'modern' && route.classification.revision) || 'unknown';
  if (!REVISIONS.includes(requested)) {
    const { code, message, data } = new UnsupportedProtocolVersionError({ supported: REVISIONS, requested });
    return { error: { code, message, data } };
  }
  const problem = request && headerProblem(req, request);
  return problem ? failure(CODES.headerMismatch, problem) : undefined;
}

/** Streamable HTTP for revision 2026-07-28, which has no sessions. */
export function createStatelessGeneration(parts: McpParts, methods: Methods, subscribers: Subscribers) {
  const rounds = createRounds(parts);
  const streams = new Set<Leg>();

  async function discover(scope: Scope): Promise<Outcome> {
    const { serverInfo, capabilities, instructions } = await methods.describe(scope);
    const _meta = { [SERVER_INFO_META_KEY]: serverInfo };
    return { result: { supportedVersions: REVISIONS, capabilities, instructions, _meta } };
  }

  async function listen(leg: Leg): Promise<void> {
    const { scope, request, response } = leg;
    const wanted = objectAt(request.params, 'notifications');
    if (!wanted || !response.canStream) {
      return leg.finish(
        failure(CODES.invalidParams, 'This needs "notifications", and Accept: text/event-stream.'),
      );
    }
    if (
      [...streams].filter((other) => callerKeyIn(other.scope) === callerKeyIn(scope)).length >=
      STREAMS_PER_AGENT_MAX
    ) {
      return leg.finish(failure(CODES.internal, `An agent may hold ${STREAMS_PER_AGENT_MAX} such streams.`));
    }
    const lists = LISTS.filter((list) => wanted[`${list}ListChanged`] === true);
    const passed = [
      'notifications/resources/updated',
      ...lists.map((list) => `notifications/${list}/list_changed`),
    ];
    const send = (method: string, params: JsonObject | undefined) => {
      const _meta = { ...objectAt(params, '_meta'), [SUBSCRIPTION_ID_META_KEY]: request.id };
      response.send({ method, params: { ...params, _meta } });
    };
    const gone = new AbortController();
    let acknowledged = false;
    const caller: Caller = {
      capabilities: {},
      gone: gone.signal,
      ask: () => Promise.reject(new Error('The client cannot be asked.')),
      notify: (method, params) => void (acknowledged && passed.includes(method) && send(method, params)),
    };
    const subscriber = subscribers.open(scope);
    streams.add(leg);
    response.onClose(() => {
      gone.abort('gone');
      subscribers.close(subscriber);
      streams.delete(leg);
    });
    subscribers.attach(subscriber, caller);
    const uris: unknown[] = Array.isArray(wanted.resourceSubscriptions) ? wanted.resourceSubscriptions : [];
    for (const uri of uris) {
      if (response.open) await subscribers.subscribe(subscriber, { scope, params: { uri }, caller });
    }
    if (!response.open) return;
    const notifications = {
      ...Object.fromEntries(lists.map((list) => [`${list}ListChanged`, true])),
      ...(subscriber.subscriptions.size > 0 && {
        resourceSubscriptions: [...subscriber.subscriptions.keys()],
      }),
    };
    send('notifications/subscriptions/acknowledged', { notifications });
    acknowledged = true;
  }

  async function post(req: Request, res: Response, scope: Scope): Promise<void> {
    const message = readMessage(req.body);
    const request = message?.type === 'request' ? message : undefined;
    const refusal = objection(req, request);
    if (refusal) return turnAway(res, 400, refusal, request?.id);
    if (!request) return void res.status(202).end();

    const { method, params } = request;
    const meta = objectAt(params, '_meta');
    const response = new McpResponse(req, res);
    const finish = (outcome: Outcome) => {
      response.answer(request.id, dress(method, outcome));
      response.end();
    };
    const level = meta?.[LOG_LEVEL_META_KEY];
    const leg = { scope, request, response, finish, logRank: level === undefined ? Infinity : rankOf(level) };

    if (method === 'server/discover') return finish(await discover(scope));
    if (method === 'subscriptions/listen') return listen(leg);
    if (SESSIONS_ONLY.has(method))
      return finish(failure(CODES.methodNotFound, `Method not found: ${method}`));
    if (typeof params?.requestState !== 'string') {
      return rounds.start(leg, objectAt(meta, CLIENT_CAPABILITIES_META_KEY) ?? {}, (caller) =>
        methods.serve(method, exchangeOf(scope, request, caller, req.get('traceparent'))),
      );
    }
    if (rounds.resume(leg, params.requestState)) return;
    finish(
      method === 'tools/call'
        ? { result: errorResult(ROUND_LOST, 'not_found') }
        : failure(CODES.invalidParams, ROUND_LOST),
    );
  }

  function close(): void {
    rounds.close();
    for (const leg of streams)
      leg.finish({ result: { _meta: { [SUBSCRIPTION_ID_META_KEY]: leg.request.id } } });
    streams.clear();
  }

  return { post, close };
}
