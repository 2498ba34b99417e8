import type { Command } from 'commander';
import { modesOf } from '../../config/modes.js';
import { agentsOf, findAgent } from '../../config/agents.js';
import type { Config } from '../../config/schema.js';
import { Fault } from '../../core/result.js';
import { configFrom, type ConfigOptions, withConfigOptions } from '../options/config.js';
import type { Check } from '../doctor/checks.js';
import { modeLines, pauseLines } from '../output/gate-state.js';
import { columns, print } from '../output/print.js';

type DoctorOptions = Omit<ConfigOptions, 'env'> & { agent?: string; env?: string; json?: boolean };

function callerOf(config: Config, options: DoctorOptions) {
  // `agents: []` lets nobody call, and the servers are still worth checking.
  const known = agentsOf({ agents: config.agents?.length ? config.agents : undefined });
  const agent =
    known.find(({ name }) => options.agent === undefined || name === options.agent) ??
    (config.oidc?.agents && findAgent(config, options.agent ?? ''));
  if (!agent)
    throw new Fault('usage', `--agent must be one of: ${known.map(({ name }) => name).join(', ')}.`);
  return { agent: agent.name, env: options.env ?? agent.env ?? config.defaults.env };
}

const statusRow = ({ ok, name, detail }: Check) => [ok ? 'ok' : 'FAILED', name, detail];

function serverLines(server: Check): string[] {
  const { tools = [], pack_gaps: gaps = [], changed = [] } = server;
  const changes =
    changed.length > 0
      ? [`Changed, and not accepted: ${changed.join(', ')}. See: countersign tools ${server.name}`]
      : [];
  const rows = tools.map(({ name, kinds, decisions, depends_on }) => [
    name,
    kinds.join(' or '),
    decisions.join(' or ') + (depends_on.length ? `, by ${depends_on.join(', ')}` : ''),
  ]);
  const refusals = [...new Set(tools.flatMap((tool) => tool.refusals))].map((reason) => {
    const guarded = tools.filter((tool) => tool.refusals.includes(reason)).map(({ name }) => name);
    return `May refuse ${guarded.length === tools.length ? 'any tool' : guarded.join(', ')}: ${reason}`;
  });
  const table = rows.length ? columns([['TOOL', 'KIND', 'DECISION'], ...rows]) : [];
  return [
    '',
    statusRow(server).join('  '),
    ...[...table, ...changes, ...refusals, ...gaps].map((line) => `    ${line}`),
  ];
}

async function doctor(options: DoctorOptions): Promise<void> {
  const config = await configFrom(options);
  const caller = callerOf(config, options);
  const { runChecks } = await import('../doctor/checks.js');
  const { checks, servers, advice, pause } = await runChecks(config, caller);
  const ok = [...checks, ...servers].every((check) => check.ok);
  const modes = modesOf(config);
  const notices = [...modeLines(modes), ...(pause ? pauseLines(pause) : []), ...advice];
  const warnings = [...config.warnings, ...notices];
  print(options, { ok, ...modes, ...pause, ...caller, warnings, checks, servers }, [
    ...columns(checks.map(statusRow)),
    ...(notices.length > 0 ? ['', ...notices] : []),
    ...servers.flatMap(serverLines),
    '',
    servers.length
      ? `Decisions are for the agent ${caller.agent} in ${caller.env}. "pending" waits for a person.`
      : 'The config names no server.',
    // Again, because the lists of tools may have pushed the first line off the screen.
    ...(servers.length > 0 ? modeLines(modes) : []),
  ]);
  if (!ok) process.exitCode = 1;
}

export function registerDoctor(program: Command): void {
  withConfigOptions(program.command('doctor'))
    .description('check the config, ledger, Temporal and each server, and show what each tool would get')
    .option('--agent <name>', 'judge as this agent (default: the first in the config)')
    .option('--env <env>', "judge in this environment (default: the agent's)")
    .option('--json', 'print JSON')
    .action(doctor);
}
