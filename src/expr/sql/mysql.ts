import { MYSQL_FUNCTIONS } from './harmless.js';
import { parseMysql } from './mysql-thread.js';
import {
  at,
  entriesIn,
  isNode,
  type Parser,
  type Statement,
  textsOf,
  valuesOf,
  wordsOf,
} from './statement.js';

const ROW_WRITES = ['Insert', 'Update', 'Delete', 'Merge'];
const NAMED_TABLES = ['CreateTable', 'CreateView', 'AlterTable'];

/** What these comments hold is run or not, by the server's make and version. */
const CONDITIONAL_COMMENT = /\/\*M?!/i;

const dotted = (name: unknown): string => textsOf(entriesIn(name), 'value').join('.');
const listOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);

/** A node is `{ Type: fields }`, or just `"Type"`. */
const opened = (tree: unknown): [string, unknown] =>
  (isNode(tree) && Object.entries(tree)[0]) || [String(tree), {}];

function statementsOf(tree: unknown, outerCtes: string[] = []): Statement[] {
  const [type, node] = opened(tree);
  // A write that follows WITH is wrapped twice.
  if (ROW_WRITES.includes(type) && at(node, type)) return statementsOf(node, outerCtes);
  const onlyPlans = type === 'Explain' && !at(node, 'analyze') && !at(node, 'options');
  const entries = entriesIn(node, (key) => key === 'span' || (!onlyPlans && ROW_WRITES.includes(key)));
  const ctes = [
    ...outerCtes,
    ...valuesOf(entries, 'cte_tables')
      .flatMap(listOf)
      .map((cte) => dotted(at(cte, 'alias', 'name'))),
  ];
  const [word = '', ...object] = wordsOf(type === 'Query' ? 'Select' : type);
  const tables = valuesOf(entries, 'Table');
  const written = [
    ...(NAMED_TABLES.includes(type) ? [at(node, 'name')] : []),
    ...valuesOf(entries, 'TableName', 'table_name', 'old_name'),
    ...listOf(at(node, 'names') ?? at(node, 'table_names')),
  ];
  const explained = opened(at(node, 'statement'))[0];
  const own: Statement = {
    verb: at(node, 'replace_into') ? 'replace' : word,
    object:
      type === 'Drop'
        ? String(at(node, 'object_type')).toLowerCase()
        : ['create', 'alter'].includes(word)
          ? object.join(' ')
          : undefined,
    tables: [
      ...written.map(dotted),
      ...tables.map((table) => dotted(at(table, 'name'))).filter((name) => !ctes.includes(name)),
    ].filter(Boolean),
    hasWhere: Boolean(at(node, 'selection') ?? at(node, 'body', 'Select', 'selection')),
    reads:
      type === 'Explain'
        ? explained === 'Query' || (onlyPlans && ROW_WRITES.includes(explained))
        : ['select', 'show', 'explain'].includes(word),
    calls: [...valuesOf(entries, 'Function'), ...tables.filter((table) => at(table, 'args'))]
      .filter(isNode)
      // A name in backticks may be a stored function's.
      .filter(
        ({ name }) =>
          !MYSQL_FUNCTIONS.has(dotted(name).toLowerCase()) ||
          textsOf(entriesIn(name), 'quote_style').length > 0,
      )
      .map(({ name }) => dotted(name)),
    effects: Object.entries({
      INTO: valuesOf(entries, 'Select').some((select) => at(select, 'into')),
      'locks rows': valuesOf(entries, 'locks').flatMap(listOf).length > 0,
      'sets a variable': textsOf(entries, 'op').includes('Assignment'),
      'drops a column': valuesOf(entries, 'DropColumn').length > 0,
    }).flatMap(([effect, holds]) => (holds ? effect : [])),
    // Whether a table can roll back depends on its engine.
    atomic: false,
  };
  const nested = onlyPlans ? [] : entries.filter(([key, value]) => ROW_WRITES.includes(key) && isNode(value));
  return [own, ...nested.flatMap(([key, value]) => statementsOf({ [key]: value }, ctes))];
}

function parse(text: string): Statement[] {
  if (CONDITIONAL_COMMENT.test(text)) return [];
  const statements = parseMysql(text).flatMap((tree) => statementsOf(tree));
  // Under NO_BACKSLASH_ESCAPES or ANSI_QUOTES such a string ends sooner, and the rest of it is SQL.
  if (/\\['"]/.test(text)) statements[0]?.effects.push('a backslash before a quote');
  // SHOW takes any words, and they are not parsed.
  if (statements[0]?.verb === 'show' && text.includes('(')) statements[0].effects.push('may call a function');
  return statements;
}

/** Apache DataFusion's parser, in its MySQL dialect. Its thread starts with the first text. */
export const loadParser = (): Promise<Parser> => Promise.resolve(parse);
