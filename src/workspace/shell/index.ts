import type { HookRules } from '../../config/hook-schema.js';
import { isKnown } from './globs.js';
import type { Analysis, Findings, Shell } from './state.js';
import { runCommand, runText, TooComplex } from './walk.js';

export type { Findings, Touch } from './state.js';

const COMMAND_CHARS_MAX = 1_000_000;
const STEPS_MAX = 30_000;

export interface Surroundings {
  rules: HookRules;
  cwd: string;
  root: string;
  env: NodeJS.ProcessEnv;
}

/** Turns each query that does more than read into an effect. */
async function judgeQueries(found: Findings, { sql_listings }: HookRules): Promise<void> {
  for (const { dialect, text, by, file } of found.queries) {
    const sql = text.replace(new RegExp(sql_listings, 'gm'), '').replace(/\\G\s*$/, '');
    if (sql.trim() === '') continue;
    const { loadSqlParsers, readSql } = await import('../../expr/sql/sql.js');
    await loadSqlParsers([dialect]);
    const whole = isKnown(sql) ? readSql(sql, dialect) : null;
    const statements = sql.split(';').filter((each) => each.trim() !== '');
    if (whole && (whole.reads_only || statements.every((each) => readSql(each, dialect)?.reads_only)))
      continue;
    const why = whole ? `\`${by}\` runs ${whole.summary}` : `What \`${by}\` runs cannot be read as SQL`;
    found.effects.push({ reach: file ? 'workspace' : 'outside', why });
    found.touches.push(...(file ?? []));
  }
}

/** Says what a command line would do, without running any of it. */
export async function analyse(command: string, { rules, cwd, root, env }: Surroundings): Promise<Findings> {
  const found: Findings = {
    commands: [],
    effects: [],
    touches: [],
    queries: [],
    pushes: [],
    background: false,
  };
  const analysis: Analysis = {
    rules,
    env,
    root,
    found,
    written: new Map(),
    links: new Map(),
    later: [],
    stepsLeft: STEPS_MAX,
    runText,
    runCommand,
  };
  const shell: Shell = { analysis, cwds: [cwd], variables: new Map(), functions: new Map(), depth: 0 };
  try {
    if (command.length > COMMAND_CHARS_MAX) throw new TooComplex();
    runText(command, shell);
    for (const run of analysis.later) run();
  } catch (error) {
    if (!(error instanceof TooComplex || error instanceof RangeError)) throw error;
    found.effects.push({ reach: 'machine', why: 'It is too long or too deeply nested to follow' });
  }
  await judgeQueries(found, rules);
  return found;
}
