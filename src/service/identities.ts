import { setTimeout as sleep } from 'node:timers/promises';
import type { Parts } from '../engine/parts.js';
import { findAgent, LOCAL_AGENT, needsTokens } from '../config/agents.js';
import type { Right } from '../config/identity-schema.js';
import type { ApproverConfig, Config } from '../config/schema.js';
import { credentialOf } from '../core/binding.js';
import { sha256 } from '../core/hash.js';
import { isId, whyNotWhole } from '../core/ids.js';
import type { RequestRecord } from '../core/record.js';
import { ok, refuse, type Result } from '../core/result.js';
import { whyEnded, whyUnbound } from '../ledger/authority/grants.js';
import { isPostgres } from '../ledger/ledger.js';
import { createAccessTokens, isJwt } from './access-tokens.js';
import type { Agent, Approver, Gate, Principal } from './gate.js';
import { lacksRight, may, rightsOf } from './rights.js';
import { createSignIns, isTerminalToken } from './sign-ins.js';

const FAST_READ_LAG_MS = 100;

const asApprover = (entry: ApproverConfig): Approver => ({
  type: 'approver',
  name: entry.name,
  roles: entry.roles,
  credential: credentialOf(entry),
});

export function agentNamed(config: Config, name: string): Agent | undefined {
  const found = findAgent(config, name);
  return (
    found && {
      type: 'agent',
      name,
      env: found.env ?? config.defaults.env,
      grants: [],
      credential: found.credential,
    }
  );
}

/** An agent reads its own requests and its sub-agents', never its parent's or a sibling's. */
export function mayRead(config: Config, who: Principal, record: RequestRecord): boolean {
  if (who.type === 'approver') return may(config, who, 'see', record);
  const grant = who.grants.at(-1)?.id;
  if (record.agent !== who.name || record.user !== who.user) return false;
  return (
    grant === undefined || record.sharedWith.includes(grant) || record.grants.some(({ id }) => id === grant)
  );
}

export const nameOf = (who: Principal): string =>
  who.type === 'approver' ? who.name : [who.name, ...who.grants.map(({ name }) => name)].join('/');

/** A request that the caller may not see is answered like one that does not exist. An approver also needs `right`. */
export async function findRequest(
  { ledger, rules }: Pick<Parts, 'ledger' | 'rules'>,
  who: Principal,
  id: string,
  right: Right = 'see',
): Promise<Result<RequestRecord>> {
  const wanted = id.trim().toLowerCase();
  const { config } = rules();
  async function look() {
    const found = isId(wanted) ? await ledger.loadRecord(wanted) : undefined;
    return found && mayRead(config, who, found) ? found : undefined;
  }
  let record = await look();
  // Another node may have answered this read a moment ago, and be about to record it.
  if (!record && isPostgres(config.ledger) && config.servers.some(({ reads }) => reads === 'fast'))
    record = await sleep(FAST_READ_LAG_MS).then(look);
  if (!record) return refuse('not_found', whyNotWhole(wanted) ?? 'There is no request with that id.');
  return lacksRight(config, who, right, record) ?? ok(record);
}

export function createIdentities({
  ledger,
  rules,
}: Pick<Parts, 'ledger' | 'rules'>): Pick<Gate, 'authenticate' | 'findApprover' | 'signIns' | 'rightsOf'> {
  const signIns = createSignIns({ ledger, rules });
  const byAccessToken = createAccessTokens();
  // Looked up by hash, so the time that a look-up takes says nothing about a token.
  const directories = new WeakMap<Config, Map<string, Principal | undefined>>();
  function directoryOf(config: Config) {
    const directory =
      directories.get(config) ??
      new Map<string, Principal | undefined>([
        ...(config.agents ?? []).flatMap(({ name, token }) =>
          token ? [[sha256(token), agentNamed(config, name)] as const] : [],
        ),
        ...(config.approvers ?? []).flatMap((each) =>
          each.token ? [[sha256(each.token), asApprover(each)] as const] : [],
        ),
      ]);
    directories.set(config, directory);
    return directory;
  }

  return {
    signIns,
    rightsOf: (who) => rightsOf(rules().config, who),

    async authenticate(token, { loopback }) {
      const { config } = rules();
      if (token === undefined) {
        const local = loopback && !needsTokens(config) ? agentNamed(config, LOCAL_AGENT) : undefined;
        return local
          ? ok(local)
          : refuse('unauthenticated', 'Send a token as `Authorization: Bearer <token>`.');
      }
      const hash = sha256(token);
      const known = directoryOf(config).get(hash);
      if (known) return ok(known);
      if (config.oidc?.agents && isJwt(token)) return byAccessToken(token, hash, config, config.oidc);
      if (isTerminalToken(token)) return signIns.find('terminal', token);
      const grant = await ledger.findGrant('token_sha256', hash);
      const root = grant && agentNamed(config, grant.agent);
      if (!grant || !root) {
        const hint = needsTokens(config)
          ? ''
          : ' With no `agents` in the config, an agent on this machine sends no token.';
        return refuse('unauthenticated', `That token is not known to this gateway.${hint}`);
      }
      const ended =
        whyUnbound(grant, root.credential) ??
        whyEnded(grant, grant.chain.at(-1)?.name ?? grant.id, Date.now());
      return ended
        ? refuse('unauthenticated', `${ended}.`)
        : ok({ ...root, user: grant.user, grants: grant.chain });
    },

    findApprover(by) {
      const found = rules().config.approvers?.find((each) =>
        'name' in by ? each.name === by.name : each.slack === by.slack,
      );
      return found && asApprover(found);
    },
  };
}
