// Finds the rule for a command in the pack's table, and sorts its arguments into options and operands.
import type { Operands, ProgramRule, Programs, Variant } from '../../config/hook-schema.js';
import { among } from './globs.js';
import type { Arg } from './state.js';

export interface Invocation {
  /** The program and its subcommands: `git stash drop`. */
  name: string;
  rule: ProgramRule;
  /** Whether the table names the program. */
  known: boolean;
  options: { name: string; value?: Arg }[];
  operands: Arg[];
  /** All that follows the name. */
  args: Arg[];
  /** The `chdir` of the program itself. */
  programChdir?: string;
}

/** For these, what follows the first operand belongs to another command. */
const WRAPPING = ['command', 'container', 'xargs', 'shell', 'source', 'text', 'later', 'git_alias'];

function ruleIn(programs: Programs | undefined, name: string): ProgramRule | undefined {
  const found = Object.entries(programs ?? {}).find(([names]) => among(name, names))?.[1];
  return typeof found === 'string' ? { reach: found } : found;
}

const slice = ({ value, shown }: Arg, from: number): Arg => ({
  value: value.slice(from),
  shown: shown.startsWith(value.slice(0, from)) ? shown.slice(from) : shown,
});

function sortArguments(args: Arg[], rule: ProgramRule, operandsMax = Infinity) {
  const valued = [rule.values, rule.chdir, rule.writes_to, rule.text, rule.file, rule.module].join(' ');
  const options: Invocation['options'] = [];
  const operands: Arg[] = [];
  const rest = [...args];
  for (let arg = rest.shift(); arg; arg = rest.shift()) {
    const { value } = arg;
    const equals = value.indexOf('=');
    if (value === '--') break;
    if (!/^-./.test(value)) {
      if (operands.push(arg) >= operandsMax) break;
    } else if (value.startsWith('--') || rule.long_options || among(value, valued)) {
      if (equals > 0) options.push({ name: value.slice(0, equals), value: slice(arg, equals + 1) });
      else options.push({ name: value, value: among(value, valued) ? rest.shift() : undefined });
    } else {
      for (let at = 1; at < value.length; at++) {
        const name = `-${value.charAt(at)}`;
        const takes = among(name, valued);
        const given = at + 1 < value.length ? slice(arg, at + 1) : takes ? rest.shift() : undefined;
        options.push({ name, value: takes ? given : undefined });
        if (takes) break;
      }
    }
    if (rule.module && among(options.at(-1)?.name ?? '', rule.module)) break;
  }
  return { options, operands: [...operands, ...rest] };
}

/** `--dry-run=false` does not count as `--dry-run`. */
export const hasOption = ({ options }: Pick<Invocation, 'options'>, globs: string): boolean =>
  options.some(({ name, value }) =>
    globs
      .split(/\s+/)
      .some((glob) =>
        glob.includes('=')
          ? value !== undefined && among(`${name}=${value.value}`, glob)
          : among(name, glob) && !(name.includes('dry') && /^(false|none|0)$/i.test(value?.value ?? '')),
      ),
  );

export const valuesOf = ({ options }: Invocation, globs: string | undefined): Arg[] =>
  options.flatMap(({ name, value }) => (value && among(name, globs) ? value : []));

export function chosen({ operands }: Invocation, which: Operands | undefined): Arg[] {
  if (which === undefined) return [];
  return { all: operands, first: operands.slice(0, 1), last: operands.slice(-1), rest: operands.slice(1) }[
    which
  ];
}

const fits = ({ has, word, matches, operands_max }: Variant, call: Invocation): boolean =>
  (has === undefined || hasOption(call, has)) &&
  (word === undefined || call.operands.some(({ value }) => among(value, word))) &&
  (matches === undefined || new RegExp(matches).test(call.args.map(({ value }) => value).join(' '))) &&
  call.operands.length <= (operands_max ?? Infinity);

export function invocationOf(programs: Programs, program: string, given: Arg[]): Invocation {
  const top = ruleIn(programs, program);
  let rule = top ?? {};
  let [name, args] = [program, given];
  const earlier: Invocation['options'] = [];
  while (rule.sub) {
    const { options, operands } = sortArguments(args, rule, 1);
    const [first, ...rest] = operands;
    const sub = first && ruleIn(rule.sub, first.value);
    if (!sub) break;
    const { reach, chdir, long_options, values = '' } = rule;
    const inherited = rule.options_first ? { reach } : { reach, long_options, chdir };
    rule = { ...inherited, ...sub, values: `${rule.options_first ? '' : values} ${sub.values ?? ''}` };
    earlier.push(
      ...options.map((option) => (among(option.name, chdir) ? { ...option, name: 'chdir' } : option)),
    );
    [name, args] = [`${name} ${first.shown}`, rest];
  }
  const sorted = (by: ProgramRule): Invocation => {
    const wraps = WRAPPING.includes(by.runs ?? '') || (by.runs === 'code' && by.module !== undefined);
    const { options, operands } = sortArguments(args, by, wraps ? (by.skip ?? 0) + 1 : Infinity);
    return {
      name,
      rule: by,
      known: top !== undefined,
      options: [...earlier, ...options],
      operands,
      args,
      programChdir: top?.chdir,
    };
  };
  const plain = sorted(rule);
  const variant = rule.when?.find((each) => fits(each, plain));
  if (!variant) return plain;
  // A variant that only reads, such as a dry run, changes and runs nothing.
  const { values, chdir, long_options } = rule;
  return sorted({ ...(variant.reach === 'read' ? { values, chdir, long_options } : rule), ...variant });
}
