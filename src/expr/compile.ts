import { calculate } from './arithmetic.js';
import { type Builtin, FUNCTIONS, METHODS } from './functions.js';
import { fail, type Meter } from './limits.js';
import { type Clause, type Comparison, type Node, parse } from './parse.js';
import { contains, equal, itemsOf, member, order, truthy, weigh } from './values.js';

/** The names that an expression sees: own properties only. A getter may throw an `ExpressionError`. */
export type Scope = Readonly<Record<string, unknown>>;

interface Frame {
  scope: Scope;
  meter: Meter;
  /** The values of the generators' names, outermost first. */
  locals: unknown[];
}

type Run<T = unknown> = (frame: Frame) => T;

export interface Program {
  run: Run;
  /** What it reads from the scope, with the first field where that is written out: `args.amount`, `env`. */
  reads: Set<string>;
  /** The regular expressions that are written out in it. */
  patterns: { pattern: string; offset: number }[];
}

const COMPARE: Record<Comparison, (left: unknown, right: unknown, meter: Meter) => boolean> = {
  '==': equal,
  '!=': (left, right, meter) => !equal(left, right, meter),
  '<': (left, right, meter) => order(left, right, meter) < 0,
  '<=': (left, right, meter) => order(left, right, meter) <= 0,
  '>': (left, right, meter) => order(left, right, meter) > 0,
  '>=': (left, right, meter) => order(left, right, meter) >= 0,
  in: (left, right, meter) => contains(right, left, meter),
  'not in': (left, right, meter) => !contains(right, left, meter),
};

const SPELLINGS = new Map(Object.entries({ true: 'True', false: 'False', null: 'None', none: 'None' }));

export function unknownName(name: string): string {
  const spelling = SPELLINGS.get(name);
  return `unknown name \`${name}\`${spelling ? `: write ${spelling}` : ''}`;
}

type Of<T extends Node['type']> = Extract<Node, { type: T }>;

class Compiler {
  readonly reads = new Set<string>();
  readonly patterns: Program['patterns'] = [];

  build(node: Node, locals: string[]): Run {
    const run = this.unmetered(node, locals);
    return (frame) => {
      frame.meter.spend(1);
      return run(frame);
    };
  }

  private unmetered(node: Node, locals: string[]): Run {
    switch (node.type) {
      case 'constant':
        return () => node.value;
      case 'name':
        return this.name(node.name, locals);
      case 'list':
        return this.list(node.parts, locals);
      case 'and':
      case 'or':
        return this.shortCircuit(node.parts, node.type === 'or', locals);
      case 'not': {
        const operand = this.build(node.operand, locals);
        return (frame) => !truthy(operand(frame));
      }
      case 'member':
        return this.member(node, locals);
      case 'arithmetic': {
        const [left, right] = [this.build(node.left, locals), this.build(node.right, locals)];
        return (frame) => calculate(node.operator, left(frame), right(frame), frame.meter);
      }
      case 'compare':
        return this.compare(node, locals);
      case 'call':
        return this.call(node, locals);
      case 'generator':
        return fail('a generator goes inside any, all, sum, min, max, list or sorted', node.offset);
    }
  }

  private name(name: string, locals: string[]): Run {
    const slot = locals.lastIndexOf(name);
    if (slot >= 0) return (frame) => frame.locals[slot] ?? null;
    this.reads.add(name);
    return ({ scope }) => (Object.hasOwn(scope, name) ? (scope[name] ?? null) : fail(unknownName(name)));
  }

  private list(parts: Node[], locals: string[]): Run {
    const runs = parts.map((part) => this.build(part, locals));
    return (frame) => {
      const items = runs.map((run) => run(frame));
      weigh(items, frame.meter);
      return items;
    };
  }

  private shortCircuit(parts: Node[], stopAt: boolean, locals: string[]): Run {
    const runs = parts.map((part) => this.build(part, locals));
    return (frame) => {
      let value: unknown;
      for (const run of runs) {
        value = run(frame);
        if (truthy(value) === stopAt) break;
      }
      return value;
    };
  }

  private member({ of, key }: Of<'member'>, locals: string[]): Run {
    if (of.type === 'name' && !locals.includes(of.name) && key.type === 'constant') {
      this.reads.add(`${of.name}.${String(key.value)}`);
    }
    const [runOf, runKey] = [this.build(of, locals), this.build(key, locals)];
    return (frame) => member(runOf(frame), runKey(frame), frame.meter);
  }

  private compare(node: Of<'compare'>, locals: string[]): Run {
    const first = this.build(node.first, locals);
    const rest = node.rest.map((link) => ({
      holds: COMPARE[link.operator],
      run: this.build(link.operand, locals),
    }));
    return (frame) => {
      let left = first(frame);
      for (const { holds, run } of rest) {
        const right = run(frame);
        if (!holds(left, right, frame.meter)) return false;
        left = right;
      }
      return true;
    };
  }

  private call(node: Of<'call'>, locals: string[]): Run {
    const builtin = builtinOf(node);
    const [only, second] = node.args;
    const takesPattern = node.name === 'matches' || node.name === 'capture';
    if (takesPattern && second?.type === 'constant' && typeof second.value === 'string')
      this.patterns.push({ pattern: second.value, offset: node.offset });
    const { consume } = builtin;
    if (consume && only?.type === 'generator' && node.args.length === 1) {
      const items = this.generator(only.item, only.clauses, locals);
      return (frame) => consume(items(frame), frame.meter);
    }
    const runs = node.args.map((arg) => this.build(arg, locals));
    if (runs.length < builtin.arity[0] || runs.length > builtin.arity[1]) {
      return () => fail(`${node.name} is given the wrong number of arguments`);
    }
    return (frame) => {
      const args = runs.map((run) => run(frame));
      return builtin.run(args, frame.meter);
    };
  }

  private generator(item: Node, [clause, ...others]: Clause[], locals: string[]): Run<Iterable<unknown>> {
    if (!clause) {
      const run = this.build(item, locals);
      return (frame) => [run(frame)];
    }
    if ('condition' in clause) {
      const [condition, inner] = [this.build(clause.condition, locals), this.generator(item, others, locals)];
      return (frame) => (truthy(condition(frame)) ? inner(frame) : []);
    }
    const items = this.build(clause.items, locals);
    const inner = this.generator(item, others, [...locals, clause.name]);
    return function* (frame) {
      for (const value of itemsOf(items(frame), frame.meter)) {
        frame.meter.spend(locals.length + 1);
        frame.locals[locals.length] = value;
        yield* inner(frame);
      }
    };
  }
}

function builtinOf({ name, method, offset }: Of<'call'>): Builtin {
  const builtin = (method ? METHODS : FUNCTIONS).get(name);
  return builtin ?? fail(`unknown ${method ? 'method' : 'function'} \`${name}\``, offset);
}

/** Throws an `ExpressionError`. */
export function compile(source: string): Program {
  const compiler = new Compiler();
  return { run: compiler.build(parse(source), []), reads: compiler.reads, patterns: compiler.patterns };
}
