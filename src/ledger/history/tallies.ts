import { sql } from 'kysely';
import { isoTime } from '../../core/duration.js';
import type { RequestRecord } from '../../core/record.js';
import { ENDED_STATUSES, isOpen } from '../../core/request.js';
import type { Overview } from '../../core/views.js';
import { command, pick, statement } from '../database/statement.js';
import type { Db, Tx } from '../database/store.js';
import type { Tables } from '../database/tables.js';

// Running counts, so that neither a limit nor the overview ever scans the requests.
const HOUR_MS = 3_600_000;
const ALL_TIME = 0;
const DECISION_BOUNDS_MS = [10_000, 60_000, 300_000, 900_000, HOUR_MS, null];

const hourOf = (ms: number): number => ms - (ms % HOUR_MS);

export const firstHourOf = (hours: number, now: number): number => hourOf(now) - (hours - 1) * HOUR_MS;

export const decisionTally = (askedAt: number, decidedAt: number) => ({
  hour: hourOf(decidedAt),
  name: `decided:${DECISION_BOUNDS_MS.find((bound) => bound === null || decidedAt - askedAt < bound)}`,
});

const add = command((db, tally: Tables['tallies']) =>
  db
    .insertInto('tallies')
    .values(pick(tally, ['hour', 'agent', 'name', 'count']))
    .onConflict((conflict) =>
      conflict.columns(['hour', 'agent', 'name']).doUpdateSet({ count: sql`tallies.count + excluded.count` }),
    ),
);

const selectOpen = statement((db, { agent }: { agent: string }) =>
  db
    .selectFrom('tallies')
    .select('count')
    .where('hour', '=', ALL_TIME)
    .where('agent', '=', agent)
    .where('name', '=', 'open'),
);

export const openCount = async (db: Db, agent: string): Promise<number> =>
  (await selectOpen(db, { agent }))[0]?.count ?? 0;

export async function tallyDuplicate(tx: Tx, agent: string): Promise<void> {
  await add(tx.db, { hour: hourOf(tx.now), agent, name: 'duplicate', count: 1 });
}

export async function tallyChange(
  tx: Tx,
  before: RequestRecord | undefined,
  after: RequestRecord,
): Promise<void> {
  const count = async (hour: number, name: string, by: number) => {
    if (by !== 0) await add(tx.db, { hour, agent: after.agent, name, count: by });
  };
  await count(
    ALL_TIME,
    'open',
    Number(isOpen(after.status)) - Number(before !== undefined && isOpen(before.status)),
  );
  await count(ALL_TIME, 'waiting', Number(after.status === 'pending') - Number(before?.status === 'pending'));
  if (after.ending && after.ending !== before?.ending) {
    if (before?.ending) await count(hourOf(before.ending.at), before.status, -1);
    await count(hourOf(after.ending.at), after.status, 1);
  }
  if (before?.status === 'pending' && after.asked && ['approved', 'rejected'].includes(after.status)) {
    const { hour, name } = decisionTally(after.asked.at, tx.now);
    await count(hour, name, 1);
  }
}

export async function pendingCount(db: Db): Promise<number> {
  const rows = await db
    .selectFrom('tallies')
    .select('count')
    .where('hour', '=', ALL_TIME)
    .where('name', '=', 'waiting')
    .execute();
  return rows.reduce((sum, row) => sum + row.count, 0);
}

export async function trends(
  db: Db,
  hours: number,
  now: number,
): Promise<Pick<Overview, 'hours' | 'time_to_decision'>> {
  const rows = await db
    .selectFrom('tallies')
    .select(({ fn }) => ['hour', 'name', fn.sum('count').as('total')])
    .where('hour', '>=', firstHourOf(hours, now))
    .groupBy(['hour', 'name'])
    .execute();
  return trendsFrom(
    rows.map((row) => ({ ...row, total: Number(row.total) })),
    hours,
    now,
  );
}

export function trendsFrom(
  rows: { hour: number; name: string; total: number }[],
  hours: number,
  now: number,
): Pick<Overview, 'hours' | 'time_to_decision'> {
  const first = firstHourOf(hours, now);
  const totals = new Map<string, number>();
  for (const { hour, name, total } of rows)
    totals.set(`${hour} ${name}`, (totals.get(`${hour} ${name}`) ?? 0) + total);
  const starts = Array.from({ length: hours }, (_, index) => first + index * HOUR_MS);
  const total = (hour: number, name: string) => totals.get(`${hour} ${name}`) ?? 0;
  return {
    hours: starts.map((hour) => ({
      start: isoTime(hour),
      outcomes: Object.fromEntries(
        ENDED_STATUSES.filter((status) => total(hour, status) > 0).map((status) => [
          status,
          total(hour, status),
        ]),
      ),
      duplicates: total(hour, 'duplicate'),
    })),
    time_to_decision: DECISION_BOUNDS_MS.map((bound) => ({
      under_ms: bound,
      count: starts.reduce((sum, hour) => sum + total(hour, `decided:${bound}`), 0),
    })),
  };
}
