import type { ClientRequest, IncomingMessage } from 'node:http';
import { CookieJar } from 'tough-cookie';
import { Origin } from '../../net/origin.js';
import type { HttpServer } from '../target.js';
import type { WireReply } from '../wire.js';

const COOKIE_CHARS_MAX = 8192;

export type Headers = Record<string, string>;

/** A token that changes while the connection lasts. */
export interface Bearer {
  readonly authorization: string | undefined;
  /** Gives the reply for a request that met HTTP 401 or 403. */
  refused(status: number, challenge: string | undefined): WireReply;
}

interface HttpRequest {
  method: 'GET' | 'POST' | 'DELETE';
  headers?: Headers;
  body?: string;
  /** It may take a socket that has been used, on which "closed before" and "closed after" look the same. */
  pooled?: boolean;
  /** Asked just before the first byte. */
  mayLeave?: () => boolean;
}

/** Where one connection's requests go, and what each of them carries: credentials, session and cookies. */
export class Endpoint {
  url: URL;
  /** The headers that the handshake has agreed on. */
  session: Headers = {};
  private readonly cookies = new CookieJar(undefined, { looseMode: true, rejectPublicSuffixes: false });
  private readonly pool: Origin;
  private readonly fresh: Origin;

  constructor(
    private readonly server: HttpServer,
    readonly bearer?: Bearer,
  ) {
    this.url = new URL(server.base_url);
    this.pool = new Origin(this.url, { keepAlive: true });
    this.fresh = new Origin(this.url);
  }

  get hasSession(): boolean {
    return 'mcp-session-id' in this.session;
  }

  request({ method, headers: extra, body, pooled, mayLeave }: HttpRequest): ClientRequest {
    const { url } = this;
    const cookie = [this.server.headers.cookie, this.cookies.getCookieStringSync(url.href)]
      .filter(Boolean)
      .join('; ');
    const authorization = this.bearer?.authorization;
    const headers = {
      'user-agent': 'countersign',
      ...this.server.headers,
      accept: 'application/json, text/event-stream',
      'accept-encoding': 'identity',
      ...(method === 'POST' && { 'content-type': 'application/json' }),
      ...(cookie && { cookie }),
      ...(authorization && { authorization }),
      ...this.session,
      ...extra,
    };
    return (pooled ? this.pool : this.fresh)
      .request(url, { method, headers, body }, mayLeave)
      .on('response', (response) => this.keepCookies(response, url));
  }

  /** False for an address on another origin, which must never be given the credentials. */
  moveTo(address: string | undefined): boolean {
    const next = address === undefined ? null : URL.parse(address, this.url.href);
    if (next?.origin !== this.url.origin) return false;
    this.url = Object.assign(next, { username: this.url.username, password: this.url.password });
    return true;
  }

  close(): void {
    this.pool.close();
    this.fresh.close();
  }

  private keepCookies({ headers }: IncomingMessage, { href }: URL): void {
    const given = headers['set-cookie'];
    if (!given) return;
    if (this.cookies.getCookieStringSync(href).length > COOKIE_CHARS_MAX) this.cookies.removeAllCookiesSync();
    for (const cookie of given) this.cookies.setCookieSync(cookie, href, { ignoreError: true });
  }
}
