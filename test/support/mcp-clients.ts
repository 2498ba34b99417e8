import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import type { Gateway } from './gateway.js';

export const STATELESS = { versionNegotiation: { mode: { pin: '2026-07-28' } } };
export const GENERATIONS = ['sessions', 'stateless'];
export const AGENTS = ['ci-bot', 'other-bot'].map((name) => ({
  name,
  token: `${name}-token-0123456789abcdef`,
}));

export const textOf = (result): string => result.content.map((block) => block.text).join('\n');
export const jsonOf = (result) => JSON.parse(textOf(result));
export const requestOf = (result) => result._meta['countersign/request'];
export const call = (client, name, args = {}, more = {}) =>
  client.callTool({ name, arguments: args, ...more });

/**
 * A real client: the 1.x SDK for `sessions`, and the v2 SDK pinned to 2026-07-28 for `stateless`. `answer` takes
 * every question, and `heard` collects the notifications that the SDK has no use for itself.
 */
export async function connect(gateway: Gateway, generation: string, server?: string, options: any = {}) {
  const { answer, agent, token = gateway.agentToken(agent) } = options;
  const capabilities = options.capabilities ?? (answer ? { elicitation: {}, sampling: {} } : {});
  const heard: any[] = [];
  const prepare = (client) => {
    client.fallbackNotificationHandler = async (notice) => void heard.push(notice);
    if (generation === 'sessions') client.fallbackRequestHandler = answer;
    else if (answer)
      for (const method of ['elicitation/create', 'sampling/createMessage'])
        client.setRequestHandler(method, answer);
  };
  if (generation === 'sessions') {
    return Object.assign(await gateway.mcp(server, { token, capabilities, prepare }), { heard });
  }
  const client = new Client({ name: 'countersign-test', version: '2.0.0' }, { capabilities, ...STATELESS });
  prepare(client);
  const requestInit = { headers: token ? { authorization: `Bearer ${token}` } : {} };
  await client.connect(
    new StreamableHTTPClientTransport(new URL(endpoint(gateway, server)), { requestInit }),
  );
  return Object.assign(client, { heard });
}

const endpoint = (gateway: Gateway, server?: string) => `${gateway.url}/mcp${server ? `/${server}` : ''}`;

/** MCP by hand, for what an SDK would hide or never send. */
export function wire(gateway: Gateway, server?: string, { token = gateway.agentToken(), session = '' } = {}) {
  const open = (method: string, body?: unknown, headers = {}, signal?: AbortSignal) =>
    fetch(endpoint(gateway, server), {
      method,
      signal,
      headers: {
        accept: 'application/json, text/event-stream',
        'content-type': 'application/json',
        ...(token && { authorization: `Bearer ${token}` }),
        ...(peer.session && { 'mcp-session-id': peer.session }),
        ...headers,
      },
      body: typeof body === 'string' ? body : JSON.stringify(body),
    });

  /** Gives the status, the raw text and the last message, whether that came as JSON or in an event stream. */
  async function post(body: unknown, headers = {}) {
    const response = await open('POST', body, headers);
    peer.session = response.headers.get('mcp-session-id') ?? peer.session;
    const text = await response.text();
    const last = [...text.matchAll(/^data: (.*)$/gm)].at(-1)?.[1] ?? text;
    const message = last ? JSON.parse(last) : undefined;
    return { status: response.status, text, message, result: message?.result, error: message?.error };
  }

  const request = (method: string, params = {}, headers = {}) =>
    post({ jsonrpc: '2.0', id: 1, method, params }, headers);
  const peer = {
    session,
    open,
    post,
    request,
    call: (name: string, args = {}) => request('tools/call', { name, arguments: args }),
    async initialize(capabilities = {}) {
      await request('initialize', {
        protocolVersion: '2025-11-25',
        capabilities,
        clientInfo: { name: 'wire', version: '1' },
      });
      return peer;
    },
    statelessCall(params: any, capabilities = {}, headers = {}) {
      const _meta = {
        'io.modelcontextprotocol/protocolVersion': '2026-07-28',
        'io.modelcontextprotocol/clientCapabilities': capabilities,
      };
      const named = {
        'mcp-protocol-version': '2026-07-28',
        'mcp-method': 'tools/call',
        'mcp-name': params.name,
      };
      return request('tools/call', { ...params, _meta }, { ...named, ...headers });
    },
  };
  return peer;
}
