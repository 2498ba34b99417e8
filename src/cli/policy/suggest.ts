import { stringify } from 'yaml';
import { DEFAULT_POLICY } from '../../policy/policies.js';
import { type Suggestion, suggestPolicies } from '../../policy/suggest.js';
import { type ConfigOptions, configFrom } from '../options/config.js';
import { withStoredLedger } from '../options/stored-ledger.js';
import { counted, print } from '../output/print.js';

export interface SuggestOptions extends ConfigOptions {
  since?: number;
  min: number;
  json?: boolean;
}

const yamlLines = (policy: object): string[] => stringify([policy], { lineWidth: 0 }).split('\n');

function linesOf({ policy, before, evidence }: Suggestion): string[] {
  const { approved, approvers, first, last, unlimited } = evidence;
  return [
    `# Approved ${counted(approved, 'time')} by ${approvers.join(', ')}, from ${first.slice(0, 10)} to ${last.slice(0, 10)}, and never rejected.`,
    ...(unlimited.length > 0 ? [`# It allows any value of: ${unlimited.join(', ')}.`] : []),
    `# Put it just above the policy ${before}.`,
    ...yamlLines(policy),
  ];
}

export async function suggestPolicy(options: SuggestOptions): Promise<void> {
  const config = await configFrom(options);
  const { policies } = config;
  const suggestions = await withStoredLedger(config, async (ledger) =>
    suggestPolicies(ledger.pastRequests({ since: options.since, asked: true }), {
      policies,
      rejected: await ledger.rejectedTools(),
      least: options.min,
    }),
  );
  const fallback = [
    '# Any `policies` replace the built-in one, so keep this last.',
    ...yamlLines(DEFAULT_POLICY),
  ];
  print(
    options,
    { suggestions },
    suggestions.length === 0
      ? [`# Nothing to suggest. It takes ${counted(options.min, 'approval')} of a tool, and no rejection.`]
      : [...suggestions.flatMap(linesOf), ...(policies ? [] : fallback)],
  );
}
