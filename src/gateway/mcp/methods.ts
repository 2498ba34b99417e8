import { packageVersion } from '../../config/package.js';
import type { JsonObject } from '../../core/json.js';
import { Fault } from '../../core/result.js';
import { shorten } from '../../core/text.js';
import type { Caller, UpstreamDescription } from '../../core/upstream.js';
import { CODES } from '../../upstream/codes.js';
import { validTraceparent } from '../../upstream/traceparent.js';
import type { Gatherer } from './gather.js';
import { promptName, splitName } from './names.js';
import { READS, type Relay } from './relay.js';
import type { Resources } from './resources.js';
import { failure, objectAt, type Outcome, type RpcRequest } from './rpc.js';
import { callerIn, type Exchange, type McpParts, routeTo, type Scope, serversOf } from './scope.js';
import { createTools } from './tools.js';

const HOP_META =
  /^(?:progressToken|traceparent|io\.modelcontextprotocol\/(?:protocolVersion|client\w+|logLevel))$/;
// These would run a tool, or fetch what one returned, without the gate.
const NEVER_RELAYED = /^\W*(?:tools|tasks|initialize|server|subscriptions)\b/i;

const EVERYTHING = {
  tools: { listChanged: true },
  prompts: { listChanged: true },
  resources: { listChanged: true, subscribe: true },
  completions: {},
  logging: {},
};

export function exchangeOf(
  scope: Scope,
  request: RpcRequest,
  caller: Caller,
  traceHeader?: string,
): Exchange {
  const { _meta, ...params } = request.params ?? {};
  const meta = objectAt({ _meta }, '_meta') ?? {};
  const onward = Object.entries(meta).filter(([key]) => !HOP_META.test(key));
  if (onward.length > 0) params._meta = Object.fromEntries(onward);
  return {
    scope,
    params,
    caller: callerIn(scope, caller),
    traceparent: validTraceparent(meta.traceparent) ?? validTraceparent(traceHeader),
  };
}

export type Methods = ReturnType<typeof createMethods>;

/** What both protocol generations serve alike. */
export function createMethods(parts: McpParts, gatherer: Gatherer, relay: Relay, resources: Resources) {
  const { upstreams, config, logger } = parts;
  const tools = createTools(parts, gatherer, resources);
  const version = packageVersion();

  /** A server that is down still gets a description, so that the client connects and can use it once it is back. */
  async function describe(scope: Scope): Promise<UpstreamDescription> {
    const all = await gatherer.gather(scope, (server) => upstreams.describe(routeTo(server, scope)));
    if (scope.server !== undefined && all[0]) {
      const { value } = all[0];
      const capabilities: JsonObject = { ...value.capabilities };
      capabilities.tools = { ...objectAt(capabilities, 'tools'), listChanged: true };
      delete capabilities.tasks;
      return { ...value, capabilities };
    }
    const instructions = all
      .filter(({ value }) => value.instructions)
      .map(({ server, value }) => `For the tools named ${promptName(server, '*')}:\n${value.instructions}`)
      .join('\n\n');
    const serverInfo = { name: 'countersign', version };
    return { serverInfo, capabilities: EVERYTHING, instructions: instructions || undefined };
  }

  async function atPrompt(
    exchange: Exchange,
    joined: unknown,
    method: string,
    fill: (name: string) => JsonObject,
  ) {
    const prompt = splitName(serversOf(config(), exchange.scope), String(joined));
    if (!prompt)
      return failure(CODES.invalidParams, 'There is no such prompt. Prompts here are <server>__<prompt>.');
    const outcome = await relay.send(prompt.server, method, exchange, {
      ...exchange.params,
      ...fill(prompt.name),
    });
    if ('result' in outcome) resources.noteLinks(exchange.scope, prompt.server, outcome.result);
    return outcome;
  }

  async function joined(method: string, exchange: Exchange): Promise<Outcome | undefined> {
    const { params } = exchange;
    const ref = objectAt(params, 'ref');
    switch (method) {
      case 'prompts/list': {
        const all = await relay.listAll(method, exchange);
        const prompts = all.map(({ server, item }) => ({
          ...item,
          name: promptName(server, String(item.name)),
        }));
        return { result: { prompts } };
      }
      case 'prompts/get':
        return atPrompt(exchange, params.name, method, (name) => ({ name }));
      case 'resources/list':
        return resources.list(exchange);
      case 'resources/templates/list':
        return resources.listTemplates(exchange);
      case 'resources/read':
        return resources.atOwner(exchange, params.uri, (server, uri) =>
          relay.send(server, method, exchange, { ...params, uri }),
        );
      case 'completion/complete':
        return ref?.type === 'ref/prompt'
          ? atPrompt(exchange, ref.name, method, (name) => ({ ref: { ...ref, name } }))
          : resources.atOwner(exchange, ref?.uri, (server, uri) =>
              relay.send(server, method, exchange, { ...params, ref: { ...ref, uri } }),
            );
      default:
        return undefined;
    }
  }

  async function dispatch(method: string, exchange: Exchange): Promise<Outcome | undefined> {
    const { server, agent } = exchange.scope;
    if (method === 'tools/call') return tools.call(exchange);
    if (method === 'tools/list') return tools.list(exchange);
    if (method === 'ping') return { result: {} };
    if (server === undefined) return joined(method, exchange);
    // A grant lists what it allows, and no grant lists a method that the gateway does not know.
    if (NEVER_RELAYED.test(method) || (agent.grants.length > 0 && !READS.has(method))) return undefined;
    if (serversOf(config(), exchange.scope).length > 0) return relay.send(server, method, exchange);
    return failure(CODES.invalidRequest, `This token's grant does not name the server "${server}".`);
  }

  /** Never throws. */
  async function serve(method: string, exchange: Exchange): Promise<Outcome> {
    try {
      return (
        (await dispatch(method, exchange)) ??
        failure(CODES.methodNotFound, `Method not found: ${shorten(method, 200)}`)
      );
    } catch (error) {
      if (error instanceof Fault) return failure(CODES.internal, error.message);
      logger.error({ err: error }, 'MCP request failed inside the gateway');
      return failure(CODES.internal, 'The gateway could not answer. Its log has the cause.');
    }
  }

  return { describe, serve };
}
