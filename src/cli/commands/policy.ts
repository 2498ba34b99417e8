import type { Command } from 'commander';
import { LOCAL_AGENT } from '../../config/agents.js';
import { withConfigOptions } from '../options/config.js';
import { jsonObject, positiveCount, startTime } from '../options/values.js';
import type { ExplainOptions } from '../policy/explain.js';
import type { PolicyOptions } from '../policy/checks.js';
import type { ReplayOptions } from '../policy/replay.js';
import type { SuggestOptions } from '../policy/suggest.js';

const SINCE = 'only requests from this date, time or age, such as 7d (default: all)';
const APPROVALS_MIN = 5;

export function registerPolicy(program: Command): void {
  const policy = program
    .command('policy')
    .description('check, explain and test the rules, with no gateway running');
  const command = (name: string, description: string) =>
    withConfigOptions(policy.command(name).description(description)).option('--json', 'print JSON');

  command('lint', 'find shadowed policies, unknown names and expressions that can never run')
    .option('--strict', 'exit 1 if there is a warning')
    .action(async (options: PolicyOptions) => (await import('../policy/checks.js')).lintPolicy(options));

  command('explain', 'show each step of judging one call')
    .requiredOption('--server <name>', 'the server')
    .requiredOption('--tool <name>', 'the tool')
    .option('--env <name>', "the environment (default: the agent's, else defaults.env)")
    .option('--agent <name>', 'the agent', LOCAL_AGENT)
    .option('--user <name>', 'the signed-in user for whom the agent acts')
    .option('--args <json>', "the call's arguments", jsonObject)
    .option('--context <json>', 'the values that lookups would give, by name', jsonObject)
    .option('--annotations <json>', 'the annotations that the server would give the tool', jsonObject)
    .option('--pack <name>', "the pack that the server's handshake would choose")
    .action(async (options: ExplainOptions) => (await import('../policy/explain.js')).explainPolicy(options));

  command('replay', 'judge stored requests again, and sum up what would change')
    .option('--with <file>', 'a config with the rules to try (default: the present rules, enforced)')
    .option('--since <time>', SINCE, startTime)
    .option('--server <name>', 'only calls to this server')
    .action(async (options: ReplayOptions) => (await import('../policy/replay.js')).replayPolicy(options));

  command('suggest', 'print policies for calls that people have always approved')
    .option('--since <time>', SINCE, startTime)
    .option('--min <count>', 'the fewest approvals that count as evidence', positiveCount, APPROVALS_MIN)
    .action(async (options: SuggestOptions) => (await import('../policy/suggest.js')).suggestPolicy(options));

  command('test', 'judge the cases in a file, and compare with what they expect')
    .argument('<file>', 'YAML: tests: [{name, input: {server, tool, args, …}, expect}]')
    .action(async (file: string, options: PolicyOptions) =>
      (await import('../policy/checks.js')).testPolicy(file, options),
    );
}
