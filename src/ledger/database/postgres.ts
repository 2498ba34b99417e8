import { randomUUID } from 'node:crypto';
import { PostgresDialect, sql } from 'kysely';
import pg from 'pg';
import type { Logger } from 'pino';
import { messageOf } from '../../core/result.js';
import type { Change } from '../../core/views.js';
import type { Dialect } from './dialect.js';
import { createConnections } from './postgres-connections.js';
import { pipeliningDriver } from './postgres-driver.js';
import { refusesChoice, urlsFor } from './postgres-tls.js';
import { watchServer } from './postgres-watch.js';
import { command, statement } from './statement.js';
import type { Db } from './store.js';
import { POSTGRES_TEXT_INDEX } from './text-index.js';
import { MAIL_CHANNEL } from '../cluster/mail.js';

const CHANNEL = 'countersign_changes';
const LISTENER = 'countersign node';
/** Also bounds the wait for a free connection of the pool. */
const CONNECT_MS_MAX = 15_000;
/** Far longer than any transaction. A command that keeps no watch on the server has only this. */
const IN_USE_MS_MAX = 60_000;
const KEEP_ALIVE_MS = 10_000;
const POOL_SIZE = 10;
/** data_corrupted and index_corrupted. */
const DAMAGE_CODES = ['XX001', 'XX002'];
/** Bad data, a constraint, a deadlock, no room, a limit, or a trigger's exception. */
const REFUSAL_CODES = /^(22|23|40P01|53|54|P0)/;

const locking =
  (take: string) =>
  (db: Db, { name }: { name: string }) =>
    db.selectNoFrom(sql`${sql.raw(take)}(hashtextextended(${name}, 0))`.as('locked'));
const lockNow = statement(locking('pg_advisory_xact_lock'));
const lockAhead = command(locking('pg_advisory_xact_lock'));
const shareAhead = command(locking('pg_advisory_xact_lock_shared'));
const notify = command((db, { notices }: { notices: string[] }) =>
  db.selectNoFrom(sql`pg_notify(${CHANNEL}, unnest(${notices}::text[]))`.as('sent')),
);

/** Each node has one session that listens. Released versions give it no name, and send nothing else on it. */
async function otherUsers(db: Db): Promise<string | undefined> {
  const { rows } = await sql<{ pid: number }>`select pid from pg_stat_activity
    where datname = current_database()
      and (application_name = ${LISTENER} or query like ${`listen ${CHANNEL}%`})`.execute(db);
  return rows.length > 0 ? `PostgreSQL sessions: ${rows.map(({ pid }) => pid).join(', ')}` : undefined;
}

const LOCK_NOT_AVAILABLE = '55P03';

// A frozen node must not keep its locks, and no server default may weaken a claim. The wait for a lock is the
// shorter limit, or a frozen node's connections would each get the lock in turn, and keep it as long again.
const SESSION_SETTINGS = `
  set idle_in_transaction_session_timeout = '5s';
  set lock_timeout = '4s';
  set default_transaction_isolation = 'read committed';
  select set_config('synchronous_commit', 'on', false) where current_setting('synchronous_commit') = 'off'`;

function endWhenStuck(pool: pg.Pool, afterMs: number): void {
  const timers = new WeakMap<pg.PoolClient, NodeJS.Timeout>();
  pool.on('acquire', (client) =>
    timers.set(client, setTimeout(() => client.connection.stream.destroy(), afterMs).unref()),
  );
  pool.on('release', (_error, client) => clearTimeout(timers.get(client)));
}

export function postgresDialect(url: string, logger?: Logger, inUseMsMax = IN_USE_MS_MAX): Dialect {
  const node = randomUUID();
  const types = new pg.TypeOverrides();
  types.setTypeParser(pg.types.builtins.INT8, Number);
  const settings = {
    connectionTimeoutMillis: CONNECT_MS_MAX,
    keepAlive: true,
    keepAliveInitialDelayMillis: KEEP_ALIVE_MS,
    types,
  };
  const connections = createConnections();
  const lost = (error: unknown) => {
    logger?.warn({ cause: messageOf(error) }, 'lost a connection to the ledger');
  };

  function poolAt(connectionString: string) {
    const pool = new pg.Pool({
      ...settings,
      connectionString,
      stream: connections.newSocket,
      pipeline: true,
      max: POOL_SIZE,
      idleTimeoutMillis: 60_000,
    });
    pool.on('error', () => undefined);
    pool.on('connect', (client) => client.on('error', lost));
    endWhenStuck(pool, inUseMsMax);
    connections.follow(pool);
    return { connectionString, pool };
  }

  const [first, second] = urlsFor(url);
  let chosen = poolAt(first);
  const choices = second ? [chosen, poolAt(second)] : [chosen];

  async function acquire(): Promise<pg.PoolClient> {
    const tried = chosen;
    try {
      return await tried.pool.connect();
    } catch (error) {
      const other = choices.find((choice) => choice !== tried);
      if (!other || !(await refusesChoice(tried.connectionString, error))) throw error;
      const client = await other.pool.connect().catch((otherError: unknown) => {
        // What the server itself said is the better clue.
        throw error instanceof pg.DatabaseError ? error : otherError;
      });
      chosen = other;
      return client;
    }
  }

  function listen(
    onChange: (change: Change) => void,
    onMail: (recipient: string) => void,
  ): () => Promise<void> {
    const newClient = () =>
      new pg.Client({ ...settings, connectionString: chosen.connectionString }).on(
        'notification',
        ({ channel, payload = '' }) => {
          if (channel === MAIL_CHANNEL) return onMail(payload);
          const [from, id, status] = payload.split(' ');
          if (from !== node && id && status) onChange({ id, status: status as Change['status'] });
        },
      );
    const listen = `listen ${CHANNEL}; listen ${MAIL_CHANNEL}; set application_name = '${LISTENER}'`;
    const stop = watchServer({ newClient, listen, connections, logger });
    return () => Promise.resolve(stop());
  }

  const { host, pathname } = URL.parse(url) ?? { host: '', pathname: '' };
  const pool = {
    connect: () => connections.unlessSilent(acquire),
    end: async () => void (await Promise.all(choices.map((choice) => choice.pool.end()))),
  };
  const kysely = new PostgresDialect({ pool });
  kysely.createDriver = () => pipeliningDriver(pool, SESSION_SETTINGS);
  return {
    kysely,
    place: `postgres://${host}${pathname}`,
    isDamage: (error) => error instanceof pg.DatabaseError && DAMAGE_CODES.includes(error.code ?? ''),
    isRefusal: (error) => error instanceof pg.DatabaseError && REFUSAL_CODES.test(error.code ?? ''),
    isLockTimeout: (error) => error instanceof pg.DatabaseError && error.code === LOCK_NOT_AVAILABLE,
    async allowLongWaits(tx) {
      await sql`set local lock_timeout = 0`.execute(tx);
      await sql`set local idle_in_transaction_session_timeout = '15s'`.execute(tx);
    },
    ownsDatabase: false,
    bytesType: 'bytea',
    textHoldsBytes: false,
    serialKey: 'bigint generated by default as identity primary key',
    scratchTable: 'unlogged table',
    textIndex: POSTGRES_TEXT_INDEX,
    appendOnly: (table) => [
      `create or replace function refuse_change() returns trigger language plpgsql as
        $$ begin raise exception '% is append-only', tg_table_name; end $$`,
      `create trigger ${table}_append_only before update or delete or truncate on ${table}
        for each statement execute function refuse_change()`,
    ],
    lock: (tx, name) => lockNow(tx, { name }),
    lockAhead: (tx, name, mode) => (mode === 'shared' ? shareAhead : lockAhead)(tx, { name }),
    announce: (tx, changes) =>
      notify(tx, { notices: changes.map(({ id, status }) => `${node} ${id} ${status}`) }),
    otherUsers,
    listen,
  };
}
