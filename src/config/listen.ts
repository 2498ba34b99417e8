import { Fault } from '../core/result.js';

const LISTEN = /^(?:(?:\[(?<ipv6>[\da-fA-F:.]+)\]|(?<host>[\w.-]*)):)?(?<port>\d{1,5})$/;

/** Reads `host:port`, `[::1]:port`, or a port alone, which means loopback. */
export function parseListen(text: string): { host: string; port: number } {
  const { ipv6, host, port } = LISTEN.exec(text.trim())?.groups ?? {};
  if (port === undefined || Number(port) > 65_535) {
    throw new Fault(
      'config',
      'expected an address such as 127.0.0.1:8788 or [::1]:8788, with a port to 65535',
    );
  }
  return { host: ipv6 ?? (host === undefined || host === '' ? '127.0.0.1' : host), port: Number(port) };
}

export const formatListen = ({ host, port }: { host: string; port: number }): string =>
  `${host.includes(':') ? `[${host}]` : host}:${port}`;

/** Where a program on this machine reaches the gateway. */
export const localUrl = ({ listen }: { listen: string }): string => {
  const { host, port } = parseListen(listen);
  const reachable = host === '0.0.0.0' || host === '::' ? '127.0.0.1' : host;
  return `http://${formatListen({ host: reachable, port })}`;
};

/** What links to the gateway begin with. */
export const baseUrl = (config: { listen: string; public_url?: string }): string =>
  config.public_url?.replace(/\/+$/, '') ?? localUrl(config);
