// An HTTP MCP server in the test's own process, which behaves well until its `quirk` says otherwise. Its tool `write`
// has an effect and `read` has none. It removes no duplicates, and keeps each effect as the text that arrived.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { text } from 'node:stream/consumers';

export const toolNamed = (name, more = {}) => ({ name, inputSchema: { type: 'object' }, ...more });
export const TOOLS = [toolNamed('write'), toolNamed('read', { annotations: { readOnlyHint: true } })];

const event = (data, name = 'message') => `event: ${name}\ndata: ${data}\n\n`;

/**
 * `quirk` sees each request first, and returns something truthy if it has dealt with it. With `sse` the server speaks
 * HTTP+SSE, and with `tls` ({key, cert}) HTTPS.
 */
export function oddServer({
  quirk = (_exchange) => undefined as unknown,
  tools = TOOLS,
  sse = false,
  tls = undefined,
} = {}) {
  function resultOf({ method, params }, raw) {
    if (method === 'initialize')
      return {
        protocolVersion: sse ? '2024-11-05' : '2025-11-25',
        capabilities: { tools: {}, resources: {} },
      };
    if (method === 'tools/list') return { tools: self.tools };
    if (method === 'ping') return {};
    if (method !== 'tools/call') return undefined;
    if (params.name !== 'read') self.effects.push(raw);
    return { content: [{ type: 'text', text: 'Done' }] };
  }

  function exchangeOf(request, response, raw) {
    const message = raw ? JSON.parse(raw) : {};
    const { pathname, searchParams } = new URL(request.url, 'http://server');
    const sessionId = sse ? searchParams.get('session') : request.headers['mcp-session-id'];
    const exchange = {
      ...{ request, response, raw, pathname, sessionId, server: self },
      ...{ id: message.id, method: message.method, params: message.params },
      isWrite: message.method === 'tools/call' && message.params.name === 'write',
      isForgotten: Boolean(sessionId) && !self.sessions.has(sessionId),
      /** Has the effect, and gives the answer without sending it. */
      run() {
        if (message.method === 'initialize' && !sse) response.setHeader('mcp-session-id', open());
        const result = resultOf(message, raw);
        const outcome = result ? { result } : { error: { code: -32601, message: 'Method not found' } };
        return { jsonrpc: '2.0', id: message.id, ...outcome };
      },
      send: (status, body?, headers = {}) =>
        response
          .writeHead(status, { 'content-type': 'application/json', ...headers })
          .end(typeof body === 'string' || Buffer.isBuffer(body) ? body : JSON.stringify(body)),
      answer: (result) => exchange.send(200, { jsonrpc: '2.0', id: message.id, result }),
      fail: (status, id, code, words, data?) =>
        exchange.send(status, { jsonrpc: '2.0', id, error: { code, message: words, data } }),
      stream: () => self.sessions.get(sessionId),
      push: (answer) => exchange.stream().write(event(JSON.stringify(answer))),
    };
    return exchange;
  }

  function open(stream?, id: string = randomUUID()) {
    self.sessions.set(id, stream);
    return id;
  }

  async function handle(request, response) {
    const exchange = exchangeOf(request, response, await text(request));
    self.seen.push(exchange);
    if (await self.quirk(exchange)) return;
    if (exchange.isForgotten) return exchange.send(404);
    if (request.method === 'GET') {
      response.writeHead(200, { 'content-type': 'text/event-stream' }).flushHeaders();
      if (sse) response.write(event(`messages?session=${open(response)}`, 'endpoint'));
      else open(response, exchange.sessionId);
    } else if (exchange.id === undefined || !exchange.method) exchange.send(202);
    else if (!sse) exchange.send(200, exchange.run());
    else {
      exchange.send(202, 'Accepted');
      exchange.push(exchange.run());
    }
  }

  const listener = tls ? createTlsServer(tls, handle) : createServer(handle);
  const self = {
    quirk,
    tools,
    port: 0,
    url: '',
    effects: [] as string[],
    seen: [],
    sessions: new Map(),
    count: (method) => self.seen.filter((each) => each.method === method).length,
    writes: () => self.seen.filter((each) => each.isWrite).length,
    /** As a restart behind a load balancer does: the client's open stream shows nothing of it. */
    forget: () => self.sessions.clear(),
    config: (name, more = {}) => ({ name, transport: sse ? 'sse' : 'http', base_url: self.url, ...more }),
    async start() {
      await once(listener.listen(0, '127.0.0.1'), 'listening');
      self.port = listener.address().port;
      self.url = `${tls ? 'https' : 'http'}://127.0.0.1:${self.port}/mcp`;
      return self;
    },
    stop() {
      listener.close();
      listener.closeAllConnections();
    },
  };
  return self;
}
