import type { JsonObject } from '../../core/json.js';
import { Fault } from '../../core/result.js';
import type { Reply } from '../../core/upstream.js';
import { CODES } from '../../upstream/codes.js';
import type { Gatherer } from './gather.js';
import { failure, objectAt, objectsAt, type Outcome } from './rpc.js';
import { type Exchange, type McpParts, routeTo } from './scope.js';

const PAGES_MAX = 1000;

/** Each list method, with the capability that offers it, the field that holds its items, and what names one. */
const LISTS = {
  'prompts/list': { capability: 'prompts', field: 'prompts', key: 'name' },
  'resources/list': { capability: 'resources', field: 'resources', key: 'uri' },
  'resources/templates/list': { capability: 'resources', field: 'resourceTemplates', key: 'uriTemplate' },
};

/** Methods known to have no effect. */
export const READS = new Set([...Object.keys(LISTS), 'prompts/get', 'resources/read', 'completion/complete']);

function outcomeOf(server: string, reply: Reply<JsonObject>): Outcome {
  if (reply.kind === 'result') return { result: reply.result };
  if (reply.kind === 'rpc_error') return { error: reply.error };
  if (reply.kind === 'lost' && reply.said) return { error: reply.said };
  const what = reply.kind === 'not_sent' ? 'could not be reached' : 'gave no usable answer';
  return failure(CODES.internal, `The server "${server}" ${what}: ${reply.cause}`);
}

export type Relay = ReturnType<typeof createRelay>;

export function createRelay({ upstreams }: McpParts, { gather }: Gatherer) {
  async function send(server: string, method: string, exchange: Exchange, params = exchange.params) {
    const { scope, caller, traceparent } = exchange;
    const options = { caller, traceparent, harmless: READS.has(method) };
    return outcomeOf(server, await upstreams.request(routeTo(server, scope), method, params, options));
  }

  async function allPages(server: string, method: keyof typeof LISTS, { scope }: Exchange) {
    const { capability, field, key } = LISTS[method];
    const route = routeTo(server, scope);
    if (!objectAt((await upstreams.describe(route)).capabilities, capability)) return [];
    const pages: JsonObject[][] = [];
    const seen = new Set<string>();
    let params: JsonObject = {};
    while (pages.length < PAGES_MAX) {
      const outcome = outcomeOf(server, await upstreams.request(route, method, params, { harmless: true }));
      if ('error' in outcome) throw new Fault('upstream', outcome.error.message);
      pages.push(objectsAt(outcome.result, field).filter((item) => typeof item[key] === 'string'));
      const cursor = outcome.result.nextCursor;
      if (typeof cursor !== 'string' || seen.has(cursor)) break;
      seen.add(cursor);
      params = { cursor };
    }
    return pages.flat();
  }

  /** Every item of every server behind the endpoint. */
  async function listAll(method: keyof typeof LISTS, exchange: Exchange) {
    const lists = await gather(exchange.scope, (server) => allPages(server, method, exchange));
    return lists.flatMap(({ server, value }) => value.map((item) => ({ server, item })));
  }

  return { send, listAll };
}
