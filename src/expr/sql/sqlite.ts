import { parseOrThrow } from 'sqlite3-parser';
import { SQLITE_FUNCTIONS, SQLITE_LISTING_PRAGMAS, SQLITE_SETTING_PRAGMAS } from './harmless.js';
import { at, entriesIn, isNode, type Node, type Parser, type Statement, wordsOf } from './statement.js';

const ATOMIC_VERBS = ['select', 'insert', 'update', 'delete', 'create', 'alter', 'drop'];
const OWN_NAMES = ['tblName', 'viewName', 'idxName', 'triggerName'];

/** A plain name, or one with its database. */
const nameOf = (name: unknown): string =>
  [at(name, 'dbName', 'text'), at(name, 'objName', 'text') ?? at(name, 'text')]
    .filter((part) => typeof part === 'string')
    .join('.');

function isListing(pragma: string, hasValue: boolean): boolean {
  return SQLITE_LISTING_PRAGMAS.has(pragma) || (!hasValue && SQLITE_SETTING_PRAGMAS.has(pragma));
}

function calledBy(node: Node): string[] {
  if (node.type === 'FunctionCallExpr' || node.type === 'FunctionCallStarExpr')
    return [String(at(node, 'name', 'name'))];
  if (node.type === 'TableCallSelectTable') return [nameOf(node.tblName)];
  // A pragma runs when it is selected from, with or without brackets.
  const table = node.type === 'QualifiedName' ? nameOf(node.objName) : '';
  if (/^pragma_/i.test(table)) return [table];
  return node.type === 'InTableExpr' && node.args ? [nameOf(node.rhs)] : [];
}

const isHarmless = (name: string) =>
  SQLITE_FUNCTIONS.has(name) ||
  (name.startsWith('pragma_') && isListing(name.slice('pragma_'.length), false));

function statementOf(node: Node): Statement {
  const [verb = '', ...object] = wordsOf(String(node.type));
  const nodes = entriesIn([node], (key) => key === 'span')
    .map(([, value]) => value)
    .filter(isNode);
  const ofType = (type: string) => nodes.filter((each) => each.type === type);
  const ctes = ofType('CommonTableExpr').map((cte) => nameOf(cte.tblName));
  const read = ofType('TableSelectTable').map((table) => nameOf(table.tblName));
  const [pragma] = ofType('PragmaStmt');
  const explained = verb === 'explain' ? node.stmt : node;
  return {
    verb,
    object: object.join(' '),
    tables: [
      ...OWN_NAMES.map((key) => nameOf(at(explained, key)))
        .filter(Boolean)
        .slice(0, 1),
      ...read.filter((name) => !ctes.includes(name)),
    ],
    hasWhere: (node.whereClause ?? at(node, 'body', 'select', 'whereClause')) !== undefined,
    // Many pragmas act while they are compiled, so EXPLAIN does not disarm one.
    reads: pragma
      ? isListing(nameOf(at(pragma, 'name', 'objName')).toLowerCase(), pragma.body !== undefined)
      : verb === 'select' || verb === 'explain',
    calls: nodes
      .flatMap(calledBy)
      .map((name) => name.toLowerCase())
      .filter((name) => !isHarmless(name)),
    effects: Object.entries({
      'OR REPLACE': node.orConflict === 'Replace',
      'drops a column': ofType('DropColumnAlterTableBody').length > 0,
      // `$a(…)` is one token to SQLite, and several to a server that splits statements by itself.
      'has a Tcl parameter': ofType('VariableExpr').some(({ name }) => String(name).includes('(')),
    }).flatMap(([effect, holds]) => (holds ? effect : [])),
    atomic: ATOMIC_VERBS.includes(verb) && node.orConflict !== 'Fail',
  };
}

/** A parser that is generated from SQLite's own grammar. */
export const loadParser = (): Promise<Parser> =>
  Promise.resolve((text) => parseOrThrow(text).root.cmds.map((command) => statementOf({ ...command })));
