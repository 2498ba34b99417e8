// An MCP server in this process that takes only access tokens of a provider from oidc.mjs, and removes no duplicates.
// `append` writes and `whoami` reads; `wipe` needs the scope notes:admin. Change its fields at any time.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';

export const SCOPES = ['notes:use', 'notes:admin'];

const TOOLS = [
  { name: 'append', inputSchema: { type: 'object' } },
  { name: 'wipe', inputSchema: { type: 'object' } },
  { name: 'whoami', inputSchema: { type: 'object' }, annotations: { readOnlyHint: true } },
];

export async function startProtectedUpstream(provider) {
  const sessions = new Set();
  const json = (response, body) =>
    response.setHeader('content-type', 'application/json').end(JSON.stringify(body));

  function resultOf({ method, params }, user) {
    if (method === 'initialize')
      return {
        protocolVersion: '2025-11-25',
        serverInfo: { name: 'notes', version: '1' },
        capabilities: { tools: {} },
      };
    if (method === 'tools/list') return { tools: TOOLS };
    if (method !== 'tools/call') return {};
    if (params.name !== 'whoami') upstream.effects.push({ tool: params.name, ...params.arguments, user });
    return { content: [{ type: 'text', text: user }] };
  }

  async function handle(request, response) {
    if (request.url.startsWith('/.well-known/'))
      return json(response, {
        resource: upstream.url,
        authorization_servers: [provider.issuer],
        ...upstream.metadata,
      });
    const message = JSON.parse((await text(request)) || '{}');
    const token = request.headers.authorization?.replace('Bearer ', '');
    const isCall = message.method === 'tools/call';
    if (isCall) upstream.calls.push({ ...message.params.arguments, token });
    const challenge = (status, more) =>
      response
        .writeHead(status, { 'www-authenticate': `Bearer ${more}, resource_metadata="${metadataUrl}"` })
        .end();
    const claims = await provider.verify(token, upstream.url);
    const scripted = isCall ? upstream.nextStatuses.shift() : undefined;
    if (!claims || scripted === 401) return challenge(401, 'scope="notes:use"');
    if (scripted) return response.writeHead(scripted).end();
    if (isCall && message.params.name === 'wipe' && !claims.scope?.includes('notes:admin'))
      return challenge(403, 'error="insufficient_scope", scope="notes:admin"');
    if (request.method !== 'POST') return response.writeHead(405).end();
    if (message.method === 'initialize') {
      const id = randomUUID();
      sessions.add(id);
      response.setHeader('mcp-session-id', id);
    } else if (!sessions.has(request.headers['mcp-session-id'])) return response.writeHead(400).end();
    if (message.id === undefined) return response.writeHead(202).end();
    const echo = isCall ? upstream.nextEchoes.shift() : undefined;
    if (echo)
      return json(response, { jsonrpc: '2.0', id: message.id, ...echo(request.headers.authorization) });
    json(response, { jsonrpc: '2.0', id: message.id, result: resultOf(message, claims.sub) });
  }

  const server = createServer((request, response) => void handle(request, response));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const origin = `http://127.0.0.1:${server.address().port}`;
  const metadataUrl = `${origin}/.well-known/oauth-protected-resource/mcp`;
  const upstream = {
    url: `${origin}/mcp`,
    /** `{tool, user, ...args}` for each write that ran. */
    effects: [],
    /** `{token, ...args}` for each tools/call that arrived. */
    calls: [],
    /** The next calls get these, with no effect. */
    nextStatuses: [],
    /** The next calls are answered with what these make of their Authorization header. */
    nextEchoes: [],
    /** Merged into its protected resource metadata. */
    metadata: {},
    sessions,
    server: (name, oauth = {}, more = {}) => ({
      name,
      transport: 'http',
      base_url: upstream.url,
      oauth,
      ...more,
    }),
    async stop() {
      server.closeAllConnections();
      await new Promise((resolve) => server.close(resolve));
    },
  };
  return upstream;
}
