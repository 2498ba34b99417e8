import Database from 'better-sqlite3';

const TABLE = 'executions_visibility';

const INDEXES_ON_OPTIONAL_COLUMNS = `
  select entry.name, entry.sql, columns.name as column
  from pragma_index_list('${TABLE}') as list
  join sqlite_schema as entry on entry.name = list.name
  join pragma_index_info(list.name) as keys on keys.seqno = 1
  join pragma_table_xinfo('${TABLE}') as columns on columns.cid = keys.cid
  where list.origin = 'c' and not list.partial and not list."unique" and not columns."notnull"`;

/** Where Temporal may put Countersign's search attributes. */
const KEYWORD_COLUMN = /^Keyword\d+$/;

/**
 * Temporal indexes each run under some forty columns that the gateway never fills or looks up, which is half of what
 * a run costs on disk. Those indexes go, and the keyword ones leave out runs with no value. Queries find the same.
 */
export function indexOnlyWhatIsSet(file: string): void {
  const db = new Database(file, { fileMustExist: true });
  try {
    db.transaction(() => {
      const indexes = db.prepare<[], Record<'name' | 'sql' | 'column', string>>(INDEXES_ON_OPTIONAL_COLUMNS);
      for (const { name, sql, column } of indexes.all()) {
        db.exec(`drop index "${name}"`);
        if (KEYWORD_COLUMN.test(column)) db.exec(`${sql} where "${column}" is not null`);
      }
    }).immediate();
  } finally {
    db.close();
  }
}
