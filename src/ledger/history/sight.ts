// Lists and counts for someone who may see only some requests. The running tallies cannot tell those apart.
import { sql, type RawBuilder } from 'kysely';
import { v7 as uuid } from 'uuid';
import type { Match } from '../../core/judgement.js';
import { type Call, isOpen, type Status } from '../../core/request.js';
import type { Backlog, Overview } from '../../core/views.js';
import { pauseOf } from '../authority/pause.js';
import type { Db } from '../database/store.js';
import { recordOf } from '../requests/rows.js';
import { decisionTally, firstHourOf, trendsFrom } from './tallies.js';

export interface Sight {
  /** Their globs narrow a query roughly. */
  matches: Match[];
  /** Has the last word on each row. */
  sees(call: Omit<Call, 'args'>): boolean;
}

const COLUMN_OF = { server: 'server', tool: 'tool', env: 'env', agent: 'agent', user: 'user_name' } as const;
const NAME_COLUMNS = Object.values(COLUMN_OF);

/** Fits at least all that the glob fits. */
const likeOf = (glob: string): string =>
  glob.replace(/[!%_]/g, '!$&').replace(/\[.*/s, '*').replaceAll('*', '%').replaceAll('?', '_');

const joined = (parts: RawBuilder<unknown>[], word: 'and' | 'or') =>
  sql<boolean>`(${sql.join([word === 'and' ? sql`1 = 1` : sql`1 = 0`, ...parts], sql.raw(` ${word} `))})`;

const mayFit = (match: Match) =>
  joined(
    Object.entries(COLUMN_OF).flatMap(([field, column]) => {
      const globs = match[field as keyof typeof COLUMN_OF];
      const likes = [globs ?? []]
        .flat()
        .map((glob) => sql`${sql.ref(column)} like ${likeOf(glob)} escape '!'`);
      return globs === undefined ? [] : joined(likes, 'or');
    }),
    'and',
  );

export const mayBeInSight = ({ matches }: Sight) => joined(matches.map(mayFit), 'or');

/** Counts by status and by the hour of creation. */
async function countInSight(db: Db, sight: Sight, condition: RawBuilder<unknown>) {
  const hour = sql<string>`substr(created_at, 1, 13)`;
  const groups = await db
    .selectFrom('requests')
    .select(({ fn }) => [
      ...NAME_COLUMNS,
      'status',
      hour.as('hour'),
      fn.countAll<number>().as('count'),
      fn.min('created_at').as('first'),
    ])
    .where(joined([condition, mayBeInSight(sight)], 'and'))
    .groupBy([...NAME_COLUMNS, 'status', hour])
    .execute();
  return groups.filter((group) => sight.sees({ ...group, user: group.user_name ?? undefined }));
}

const sum = (groups: { count: number }[]): number => groups.reduce((total, { count }) => total + count, 0);

export async function backlogInSight(db: Db, sight: Sight): Promise<Backlog> {
  const pending = await countInSight(db, sight, sql`status = 'pending'`);
  return {
    pending: sum(pending),
    unknown: sum(await countInSight(db, sight, sql`unknown_outcome = 1`)),
    oldest_pending_at: pending.map(({ first }) => first).sort()[0] ?? null,
    ...(await pauseOf(db)),
  };
}

/** A request counts in the hour in which it was made. A duplicate leaves no request, so none is counted. */
export async function trendsInSight(
  db: Db,
  sight: Sight,
  hours: number,
  now: number,
): Promise<Pick<Overview, 'hours' | 'time_to_decision'>> {
  // Ids begin with their time, and have an index.
  const since = sql<boolean>`id >= ${uuid({ msecs: firstHourOf(hours, now), seq: 0, random: new Uint8Array(16) })}`;
  const outcomes = (await countInSight(db, sight, since))
    .filter(({ status }) => !isOpen(status as Status))
    .map(({ hour, status, count }) => ({ hour: Date.parse(`${hour}:00:00Z`), name: status, total: count }));
  const asked = await db
    .selectFrom('requests')
    .select('record_json')
    .where(joined([since, sql`asked_at is not null`, mayBeInSight(sight)], 'and'))
    .execute();
  const decisions = asked.map(recordOf).flatMap((record) => {
    const vote = record.votes.at(-1);
    const decided =
      record.status === 'rejected' || record.status === 'approved' || record.claim !== undefined;
    return vote && !vote.permit && decided && record.asked && sight.sees(record)
      ? { ...decisionTally(record.asked.at, Date.parse(vote.at)), total: 1 }
      : [];
  });
  return trendsFrom([...outcomes, ...decisions], hours, now);
}
