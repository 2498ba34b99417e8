import { randomUUID } from 'node:crypto';
import { configSchema } from '../../../dist/src/config/schema.js';
import { createRulebook } from '../../../dist/src/policy/rulebook.js';
import { emptyWorkflow } from '../contenders.mjs';
import { interleave, target } from '../measure.mjs';

const POLICIES = 1000;
const definition = { name: 'refund', inputSchema: { type: 'object', required: ['account', 'amount'] } };

export async function policies({ defer, size }) {
  // Every policy matches the server and the tool, so no index can spare the evaluation of its condition.
  const settings = configSchema.parse({
    policies: Array.from({ length: POLICIES }, (_, index) => ({
      id: `account-${index}`,
      match: { server: 'pay', tool: 'ref*', if: `args.account == ${index}` },
      effect: 'allow',
      deny: 'args.amount > 100000',
      require_approval_if: "args.amount > 5000 or risk.mode == 'danger'",
    })),
  });
  const rulebook = createRulebook({ ...settings, packs: [], files: [] });

  async function judge() {
    const args = { account: POLICIES - 1, amount: 10 };
    const { decision, policyId } = await rulebook.judge({
      call: { agent: 'ci-bot', env: 'prod', server: 'pay', tool: 'refund', args },
      request: { id: randomUUID(), hash: '0'.repeat(64), created_at: new Date().toISOString() },
      upstream: { definition },
      history: {},
      grants: [],
    });
    if (decision !== 'allow' || policyId !== `account-${args.account}`)
      throw new Error(`${decision} by ${policyId}`);
  }

  const contenders = { 'empty workflow': await emptyWorkflow(defer), 'decision over 1,000 policies': judge };
  const timings = await interleave(contenders, { rounds: size(5, 2), calls: size(60, 20) });
  const [baseline, value] = Object.values(timings).map(({ p50 }) => p50);
  return {
    timings: [timings],
    targets: [target('decision over 1,000 policies p50 / empty workflow', { value, baseline, atMost: 0.1 })],
  };
}
