import { modeOf } from '../../config/modes.js';
import type { Config } from '../../config/schema.js';
import { formatDuration } from '../../core/duration.js';
import { type JsonObject, stringifyJson } from '../../core/json.js';
import type { ApprovalRule, Plan } from '../../core/judgement.js';
import { createRedactor } from '../../policy/redact.js';
import { type DryRun, dryRun } from '../../policy/dry-run.js';
import { configFrom, type ConfigOptions } from '../options/config.js';
import { columns, print } from '../output/print.js';

export type ExplainOptions = Omit<ConfigOptions, 'env'> &
  Record<'server' | 'tool' | 'agent', string> &
  Partial<Record<'env' | 'user' | 'pack', string>> &
  Partial<Record<'args' | 'context' | 'annotations', JsonObject>> & { json?: boolean };

function describeRule({ quorum, roles, notOwner, channels, expiresMs }: ApprovalRule): string {
  const who = `${roles.join(' or ') || 'any approver'}${notOwner ? ", not the agent's owner" : ''}`;
  return `${quorum} from ${who}, by ${channels.join(' or ')}, within ${formatDuration(expiresMs)}`;
}

function planSteps({ outbound, effectKey, undo, charges }: Plan): [string, string | undefined][] {
  return [
    ['sends', `${outbound.server}.${outbound.tool} ${stringifyJson(outbound.args)}`],
    ['effect key', effectKey],
    ['undo', undo?.call.tool],
    ...charges.map(({ budget, amount, limit }): [string, string] => [
      'budget',
      `${budget}: ${amount} of ${limit}`,
    ]),
  ];
}

function stepsOf({ call, profile, judgement, steps }: DryRun): DryRun['steps'] {
  const redact = createRedactor(call.args, profile.redact);
  const later: [string, string | undefined][] = [
    ['summary', judgement.summary],
    ['approval', judgement.decision === 'pending' ? describeRule(judgement.rule) : undefined],
    ...(judgement.plan ? planSteps(redact(judgement.plan)) : []),
  ];
  return [...redact(steps), ...later.flatMap(([step, note]) => (note === undefined ? [] : { step, note }))];
}

function caveats(config: Config, options: ExplainOptions): string[] {
  const server = config.servers.find(({ name }) => name === options.server);
  return [
    config.servers.length > 0 && !server && `No server is named ${options.server}.`,
    server &&
      (server.pack ?? options.pack ?? options.annotations) === undefined &&
      'The server was not contacted: give the pack or annotations it would bring with --pack or --annotations.',
    modeOf(config, options.server) === 'observe' &&
      'The mode is observe: the decision would be recorded, and the call would run.',
  ].filter((note) => typeof note === 'string');
}

export async function explainPolicy(options: ExplainOptions): Promise<void> {
  const { server, tool, env, agent, user, pack, args = {}, context = {}, annotations } = options;
  const config = await configFrom(options);
  const tried = await dryRun(config, {
    server,
    tool,
    env,
    agent,
    user,
    pack,
    args,
    context,
    annotations,
    history: {},
  });
  const { decision, policyId, reason, detail, risk, matched } = tried.judgement;
  const steps = stepsOf(tried);
  const notes = caveats(config, options);
  print(options, { decision, policy_id: policyId, risk, reason, detail, steps, notes }, [
    `Decision: ${decision}`,
    `Matched policy: ${policyId ?? 'none'}`,
    `Reason: ${[reason, detail].filter(Boolean).join('. ') || 'none'}`,
    `Matched condition: ${matched}`,
    `Policy order index: ${config.policies?.findIndex(({ id }) => id === policyId) ?? -1}`,
    `Risk: ${[`${risk.mode}, ${risk.score}`, ...risk.reasons].join('; ')}`,
    'Steps:',
    ...columns(steps.map(({ step, note }) => [`  ${step}`, note])),
    ...notes.map((note) => `Note: ${note}`),
  ]);
}
