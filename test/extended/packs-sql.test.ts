import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import Database from 'better-sqlite3';
import { POSTGRES_FUNCTIONS, SQLITE_FUNCTIONS } from '../../src/expr/sql/harmless.js';
import { postgresBin, startGateway, startPostgres } from '../support/gateway.js';
import { startJsonApi } from '../support/json-api.js';
import { packRig } from '../support/pack-rig.js';
import { query } from '../support/postgres.mjs';
import { describeWith, realServer, textOf } from '../support/real-servers.js';

const TABLE = 'create table orders (id integer primary key, note text not null)';
const PROJECT = 'abcdefghijklmnopqrst';

describeWith({ 'install PostgreSQL': postgresBin }, 'the SQL packs, with no policy', () => {
  let gateway, postgres, platform;
  const urls = {};
  const fileOf = (server) => join(gateway.folder, `${server}.db`);

  /** Asks the database itself. */
  async function rows(server, text) {
    if (urls[server]) return query(urls[server], text);
    const database = new Database(fileOf(server));
    try {
      return database.prepare(text).all();
    } finally {
      database.close();
    }
  }

  beforeAll(async () => {
    postgres = await startPostgres();
    urls.hub_pg = await postgres.createDatabase();
    urls.supabase = await postgres.createDatabase();
    // Supabase's Management API, as far as it runs SQL.
    platform = await startJsonApi((_route, body) =>
      query(urls.supabase, body.query).then(
        (found) => [201, found ?? []],
        ({ code, message }) => [400, { message: `Failed to run sql query: ERROR:  ${code}: ${message}\n` }],
      ),
    );
    const features = 'account,database,debugging,development,functions,branching,storage';
    gateway = await startGateway((folder) => ({
      servers: [
        realServer('hub_pg', 'dbhub', ['--dsn', urls.hub_pg]),
        realServer('hub_sqlite', 'dbhub', ['--dsn', `sqlite://${join(folder, 'hub_sqlite.db')}`]),
        realServer('sqlite', 'mcp-server-sqlite-npx', [join(folder, 'sqlite.db')]),
        realServer('supabase', 'mcp-server-supabase', ['--api-url', platform.url, '--features', features], {
          SUPABASE_ACCESS_TOKEN: 'for-the-stand-in',
        }),
      ],
      approvals: { max_prompts: { count: 200, per: '1m' } },
    }));
  });
  afterAll(async () => {
    await gateway?.stop();
    platform?.close();
    await postgres?.stop();
  });

  const CALLS = {
    hub_pg: (sql) => ['execute_sql', { sql }],
    hub_sqlite: (sql) => ['execute_sql', { sql }],
    sqlite: (query) => [query.startsWith('select') ? 'read_query' : 'write_query', { query }],
    supabase: (query) => ['execute_sql', { project_id: PROJECT, query }],
  };

  function at(server) {
    const rig = packRig(() => gateway, server);
    return {
      call: (text) => rig.call(...CALLS[server](text)),
      runs: (text) => rig.runs(...CALLS[server](text)),
      asks: (text) => rig.asks(...CALLS[server](text)),
      approved: async (text) => rig.approve(await rig.call(...CALLS[server](text))),
      ids: async () => (await rows(server, 'select id from orders order by id')).map(({ id }) => id),
    };
  }

  describe.each(Object.keys(CALLS))('%s', (server) => {
    const { call, runs, asks, approved, ids } = at(server);
    const INSERT = "insert into orders values (1, 'first')";

    test('a SELECT runs, and sees an INSERT that came between', async () => {
      await approved(TABLE);
      expect(textOf(await runs('select lower(note) from orders'))).not.toContain('first');
      expect(await approved(INSERT)).toMatchObject({ status: 'succeeded' });
      expect(textOf(await runs('select lower(note) from orders'))).toContain('first');
    });

    test('a retried write is not sent, and the same one after another write is', async () => {
      expect(await call(INSERT)).toMatchObject({ status: 'succeeded', duplicate: true });
      await approved('delete from orders where id = 1');
      expect(await ids()).toEqual([]);
      await approved(INSERT);
      expect(await ids()).toEqual([1]);
    });

    test('the card names verbs and tables, and a missing WHERE', async () => {
      expect((await asks('delete from orders')).summary).toMatch(/^DELETE orders \(no WHERE\)/);
      expect((await asks('select 1; drop table orders')).summary).toMatch(/^SELECT; DROP TABLE orders/);
      expect((await asks('select from where')).summary).toMatch(/^SQL that could not be parsed/);
      expect(await ids()).toEqual([1]);
    });

    test.each(["insert into orders values (2, 'new'), (1, 'taken')", 'delete from nothing', 'delet orders'])(
      '%j fails with no effect',
      async (text) => {
        expect(await approved(text)).toMatchObject({ status: 'failed', executed: 'no' });
        expect(await ids()).toEqual([1]);
      },
    );
  });

  describe.each(['hub_pg', 'supabase'])('%s, on PostgreSQL', (server) => {
    const { asks, approved, ids } = at(server);

    test('a SELECT that writes asks', async () => {
      await asks('select * into copy from orders');
      await asks('with gone as (delete from orders returning *) select * from gone');
      await asks('explain analyze delete from orders');
      await asks('select wipe()');
    });

    test('an error takes back the statements before it, unless they were committed', async () => {
      const insert = "insert into orders values (2, 'new')";
      expect(await approved(`${insert}; select 1 / 0`)).toMatchObject({ executed: 'no' });
      expect(await ids()).toEqual([1]);
      expect(await approved(`${insert}; commit; select 1 / 0`)).toMatchObject({ executed: 'unknown' });
      expect(await ids()).toEqual([1, 2]);
    });
  });

  test('DBHub commits each statement on SQLite, so an error in the second proves nothing', async () => {
    const { approved, ids } = at('hub_sqlite');
    const request = await approved("insert into orders values (2, 'new'); delete from nothing");
    expect(request).toMatchObject({ status: 'failed', executed: 'unknown' });
    expect(await ids()).toEqual([1, 2]);
  });

  test('a comment that DBHub would run as a statement asks', async () => {
    const { runs, approved, ids } = at('hub_pg');
    await runs("select string_agg(note, '; ') from orders; -- all of them");
    await approved("select E'\\'' -- '; delete from orders");
    expect(await ids()).toEqual([]);
  });

  test("the servers' other reads run, and a migration asks", async () => {
    const on = (server) => packRig(() => gateway, server);
    await on('hub_pg').runs('search_objects', { object_type: 'table' });
    await on('sqlite').runs('list_tables');
    await on('sqlite').runs('describe_table', { table_name: 'orders' });
    await at('sqlite').runs('with all_of as (select * from orders) select count(*) from all_of');
    await on('supabase').runs('list_extensions', { project_id: PROJECT });
    const migration = { project_id: PROJECT, name: 'tidy', query: 'alter table orders drop column note' };
    expect((await on('supabase').asks('apply_migration', migration)).summary).toBe(
      `Migration tidy: ALTER TABLE orders (drops a column) in ${PROJECT}`,
    );
    await on('supabase').asks('reset_branch', { branch_id: 'b' });
  });

  test("each function that counts as harmless is the database's own", async () => {
    const builtIn = await rows(
      'hub_pg',
      "select proname from pg_proc where pronamespace = 'pg_catalog'::regnamespace",
    );
    const names = new Set(builtIn.map(({ proname }) => proname));
    // PostgreSQL 16 added any_value.
    expect([...POSTGRES_FUNCTIONS].filter((name) => !names.has(name) && name !== 'any_value')).toEqual([]);
    const ofSqlite = new Set((await rows('sqlite', 'pragma function_list')).map(({ name }) => name));
    expect([...SQLITE_FUNCTIONS].filter((name) => !ofSqlite.has(name))).toEqual(['json_each', 'json_tree']);
  });

  test('doctor finds that the packs know every tool and version', async () => {
    const { servers } = JSON.parse((await gateway.cli(['doctor', '--json'])).stdout);
    expect(servers.filter(({ detail }) => !/, pack /.test(detail))).toEqual([]);
    expect(servers.flatMap(({ pack_gaps }) => pack_gaps)).toEqual([]);
  });
});
