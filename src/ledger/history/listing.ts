import { sql } from 'kysely';
import { isId } from '../../core/ids.js';
import type { StoredRequest } from '../../core/record.js';
import type { Backlog, Page, RequestFilter } from '../../core/views.js';
import { pauseOf } from '../authority/pause.js';
import { payloadOf, recordOf } from '../requests/rows.js';
import type { Db } from '../database/store.js';
import { mayBeInSight, type Sight } from './sight.js';
import { pendingCount } from './tallies.js';

/** A search that no one index serves looks at this many requests for one page, however large the ledger is. */
const SCANNED_MAX = 20_000;
/** A page ends early once its arguments pass this size. */
const PAGE_CHARS_MAX = 32_000_000;
const PAYLOADS_AT_ONCE = 10;

const IS_HASH = /^[0-9a-f]{64}$/;

export interface Listing extends Omit<RequestFilter, 'cursor' | 'limit'> {
  limit: number;
  before?: number;
  /** Only requests made under this grant, or shared with it. */
  grant?: string;
  /** Leaves out most of what that person may not see. The caller checks the rest. */
  sight?: Sight;
}

const containing = (text: string): string => `%${text.replace(/[!%_]/g, '!$&')}%`;

function conditionsOf({ q, unknown, status, tool, server, agent, user, session, grant, sight }: Listing) {
  const text = q?.trim().toLowerCase() ?? '';
  const exact = isId(text) ? 'id' : IS_HASH.test(text) ? 'hash' : undefined;
  // The first of these leads the query, so the most telling comes first.
  const equal = Object.entries({
    ...(exact && { [exact]: text }),
    unknown_outcome: unknown ? 1 : undefined,
    session_name: session,
    user_name: user,
    status,
    tool,
    server,
    agent,
  })
    .filter(([, value]) => value !== undefined)
    .map(([column, value]) => sql<boolean>`${sql.ref(column)} = ${value}`);
  const words = sql`lower(coalesce(summary, '') || ' ' || tool || ' ' || server || ' ' || agent || ' ' || id)`;
  return {
    indexed: equal.slice(0, 1),
    others: [
      ...equal.slice(1),
      ...(text && !exact
        ? [sql<boolean>`${words} like lower(${containing(q?.trim() ?? '')}) escape '!'`]
        : []),
      ...(sight ? [mayBeInSight(sight)] : []),
      ...(grant ? [sql<boolean>`record_json like ${containing(grant)} escape '!'`] : []),
    ],
  };
}

async function withPayloads(
  db: Db,
  rows: { record_json: string; summary: string | null }[],
): Promise<StoredRequest[]> {
  const items: StoredRequest[] = [];
  for (let chars = 0; items.length < rows.length && chars < PAGE_CHARS_MAX;) {
    const batch = rows
      .slice(items.length, items.length + PAYLOADS_AT_ONCE)
      .map((row) => ({ record: recordOf(row), summary: row.summary }));
    const parts = await db
      .selectFrom('payloads')
      .selectAll()
      .where(
        'request_id',
        'in',
        batch.map(({ record }) => record.id),
      )
      .where('part', '!=', 'ended')
      .execute();
    chars += parts.reduce((sum, { json }) => sum + json.length, 0);
    items.push(
      ...batch.map((item) => ({
        ...item,
        payload: payloadOf(parts.filter((part) => part.request_id === item.record.id)),
      })),
    );
  }
  return items;
}

/** Newest first, without results. */
export async function listRequests(db: Db, listing: Listing): Promise<Page<StoredRequest>> {
  const { indexed, others } = conditionsOf(listing);
  const range = db
    .selectFrom('requests')
    .where((where) => where.and([...indexed, where('seq', '<', listing.before ?? Number.MAX_SAFE_INTEGER)]))
    .orderBy('seq', 'desc');
  const scanned =
    others.length === 0 ? range : db.selectFrom(range.selectAll().limit(SCANNED_MAX).as('requests'));
  const rows = await scanned
    .select(['seq', 'summary', 'record_json'])
    .where((where) => where.and(others))
    .clearOrderBy()
    .orderBy('seq', 'desc')
    .limit(listing.limit + 1)
    .execute();
  const items = await withPayloads(db, rows.slice(0, listing.limit));
  if (items.length < rows.length) return { items, next: String(rows[items.length - 1]?.seq) };
  const edge =
    others.length === 0
      ? undefined
      : await range
          .select('seq')
          .limit(1)
          .offset(SCANNED_MAX - 1)
          .executeTakeFirst();
  return { items, next: edge ? String(edge.seq) : null };
}

export async function backlogOf(db: Db): Promise<Backlog> {
  const requests = db.selectFrom('requests');
  const oldest = await requests
    .select('created_at')
    .where('status', '=', 'pending')
    .orderBy('seq')
    .limit(1)
    .executeTakeFirst();
  const { unknown } = await requests
    .select(({ fn }) => fn.countAll<number>().as('unknown'))
    .where('unknown_outcome', '=', 1)
    .executeTakeFirstOrThrow();
  return {
    pending: await pendingCount(db),
    unknown,
    oldest_pending_at: oldest?.created_at ?? null,
    ...(await pauseOf(db)),
  };
}
