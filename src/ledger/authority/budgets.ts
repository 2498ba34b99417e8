import { Decimal } from 'decimal.js';
import { formatDuration, isoTime } from '../../core/duration.js';
import { hashJson } from '../../core/hash.js';
import type { Budget, Charge, Excess, Overrun } from '../../core/judgement.js';
import type { BudgetView } from '../../core/views.js';
import { command, pick, statement } from '../database/statement.js';
import type { Db, Tx } from '../database/store.js';
import type { Tables } from '../database/tables.js';

// Wide enough for any sum of doubles, so that nothing is ever rounded.
const Exact = Decimal.clone({ precision: 1000 });
const POOLS_SHOWN_MAX = 200;
const CHARGES_SCANNED_MAX = 10_000;

type Pool = Tables['pools'];

const poolOf = ({ budget, grant, each }: Charge): string => hashJson([budget, grant ?? null, each]);

const chargesAfter = (db: Db, pool: string, after: number) =>
  db
    .selectFrom('charges')
    .select(['amount', 'charged_at'])
    .where('pool', '=', pool)
    .where('returned', '=', 0)
    .where('charged_at', '>', after);

const selectCrossing = statement((db, { pool, low, high }: { pool: string; low: number; high: number }) =>
  chargesAfter(db, pool, low).where('charged_at', '<=', high),
);

/** A pool keeps its sum from `counted_from` on, so moving the window reads only the charges that cross its edge. */
async function usedSince(
  db: Db,
  pool: Pick<Pool, 'pool' | 'used' | 'counted_from'> | undefined,
  from: number,
): Promise<Decimal> {
  if (!pool) return new Exact(0);
  const [low, high] = [Math.min(from, pool.counted_from), Math.max(from, pool.counted_from)];
  const crossing = await selectCrossing(db, { pool: pool.pool, low, high });
  const sum = crossing.reduce((total, { amount }) => total.plus(amount), new Exact(0));
  return from > pool.counted_from ? new Exact(pool.used).minus(sum) : new Exact(pool.used).plus(sum);
}

const selectPool = statement((db, { pool }: { pool: string }) =>
  db.selectFrom('pools').select(['pool', 'used', 'counted_from']).where('pool', '=', pool),
);

const loadPool = async (db: Db, pool: string) => (await selectPool(db, { pool })).at(0);

/** What each charge's pool has used in its window. The pools are asked together. */
const usedBefore = (tx: Tx, charges: Charge[]) =>
  Promise.all(
    charges.map(async (charge) => ({
      charge,
      used: await usedSince(tx.db, await loadPool(tx.db, poolOf(charge)), tx.now - charge.perMs),
    })),
  );

async function whenItFits(db: Db, charge: Charge, shortfall: Decimal, now: number): Promise<string> {
  if (new Exact(charge.amount).greaterThan(charge.limit))
    return 'It is more than the whole limit, so waiting will not help.';
  const oldest = await chargesAfter(db, poolOf(charge), now - charge.perMs)
    .orderBy('charged_at')
    .limit(CHARGES_SCANNED_MAX)
    .execute();
  let freed = new Exact(0);
  for (const { amount, charged_at } of oldest) {
    freed = freed.plus(amount);
    if (freed.greaterThanOrEqualTo(shortfall))
      return `Enough frees up at ${isoTime(charged_at + charge.perMs)}.`;
  }
  return `All of it frees up by ${isoTime(now + charge.perMs)}.`;
}

export async function lockPools(tx: Tx, charges: Charge[]): Promise<void> {
  for (const pool of charges.map(poolOf).sort()) await tx.lock(`pool:${pool}`);
}

/** The budgets that these charges would overrun. If some deny, only those. */
export async function findOverrun(tx: Tx, charges: Charge[]): Promise<Overrun | undefined> {
  const found: (Excess & Pick<Overrun, 'over' | 'detail'>)[] = [];
  for (const { charge, used } of await usedBefore(tx, charges)) {
    const { budget, grant, amount, over } = charge;
    const room = new Exact(charge.limit).minus(used);
    if (room.greaterThanOrEqualTo(amount)) continue;
    const left = Exact.max(room, 0);
    const by = new Exact(amount).minus(left).toFixed();
    const standing = `${left.toFixed()} of ${charge.limit} per ${formatDuration(charge.perMs)} is left`;
    const already = room.isNegative() ? `, on top of ${room.negated().toFixed()} so far` : '';
    const when = await whenItFits(tx.db, charge, new Exact(amount).minus(room), tx.now);
    const detail = `${standing}, and this call needs ${amount}, so it overruns ${budget} by ${by}${already}. ${when}`;
    found.push({ budget, grant, by, over, detail });
  }
  if (found.length === 0) return undefined;
  const over = found.some((each) => each.over === 'deny') ? 'deny' : 'pending';
  const named = found.filter((each) => each.over === over);
  return {
    over,
    reason: `It is over the budget ${named.map(({ budget }) => budget).join(' and the budget ')}`,
    detail: named.map(({ detail }) => detail).join(' '),
    excesses: named.map(({ budget, grant, by }) => ({ budget, grant, by })),
  };
}

const upsertPool = command((db, pool: Pool) => {
  const state = pick(pool, ['label', 'ceiling', 'per_ms', 'used', 'counted_from', 'charged_at']);
  return db
    .insertInto('pools')
    .values({ ...pick(pool, ['pool', 'budget', 'grant_id']), ...state })
    .onConflict((conflict) => conflict.column('pool').doUpdateSet(state));
});
const insertCharge = command((db, charge: Omit<Tables['charges'], 'returned'>) =>
  db
    .insertInto('charges')
    .values({ ...pick(charge, ['request_id', 'pool', 'amount', 'charged_at']), returned: 0 }),
);

/** The pools must be locked. `mask` hides redacted arguments in a pool's label. */
export async function chargeAll(
  tx: Tx,
  requestId: string,
  charges: Charge[],
  mask: (text: string) => string,
) {
  for (const { charge, used } of await usedBefore(tx, charges)) {
    const pool = poolOf(charge);
    await upsertPool(tx.db, {
      pool,
      budget: charge.budget,
      grant_id: charge.grant ?? null,
      label: mask(charge.label ?? charge.each),
      ceiling: charge.limit,
      per_ms: charge.perMs,
      used: used.plus(charge.amount).toFixed(),
      counted_from: tx.now - charge.perMs,
      charged_at: tx.now,
    });
    await insertCharge(tx.db, { request_id: requestId, pool, amount: charge.amount, charged_at: tx.now });
  }
}

/** Gives a request's charges back, or takes them again when a late reply shows that it did run. */
export async function setReturned(tx: Tx, requestId: string, returned: boolean): Promise<void> {
  const mine = tx.db.selectFrom('charges').selectAll().where('request_id', '=', requestId);
  const charges = await mine.where('returned', '!=', Number(returned)).orderBy('pool').execute();
  if (charges.length === 0) return;
  for (const charge of charges) {
    await tx.lock(`pool:${charge.pool}`);
    const pool = await loadPool(tx.db, charge.pool);
    if (pool && charge.charged_at > pool.counted_from) {
      const used = returned
        ? new Exact(pool.used).minus(charge.amount)
        : new Exact(pool.used).plus(charge.amount);
      await tx.db.updateTable('pools').set({ used: used.toFixed() }).where('pool', '=', pool.pool).execute();
    }
  }
  await tx.db
    .updateTable('charges')
    .set({ returned: Number(returned) })
    .where('request_id', '=', requestId)
    .execute();
}

/** The pools charged most recently, of live grants and of the `configured` budgets, on the terms that hold now. */
export async function budgetViews(db: Db, now: number, configured: Budget[]): Promise<BudgetView[]> {
  const liveGrants = db
    .selectFrom('grants')
    .select('id')
    .where('expires_at', '>', now)
    .where('revoked_at', 'is', null);
  const pools = await db
    .selectFrom('pools')
    .selectAll()
    .where((where) =>
      where.or([
        where('grant_id', 'in', liveGrants),
        ...configured.map(({ id }) => where('grant_id', 'is', null).and('budget', '=', id)),
      ]),
    )
    .orderBy('charged_at', 'desc')
    .limit(POOLS_SHOWN_MAX)
    .execute();
  const views: BudgetView[] = [];
  for (const charged of pools) {
    const terms = charged.grant_id === null && configured.find(({ id }) => id === charged.budget);
    const pool = terms
      ? { ...charged, ceiling: new Exact(String(terms.limit)).toFixed(), per_ms: terms.per }
      : charged;
    const used = await usedSince(db, pool, now - pool.per_ms);
    const oldest = await chargesAfter(db, pool.pool, now - pool.per_ms)
      .orderBy('charged_at')
      .limit(1)
      .executeTakeFirst();
    views.push({
      budget: pool.budget,
      grant: pool.grant_id,
      each: pool.label,
      limit: pool.ceiling,
      used: used.toFixed(),
      left: Exact.max(new Exact(pool.ceiling).minus(used), 0).toFixed(),
      per_ms: pool.per_ms,
      frees_at: oldest ? isoTime(oldest.charged_at + pool.per_ms) : null,
    });
  }
  return views;
}
