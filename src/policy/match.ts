import type { Match } from '../core/judgement.js';
import type { Call } from '../core/request.js';
import { compileGlob, holds, type Outcome, type Scope } from '../expr/index.js';

export const MATCH_FIELDS = ['server', 'tool', 'env', 'agent', 'user'] as const;

export type Names = Omit<Call, 'args'>;

export const patternsOf = (globs: string | string[] | undefined): string[] => [globs ?? '*'].flat();

export function compileGlobs(globs: string | string[] | undefined): (text: string) => boolean {
  if (!Array.isArray(globs)) return compileGlob(globs ?? '*');
  const tests = globs.map(compileGlob);
  return (text) => tests.some((test) => test(text));
}

/** Tests the globs of a `match`; its `if` is left to `conditionHolds`. */
export function compileMatch(match: Match): (call: Names) => boolean {
  const server = compileGlobs(match.server);
  const tool = compileGlobs(match.tool);
  const env = compileGlobs(match.env);
  const agent = compileGlobs(match.agent);
  const user = compileGlobs(match.user);
  const fitsUser = (name?: string) => (name === undefined ? match.user === undefined : user(name));
  return (call) =>
    tool(call.tool) && server(call.server) && env(call.env) && agent(call.agent) && fitsUser(call.user);
}

export const conditionHolds = (condition: string | undefined, scope: Scope): Outcome<boolean> =>
  condition === undefined ? { ok: true, value: true } : holds(condition, scope);

export const describeMatch = (match: Match): string =>
  MATCH_FIELDS.filter((field) => !['agent', 'user'].includes(field) || match[field] !== undefined)
    .map((field) => `${field}=${patternsOf(match[field]).join(',')}`)
    .join(' ');
