import { bindingOf, isBoundTo } from '../../core/binding.js';
import { isoTime } from '../../core/duration.js';
import { parseJson, stringifyJson } from '../../core/json.js';
import type { GrantTerms } from '../../core/judgement.js';
import { isUnclaimed, stop } from '../../core/lifecycle.js';
import type { GrantLink } from '../../core/request.js';
import { ok, refuse, type Result } from '../../core/result.js';
import type { GrantView } from '../../core/views.js';
import { note } from '../history/journal.js';
import { recordOf } from '../requests/rows.js';
import { save } from '../requests/save.js';
import { agentScope, type Db, type Store } from '../database/store.js';
import type { Tables } from '../database/tables.js';

const LIVE_GRANTS_MAX = 1000;
const GRANTS_SHOWN_MAX = 2000;

export interface Grant {
  id: string;
  agent: string;
  user?: string;
  /** From the root agent's grant down to this one. */
  chain: GrantTerms[];
  createdAt: number;
  expiresAt: number;
  revokedAt: number | null;
  boundTo: string | null;
}

export const grantOf = (row: Tables['grants']): Grant => ({
  id: row.id,
  agent: row.agent,
  user: row.user_name ?? undefined,
  chain: parseJson(row.chain_json) as GrantTerms[],
  createdAt: row.created_at,
  expiresAt: row.expires_at,
  revokedAt: row.revoked_at,
  boundTo: row.bound_to,
});

export const grantView = ({ id, agent, user, chain, createdAt, expiresAt, revokedAt }: Grant): GrantView => ({
  id,
  name: chain.at(-1)?.name ?? '',
  agent,
  user: user ?? null,
  parent: chain.at(-2)?.id ?? null,
  allow: chain.at(-1)?.allow ?? [],
  budgets: chain.at(-1)?.budgets ?? [],
  created_at: isoTime(createdAt),
  expires_at: isoTime(expiresAt),
  revoked_at: revokedAt === null ? null : isoTime(revokedAt),
});

export async function findGrant(
  db: Db,
  by: 'id' | 'token_sha256',
  value: string,
): Promise<Grant | undefined> {
  const row = await db.selectFrom('grants').selectAll().where(by, '=', value).executeTakeFirst();
  return row && grantOf(row);
}

export async function listGrants(db: Db, agent?: string): Promise<Grant[]> {
  const all = db.selectFrom('grants').selectAll().orderBy('expires_at', 'desc').limit(GRANTS_SHOWN_MAX);
  return (await (agent === undefined ? all : all.where('agent', '=', agent)).execute()).map(grantOf);
}

/** A grant never outlives its parent and is revoked with it, so the last link speaks for the chain. */
export function whyEnded(grant: Grant | undefined, name: string, now: number): string | undefined {
  if (grant?.revokedAt !== null) return `The grant ${name} was revoked`;
  return now >= grant.expiresAt ? `The grant ${name} has expired` : undefined;
}

/** Why a grant no longer speaks for its agent, whose present token is `credential`. */
export const whyUnbound = (grant: Grant, credential: string): string | undefined =>
  isBoundTo(grant.id, grant.boundTo, credential)
    ? undefined
    : `The grant ${grantView(grant).name} ended when the token of ${grant.agent} was replaced`;

export const whyGrantEnded = async (
  db: Db,
  link: GrantLink | undefined,
  now: number,
): Promise<string | undefined> => link && whyEnded(await findGrant(db, 'id', link.id), link.name, now);

const liveGrants = (db: Db, agent: string, now: number) =>
  db
    .selectFrom('grants')
    .where('agent', '=', agent)
    .where('expires_at', '>', now)
    .where('revoked_at', 'is', null);

export const mintGrant = (
  store: Store,
  input: {
    agent: string;
    user?: string;
    above: GrantTerms[];
    terms: GrantTerms;
    tokenSha256: string;
    credential: string;
    expiresMs: number;
    /** When the access token that mints it expires. */
    endsBy?: number;
  },
) =>
  store.write(agentScope(input.agent), async (tx): Promise<Result<Grant>> => {
    const { agent, above, terms } = input;
    const link = above.at(-1);
    const parent = link && (await findGrant(tx.db, 'id', link.id));
    const ended = link && whyEnded(parent, link.name, tx.now);
    if (ended) return refuse('unauthenticated', `${ended}.`);
    if ((await liveGrants(tx.db, agent, tx.now).select('id').execute()).length >= LIVE_GRANTS_MAX) {
      return refuse(
        'too_many_open',
        `${agent} has ${LIVE_GRANTS_MAX} live grants, which is the limit. Revoke some first.`,
      );
    }
    const row = {
      id: terms.id,
      token_sha256: input.tokenSha256,
      agent,
      user_name: input.user ?? null,
      chain_json: stringifyJson([...above, terms]),
      created_at: tx.now,
      expires_at: Math.min(tx.now + input.expiresMs, parent?.expiresAt ?? Infinity, input.endsBy ?? Infinity),
      revoked_at: null,
      bound_to: bindingOf(terms.id, input.credential),
    };
    await tx.db.insertInto('grants').values(row).execute();
    await note(tx, null, 'grant.created', {
      grant: terms.id,
      name: terms.name,
      agent,
      user: input.user,
      parent: link?.id ?? null,
    });
    return ok(grantOf(row));
  });

/** Stops a grant and all below it, with their requests that are not yet claimed, in one transaction. */
export const revokeGrant = (store: Store, grant: Grant, by: string, why?: string) =>
  store.write(agentScope(grant.agent), async (tx): Promise<Grant> => {
    const under = (chain: GrantLink[]) => chain.some(({ id }) => id === grant.id);
    const live = (await liveGrants(tx.db, grant.agent, tx.now).selectAll().execute()).map(grantOf);
    const ids = [grant.id, ...live.filter(({ chain }) => under(chain)).map(({ id }) => id)];
    await tx.db
      .updateTable('grants')
      .set({ revoked_at: tx.now })
      .where('id', 'in', ids)
      .where('revoked_at', 'is', null)
      .execute();
    await note(tx, null, 'grant.revoked', { grant: grant.id, by, why });

    const open = await tx.db
      .selectFrom('requests')
      .select('record_json')
      .where('unsettled_hash', 'is not', null)
      .where('status', 'in', ['received', 'pending', 'approved'])
      .execute();
    const reason = why ?? `The grant ${grantView(grant).name} was revoked`;
    for (const record of open.map(recordOf)) {
      if (under(record.grants) && isUnclaimed(record))
        await save(tx, record, stop(record, 'denied', reason, tx.now));
    }
    return { ...grant, revokedAt: grant.revokedAt ?? tx.now };
  });
