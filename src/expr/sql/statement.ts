/** One statement, in terms that all dialects share. A write nested in another statement is one of its own. */
export interface Statement {
  verb: string;
  /** What a CREATE, ALTER or DROP acts on: `table`, `index`. */
  object?: string;
  /** The one that is written comes first. */
  tables: string[];
  hasWhere: boolean;
  /** The verb itself changes nothing. */
  reads: boolean;
  /** The functions in it that are not known to be harmless. */
  calls: string[];
  /** What else it does that its verb does not say, in words for the approver. */
  effects: string[];
  /** An error takes back all that the verb did. */
  atomic: boolean;
}

/** Throws for text that does not parse. */
export type Parser = (text: string) => Statement[];

export type Node = Record<string, unknown>;

export const isNode = (value: unknown): value is Node => typeof value === 'object' && value !== null;

/** The value at a path in a syntax tree. */
export const at = (value: unknown, ...path: string[]): unknown =>
  path.reduce((found, key) => (isNode(found) ? found[key] : undefined), value);

/** Every key and value of a tree, from the top down. Below a key for which `stop` holds, it goes no further. */
export function entriesIn(tree: unknown, stop: (key: string) => boolean = () => false): [string, unknown][] {
  const found: [string, unknown][] = [];
  const visit = (node: unknown) => {
    if (!isNode(node) || ArrayBuffer.isView(node)) return;
    for (const entry of Object.entries(node)) {
      found.push(entry);
      if (!stop(entry[0])) visit(entry[1]);
    }
  };
  visit(tree);
  return found;
}

export const valuesOf = (entries: [string, unknown][], ...keys: string[]): unknown[] =>
  entries.flatMap(([key, value]) => (keys.includes(key) && value ? [value] : []));

export const textsOf = (entries: [string, unknown][], key: string): string[] =>
  valuesOf(entries, key).filter((value) => typeof value === 'string');

/** `CreateIndexStmt` gives `create` and `index`. */
export const wordsOf = (type: string): string[] =>
  type
    .replace(/Stmt$/, '')
    .split(/(?=[A-Z])/)
    .map((word) => word.toLowerCase());

export const namesIn = (list: string): Set<string> => new Set(list.trim().split(/\s+/));
