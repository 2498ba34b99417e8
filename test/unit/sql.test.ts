import { afterEach, beforeAll, describe, expect, jest, test } from '@jest/globals';
import { evaluate, loadSqlParsers } from '../../src/expr/index.js';
import { SQL_CHARS_MAX } from '../../src/expr/sql/sql.js';
import { judge } from '../support/rulebook.js';

const sql = (text, dialect) => evaluate('sql(text, dialect)', { text, dialect }).value;

test('the parsers are loaded by the first rule that needs them, and until then sql fails', async () => {
  const loaded = () => evaluate("sql('select 1', 'sqlite')", {}).ok;
  await judge({});
  expect(loaded()).toBe(false);
  const deny = "any(s.verb == 'delete' and not s.has_where for s in sql(args.q, 'postgres').statements)";
  const decide = async (q) =>
    (await judge({ policies: [{ id: 'p', match: {}, effect: 'allow', deny }] }, { q })).decision;
  expect(await decide('delete from t where id = 1')).toBe('allow');
  expect(await decide('with gone as (delete from t returning *) select * from gone where true')).toBe('deny');
  expect(await decide('delet from t')).toBe('deny');
  expect(loaded()).toBe(true);
});

describe('once loaded', () => {
  beforeAll(() => loadSqlParsers());

  describe.each(['postgres', 'mysql', 'sqlite'])('%s', (dialect) => {
    test.each([
      'SELECT 1;',
      '-- delete from t;\r\nselect /* drop table t; */ \'; delete from t\' as "delete"',
      'select COUNT(*), max(lower(a)), coalesce(b, 0), cast(c as char), current_timestamp from t group by b, c',
      'with a as (select * from t) select row_number() over (order by id) from a union select 2',
      'select * from t where exists (select 1 from u) and id in (select id from v)',
      'explain select * from t',
      'explain delete from t',
    ])('%j reads', (text) => expect(sql(text, dialect).reads_only).toBe(true));

    test.each([
      ['select 1; select 2', 'SELECT'],
      ['select 1; delete from t', 'SELECT; DELETE t (no WHERE)'],
      ['select * from t where a in (select wipe(id) from u)', 'SELECT t, u (calls wipe)'],
      ['select 1 order by lower(wipe())', 'SELECT (calls wipe)'],
      ['select * from wipe(1)', expect.stringContaining('calls wipe')],
      ['insert into s.t select * from u', 'INSERT s.t, u'],
      ['update t set a = (select 1 from u where b)', 'UPDATE t, u (no WHERE)'],
      ['delete from t where a = 1', 'DELETE t'],
      ['with a as (select 1) delete from t', expect.stringContaining('DELETE t (no WHERE)')],
      ['create table t (a int)', 'CREATE TABLE t'],
      ['create index i on t (a)', 'CREATE INDEX t'],
      ['alter table t drop column a', 'ALTER TABLE t (drops a column)'],
      ['drop table t', 'DROP TABLE t'],
      ['commit', 'COMMIT'],
    ])('%j writes', (text, summary) =>
      expect(sql(text, dialect)).toMatchObject({ reads_only: false, summary }),
    );

    test('statements have a verb, tables and has_where', () =>
      expect(
        sql('with a as (select 1) select * from a, t where b; update u set c = 1', dialect).statements,
      ).toEqual([
        { verb: 'select', tables: ['t'], has_where: true },
        { verb: 'update', tables: ['u'], has_where: false },
      ]));

    test.each([[null], [''], ['-- nothing'], ['selec 1'], ["select 'a"], ['select 1\0; delete from t']])(
      '%j gives None',
      (text) => expect(sql(text, dialect)).toBeNull(),
    );

    test('text past the limit gives None', () => {
      expect(sql('select 1'.padEnd(SQL_CHARS_MAX), dialect).reads_only).toBe(true);
      expect(sql('select 1'.padEnd(SQL_CHARS_MAX + 1), dialect)).toBeNull();
    });

    test('text that is too deep gives None, and the parser works afterwards', () => {
      expect(sql(`select 1${'+1'.repeat(49_000)}`, dialect)).toBeNull();
      expect(sql('select 3', dialect).reads_only).toBe(true);
    });
  });

  test.each([
    ['postgres', 'show search_path'],
    ['postgres', 'explain (analyze, buffers) select * from t'],
    [
      'postgres',
      "select extract(year from now() at time zone 'utc'), trim(a), a::text similar to 'x' from t",
    ],
    ['postgres', 'select $$; delete from t$$, pg_catalog.pg_size_pretty(pg_total_relation_size(1))'],
    ['mysql', 'show create table `t`'],
    ['mysql', 'describe t'],
    ['mysql', 'select date_sub(now(), interval 1 day) from t limit 1, 2 # delete'],
    ['sqlite', 'PRAGMA main.table_info(t)'],
    ['sqlite', 'pragma user_version'],
    ['sqlite', "select * from pragma_table_info('t'), json_each('[]')"],
  ])('%s: %j reads', (dialect, text) => expect(sql(text, dialect).reads_only).toBe(true));

  test.each([
    ['postgres', 'select * into copy from t union select * from u'],
    ['postgres', 'with gone as (delete from t returning *) select * from gone'],
    ['postgres', 'explain analyze update t set a = 1'],
    ['postgres', 'explain (analyse) select 1 into t'],
    ['postgres', 'explain analyze create table t as select 1'],
    ['postgres', 'explain analyze execute prepared'],
    ['postgres', 'select * from (select * from t for update) locked'],
    ['postgres', "select nextval('s')"],
    ['postgres', "select set_config('role', 'admin', false)"],
    ['postgres', 'select public.lower(a), "LOWER"(a)'],
    ['postgres', "copy t to program 'true'"],
    ['postgres', 'do $$ begin delete from t; end $$'],
    ['postgres', "select '\\'; delete from t; --'"],
    ['mysql', "select 1 into outfile '/tmp/t'"],
    ['mysql', 'select a into @a from t'],
    ['mysql', 'select @a := 1'],
    ['mysql', 'select * from t for update'],
    ['mysql', 'select 1 /*M! , wipe() */'],
    ['mysql', 'select 1--wipe()'],
    ['mysql', 'select `count`(1)'],
    ['mysql', "select '\\'; delete from t; -- '"],
    ['mysql', 'show table status where wipe()'],
    ['mysql', 'explain analyze delete from t'],
    ['sqlite', 'pragma user_version = 3'],
    ['sqlite', 'pragma journal_mode(off)'],
    ['sqlite', 'pragma optimize'],
    ['sqlite', 'explain pragma foreign_keys = off'],
    ['sqlite', 'select * from pragma_optimize'],
    ['sqlite', "select load_extension('x')"],
    ['sqlite', "attach 'other.db' as other"],
    ['sqlite', "select '\\'; delete from t; --'"],
    ['sqlite', 'select $a(;vacuum;)'],
  ])('%s: %j is no read', (dialect, text) => expect(sql(text, dialect)?.reads_only).not.toBe(true));

  test.each([
    ['postgres', 'insert into t values (now()); drop table u', true],
    ['postgres', 'insert into t values (1); commit; select 1 / 0', false],
    ['postgres', 'call tidy()', false],
    ['postgres', 'create index concurrently on t (a)', false],
    ['postgres', "select dblink_exec('delete from t')", false],
    ['sqlite', 'update t set a = 1', true],
    ['sqlite', 'update or fail t set a = 1', false],
    ['mysql', 'update t set a = 1', false],
  ])('%s: %j is atomic: %s', (dialect, text, atomic) => expect(sql(text, dialect).atomic).toBe(atomic));

  test('MySQL text on which the parser would backtrack for days gives None', () => {
    expect(sql(`select ${'position('.repeat(40)}1`, 'mysql')).toBeNull();
    expect(sql('select 4', 'mysql').reads_only).toBe(true);
  });

  describe('how long the process waits for such a text', () => {
    afterEach(() => jest.restoreAllMocks());

    /** The sum of the waits that are asked for, where the process gets `share` of a core. No clock is read. */
    function waitFor(chars, share) {
      expect(sql(`select ${chars}, ${share}`, 'mysql').reads_only).toBe(true);
      let waitedMs = 0;
      jest.spyOn(Atomics, 'wait').mockImplementation((_array, _index, _value, ms) => {
        waitedMs += ms;
        return 'timed-out';
      });
      jest
        .spyOn(process, 'cpuUsage')
        .mockImplementation(() => ({ user: waitedMs * share * 1000, system: 0 }));
      expect(sql(`select ${share}, ${'position('.repeat(40)}1`.padEnd(chars), 'mysql')).toBeNull();
      return waitedMs;
    }

    test.each([
      ['a short one', 1000, 1, 220],
      ['the longest that a grant can pay for', 16_600, 1, 500],
      ['the longest of all', SQL_CHARS_MAX, 1, 2000],
      ['a short one on a busy machine', 1000, 0.25, 880],
      ['a short one on a stalled machine', 1000, 0, 2000],
      ['a short one while other threads work too', 1000, 4, 220],
    ])('%s', (_, chars, share, ms) => expect(waitFor(chars, share)).toBe(ms));
  });

  test('an unknown dialect is an error that names the known ones', () =>
    expect(evaluate("sql('select 1', 'oracle')", {}).problem).toContain('postgres, mysql, sqlite'));
});
