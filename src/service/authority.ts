import { v7 as uuid } from 'uuid';
import type { Parts } from '../engine/parts.js';
import { sha256 } from '../core/hash.js';
import { isId, newToken } from '../core/ids.js';
import { ok, refuse } from '../core/result.js';
import { visibleLine } from '../core/text.js';
import { type Grant, grantView } from '../ledger/authority/grants.js';
import { checkGrantTerms } from '../policy/grants.js';
import type { Gate, Principal } from './gate.js';
import { nameOf } from './identities.js';
import { lacksRight, may } from './rights.js';

const GRANT_DEPTH_MAX = 5;
const TERMS_CHARS_MAX = 65_536;

/** An agent sees, and may revoke, its own grant and those below it. */
function commands(who: Principal, grant: Grant): boolean {
  if (who.type === 'approver') return true;
  const own = who.grants.at(-1)?.id;
  return (
    grant.agent === who.name &&
    grant.user === who.user &&
    (own === undefined || grant.chain.some(({ id }) => id === own))
  );
}

export function createAuthority({
  ledger,
  rules,
}: Pick<Parts, 'ledger' | 'rules'>): Pick<Gate, 'grant' | 'revoke' | 'grants' | 'budgets'> {
  const notAdmin = (who: Principal) => lacksRight(rules().config, who, 'admin');

  return {
    // A call must fit every grant in its chain, so a grant that names more than its parent gains nothing.
    async grant(agent, { name, allow, budgets, expiresMs }) {
      if (agent.grants.length >= GRANT_DEPTH_MAX) {
        return refuse(
          'grant_too_deep',
          `Grants nest at most ${GRANT_DEPTH_MAX} deep, and this token is already at that depth.`,
        );
      }
      const terms = { id: uuid(), name: visibleLine(name), allow, budgets };
      if (JSON.stringify(terms).length > TERMS_CHARS_MAX) {
        return refuse('too_large', `The terms of a grant may take at most ${TERMS_CHARS_MAX} characters.`);
      }
      if (new Set(budgets.map(({ id }) => id)).size < budgets.length)
        return refuse('invalid_request', 'Two budgets have the same id.');
      const problem = checkGrantTerms(allow, budgets);
      if (problem) return refuse('invalid_request', problem);
      const token = newToken('csg');
      const minted = await ledger.mintGrant({
        agent: agent.name,
        user: agent.user,
        endsBy: agent.endsAt,
        above: agent.grants,
        terms,
        tokenSha256: sha256(token),
        credential: agent.credential,
        expiresMs,
      });
      return minted.ok ? ok({ ...grantView(minted.value), token }) : minted;
    },

    async revoke(who, id) {
      const refusal = notAdmin(who);
      if (refusal) return refusal;
      const found = isId(id) ? await ledger.findGrant('id', id) : undefined;
      if (!found || !commands(who, found)) return refuse('not_found', 'There is no grant with that id.');
      return ok(grantView(await ledger.revokeGrant(found, nameOf(who))));
    },

    async grants(who) {
      const refusal = notAdmin(who);
      if (refusal) return refusal;
      const all = await ledger.listGrants(who.type === 'agent' ? who.name : undefined);
      return ok(all.filter((grant) => commands(who, grant)).map(grantView));
    },

    // A budget sums up requests, and is labelled with their arguments.
    budgets: async (who) =>
      (may(rules().config, who, 'see') ? undefined : notAdmin(who)) ??
      ok(await ledger.budgetViews(Date.now(), rules().config.budgets)),
  };
}
