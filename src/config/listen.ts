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
