import { randomBytes, randomUUID } from 'node:crypto';
import type { Logger } from 'pino';
import { holderOf, type OAuthServer, oauthServer } from '../../config/oauth.js';
import type { Config } from '../../config/schema.js';
import { type AccountView, type Holder, SIGN_IN_MS } from '../../core/accounts.js';
import { isoTime } from '../../core/duration.js';
import { sha256 } from '../../core/hash.js';
import { ok, refuse, type Result } from '../../core/result.js';
import type { Secrets } from '../../ledger/secrets/secrets.js';
import { errorCode, OAuthProblem } from './outside.js';
import type { Authorization } from './provider.js';
import { accountName, keptIn, loadProvider, settingsOf } from './stored.js';
import { createTokenSource, usable } from './tokens.js';

/** Someone who has proved that they may connect this account. */
export interface SignIn {
  server: string;
  holder: Holder;
  by: string;
}

/** A browser's way to the provider. `browser` must be given to that browser alone, and come back with it. */
export interface Departure {
  url: string;
  state: string;
  browser: string;
}

/** What the provider sends the browser back with. */
export interface Callback {
  state: string;
  code?: string;
  iss?: string;
  error?: string;
}

interface Flow extends SignIn {
  authorization: Authorization;
  settings: string;
}

const STALE = refuse('not_found', 'This sign-in link was used already, or has expired. Ask for a new one.');
const ELSEWHERE = refuse(
  'forbidden',
  'This sign-in was begun in another browser, was finished already, or has expired.',
);

const newSecret = () => randomBytes(32).toString('base64url');

async function explained<T>(server: string, work: () => Promise<T>): Promise<Result<T>> {
  try {
    return ok(await work());
  } catch (error) {
    if (!(error instanceof OAuthProblem)) throw error;
    return refuse('unavailable', `Cannot sign in to ${server}: ${error.message}.`);
  }
}

export type Accounts = ReturnType<typeof createAccounts>;

/** Connects and disconnects accounts at upstreams. Who may do so is for the caller to decide. */
export function createAccounts(parts: { secrets: Secrets; config: () => Config; logger: Logger }) {
  const { secrets, config, logger } = parts;
  const kept = keptIn(secrets);
  const { accounts, wanted } = kept;
  const tickets = secrets.of<Departure>('ticket');
  const flows = secrets.of<Flow>('flow');
  // Found only with both halves, so a stranger who has the state can neither finish the sign-in nor spoil it.
  const flowName = (state: string, browser: string) => sha256(JSON.stringify([state, browser]));

  const begin = (server: OAuthServer, holder: Holder, by: string): Promise<Result<Departure>> =>
    explained(server.name, async () => {
      const { discover, authorize } = await loadProvider();
      const { provider, scopes: suggested } = await discover(server);
      await kept.assertIssuer(server, provider.issuer);
      const more = (await wanted.get(accountName(server.name, holder)))?.value ?? [];
      const scopes = [...new Set([...(server.oauth.scopes ?? suggested), ...more])];
      const [state, browser] = [newSecret(), newSecret()];
      const { url, authorization } = await authorize(config(), server, { provider, scopes }, state);
      const flow = { server: server.name, holder, by, authorization, settings: settingsOf(server) };
      await flows.put(flowName(state, browser), flow, SIGN_IN_MS);
      return { url, state, browser };
    });

  async function finish({ state, code, iss, error }: Callback, browser = ''): Promise<Result<SignIn>> {
    const flow = (await flows.take(flowName(state, browser)))?.value;
    if (!flow) return ELSEWHERE;
    const { holder, by, authorization, settings } = flow;
    const server = oauthServer(config(), flow.server);
    if (!server || settingsOf(server) !== settings) return STALE;
    if (code === undefined)
      return refuse('forbidden', `The provider ended the sign-in (${errorCode(error)}).`);
    return explained(server.name, async () => {
      const tokens = await (await loadProvider()).exchange(server, authorization, code, iss);
      const { provider, client, scopes } = authorization;
      await kept.noteIssuer(server, provider.issuer);
      await accounts.put(accountName(server.name, holder), {
        id: randomUUID(),
        settings,
        connectedAt: Date.now(),
        connectedBy: by,
        grant: { provider, client, scopes, tokens },
      });
      logger.info({ server: server.name, holder, by }, 'connected an account');
      return { server: server.name, holder, by };
    });
  }

  /** Undefined if there was no such account. `revoked` says whether the provider confirmed the end of its tokens. */
  async function disconnect({ server: name, holder, by }: SignIn): Promise<{ revoked: boolean } | undefined> {
    const stored = await accounts.take(accountName(name, holder));
    await wanted.take(accountName(name, holder));
    if (!stored) return undefined;
    logger.info({ server: name, holder, by }, 'disconnected an account');
    const server = oauthServer(config(), name);
    const grant = stored.value?.grant;
    if (!server || !grant || stored.value?.settings !== settingsOf(server)) return { revoked: false };
    return { revoked: await (await loadProvider()).revoke(server, grant, grant.tokens).catch(() => false) };
  }

  /** Every stored account that a person connected. */
  async function list(): Promise<AccountView[]> {
    const wishes = new Map((await wanted.all()).map(({ name, value }) => [name, value ?? []]));
    return (await accounts.all()).flatMap((stored): AccountView[] => {
      const [name, type, holderName] = JSON.parse(stored.name) as [string, Holder['type'], string];
      const server = oauthServer(config(), name);
      if (server?.oauth.grant === 'client_credentials' && type === 'gateway') return [];
      const inUse =
        server && holderOf(server, { agent: '', user: type === 'user' ? '' : undefined }).type === type;
      const found = inUse ? usable(server, stored) : 'the config no longer uses this account';
      const { grant, connectedAt, connectedBy = null } = stored.value ?? {};
      const lacking = wishes.get(stored.name)?.filter((scope) => !grant?.scopes.includes(scope)) ?? [];
      const wish = lacking.length > 0 ? `it asks for more scopes: ${lacking.join(' ')}` : null;
      const problem = typeof found === 'string' ? found : wish;
      return [
        {
          server: name,
          holder: { type, name: holderName } as Holder,
          state: problem === null ? 'connected' : 'needs_sign_in',
          problem,
          scopes: grant?.tokens.granted ?? grant?.scopes ?? [],
          connected_at: connectedAt === undefined ? null : isoTime(connectedAt),
          connected_by: connectedBy,
        },
      ];
    });
  }

  return {
    ...createTokenSource(kept, logger),
    begin,
    finish,
    disconnect,
    list,
    /** For a sign-in that was begun outside the browser: the secret with which one browser takes it over. */
    async ticketFor(departure: Departure): Promise<string> {
      const ticket = newSecret();
      await tickets.put(sha256(ticket), departure, SIGN_IN_MS);
      return ticket;
    },
    async spendTicket(this: void, ticket: string): Promise<Result<Departure>> {
      const departure = (await tickets.take(sha256(ticket)))?.value;
      return departure ? ok(departure) : STALE;
    },
  };
}
