import { readFileSync } from 'node:fs';
import { Decimal } from 'decimal.js';
import * as yaml from 'yaml';
import { ExactNumber, hasCanonicalValue } from '../core/json.js';
import { Fault, messageOf } from '../core/result.js';
import { mapLeaves, type Path } from './problem.js';

/** `ctrl` reads as PyYAML does: YAML 1.1, and the last of two equal keys wins. */
export type Dialect = 'countersign' | 'ctrl';

export interface YamlFile {
  file: string;
  dialect: Dialect;
  text: string;
  data: unknown;
  warnings: string[];
  /** `file:line` of the value at `path`, or of the nearest thing around it that was written. */
  placeOf(path: Path): string;
  /** A scalar as it was typed, so that `1.10` can stay `1.10` where text is wanted. */
  spellingOf(path: Path): string | undefined;
}

const READ_FAILURES: Record<string, string> = {
  ENOENT: 'there is no such file',
  EISDIR: 'it is a folder, not a file',
  EACCES: 'permission was denied',
  ERR_ENCODING_INVALID_ENCODED_DATA: 'it is not UTF-8 text; save it as UTF-8',
};

export function readText(file: string): string {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(file));
  } catch (error) {
    const cause = READ_FAILURES[(error as NodeJS.ErrnoException).code ?? ''] ?? messageOf(error);
    throw new Fault('config', `Cannot read ${file}: ${cause}.`, { cause: error });
  }
}

// PyYAML is narrower than YAML 1.1: `y`, `n`, `1e3` and `09` are text.
const TEXT_TO_PYYAML = /[yYnN]|[-+]?[\d_]+[eE].*|.*[eE]\d+|[-+]?0[\d_]*[89][\d_]*|\./;
const pyYamlTags = (tags: yaml.Tags): yaml.Tags =>
  tags.map((tag) =>
    typeof tag === 'object' &&
    'test' in tag &&
    tag.test &&
    /:(bool|int|float)$/.test(tag.tag) &&
    tag.format !== 'HEX'
      ? { ...tag, test: new RegExp(`^(?!(?:${TEXT_TO_PYYAML.source})$)(?:${tag.test.source})`) }
      : tag,
  );

const QUOTE_IT = 'put the value in quotes';

/** The parser's own words may quote the text, which may be a secret. */
function syntaxMessage(error: yaml.YAMLError, line: string): string {
  if (error.code === 'TAB_AS_INDENT') return 'YAML cannot be indented with tabs; use spaces';
  if (error.code === 'MULTIPLE_DOCS') return 'a second YAML document starts here; a file holds one';
  if (error.code === 'TAG_RESOLVE_FAILED') return `"!" starts a YAML tag; ${QUOTE_IT}`;
  if (error.code === 'BAD_DQ_ESCAPE')
    return 'a backslash in "double quotes" starts an escape; use single quotes';
  if (line.includes('\u00a0')) return 'this line has a no-break space (U+00A0); type a plain space';
  if (line.startsWith('```')) return 'this is a Markdown fence, not YAML; remove the ``` lines';
  if (error.code === 'MULTILINE_IMPLICIT_KEY') return 'expected "key: value", with a space after the colon';
  const cause = error.message.replace(/: .*/s, '');
  return /[[{,:]\s*[^"'\s]*(\$\{|\{\{)/.test(line)
    ? `${cause}; if it holds \${…} or {{ … }}, ${QUOTE_IT}`
    : cause;
}

function find(document: yaml.Document, path: Path): { node: unknown; offset: number } {
  let node: unknown = document.contents;
  let offset = 0;
  for (const key of path) {
    if (yaml.isAlias(node)) node = node.resolve(document);
    const pair = yaml.isMap(node) ? node.items.findLast((item) => String(item.key) === key) : undefined;
    node = yaml.isSeq(node) ? node.items[Number(key)] : pair?.value;
    const mark = pair?.key ?? node;
    if (!yaml.isNode(mark)) break;
    offset = mark.range?.[0] ?? offset;
  }
  return { node, offset };
}

const DECIMAL = /^[-+]?\d*\.\d+(?:[eE][-+]?\d{1,2})?$/;

const exactly = (leaf: unknown): unknown => {
  if (typeof leaf !== 'bigint') return leaf;
  return Number.isSafeInteger(Number(leaf)) ? Number(leaf) : new ExactNumber(String(leaf));
};

export function readYaml(file: string, dialect: Dialect = 'countersign'): YamlFile {
  const text = readText(file).replace(/\r\n?/g, '\n');
  const lineCounter = new yaml.LineCounter();
  const document = yaml.parseDocument(text, {
    lineCounter,
    prettyErrors: false,
    uniqueKeys: false,
    merge: true,
    intAsBigInt: true,
    logLevel: 'error',
    ...(dialect === 'ctrl' && { version: '1.1', customTags: pyYamlTags }),
  });
  const lineAt = (offset = 0) => Math.max(1, lineCounter.linePos(offset).line);
  const fault = (offset: number | undefined, message: string) =>
    new Fault('config', `${file}:${lineAt(offset)}: ${message}`);

  const [error] = [...document.errors, ...document.warnings];
  if (error)
    throw fault(error.pos[0], syntaxMessage(error, text.split('\n')[lineAt(error.pos[0]) - 1] ?? ''));

  const warnings: string[] = [];
  yaml.visit(document, {
    Alias(_key, alias, ancestors) {
      const anchor = alias.resolve(document);
      if (!anchor) throw fault(alias.range?.[0], `"*" starts a YAML alias, and no anchor fits; ${QUOTE_IT}`);
      if (ancestors.includes(anchor)) throw fault(alias.range?.[0], 'this alias is inside its own anchor');
    },
    Scalar(key, scalar) {
      const { value, source = '' } = scalar;
      if (key !== 'key' && typeof value === 'number' && DECIMAL.test(source) && !hasCanonicalValue(source))
        scalar.value = new ExactNumber(new Decimal(source).toString());
    },
    Map(_key, map) {
      const seen = new Map<unknown, number>();
      for (const { key } of map.items) {
        if (yaml.isCollection(key)) throw fault(key.range?.[0], `"{" starts a YAML mapping; ${QUOTE_IT}`);
        if (!yaml.isScalar(key)) continue;
        const first = seen.get(key.value);
        seen.set(key.value, lineAt(key.range?.[0]));
        if (first === undefined) continue;
        const repeated = fault(key.range?.[0], `repeated key "${String(key.value)}", first on line ${first}`);
        if (dialect !== 'ctrl') throw repeated;
        warnings.push(`${repeated.message}; the last one counts`);
      }
    },
  });

  let data: unknown;
  try {
    data = mapLeaves(document.toJS({ maxAliasCount: 10_000 }), exactly) ?? {};
  } catch (cause) {
    throw new Fault('config', `${file}: ${messageOf(cause)}`, { cause });
  }
  return {
    file,
    dialect,
    text,
    data,
    warnings,
    placeOf: (path) => `${file}:${lineAt(find(document, path).offset)}`,
    spellingOf(path) {
      const { node } = find(document, path);
      return yaml.isScalar(node) ? node.source : undefined;
    },
  };
}
