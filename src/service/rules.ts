import type { Rules } from '../engine/parts.js';
import { agentsOf } from '../config/agents.js';
import type { Config } from '../config/schema.js';
import { localDisk } from '../engine/local-disk.js';
import { credentialOf, providerCredential, signInCredential } from '../core/binding.js';
import type { Ledger } from '../ledger/ledger.js';
import { createRulebook } from '../policy/rulebook.js';
import { may } from './rights.js';

export const compileRules = (config: Config): Rules => ({
  config,
  rulebook: createRulebook(config, { disk: localDisk }),
  eligible: {
    rolesOf(approver, signedIn) {
      if (!signedIn) return config.approvers?.find(({ name }) => name === approver)?.roles;
      return config.oidc?.approvers && config.oidc.issuer === signedIn.issuer ? signedIn.roles : undefined;
    },
    ownerOf: (agent) => config.agents?.find(({ name }) => name === agent)?.owner,
    mayVote: (roles, record) =>
      may(config, { roles }, 'see', record) && may(config, { roles }, 'vote', record),
  },
});

const byName = (parties: { name: string; token?: string }[] = []) =>
  new Map(parties.map((party) => [party.name, credentialOf(party)]));

/** For each start and each reload: a replaced token takes its grants, permits and standing approvals with it. */
export function endReplacedAuthority(ledger: Ledger, config: Config): Promise<void> {
  const { oidc } = config;
  const credential = oidc && providerCredential(oidc.issuer);
  return ledger.endReplacedAuthority(
    {
      agents: byName(agentsOf(config).filter(({ token }) => token !== undefined || !oidc?.agents)),
      approvers: byName(config.approvers),
      provider: { agents: oidc?.agents && credential, approvers: oidc?.approvers && signInCredential(oidc) },
    },
    Date.now(),
  );
}
