// A server names the addresses that discovery visits, so it could aim the gateway at its own network.
import { lookup } from 'node:dns/promises';
import { BlockList, isIP } from 'node:net';
import { shorten, visibleLine } from '../../core/text.js';
import { hostOf, isSecure, proxyFor } from '../../net/proxy.js';

type Zone = 'public' | 'private' | 'loopback' | 'reserved';

/** The addresses that the config gives, and that are therefore trusted. */
export interface Trusted {
  base_url: string;
  oauth: { issuer?: string };
}

function listOf(ranges: string): BlockList {
  const list = new BlockList();
  for (const [address = '', bits] of ranges.split(' ').map((range) => range.split('/')))
    list.addSubnet(address, Number(bits), isIP(address) === 6 ? 'ipv6' : 'ipv4');
  return list;
}

// The first fit counts. Clouds keep their metadata services at link-local addresses, and at the three single ones.
const ZONES: [Zone, BlockList][] = [
  ['loopback', listOf('127.0.0.0/8 ::1/128')],
  ['reserved', listOf('0.0.0.0/8 169.254.0.0/16 192.0.0.0/24 224.0.0.0/3 ::/96 fe80::/10 ff00::/8')],
  ['reserved', listOf('100.100.100.200/32 168.63.129.16/32 fd00:ec2::254/128')],
  ['private', listOf('10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 100.64.0.0/10 198.18.0.0/15 fc00::/7')],
  // These carry an IPv4 address inside them, which may be any of the above.
  ['private', listOf('fec0::/10 64:ff9b::/32 2002::/16 2001::/32')],
];

function zoneOf(host: string): Zone {
  if (/(^|\.)localhost\.?$/.test(host)) return 'loopback';
  if (!isIP(host)) return 'public';
  return ZONES.find(([, list]) => list.check(host, isIP(host) === 6 ? 'ipv6' : 'ipv4'))?.[0] ?? 'public';
}

/** A name that has no address here may have one at the proxy. Without a proxy, it is an error. */
const resolve = (url: URL): Promise<string[]> =>
  lookup(hostOf(url), { all: true }).then(
    (found) => found.map(({ address }) => address),
    (error: unknown) => {
      if (proxyFor(url)) return [];
      throw error;
    },
  );

export const shownAddress = (address: string): string => shorten(visibleLine(address), 200);

/**
 * Why the gateway must not call this address or send a browser to it, if so. A name that is pointed elsewhere after
 * this check leads to a host that has no certificate for it, and is sent nothing.
 */
export async function whyUnsafe(
  url: URL,
  { base_url, oauth: { issuer } }: Trusted,
  addressesOf = resolve,
): Promise<string | undefined> {
  if (!/^https?:$/.test(url.protocol)) return 'is not an https:// address';
  if (url.username || url.password) return 'holds a user name or a password';
  const trusted = [base_url, issuer].flatMap((address) => (address ? new URL(address) : []));
  if (trusted.some(({ origin }) => origin === url.origin)) return undefined;
  const host = hostOf(url);
  const trustedZones = trusted.map((each) => zoneOf(hostOf(each)));
  if (!isSecure(url) && zoneOf(host) !== 'loopback') return 'is not an https:// address';
  const isName = !isIP(host) && zoneOf(host) === 'public';
  const zones = (isName ? await addressesOf(url) : [host]).map(zoneOf);
  if (zones.includes('reserved')) return 'is a link-local or reserved address';
  return zones.every((zone) => zone === 'public' || trustedZones.includes(zone))
    ? undefined
    : 'is a private address; if that is your provider, set `oauth.issuer` to it';
}
