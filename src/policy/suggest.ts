// Proposes policies for calls that people have always approved.
import type { PolicyConfig } from '../config/rules-schema.js';
import type { JsonObject } from '../core/json.js';
import { isoTime } from '../core/duration.js';
import { hashJson } from '../core/hash.js';
import type { RequestRecord, StoredRequest } from '../core/record.js';
import { provesPerson } from '../core/request.js';
import { compileMatch } from './match.js';
import { DEFAULT_POLICY } from './policies.js';
import { createRedactor } from './redact.js';

const CHOICES_MAX = 3;
const ARGUMENTS_MAX = 50;
/** Text that means the same in a glob, a policy's id and an expression's quotes. */
const PLAIN_NAME = /^[\w.:@-]+$/;
const PLAIN_VALUE = /^[\w .:@/+=,-]{0,200}$/;

/** What one argument has been, in the calls that had it. */
interface Seen {
  count: number;
  range?: [number, number];
  choices?: Set<string>;
}

interface Group {
  asker: PolicyConfig;
  names: Pick<RequestRecord, 'server' | 'tool' | 'env' | 'agent'>;
  approved: number;
  approvers: Set<string>;
  times: [number, number];
  riskMax: number;
  args: Map<string, Seen>;
}

export interface Suggestion {
  policy: Pick<PolicyConfig, 'id' | 'match' | 'effect' | 'deny' | 'require_approval_if'>;
  /** The policy that asked. This one goes just above it. */
  before: string;
  evidence: { approved: number; approvers: string[]; first: string; last: string; unlimited: string[] };
}

const widened = ([least, most]: [number, number], value: number): [number, number] => [
  Math.min(least, value),
  Math.max(most, value),
];

function literalOf(value: unknown): string | undefined {
  if (typeof value === 'boolean') return value ? 'True' : 'False';
  return typeof value === 'string' && PLAIN_VALUE.test(value) ? `'${value}'` : undefined;
}

function noteArguments({ args: all }: Group, args: JsonObject): void {
  for (const [name, value] of Object.entries(args)) {
    if (!all.has(name) && all.size >= ARGUMENTS_MAX) continue;
    const { count, range, choices }: Seen = all.get(name) ?? { count: 0, range: [0, 0], choices: new Set() };
    const literal = literalOf(value);
    all.set(name, {
      count: count + 1,
      range: range && typeof value === 'number' ? widened(range, value) : undefined,
      choices:
        literal !== undefined && choices && choices.add(literal).size <= CHOICES_MAX ? choices : undefined,
    });
  }
}

function limitOf(name: string, { count, range, choices }: Seen, approved: number): string | undefined {
  if (count < approved || !PLAIN_NAME.test(name)) return undefined;
  const value = `args['${name}']`;
  if (range) return `${value} < ${range[0]} or ${value} > ${range[1]}`;
  return choices && `${value} not in [${[...choices].sort().join(', ')}]`;
}

function suggestionOf(group: Group): Suggestion {
  const { asker, names, approved, times } = group;
  const limits = [...group.args].map(([name, seen]) => ({ name, limit: limitOf(name, seen, approved) }));
  const known = [...group.args.keys()].filter((name) => PLAIN_NAME.test(name)).map((name) => `'${name}'`);
  const unusual = [
    ...limits.flatMap(({ limit }) => limit ?? []),
    `any(name not in [${known.join(', ')}] for name in args)`,
    `risk_score > ${group.riskMax}`,
  ].join(' or ');
  return {
    policy: {
      id: `approved-${names.tool}-${hashJson([names, asker.id]).slice(0, 6)}`,
      match: { ...asker.match, ...names },
      effect: 'allow',
      deny: asker.deny,
      // What the asking policy lets through must still go through.
      require_approval_if:
        asker.effect === 'allow' ? `(${asker.require_approval_if}) and (${unusual})` : unusual,
    },
    before: asker.id,
    evidence: {
      approved,
      approvers: [...group.approvers].sort(),
      first: isoTime(times[0]),
      last: isoTime(times[1]),
      unlimited: limits.flatMap(({ name, limit }) => (limit || !PLAIN_NAME.test(name) ? [] : [name])),
    },
  };
}

/** Whether people looked at this very call, because policy asked, and let it run. */
const isEvidence = ({ verdict, votes, status, origin }: RequestRecord): boolean =>
  verdict?.decision === 'pending' &&
  origin.type === 'call' &&
  status === 'succeeded' &&
  votes.length > 0 &&
  votes.every((vote) => provesPerson(vote.channel) && vote.standing === undefined);

/** A suggestion has the default approvers, so a policy that names its own is left alone. */
const mayRelax = ({ effect, require_approval_if: asks, approvals }: PolicyConfig): boolean =>
  approvals === undefined && (effect === 'pending' || (effect === 'allow' && !!asks));

export async function suggestPolicies(
  requests: AsyncIterable<StoredRequest>,
  terms: { policies?: PolicyConfig[]; rejected: { server: string; tool: string }[]; least: number },
): Promise<Suggestion[]> {
  const { policies = [DEFAULT_POLICY], least } = terms;
  const toolKey = ({ server, tool }: { server: string; tool: string }) => `${server}\0${tool}`.toLowerCase();
  const rejected = new Set(terms.rejected.map(toolKey));
  const groups = new Map<string, Group>();
  for await (const { record, payload } of requests) {
    const { server, tool, env, agent, verdict, createdAt } = record;
    const names = { server, tool, env, agent };
    const asker = policies.find(({ id }) => id === verdict?.policyId);
    if (!payload.sent || !isEvidence(record) || rejected.has(toolKey(record))) continue;
    if (!asker || !mayRelax(asker) || !compileMatch(asker.match)(record)) continue;
    if (!Object.values(names).every((name) => PLAIN_NAME.test(name))) continue;
    const key = JSON.stringify([names, asker.id]);
    const group: Group = groups.get(key) ?? {
      asker,
      names,
      approved: 0,
      approvers: new Set(),
      times: [createdAt, createdAt],
      riskMax: 0,
      args: new Map(),
    };
    groups.set(key, group);
    const { args } = payload.sent;
    group.approved++;
    for (const { by } of record.votes) group.approvers.add(by);
    group.times = widened(group.times, createdAt);
    group.riskMax = Math.max(group.riskMax, verdict?.risk.score ?? 0);
    noteArguments(group, createRedactor(args, record.redact)(args));
  }
  return [...groups.values()]
    .filter(({ approved }) => approved >= least)
    .sort((a, b) => b.approved - a.approved)
    .map(suggestionOf)
    .filter(({ policy }) => !policies.some(({ id }) => id === policy.id));
}
