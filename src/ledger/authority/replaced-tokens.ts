import { bindingOf, isBoundTo } from '../../core/binding.js';
import type { Store } from '../database/store.js';
import type { Tables } from '../database/tables.js';
import { note } from '../history/journal.js';
import { revokeStanding } from '../requests/standing-votes.js';
import { unexpiredStanding } from './standing.js';
import { grantOf, revokeGrant, whyUnbound } from './grants.js';

/** By name, what `credentialOf` gives for everyone in the config. */
export interface Credentials {
  agents: Map<string, string>;
  approvers: Map<string, string>;
  /** Of the identity provider, for the agents and for the approvers that it vouches for. */
  provider?: { agents?: string; approvers?: string };
}

/** Equals nobody's credential, for a row whose maker is not in the config. */
const NOBODY = 'nobody';

async function bindReleasedRows(store: Store, { agents, approvers }: Credentials): Promise<void> {
  await store.write('bindings', async ({ db, now }) => {
    for (const [table, maker, credentials] of [
      ['grants', 'agent', agents],
      ['permits', 'approver', approvers],
    ] as const) {
      const unbound = await db
        .selectFrom(table)
        .select(['id', `${maker} as name`])
        .where('bound_to', 'is', null)
        .where('expires_at', '>', now)
        .execute();
      for (const { id, name } of unbound) {
        const bound_to = bindingOf(id, credentials.get(name) ?? NOBODY);
        await db.updateTable(table).set({ bound_to }).where('id', '=', id).execute();
      }
    }
  });
}

/** Whether the token with which this vote was cast ahead has been replaced. */
function isOrphan(
  {
    id,
    approver,
    bound_to,
    signed_in_json,
  }: Pick<Tables['permits'], 'id' | 'approver' | 'bound_to' | 'signed_in_json'>,
  { approvers, provider }: Credentials,
): boolean {
  const credential = signed_in_json === null ? approvers.get(approver) : (provider?.approvers ?? NOBODY);
  return credential !== undefined && !isBoundTo(id, bound_to, credential);
}

const whyOrphaned = ({ approver, signed_in_json }: Pick<Tables['permits'], 'approver' | 'signed_in_json'>) =>
  signed_in_json === null
    ? `The token of ${approver} was replaced`
    : `The \`oidc\` settings under which ${approver} signed in have changed`;

async function endPermits(store: Store, credentials: Credentials): Promise<void> {
  await store.write('bindings', async (tx) => {
    const live = await tx.db
      .selectFrom('permits')
      .selectAll()
      .where('expires_at', '>', tx.now)
      .where('used_by', 'is', null)
      .execute();
    for (const permit of live.filter((each) => isOrphan(each, credentials))) {
      const { id } = permit;
      await tx.db.updateTable('permits').set({ expires_at: tx.now }).where('id', '=', id).execute();
      await note(tx, null, 'permit.ended', { id, why: whyOrphaned(permit) });
    }
  });
}

/**
 * Ends, for good, the grants, permits and standing approvals that were made with a token that has since been replaced. Those of someone
 * who is merely absent from the config cannot be used, and are left for the day that the same token comes back.
 */
export async function endReplacedAuthority(
  store: Store,
  credentials: Credentials,
  now: number,
): Promise<void> {
  await bindReleasedRows(store, credentials);
  await endPermits(store, credentials);
  for (const standing of await unexpiredStanding(store.db, now).execute()) {
    if (isOrphan(standing, credentials))
      await revokeStanding(store, standing, 'the gateway', whyOrphaned(standing));
  }
  const live = await store.db
    .selectFrom('grants')
    .selectAll()
    .where('expires_at', '>', now)
    .where('revoked_at', 'is', null)
    .execute();
  for (const grant of live.map(grantOf)) {
    const credential = credentials.agents.get(grant.agent) ?? credentials.provider?.agents;
    const why = credential === undefined ? undefined : whyUnbound(grant, credential);
    if (why) await revokeGrant(store, grant, 'the gateway', why);
  }
}
