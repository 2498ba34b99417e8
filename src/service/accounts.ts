import { agentsOf, findAgent } from '../config/agents.js';
import { baseUrl } from '../config/listen.js';
import { hasOAuth, loginUrl, type OAuthServer, oauthServer } from '../config/oauth.js';
import {
  type AccountChoice,
  type AccountView,
  type Holder,
  holderText,
  isSameHolder,
  type LoginView,
  type LogoutView,
} from '../core/accounts.js';
import { ok, refuse, type Result } from '../core/result.js';
import type { Parts } from '../engine/parts.js';
import type { Departure } from '../upstream/oauth/accounts.js';
import type { Principal } from './gate.js';
import { may } from './rights.js';

export type AccountService = ReturnType<typeof createAccountService>;

const GATEWAY: Holder = { type: 'gateway', name: null };

/** The person whom the identity provider has vouched for. A sub-agent does not manage its user's accounts. */
function userOf(who: Principal): string | undefined {
  if (who.type === 'approver') return who.issuer === undefined ? undefined : who.name;
  return who.grants.length === 0 ? who.user : undefined;
}

/** Who may see, connect and disconnect which account at an upstream. */
export function createAccountService({ accounts, rules }: Pick<Parts, 'accounts' | 'rules'>) {
  const config = () => rules().config;

  function mayManage(who: Principal, holder: Holder): boolean {
    if (holder.type === 'user' && holder.name === userOf(who)) return true;
    return who.type === 'approver' && may(config(), who, 'admin');
  }

  /** The accounts that this caller could connect at a server. */
  function holdersAt({ oauth: { per, grant } }: OAuthServer, who: Principal): Holder[] {
    if (grant === 'client_credentials') return [];
    if (per === 'gateway') return [GATEWAY];
    const user = per === 'user' ? userOf(who) : undefined;
    return [
      ...(user === undefined ? [] : [{ type: 'user', name: user } as const]),
      ...agentsOf(config()).map(({ name }) => ({ type: 'agent', name }) as const),
    ];
  }

  function serverNamed(name: string): Result<OAuthServer> {
    const server = oauthServer(config(), name);
    if (server?.oauth.grant === 'authorization_code') return ok(server);
    if (server)
      return refuse('invalid_request', `${name} uses client credentials, so nobody signs in to it.`);
    return config().servers.some((each) => each.name === name)
      ? refuse('invalid_request', `${name} has no \`oauth\` in the config. Add \`oauth: {}\` to its entry.`)
      : refuse('unknown_server', 'The config has no server of that name.');
  }

  function holderMeant(who: Principal, { server, agent, user }: AccountChoice): Result<Holder> {
    if (user !== undefined) return ok({ type: 'user', name: user });
    if (agent !== undefined) return ok({ type: 'agent', name: agent });
    const found = serverNamed(server);
    if (!found.ok) return found;
    const [first, second] = holdersAt(found.value, who);
    if (first && (first.type !== 'agent' || !second)) return ok(first);
    return refuse('invalid_request', `Each agent has its own account at ${server}. Name the agent.`);
  }

  function allowed(who: Principal, holder: Result<Holder>): Result<Holder> {
    return !holder.ok || mayManage(who, holder.value)
      ? holder
      : refuse('forbidden', `${who.name} may not manage the accounts of ${holderText(holder.value)}.`);
  }

  async function list(who: Principal): Promise<AccountView[]> {
    const stored = await accounts.list();
    const absent = config()
      .servers.filter(hasOAuth)
      .flatMap((server) => holdersAt(server, who).map((holder) => ({ server: server.name, holder })))
      .filter(
        ({ server, holder }) =>
          !stored.some((each) => each.server === server && isSameHolder(each.holder, holder)),
      )
      .map((account): AccountView => ({
        ...account,
        state: 'needs_sign_in',
        problem: null,
        scopes: [],
        connected_at: null,
        connected_by: null,
      }));
    return [...stored, ...absent]
      .filter(({ holder }) => mayManage(who, holder))
      .sort((a, b) => a.server.localeCompare(b.server));
  }

  async function login(who: Principal, choice: Omit<AccountChoice, 'user'>): Promise<Result<LoginView>> {
    const server = serverNamed(choice.server);
    if (!server.ok) return server;
    const meant = allowed(who, holderMeant(who, choice));
    if (!meant.ok) return meant;
    const holder = meant.value;
    const { name, oauth } = server.value;
    if (holder.type === 'user') return ok({ server: name, holder, url: loginUrl(config(), name, holder) });
    if (holder.type === 'agent' && oauth.per === 'gateway')
      return refuse('invalid_request', `All agents share one account at ${name}. Name no agent.`);
    if (holder.type === 'agent' && !findAgent(config(), holder.name))
      return refuse('invalid_request', 'The config has no agent of that name.');
    const begun = await accounts.begin(server.value, holder, who.name);
    if (!begun.ok) return begun;
    const url = `${baseUrl(config())}/oauth/start/${await accounts.ticketFor(begun.value)}`;
    return ok({ server: name, holder, url });
  }

  async function logout(who: Principal, choice: AccountChoice): Promise<Result<LogoutView>> {
    const { server, agent, user } = choice;
    // The gateway's account may be left over from an older config.
    const isGateways =
      (agent ?? user) === undefined &&
      (await accounts.list()).some((each) => each.server === server && each.holder.type === 'gateway');
    const meant = allowed(
      who,
      isGateways && mayManage(who, GATEWAY) ? ok(GATEWAY) : holderMeant(who, choice),
    );
    if (!meant.ok) return meant;
    const holder = meant.value;
    const ended = await accounts.disconnect({ server, holder, by: who.name });
    return ended
      ? ok({ server, holder, ...ended })
      : refuse('not_found', `No account is connected there for ${holderText(holder)}.`);
  }

  /** For a browser whose person the identity provider has just vouched for. */
  async function beginAs(user: string, name: string): Promise<Result<Departure>> {
    const server = serverNamed(name);
    if (!server.ok) return server;
    return server.value.oauth.per === 'user'
      ? accounts.begin(server.value, { type: 'user', name: user }, user)
      : refuse('invalid_request', `Users have no accounts of their own at ${name}.`);
  }

  return { list, login, logout, beginAs, spendTicket: accounts.spendTicket, finish: accounts.finish };
}
