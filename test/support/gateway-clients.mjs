const bearer = (token) => (token ? { authorization: `Bearer ${token}` } : {});

/** REST as one caller. Each call gives `{status, headers, text, body}`; a string body is sent as it is. */
export function restClient(baseUrl, token) {
  async function send(method, path, body, headers = {}) {
    const response = await fetch(baseUrl() + path, {
      method,
      headers: {
        ...bearer(token),
        ...(body !== undefined && { 'content-type': 'application/json' }),
        ...headers,
      },
      body: typeof body === 'string' ? body : JSON.stringify(body),
    });
    const text = await response.text();
    const isJson = text !== '' && /[/+]json\b/.test(response.headers.get('content-type') ?? '');
    return {
      status: response.status,
      headers: response.headers,
      text,
      body: isJson ? JSON.parse(text) : text,
    };
  }
  const post = (path, body = {}, headers) => send('POST', path, body, headers);
  return {
    send,
    post,
    get: (path, headers) => send('GET', path, undefined, headers),
    delete: (path, headers) => send('DELETE', path, undefined, headers),
    /** `more` may hold `wait` (seconds) and `idempotency_key`. */
    submit: (server, tool, args = {}, more = {}) => post('/v1/actions', { server, tool, args, ...more }),
    approve: (id, body) => post(`/v1/actions/${id}/approve`, body),
    reject: (id, body) => post(`/v1/actions/${id}/reject`, body),
  };
}

// The SDK gives every request one signal, on which fetch piles up listeners until a long run drowns in warnings.
const fetchWithOwnSignal = (url, init) =>
  fetch(url, { ...init, signal: init?.signal && AbortSignal.any([init.signal]) });

/** `prepare` may set request handlers before the handshake. */
export async function mcpClient(url, { token, capabilities = {}, prepare } = {}) {
  // Loaded here, since most test files never speak MCP.
  const { Client } = await import('@modelcontextprotocol/sdk/client/index.js');
  const { StreamableHTTPClientTransport } =
    await import('@modelcontextprotocol/sdk/client/streamableHttp.js');
  const client = new Client({ name: 'countersign-test', version: '1.0.0' }, { capabilities });
  prepare?.(client);
  await client.connect(
    new StreamableHTTPClientTransport(new URL(url), {
      requestInit: { headers: bearer(token) },
      fetch: fetchWithOwnSignal,
    }),
  );
  return client;
}
