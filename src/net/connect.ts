import { once } from 'node:events';
import http, { type IncomingMessage } from 'node:http';
import net, { isIP, type Socket } from 'node:net';
import { unescape } from 'node:querystring';
import tls from 'node:tls';
import { hostOf, isSecure, portOf, ProxyError, proxyFor } from './proxy.js';

const CONNECT_MS_MAX = 30_000;
const TCP_KEEP_ALIVE_MS = 30_000;

/** The `Authorization` value for the user and password in a URL. */
export const basicCredentials = ({ username, password }: URL): string | undefined =>
  username || password
    ? `Basic ${Buffer.from(unescape(`${username}:${password}`)).toString('base64')}`
    : undefined;

export function proxyHeaders(proxy: URL): Record<string, string> {
  const credentials = basicCredentials(proxy);
  return credentials ? { 'proxy-authorization': credentials } : {};
}

async function ready(socket: Socket, event: string, signal: AbortSignal): Promise<Socket> {
  // Its next owner listens for errors only a moment later.
  socket.on('error', () => undefined);
  try {
    await once(socket, event, { signal });
    return socket;
  } catch (error) {
    socket.destroy();
    throw signal.aborted
      ? Object.assign(new Error('No connection was made in time.'), { code: 'ETIMEDOUT' })
      : error;
  }
}

function secured(socket: Socket, url: URL, signal: AbortSignal): Promise<Socket> | Socket {
  if (!isSecure(url)) return socket;
  const host = hostOf(url);
  return ready(
    tls.connect({ socket, host, servername: isIP(host) ? undefined : host }),
    'secureConnect',
    signal,
  );
}

async function connectDirectly(url: URL, signal: AbortSignal): Promise<Socket> {
  const socket = net.connect({
    host: hostOf(url),
    port: portOf(url),
    noDelay: true,
    keepAlive: true,
    keepAliveInitialDelay: TCP_KEEP_ALIVE_MS,
  });
  return secured(await ready(socket, 'connect', signal), url, signal);
}

async function tunnel(proxy: URL, url: URL, signal: AbortSignal): Promise<Socket> {
  const path = `${url.hostname}:${portOf(url)}`;
  let socket: Socket | undefined;
  try {
    socket = await connectDirectly(proxy, signal);
    const headers = { host: path, connection: 'keep-alive', ...proxyHeaders(proxy) };
    const request = http.request({ method: 'CONNECT', path, headers, createConnection: () => socket });
    request.on('error', () => undefined).end();
    const [{ statusCode = 0 }] = (await once(request, 'connect', { signal })) as [IncomingMessage];
    if (statusCode >= 200 && statusCode < 300) return socket;
    throw new ProxyError(`the proxy answered HTTP ${statusCode}`, statusCode);
  } catch (error) {
    socket?.destroy();
    if (error instanceof ProxyError) throw error;
    throw new ProxyError(`the proxy could not be reached (${(error as NodeJS.ErrnoException).code})`);
  }
}

async function inTime(abandoned: AbortSignal | undefined, connect: (signal: AbortSignal) => Promise<Socket>) {
  const attempt = new AbortController();
  const giveUp = () => attempt.abort();
  const timer = setTimeout(giveUp, CONNECT_MS_MAX);
  abandoned?.addEventListener('abort', giveUp);
  try {
    return await connect(attempt.signal);
  } finally {
    clearTimeout(timer);
    abandoned?.removeEventListener('abort', giveUp);
  }
}

/** A finished connection to the URL's host, TLS included: through a tunnel if the environment names a proxy. */
export async function connectTo(url: URL, abandoned?: AbortSignal): Promise<Socket> {
  const proxy = proxyFor(url);
  return inTime(abandoned, async (signal) =>
    proxy ? secured(await tunnel(proxy, url, signal), url, signal) : connectDirectly(url, signal),
  );
}

/**
 * Like `connectTo`, for HTTP requests. Many proxies open tunnels only to port 443, and expect a plain request to be
 * handed to them. Then the socket leads to `forwarder`.
 */
export async function connectForHttp(
  url: URL,
  abandoned?: AbortSignal,
): Promise<{ socket: Socket; forwarder?: URL }> {
  try {
    return { socket: await connectTo(url, abandoned) };
  } catch (error) {
    const refusesTunnels = error instanceof ProxyError && [400, 403, 405, 501].includes(error.status ?? 0);
    const forwarder = refusesTunnels && !isSecure(url) && proxyFor(url);
    if (!forwarder) throw error;
    return { socket: await inTime(abandoned, (signal) => connectDirectly(forwarder, signal)), forwarder };
  }
}
