import { sha256 } from '../../core/hash.js';
import type { JsonObject } from '../../core/json.js';
import { CODES } from '../../upstream/codes.js';
import { aliasUri, splitAlias } from './names.js';
import { Recent } from './recent.js';
import type { Relay } from './relay.js';
import { failure, objectAt, objectsAt, type Outcome } from './rpc.js';
import { type Exchange, type McpParts, ownerOf, type Scope, serversOf } from './scope.js';

const URIS_MAX = 20_000;

export type Resources = ReturnType<typeof createResources>;

/** At `/mcp` a resource keeps its URI, since results and texts quote it. This finds the server behind one. */
export function createResources({ config }: McpParts, relay: Relay) {
  const lastSeenAt = new Recent<string>(URIS_MAX);
  const keyOf = (scope: Scope, uri: string) => sha256(ownerOf(scope) + uri);

  function noteLinks(scope: Scope, server: string, result: JsonObject): void {
    const messages = objectsAt(result, 'messages').map((message) => objectAt(message, 'content'));
    for (const block of [...objectsAt(result, 'content'), ...messages]) {
      const uri = block?.type === 'resource_link' ? block.uri : objectAt(block, 'resource')?.uri;
      if (typeof uri === 'string') lastSeenAt.set(keyOf(scope, uri), server);
    }
  }

  async function list(exchange: Exchange): Promise<Outcome> {
    const firstAt = new Map<string, string>();
    const resources = (await relay.listAll('resources/list', exchange)).map(({ server, item }) => {
      const uri = String(item.uri);
      if ((firstAt.get(uri) ?? server) !== server) return { ...item, uri: aliasUri(server, uri) };
      firstAt.set(uri, server);
      lastSeenAt.set(keyOf(exchange.scope, uri), server);
      return item;
    });
    return { result: { resources } };
  }

  async function listTemplates(exchange: Exchange): Promise<Outcome> {
    const templates = await relay.listAll('resources/templates/list', exchange);
    return { result: { resourceTemplates: templates.map(({ item }) => item) } };
  }

  /** The likeliest servers first. None that has not shown such a URI hears of it, unless no server has. */
  async function candidates(exchange: Exchange, uri: string): Promise<{ server: string; uri: string }[]> {
    const servers = serversOf(config(), exchange.scope);
    if (exchange.scope.server !== undefined) return servers.map((server) => ({ server, uri }));
    const known = splitAlias(uri) ?? { server: lastSeenAt.get(keyOf(exchange.scope, uri)) ?? '', uri };
    if (servers.includes(known.server)) return [known];
    const [listed, templates] = await Promise.all([
      relay.listAll('resources/list', exchange),
      relay.listAll('resources/templates/list', exchange),
    ]);
    const owners = [
      ...listed.filter(({ item }) => item.uri === uri),
      ...templates.filter(({ item }) => item.uriTemplate === uri),
      ...templates.filter(({ item }) => uri.startsWith(String(item.uriTemplate).split('{')[0] ?? '')),
    ].map(({ server }) => server);
    return [...new Set(owners.length > 0 ? owners : servers)].map((server) => ({ server, uri }));
  }

  /** Runs `attempt` at each server that may own the URI, until one has a result. */
  async function atOwner(
    exchange: Exchange,
    uri: unknown,
    attempt: (server: string, uri: string) => Promise<Outcome>,
  ): Promise<Outcome> {
    if (typeof uri !== 'string') return failure(CODES.invalidParams, 'The request needs "uri" as text.');
    const owners = await candidates(exchange, uri);
    for (const owner of owners) {
      const outcome = await attempt(owner.server, owner.uri);
      if ('result' in outcome || owners.length === 1) return outcome;
    }
    return { error: { code: CODES.resourceNotFound, message: 'Resource not found', data: { uri } } };
  }

  return { noteLinks, list, listTemplates, atOwner };
}
