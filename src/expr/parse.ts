import type { SyntaxNode } from '@lezer/common';
import { parser } from '@lezer/python';
import { type Operator, OPERATORS } from './arithmetic.js';
import { fail, NESTING_MAX, SOURCE_CHARS_MAX } from './limits.js';
import { readNumber, readString } from './literals.js';

const COMPARISONS = ['==', '!=', '<', '<=', '>', '>=', 'in', 'not in'] as const;
export type Comparison = (typeof COMPARISONS)[number];

export type Clause = { name: string; items: Node } | { condition: Node };

export type Node =
  | { type: 'constant'; value: unknown }
  | { type: 'name'; name: string }
  | { type: 'list' | 'and' | 'or'; parts: Node[] }
  | { type: 'not'; operand: Node }
  | { type: 'member'; of: Node; key: Node }
  | { type: 'arithmetic'; operator: Operator; left: Node; right: Node }
  | { type: 'compare'; first: Node; rest: { operator: Comparison; operand: Node }[] }
  | { type: 'call'; name: string; method: boolean; args: Node[]; offset: number }
  | { type: 'generator'; item: Node; clauses: Clause[]; offset: number };

/** An operand, or a word such as `and`, in a run of logic and comparisons. */
type Term = SyntaxNode | { word: string; from: number };

/** Lezer does not know the number `1.`; strings are matched only to be passed over. */
const BARE_POINT = /'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|(?<![\w.])(\d+)\.(?!\w)/gs;
const PUNCTUATION = new Set(['(', ')', '[', ']', ',', '.', 'Comment']);
const UNSUPPORTED: Record<string, string> = {
  ConditionalExpression: '`x if c else y` is not supported: write `c and x or y`',
  ArrayComprehensionExpression: 'list comprehensions are not supported: write `list(x for x in …)`',
  FormatString: 'f-strings are not supported: join text with +',
  Slice: 'slices are not supported',
  AssignOp: 'keyword arguments are not supported',
};

const constant = (value: unknown): Node => ({ type: 'constant', value });

function childrenOf(node: SyntaxNode): SyntaxNode[] {
  const children = [];
  for (let child = node.firstChild; child; child = child.nextSibling) {
    if (!PUNCTUATION.has(child.name)) children.push(child);
  }
  return children;
}

function splitAt(terms: Term[], word: string): Term[][] {
  const groups: Term[][] = [[]];
  for (const term of terms) {
    if ('word' in term && term.word === word) groups.push([]);
    else groups.at(-1)?.push(term);
  }
  return groups;
}

/** Turns Lezer's tree of any Python into the few nodes that the language has. */
class Reader {
  private depth = 0;

  constructor(private readonly wrapped: string) {}

  read(node: SyntaxNode | undefined): Node {
    if (!node) return fail('an operand is missing');
    this.descend(node);
    const result = this.convert(node, childrenOf(node));
    this.depth--;
    return result;
  }

  private descend(at: Term): void {
    if (++this.depth > NESTING_MAX) this.refuse(at, `it is nested more than ${NESTING_MAX} deep`);
  }

  private refuse(at: Term, message: string): never {
    return fail(message, Math.max(0, at.from - 1));
  }

  private unsupported(node: SyntaxNode): never {
    return this.refuse(
      node,
      UNSUPPORTED[node.name] ?? `\`${this.text(node).slice(0, 40)}\` is not supported`,
    );
  }

  private text(node: SyntaxNode): string {
    return this.wrapped.slice(node.from, node.to);
  }

  private identifier(node: SyntaxNode): string {
    const name = this.text(node);
    return name.startsWith('__') ? this.refuse(node, 'names that start with __ are not allowed') : name;
  }

  private convert(node: SyntaxNode, children: SyntaxNode[]): Node {
    const [first, second] = children;
    switch (node.name) {
      case 'Number':
        return constant(readNumber(this.text(node), node.from - 1));
      case 'String':
      case 'ContinuedString':
        return constant(
          (node.name === 'String' ? [node] : children).map((part) => this.string(part)).join(''),
        );
      case 'Boolean':
        return constant(this.text(node) === 'True');
      case 'None':
        return constant(null);
      case 'VariableName':
        return { type: 'name', name: this.identifier(node) };
      case 'ParenthesizedExpression':
        return this.read(first);
      case 'TupleExpression':
      case 'ArrayExpression':
        return { type: 'list', parts: children.map((child) => this.read(child)) };
      case 'ComprehensionExpression':
        return this.generator(node, children);
      case 'MemberExpression':
        return { type: 'member', of: this.read(first), key: this.key(second ?? node) };
      case 'CallExpression':
        return this.call(first ?? node, second ?? node);
      case 'UnaryExpression':
      case 'BinaryExpression':
        return this.isArithmetic(children) ? this.arithmetic(children) : this.logic(this.flatten(node));
      default:
        return this.unsupported(node);
    }
  }

  private string(node: SyntaxNode): string {
    return node.name === 'String' ? readString(this.text(node), node.from - 1) : this.unsupported(node);
  }

  private key(node: SyntaxNode): Node {
    if (node.name === 'PropertyName') return constant(this.identifier(node));
    return node.getChild(',') ? this.unsupported(node) : this.read(childrenOf(node)[0]);
  }

  private call(callee: SyntaxNode, list: SyntaxNode): Node {
    const parts = childrenOf(list);
    const isGenerator = parts.some((part) => part.name === 'for');
    const args = isGenerator ? [this.generator(list, parts)] : parts.map((part) => this.read(part));
    if (callee.name === 'VariableName') {
      return { type: 'call', name: this.identifier(callee), method: false, args, offset: callee.from - 1 };
    }
    const [receiver, name] = childrenOf(callee);
    if (name?.name !== 'PropertyName')
      return this.refuse(callee, 'only a function or a method can be called');
    args.unshift(this.read(receiver));
    return { type: 'call', name: this.identifier(name), method: true, args, offset: name.from - 1 };
  }

  private generator(node: SyntaxNode, [item, ...rest]: SyntaxNode[]): Node {
    const clauses: Clause[] = [];
    while (rest.length > 0 && clauses.length < NESTING_MAX) {
      const [keyword, subject] = rest.splice(0, 2);
      if (keyword?.name === 'if') clauses.push({ condition: this.read(subject) });
      else if (keyword?.name === 'for' && subject?.name === 'VariableName' && rest.shift()?.name === 'in') {
        clauses.push({ name: this.identifier(subject), items: this.read(rest.shift()) });
      } else this.refuse(keyword ?? node, 'a generator reads `item for name in items if condition`');
    }
    if (rest.length > 0) this.refuse(node, `a generator has more than ${NESTING_MAX} clauses`);
    return { type: 'generator', item: this.read(item), clauses, offset: node.from - 1 };
  }

  private isArithmetic(children: SyntaxNode[]): boolean {
    return children.some((child) => child.name === 'ArithOp' || child.name === 'BitOp');
  }

  private arithmetic(children: SyntaxNode[]): Node {
    const [right, sign, left] = children.toReversed();
    if (!sign) return fail('an operator is missing');
    const operator = OPERATORS.find((each) => each === this.text(sign)) ?? this.unsupported(sign);
    return {
      type: 'arithmetic',
      operator,
      left: left ? this.read(left) : constant(0),
      right: this.read(right),
    };
  }

  /** Lezer reads `not a and b` as `not (a and b)` and nests `a < b < c`, so such runs are grouped afresh. */
  private flatten(node: SyntaxNode): Term[] {
    const children = childrenOf(node);
    if (!/^(Unary|Binary)Expression$/.test(node.name) || this.isArithmetic(children)) return [node];
    const [left, right] = [node.name === 'BinaryExpression' ? children.shift() : undefined, children.pop()];
    const word = { word: children.map((child) => this.text(child)).join(' '), from: children[0]?.from ?? 0 };
    return [...(left ? this.flatten(left) : []), word, ...(right ? this.flatten(right) : [])];
  }

  private logic(terms: Term[]): Node {
    for (const type of ['or', 'and'] as const) {
      const groups = splitAt(terms, type);
      if (groups.length > 1) return { type, parts: groups.map((group) => this.logic(group)) };
    }
    const [first, ...others] = terms;
    if (first && 'word' in first) {
      this.descend(first);
      const operand = this.logic(others);
      this.depth--;
      return { type: 'not', operand };
    }
    const rest = [];
    for (let at = 0; at < others.length; at += 2) {
      rest.push({ operator: this.comparison(others[at]), operand: this.operand(others[at + 1]) });
    }
    return rest.length > 0 ? { type: 'compare', first: this.read(first), rest } : this.read(first);
  }

  private operand(term: Term | undefined): Node {
    return term && 'word' in term ? this.refuse(term, `put \`${term.word} …\` in brackets`) : this.read(term);
  }

  private comparison(term: Term | undefined): Comparison {
    if (!term || !('word' in term)) return fail('an operator is missing');
    const known = COMPARISONS.find((each) => each === term.word);
    return known ?? this.refuse(term, `\`${term.word}\` is not supported: compare with == or !=`);
  }
}

/** Throws an `ExpressionError` whose offset is in `source`. An empty source is None, as in ctrl. */
export function parse(source: string): Node {
  if (source === '') return constant(null);
  if (source.length > SOURCE_CHARS_MAX) fail(`it is longer than ${SOURCE_CHARS_MAX} characters`);
  // In brackets, an expression may be indented and run over several lines.
  const wrapped = `(${source.replace(BARE_POINT, (text, digits?: string) => (digits ? `${digits} ` : text))}\n)`;
  const tree = parser.parse(wrapped);
  tree.iterate({
    enter({ type, from }) {
      if (!type.isError) return;
      const offset = Math.min(source.length, Math.max(0, from - 1));
      if (source[offset] === '\u00a0') fail('this is a no-break space (U+00A0); type a plain space', offset);
      const rest = source.slice(offset, offset + 20).trim();
      fail(rest === '' ? 'it ends too early' : `unexpected \`${rest}\``, offset);
    },
  });
  const root = tree.topNode.firstChild?.firstChild;
  if (root?.to !== wrapped.length || !/^(Parenthesized|Tuple|Comprehension)Expression$/.test(root.name)) {
    return fail('its brackets do not match');
  }
  if (childrenOf(root).length === 0) fail('it is blank');
  return new Reader(wrapped).read(root);
}
