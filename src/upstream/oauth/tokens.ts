import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import type { OAuthServer } from '../../config/oauth.js';
import type { Holder } from '../../core/accounts.js';
import { backOff } from '../../core/schedule.js';
import type { Stored } from '../../ledger/secrets/secrets.js';
import { OAuthProblem, PROVIDER_MS_MAX } from './outside.js';
import { type Account, accountName, type Kept, loadProvider, settingsOf } from './stored.js';

/** Longer than any renewal, which for client credentials is four exchanges. */
const LOCK_MS = { authorization_code: 2 * PROVIDER_MS_MAX, client_credentials: 5 * PROVIDER_MS_MAX };
const LOOK_MS_FIRST = 20;
const LOOK_MS_MAX = 500;
const SAVE_TRIES_MAX = 20;
const WANTED_MAX = 100;
/** Any other refusal, such as `invalid_client` for a mistyped secret, may pass, and so costs nobody their account. */
const GRANT_ENDED = 'invalid_grant';

export type Token = { access: string; account: string };
/** Why a person must sign in. */
export type Missing = { missing: string };

export interface Need {
  /** A token that the server would not take. */
  refused?: string;
  /** The call has a deadline, so a token that still works is not renewed. */
  isClaimed?: boolean;
}

/** The account, or why it cannot be used until someone signs in. */
export function usable(server: OAuthServer, stored: Stored<Account> | undefined): Account | string {
  if (!stored) return 'it needs a sign-in';
  const account = stored.value;
  if (!account) return 'its account was stored under another `secrets_key`, which all nodes must share';
  if (account.settings !== settingsOf(server)) return 'its settings have changed since the last sign-in';
  if (server.oauth.grant === 'client_credentials') return account;
  if (!account.grant) return 'its provider has ended the last sign-in';
  const { refresh, expiresAt = Infinity } = account.grant.tokens;
  return refresh === undefined && Date.now() >= expiresAt ? 'the last sign-in has expired' : account;
}

export type TokenSource = ReturnType<typeof createTokenSource>;

/** Gives access tokens, and renews them one at a time on all nodes: a refresh token used twice ends its grant. */
export function createTokenSource(kept: Kept, logger: Logger) {
  const { accounts, wanted } = kept;

  async function newGrant(server: OAuthServer, name: string, { grant }: Account): Promise<Account['grant']> {
    const provider = await loadProvider();
    if (server.oauth.grant === 'authorization_code') {
      if (!grant?.tokens.refresh) return undefined;
      const tokens = await provider.refresh(server, grant, grant.tokens.refresh);
      return { ...grant, tokens: { granted: grant.tokens.granted, ...tokens } };
    }
    const found = grant ?? (await provider.discover(server));
    await kept.assertIssuer(server, found.provider.issuer);
    const scopes = server.oauth.scopes ?? [...found.scopes, ...((await wanted.get(name))?.value ?? [])];
    const terms = { provider: found.provider, scopes: [...new Set(scopes)] };
    const tokens = await provider.clientCredentials(server, terms);
    if (!grant) await kept.noteIssuer(server, found.provider.issuer);
    return { ...terms, tokens };
  }

  async function renew(server: OAuthServer, stored: Stored<Account>, account: Account): Promise<void> {
    let next: Account;
    try {
      next = { ...account, grant: await newGrant(server, stored.name, account), problem: undefined };
    } catch (error) {
      const known =
        error instanceof OAuthProblem ? error : new OAuthProblem('its token could not be renewed');
      const ended =
        known.refusal === GRANT_ENDED || (known.refusal === 'invalid_client' && account.grant?.client);
      next = { ...account, grant: ended ? undefined : account.grant, problem: known.message };
      logger.warn({ server: server.name, account: stored.name }, `Cannot renew a token: ${known.message}.`);
    }
    // The new refresh token exists only in this process, and the old one is spent.
    for (let tries = 0; ; tries++) {
      try {
        return await accounts.replace(stored, next);
      } catch (error) {
        if (tries === SAVE_TRIES_MAX) throw error;
        await sleep(backOff(LOOK_MS_FIRST, tries, LOOK_MS_MAX));
      }
    }
  }

  async function load(server: OAuthServer, name: string): Promise<Stored<Account> | undefined> {
    const stored = await accounts.get(name);
    if (server.oauth.grant !== 'client_credentials' || typeof usable(server, stored) !== 'string')
      return stored;
    const settings = settingsOf(server);
    await accounts.put(name, { id: settings, settings, connectedAt: Date.now(), connectedBy: null });
    return accounts.get(name);
  }

  /** Throws an `OAuthProblem` when the provider fails. */
  async function tokenOf(
    server: OAuthServer,
    holder: Holder,
    { refused, isClaimed }: Need,
  ): Promise<Token | Missing> {
    const name = accountName(server.name, holder);
    let firstVersion: string | undefined;
    for (let looks = 0; ; looks++) {
      const stored = await load(server, name);
      const account = usable(server, stored);
      if (!stored || typeof account === 'string') return { missing: account as string };
      const { access, refresh, renewAt = Infinity, expiresAt = Infinity } = account.grant?.tokens ?? {};
      const token = access === undefined ? undefined : { access, account: account.id };
      const works = token && access !== refused && Date.now() < expiresAt;
      const renewable = refresh !== undefined || server.oauth.grant === 'client_credentials';
      if (works && (Date.now() < renewAt || !renewable || isClaimed)) return token;
      // Whoever made it, one renewal answers all who waited for it.
      if (stored.version !== (firstVersion ??= stored.version) && (token || account.problem)) {
        if (token && (works || !account.problem)) return token;
        throw new OAuthProblem(`no token could be got: ${account.problem}`);
      }
      if (await accounts.lock(stored, LOCK_MS[server.oauth.grant])) await renew(server, stored, account);
      else await sleep(backOff(LOOK_MS_FIRST, looks, LOOK_MS_MAX));
    }
  }

  /** Notes scopes that the server asks for. False if the last sign-in asked for them all already. */
  async function want(server: OAuthServer, holder: Holder, scopes: string[]): Promise<boolean> {
    const name = accountName(server.name, holder);
    const asked = (await accounts.get(name))?.value?.grant?.scopes ?? [];
    if (scopes.every((scope) => asked.includes(scope))) return false;
    const before = (await wanted.get(name))?.value ?? [];
    await wanted.put(name, [...new Set([...scopes, ...before])].slice(0, WANTED_MAX));
    return true;
  }

  return { tokenOf, want };
}
