import { existsSync } from 'node:fs';
import { messageOf } from '../core/result.js';
import { checkIdentity } from './check-identity.js';
import { parseListen } from './listen.js';
import { checkOAuth } from './oauth.js';
import { builtInPackNames } from './packs.js';
import { isPackFile, isUrl } from './paths.js';
import { type Path, pathText, type Problem, suggest } from './problem.js';
import type { Settings } from './schema.js';

type Entry = [value: string | undefined, path: Path];

const column = <Row>(section: string, rows: Row[] | undefined, key: keyof Row & string): Entry[] =>
  (rows ?? []).map((row, at) => [row[key] as string | undefined, [section, at, key]]);

function* repeats(entries: Entry[], advice: string): Generator<Problem> {
  const first = new Map<string, Path>();
  for (const [value, path] of entries) {
    if (value === undefined) continue;
    const earlier = first.get(value);
    if (earlier) yield { path, message: `duplicate of ${pathText(earlier)}; ${advice}` };
    else first.set(value, path);
  }
}

function* checkHeaders(headers: Record<string, string> | undefined, path: Path): Generator<Problem> {
  for (const [name, value] of Object.entries(headers ?? {})) {
    if (!/^[\w!#$%&'*+.^`|~-]+$/.test(name))
      yield { path, message: 'holds a name that no HTTP header can have' };
    else if (/[^\t\x20-\x7e\x80-\xff]/.test(value)) {
      yield {
        path: [...path, name],
        message: 'holds a line break or another character that HTTP cannot carry',
      };
    }
  }
}

function* checkServers({ servers }: Settings): Generator<Problem> {
  yield* repeats(column('servers', servers, 'name'), 'each server needs its own name');
  const packs = [...builtInPackNames(), 'none'];
  for (const [at, server] of servers.entries()) {
    if ('headers' in server) yield* checkHeaders(server.headers, ['servers', at, 'headers']);
    const { pack } = server;
    if (pack === undefined || packs.includes(pack) || (isPackFile(pack) && existsSync(pack))) continue;
    const message = isPackFile(pack)
      ? `there is no file ${pack}`
      : `unknown pack "${pack}"${suggest(pack, packs)}`;
    yield { path: ['servers', at, 'pack'], message };
  }
}

function* checkIdentities({ agents, approvers }: Settings): Generator<Problem> {
  const tokens = [...column('agents', agents, 'token'), ...column('approvers', approvers, 'token')];
  yield* repeats(column('agents', agents, 'name'), 'each agent needs its own name');
  yield* repeats(column('approvers', approvers, 'name'), 'each approver needs their own name');
  yield* repeats(column('approvers', approvers, 'slack'), 'a Slack user can be only one approver');
  yield* repeats(tokens, 'a token must name one identity');
  for (const [token, path] of tokens) {
    if (token !== undefined && /[^\x21-\x7e]/.test(token)) {
      yield { path, message: 'a token is printable ASCII, with no space or line break' };
    }
  }
  for (const [at, { token, slack }] of (approvers ?? []).entries()) {
    if (token !== undefined || slack !== undefined) continue;
    yield {
      path: ['approvers', at],
      message: 'has no token and no slack id, so cannot vote',
      level: 'warning',
    };
  }
}

function* checkAgentServers({ agents = [], servers }: Settings): Generator<Problem> {
  const names = servers.map(({ name }) => name);
  for (const [at, agent] of agents.entries()) {
    for (const [name, own] of Object.entries(agent.servers)) {
      const path = ['agents', at, 'servers', name];
      const server = servers.find((each) => each.name === name);
      yield* checkHeaders(own.headers, [...path, 'headers']);
      if (!server) {
        if (names.length) yield { path, message: `unknown server "${name}"${suggest(name, names)}` };
        continue;
      }
      if (server.transport === 'client') {
        yield { path, message: 'the caller runs the tools of this server, so it takes no credentials' };
        continue;
      }
      const [takes, other] =
        server.transport !== 'stdio' ? (['headers', 'env'] as const) : (['env', 'headers'] as const);
      if (own[other])
        yield { path: [...path, other], message: `this ${server.transport} server takes ${takes}` };
      if (server.connection === 'shared') {
        yield {
          path,
          message: "the server's connection is shared, so it cannot carry one agent's credentials",
        };
      }
    }
  }
}

function* checkPlaces({ listen, ledger, checkpoints, temporal, slack }: Settings): Generator<Problem> {
  try {
    parseListen(listen);
  } catch (error) {
    yield { path: ['listen'], message: messageOf(error) };
  }
  if (ledger !== undefined && isUrl(ledger) && !/^postgres(ql)?:/.test(ledger)) {
    yield { path: ['ledger'], message: 'expected a postgres:// URL or the path of a SQLite file' };
  }
  if (checkpoints && isUrl(checkpoints.to) && !/^https?:/.test(checkpoints.to)) {
    yield { path: ['checkpoints', 'to'], message: 'expected a folder or an http(s) URL' };
  }
  if (
    typeof temporal.tls === 'object' &&
    (temporal.tls.cert === undefined) !== (temporal.tls.key === undefined)
  ) {
    yield { path: ['temporal', 'tls'], message: 'cert and key go together' };
  }
  if (slack && !slack.app_token && !slack.signing_secret) {
    const message = 'has no app_token and no signing_secret, so clicks on its cards cannot arrive';
    yield { path: ['slack'], message, level: 'warning' };
  }
}

/** What a schema cannot say about servers, people and places. */
export const checkSettings = (settings: Settings): Problem[] => [
  ...checkPlaces(settings),
  ...checkServers(settings),
  ...checkIdentities(settings),
  ...checkIdentity(settings),
  ...checkAgentServers(settings),
  ...checkOAuth(settings),
  ...repeats(column('policies', settings.policies, 'id'), 'each policy needs its own id'),
  ...repeats(column('webhooks', settings.webhooks, 'url'), 'each webhook needs its own URL'),
  ...repeats(column('budgets', settings.budgets, 'id'), 'each budget needs its own id'),
];
