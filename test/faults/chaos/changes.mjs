// What an operator does in the middle of a chaos run. The audit judges the effects, as for any other action.
import { until } from '../../support/processes.mjs';

const OBSERVED_ACTIONS = 10;
const ENDED = ['succeeded', 'failed', 'ambiguous', 'denied', 'stale'];

export function createChanges(world, { plan, seen, submit, whileQuiet, upcoming }) {
  const [node] = world.nodes;
  let serial = 0;

  /** An action beyond the plan. */
  function extra(verdict, rule) {
    const ref = `change-${serial++}`;
    const action = { ref, server: 'http', tool: 'charge', verdict };
    plan.extras.push(action);
    return { action, submission: { node: 0, agent: 'ci-bot', args: { ref, rule, amount: 1 } } };
  }

  return {
    reload: () => world.reload({ limits: { open_per_agent: 10_000 + serial++ } }),

    /** Each of the next actions is made once under `observe`, and then again and again under `enforce`. */
    observe: () =>
      whileQuiet(async () => {
        await world.reload({ mode: 'observe' });
        const allowed = upcoming(OBSERVED_ACTIONS).filter(
          ({ verdict, observed }) => verdict === 'allow' && !observed,
        );
        for (const action of allowed) action.observed = true;
        await Promise.all(allowed.map((action) => submit(action, action.submissions[0], 10)));
        seen.observed += allowed.length;
        await world.reload({ mode: 'enforce' });
      }),

    async rotate() {
      const terms = { name: 'helper', allow: [{ server: '*', tool: '*' }], expires: '1h' };
      const { token } = (await node.agent('rotating-bot').post('/v1/grants', terms)).body;
      const rotated = (agent) =>
        agent.name === 'rotating-bot' ? { ...agent, token: `rotated-token-0123456789-${serial}` } : agent;
      const { action, submission } = extra('deny', 'allow');
      await world.reload({ agents: node.config.agents.map(rotated) });
      for (const each of world.nodes)
        await each.as(token).submit(action.server, action.tool, submission.args);
    },

    /** A request is pending in the backup, runs, and is pending again once the backup is restored. */
    rollback: () =>
      whileQuiet(async () => {
        const { action, submission } = extra('approve', 'wait');
        const { id } = await submit(action, submission, 0);
        await node.waitForStatus(id, 'pending');
        const backup = await node.copyLedger();
        seen.approved.add(id);
        await node.approver().approve(id);
        await node.waitForStatus(id, ENDED);
        if (!(await world.restore(backup))) seen.unnoticedRestores.push(id);
        await node.approver().approve(id);
        await until(() => submit(action, submission, 2));
      }),
  };
}
