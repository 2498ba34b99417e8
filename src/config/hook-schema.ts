// The `hook` section of a pack: what the hook knows of programs, client tools and folders. docs/guides/coding-agents.md explains it.
import { z } from 'zod';

const reach = z.enum(['read', 'workspace', 'machine', 'outside']);
/** Globs, with spaces between them. */
const words = z.string();
const operands = z.enum(['all', 'first', 'last', 'rest']);

const regex = z.string().refine((source) => {
  try {
    return Boolean(new RegExp(source));
  } catch {
    return false;
  }
}, 'expected a regular expression');

const facts = z.strictObject({
  reach: reach.optional(),
  /** The options that take a value. A subcommand has its program's too. */
  values: words.optional(),
  /** Its own options come before the subcommand, and mean something else after it. */
  options_first: z.boolean().optional(),
  /** `-name` is one option, and not four. */
  long_options: z.boolean().optional(),
  /** The options, or `$VARIABLES`, that name the folder in which it works. */
  chdir: words.optional(),
  /** Operands that it makes or adds to, overwrites, or deletes. Its options that name a file to overwrite. */
  creates: operands.optional(),
  writes: operands.optional(),
  removes: operands.optional(),
  writes_to: words.optional(),
  /** It puts its other operands at, or into, the last one. */
  copies: z.boolean().optional(),
  /** What it puts there is a link to them. */
  links: z.boolean().optional(),
  /** It reads all that its operands hold. */
  searches: z.boolean().optional(),
  /** It throws away the untracked files, or the changes to tracked ones. */
  discards: z.enum(['untracked', 'changes']).optional(),
  /** It changes nothing but the files that the keys above name. */
  only_named: z.boolean().optional(),
  /** What its output is, for `$(…)` and pipes. */
  prints: z
    .enum([
      'arguments',
      'input',
      'edited_input',
      'paths',
      'name',
      'folder',
      'cwd',
      'root',
      'temporary',
      'nothing',
    ])
    .optional(),
  /** How to find what it runs in its turn. */
  runs: z
    .enum([
      'command',
      'container',
      'xargs',
      'find',
      'shell',
      'source',
      'text',
      'later',
      'code',
      'package_script',
      'make',
      'git_alias',
      'git_push',
      'postgres',
      'mysql',
      'sqlite',
    ])
    .optional(),
  /** For `runs`: the operands that come first, and the options that hold the text, a file of it, or a module's name. */
  skip: z.int().min(0).optional(),
  text: words.optional(),
  file: words.optional(),
  module: words.optional(),
  /** What it runs is run as another user. */
  privileged: z.boolean().optional(),
});

const variant = facts.extend({
  /** Any of these options, as `--force` or `-X=POST`. */
  has: words.optional(),
  /** Any of these operands. */
  word: words.optional(),
  /** Found in the arguments, joined by spaces. */
  matches: regex.optional(),
  operands_max: z.int().min(0).optional(),
});

export type Reach = z.output<typeof reach>;
export type Operands = z.output<typeof operands>;
export type Variant = z.output<typeof variant>;
export interface ProgramRule extends z.output<typeof facts> {
  /** The first whose tests all hold is laid over the rule. */
  when?: Variant[];
  sub?: Programs;
}
/** Each key is one or more names. The first that fits counts. */
export type Programs = Record<string, Reach | ProgramRule>;

const programs: z.ZodType<Programs> = z.lazy(() =>
  z.record(
    words,
    z.union([reach, facts.extend({ when: z.array(variant).optional(), sub: programs.optional() })]),
  ),
);

export const hookSchema = z.strictObject({
  programs,
  /** The name of a script, a task or an unknown program's subcommand that says it reaches outside. */
  outside_names: regex,
  /** For a program that is not in `programs`: signs that it reaches outside, and programs that it may be a wrapper of. */
  unknown: z.strictObject({ subcommand: regex, argument: regex, wraps: words }),
  /** In code that is given on the command line: a call that reaches outside, changes files, or starts a program. */
  code: z.strictObject({ outside: regex, changes: regex, starts: regex }),
  /** A line for a database's own shell that only shows something. */
  sql_listings: regex,
  /** Names of what a build or an install makes again, which may go with no snapshot. */
  rebuilt: words,
  /** Folders that count as temporary. */
  scratch: words,
  /** Folders that an unknown program may be pointed at, since it can only read them. */
  system: words,
  /** The reach of a client's other tools, by name. */
  client_tools: z.record(words, reach),
});

export type HookRules = z.output<typeof hookSchema>;
