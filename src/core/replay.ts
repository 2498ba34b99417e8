// What judging a stored request again comes to, and the sum of many.
import type { Decision } from './judgement.js';

const EXAMPLES_MAX = 3;

export const UNJUDGED = {
  erased: 'Retention has erased its arguments',
  never_judged: 'It has not been judged',
  not_recorded: 'It was stored by a version that did not keep all that judging saw',
  no_definition: "Its tool's definition was not known",
  needs_lookup: 'The rules need a lookup that was not made',
  needs_snapshot: 'The rules need a snapshot that was not taken',
};

export type Unjudged = keyof typeof UNJUDGED;

export type Replayed =
  | { id: string; before: Decision; after: Decision; policy_id: string | null; rule: string }
  | { id: string; why: Unjudged };

interface Tally {
  count: number;
  /** Ids of the newest few. */
  examples: string[];
}

export interface ReplaySummary {
  total: number;
  /** The requests whose decision changes, by the policy or guard that decides them, the largest group first. */
  rules: ({ rule: string; before: Decision; after: Decision } & Tally)[];
  gaps: ({ why: Unjudged } & Tally)[];
}

function count<Group>(groups: Map<string, Group & Tally>, group: Group, id: string): void {
  const key = JSON.stringify(group);
  const tally = groups.get(key) ?? { ...group, count: 0, examples: [] };
  if (tally.count++ < EXAMPLES_MAX) tally.examples.push(id);
  groups.set(key, tally);
}

const largestFirst = <Group extends Tally>(groups: Map<string, Group>): Group[] =>
  [...groups.values()].sort((a, b) => b.count - a.count);

export function createSummary() {
  const rules = new Map<string, ReplaySummary['rules'][number]>();
  const gaps = new Map<string, ReplaySummary['gaps'][number]>();
  let total = 0;
  return {
    add(one: Replayed): void {
      total++;
      if ('why' in one) count(gaps, { why: one.why }, one.id);
      else if (one.before !== one.after)
        count(rules, { rule: one.rule, before: one.before, after: one.after }, one.id);
    },
    result: (): ReplaySummary => ({ total, rules: largestFirst(rules), gaps: largestFirst(gaps) }),
  };
}
