import { sha256 } from '../../core/hash.js';

// Model APIs take 64 characters, and a client may put `mcp__countersign__` in front.
const NAME_CHARS_MAX = 46;
const SEPARATOR = '__';
const PLAIN_SERVER = /^(?=.{1,30}$)[A-Za-z0-9-]+(?:_[A-Za-z0-9-]+)*$/;
const SHORTENED = /_[0-9a-f]{8}$/;

/** Never holds the separator, so that a joined name splits in one way only. */
const prefixOf = (server: string): string =>
  (PLAIN_SERVER.test(server)
    ? server
    : `${server.replace(/[^A-Za-z0-9]+/g, '-').slice(0, 12)}-${sha256(server).slice(0, 6)}`) + SEPARATOR;

export const promptName = (server: string, prompt: string): string => prefixOf(server) + prompt;

/** Depends on these two names alone, so no other server or tool can change it. */
export function toolName(server: string, tool: string): string {
  const prefix = prefixOf(server);
  const room = NAME_CHARS_MAX - prefix.length;
  if (tool.length <= room && /^[\w-]+$/.test(tool)) return prefix + tool;
  return `${prefix}${tool.replace(/[^\w-]/g, '_').slice(0, room - 9)}_${sha256(tool).slice(0, 8)}`;
}

export const mayBeShortened = (name: string): boolean => SHORTENED.test(name);

/** Also reads `<server>__<name>` with the server's name as the config spells it. */
export function splitName(servers: string[], joined: string): { server: string; name: string } | undefined {
  for (const spell of [prefixOf, (server: string) => server + SEPARATOR]) {
    const server = servers.find((candidate) => joined.startsWith(spell(candidate)));
    if (server !== undefined) return { server, name: joined.slice(spell(server).length) };
  }
  return undefined;
}

const ALIAS = /^countersign:\/\/resource\/([^/]+)\/(.+)$/;

/** For a resource whose URI an earlier server lists too. */
export const aliasUri = (server: string, uri: string): string =>
  `countersign://resource/${[server, uri].map((part) => Buffer.from(part).toString('base64url')).join('/')}`;

export function splitAlias(alias: string): { server: string; uri: string } | undefined {
  const [server, uri] = (ALIAS.exec(alias) ?? [])
    .slice(1)
    .map((part) => Buffer.from(part, 'base64url').toString());
  return server === undefined || uri === undefined ? undefined : { server, uri };
}
