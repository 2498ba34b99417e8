import { loadModule, parseSync } from 'libpg-query';
import { POSTGRES_FUNCTIONS } from './harmless.js';
import {
  at,
  entriesIn,
  namesIn,
  type Parser,
  type Statement,
  textsOf,
  valuesOf,
  wordsOf,
} from './statement.js';

const ROW_WRITES = ['InsertStmt', 'UpdateStmt', 'DeleteStmt', 'MergeStmt'];
const READS = ['SelectStmt', 'VariableShowStmt'];
const ATOMIC_VERBS = namesIn(
  'select show explain insert update delete merge truncate create alter drop grant revoke comment',
);
/** These outlast an error, or commit on their way. */
const NEVER_ATOMIC = /^(Createdb|Dropdb|AlterSystem|\w+TableSpace|\w+Subscription)Stmt$/;

/** Where the name of the node is not the words of the statement. */
const WORDS: Record<string, string> = {
  CreateStmt: 'create table',
  CreateTableAsStmt: 'create table',
  CreateTrigStmt: 'create trigger',
  CreateSeqStmt: 'create sequence',
  CreateEnumStmt: 'create type',
  CompositeTypeStmt: 'create type',
  CreatedbStmt: 'create database',
  DropdbStmt: 'drop database',
  DefineStmt: 'create',
  IndexStmt: 'create index',
  ViewStmt: 'create view',
  RuleStmt: 'create rule',
  RenameStmt: 'alter',
  VariableSetStmt: 'set',
  VariableShowStmt: 'show',
};

const dotted = (names: unknown): string => textsOf(entriesIn(names), 'sval').join('.');

function wordsFor(type: string, node: unknown): string[] {
  const constant = (key: string, prefix: string) =>
    String(at(node, key)).slice(prefix.length).toLowerCase().split('_');
  if (type === 'TransactionStmt') return constant('kind', 'TRANS_STMT_');
  if (type === 'DropStmt') return ['drop', ...constant('removeType', 'OBJECT_')];
  if (type.startsWith('Grant')) return [at(node, 'is_grant') ? 'grant' : 'revoke'];
  if (type === 'VacuumStmt') return [at(node, 'is_vacuumcmd') ? 'vacuum' : 'analyze'];
  return WORDS[type]?.split(' ') ?? wordsOf(type);
}

function tablesOf(type: string, node: unknown, entries: [string, unknown][], ctes: string[]): string[] {
  const objects = type === 'DropStmt' ? at(node, 'objects') : undefined;
  if (Array.isArray(objects))
    return objects.map((each) => dotted(at(each, 'ObjectWithArgs', 'objname') ?? each));
  const written = at(node, 'relation');
  return [written, ...valuesOf(entries, 'rel'), ...entries.map(([, value]) => value)].flatMap((each) => {
    const name = [at(each, 'schemaname'), at(each, 'relname')]
      .filter((part) => typeof part === 'string')
      .join('.');
    return at(each, 'relname') && (each === written || !ctes.includes(name)) ? name : [];
  });
}

function statementsOf(type: string, node: unknown, outerCtes: string[] = []): Statement[] {
  const onlyPlans =
    type === 'ExplainStmt' && !textsOf(entriesIn(at(node, 'options')), 'defname').includes('analyze');
  const entries = entriesIn(node, (key) => !onlyPlans && ROW_WRITES.includes(key));
  const has = (key: string) => valuesOf(entries, key).length > 0;
  const ctes = [...outerCtes, ...textsOf(entries, 'ctename')];
  const [verb = type, ...object] = wordsFor(type, node);
  const explained = Object.keys(at(node, 'query') ?? {})[0] ?? '';
  const own: Statement = {
    verb,
    object: ['create', 'alter', 'drop'].includes(verb) ? object.join(' ') : undefined,
    tables: tablesOf(type, node, entries, ctes),
    hasWhere: at(node, 'whereClause') !== undefined,
    // The arguments of an EXECUTE are evaluated even for a plan, and its statement is out of sight.
    reads:
      type === 'ExplainStmt'
        ? explained === 'SelectStmt' || (onlyPlans && ROW_WRITES.includes(explained))
        : READS.includes(type),
    calls: valuesOf(entries, 'FuncCall')
      .map((call) => dotted(at(call, 'funcname')))
      .filter((name) => !POSTGRES_FUNCTIONS.has(name.replace(/^pg_catalog\./, ''))),
    effects: Object.entries({
      'INTO a new table': has('intoClause') && !onlyPlans,
      'locks rows': has('lockingClause') && !onlyPlans,
      'drops a column': textsOf(entries, 'subtype').includes('AT_DropColumn'),
      CASCADE: textsOf(entries, 'behavior').includes('DROP_CASCADE'),
    }).flatMap(([effect, holds]) => (holds ? effect : [])),
    atomic: ATOMIC_VERBS.has(verb) && !NEVER_ATOMIC.test(type) && !has('concurrent'),
  };
  const nested = onlyPlans ? [] : entries.filter(([key]) => ROW_WRITES.includes(key));
  return [own, ...nested.flatMap(([key, value]) => statementsOf(key, value, ctes))];
}

/** PostgreSQL's own parser. */
export async function loadParser(): Promise<Parser> {
  await loadModule();
  return (text) =>
    (parseSync(text).stmts ?? []).flatMap(({ stmt }) =>
      Object.entries(stmt ?? {}).flatMap(([type, node]) => statementsOf(type, node)),
    );
}
