import { setMaxListeners } from 'node:events';
import http, { type ClientRequest, type OutgoingHttpHeaders } from 'node:http';
import type { Duplex } from 'node:stream';
import { connectForHttp, proxyHeaders } from './connect.js';
import { isSecure } from './proxy.js';

const KEEP_ALIVE_MS = 4000;

/** Makes requests to one origin on node:http, which follows no redirect and repeats no request. */
export class Origin {
  private readonly agent: http.Agent;
  private readonly closed = new AbortController();
  private readonly forwarders = new WeakMap<Duplex, URL>();

  constructor(origin: URL, { keepAlive = false } = {}) {
    setMaxListeners(0, this.closed.signal);
    this.agent = Object.assign(new http.Agent(keepAlive ? { keepAlive, timeout: KEEP_ALIVE_MS } : {}), {
      protocol: origin.protocol,
      defaultPort: isSecure(origin) ? 443 : 80,
    });
    this.agent.createConnection = (_options, done) => {
      connectForHttp(origin, this.closed.signal).then(
        ({ socket, forwarder }) => {
          if (forwarder) this.forwarders.set(socket, forwarder);
          done?.(null, socket);
        },
        (error: Error) => done?.(error, undefined as never),
      );
      return undefined;
    };
  }

  /** Nothing is written until the connection is whole, tunnel and TLS included, and `mayLeave` has agreed. */
  request(
    url: URL,
    options: { method: string; headers: OutgoingHttpHeaders; body?: string | Buffer; signal?: AbortSignal },
    mayLeave = () => true,
  ): ClientRequest {
    const { body, ...rest } = options;
    const request = http.request(url, { ...rest, agent: this.agent });
    return request.once('socket', (socket) => {
      const forwarder = this.forwarders.get(socket);
      if (forwarder) {
        request.path = url.origin + request.path;
        for (const [name, value] of Object.entries(proxyHeaders(forwarder))) request.setHeader(name, value);
      }
      if (mayLeave()) request.end(body);
    });
  }

  close(): void {
    this.closed.abort();
    this.agent.destroy();
  }
}
