import { BlockList, isIP } from 'node:net';

type Variables = Record<string, string | undefined>;

const LOOPBACK = ['localhost', '127.0.0.0/8', '::1', '0.0.0.0'];

/** A failure that lies with the proxy. Its message holds no address and no credentials. */
export class ProxyError extends Error {
  constructor(
    message: string,
    /** What the proxy answered, if it did. */
    readonly status?: number,
  ) {
    super(message);
  }
}

export const hostOf = (url: URL): string => url.hostname.replace(/^\[|\]$/g, '');
export const portOf = (url: URL): number => Number(url.port || (isSecure(url) ? 443 : 80));
export const isSecure = ({ protocol }: URL): boolean => protocol === 'https:';

const familyOf = (address: string) => (isIP(address) === 6 ? 'ipv6' : 'ipv4');

function inRange(host: string, range: string): boolean {
  const [address = '', bits] = range.split('/');
  const bitsMax = isIP(address) === 6 ? 128 : 32;
  const prefix = bits ? Number(bits) : bitsMax;
  if (!isIP(address) || !Number.isInteger(prefix) || prefix < 0 || prefix > bitsMax) return false;
  const list = new BlockList();
  list.addSubnet(address, prefix, familyOf(address));
  return list.check(host, familyOf(host));
}

/** An entry of `NO_PROXY`: `*`, a domain with all below it, an address or a range, with a port or without. */
function covers(entry: string, url: URL): boolean {
  const [, name = entry, port] = /^\[(.+)\](?::(\d+))?$/.exec(entry) ?? /^([^:]+):(\d+)$/.exec(entry) ?? [];
  if (port && Number(port) !== portOf(url)) return false;
  if (name === '*') return true;
  const host = hostOf(url).replace(/\.$/, '');
  return isIP(host) ? inRange(host, name) : `.${host}`.endsWith(`.${name.replace(/^\*?\.|\.$/g, '')}`);
}

/** The proxy that the environment names for this address. This machine itself is never reached through one. */
export function proxyFor(url: URL, variables: Variables = process.env): URL | undefined {
  const read = (name: string) => (variables[name.toLowerCase()] || variables[name] || '').trim();
  const name = isSecure(url) ? 'HTTPS_PROXY' : 'HTTP_PROXY';
  const value = read(name);
  const direct = [
    ...LOOPBACK,
    ...read('NO_PROXY')
      .toLowerCase()
      .split(/[\s,]+/)
      .filter(Boolean),
  ];
  if (!value || direct.some((entry) => covers(entry, url))) return undefined;
  const proxy = URL.parse(value.includes('://') ? value : `http://${value}`);
  if (proxy && /^https?:$/.test(proxy.protocol)) return proxy;
  throw new ProxyError(`${name} is not an http:// or https:// address`);
}
