import { compileRules } from '../../src/service/rules.js';
import { member } from './gated-mock.js';
import { inProcessNode } from './in-process-node.js';
import { configOf, textReply } from './rulebook.js';

export const serverNamed = (name: string, more = {}) => ({
  name,
  transport: 'http',
  base_url: 'http://127.0.0.1:1/never-dialled',
  ...more,
});

const PARTIES = {
  servers: [serverNamed('pay'), serverNamed('mail')],
  agents: [member('ci-bot'), member('other-bot')],
  approvers: [member('dev-1'), member('dev-2')],
  approvals: { max_prompts: { count: 1000, per: '1m' } },
};

const TOOLS = [{ name: 'refund' }, { name: 'charge' }, { name: 'look', annotations: { readOnlyHint: true } }];

export const serviceConfig = (settings: object) => configOf({ ...PARTIES, ...settings });

/** The real service and engine over a ledger. The rig runs each step in Temporal's place, and is the upstream too. */
export function startService(ledger, settings: object, otherParts = {}) {
  let rules = compileRules(serviceConfig(settings));
  const upstream = { calls: [], tools: TOOLS, answer: (_call) => 'done' };
  const upstreams = {
    describe: async ({ server }) => ({ serverInfo: { name: `${server}-server` } }),
    listTools: async () => upstream.tools,
    states: () => [],
    async callTool({ server }, call) {
      upstream.calls.push({ server, ...call });
      return textReply(await upstream.answer(call));
    },
  };
  const { gate, steps } = inProcessNode(ledger, upstreams, () => rules, otherParts);
  const holderOf = async (token: string) => (await gate.authenticate(token, { loopback: false })).value;
  const as = (name: string) => holderOf(member(name).token);

  async function drive({ id, hash }) {
    for (let { tasks } = await steps.advance(hash); tasks.length > 0; { tasks } = await steps.advance(hash))
      for (const { step, requestId } of tasks) await steps.perform(step, requestId);
    return ledger.loadRecord(id);
  }

  return {
    gate,
    steps,
    drive,
    upstream,
    as,
    holderOf,
    reload: (next: object) => void (rules = compileRules(serviceConfig(next))),
    /** Takes a call as far as it can go, and gives its record. */
    async call(tool: string, args: object, { server = 'pay', who = undefined } = {}) {
      const answer = await gate.submit(who ?? (await as('ci-bot')), { server, tool, args }, { waitMs: 0 });
      return drive(answer.value.request);
    },
    async vote(record, vote = 'approve', by = 'dev-1') {
      await gate.vote(await as(by), record.id, { vote, channel: 'api' });
      return drive(record);
    },
  };
}
