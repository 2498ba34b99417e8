// What an operator does in the middle of a chaos run. The audit judges the effects, as for any other action.
import { APPROVER } from './client.mjs';
import { untilNoneLeft } from './facts.mjs';
import { OLD_SERVERS } from './plan.mjs';
import { watch } from './stories.mjs';

const OBSERVED_ACTIONS = 10;

export function createChanges(world, { seen, client, submit, whileQuiet, upcoming, upgraded }) {
  const [node] = world.nodes;
  let serial = 0;

  /** An action beyond the plan. */
  function extra(verdict, rule) {
    const ref = `change-${serial++}`;
    const action = { ref, server: 'http', tool: 'charge', verdict };
    seen.extras.push(action);
    return { action, submission: { node: 0, agent: 'ci-bot', args: { ref, rule, amount: 1 } } };
  }

  return {
    async upgrade() {
      try {
        seen.upgrade = await world.upgrade();
      } finally {
        await upgraded();
      }
    },

    reload: () => world.reload({ limits: { open_per_agent: 10_000 + serial++ } }),

    /** Each of the next actions is made once under `observe`, and then again and again under `enforce`. */
    observe: () =>
      whileQuiet(async () => {
        await world.reload({ mode: 'observe' });
        const allowed = upcoming(OBSERVED_ACTIONS).filter(
          ({ server, verdict, observed }) => OLD_SERVERS.includes(server) && verdict === 'allow' && !observed,
        );
        for (const action of allowed) action.observed = true;
        await Promise.all(allowed.map((action) => submit(action, action.submissions[0], 10)));
        seen.observed += allowed.length;
        await world.reload({ mode: 'enforce' });
      }),

    async rotate() {
      const terms = { name: 'helper', allow: [{ server: '*', tool: '*' }], expires: '1h' };
      const { token } = await client.ask('rotating-bot', '/v1/grants', terms);
      const rotated = (agent) =>
        agent.name === 'rotating-bot' ? { ...agent, token: `rotated-token-0123456789-${serial}` } : agent;
      const { action, submission } = extra('deny', 'allow');
      await world.reload({ agents: node.config.agents.map(rotated) });
      for (const each of world.nodes)
        await each.as(token).submit(action.server, action.tool, submission.args, { wait: 2 });
    },

    /** A request is pending in the backup, runs, and is pending again once the backup is restored. */
    rollback: () =>
      whileQuiet(async () => {
        const { action, submission } = extra('approve', 'wait');
        const request = await submit(action, submission, 0);
        const { id } = await watch(client, request, { statuses: ['received'], wait: 0.5 });
        const approve = () => client.ask(APPROVER, `/v1/actions/${id}/approve`, {});
        // One that has not been judged has no probe and no effect key, so only a person could settle it afterwards.
        await untilNoneLeft(
          async () => (await client.ask(APPROVER, '/v1/actions?status=received&limit=500')).items.length,
        );
        const backup = await node.copyLedger();
        seen.approved.add(id);
        await approve();
        await watch(client, request);
        if (!(await world.restore(backup))) seen.unnoticedRestores.push(id);
        await approve();
        await submit(action, submission, 2);
      }),
  };
}
