// Short pieces of ordinary work, each on a key of its own, told while processes die around them.
import { setTimeout as sleep } from 'node:timers/promises';

const OPEN = ['received', 'pending', 'approved', 'executing'];

/** Gives what the agent was answered at the end, with what the key really held then. */
export async function tell({ kind, key }, world, ask) {
  const held = () => world.store.effects(undefined, { key }).at(-1)?.args.value ?? null;
  const submit = (tool, args) =>
    ask((node) =>
      node.agent('story-bot').submit('store', tool, { key, rule: 'allow', ...args }, { wait: 0 }),
    );

  /** As the approver, so that the agent hears nothing. */
  async function finish({ id }) {
    for (; ; await sleep(100)) {
      const request = await ask((node) => node.approver().get(`/v1/actions/${id}`));
      if (!OPEN.includes(request.status)) return request;
      if (request.status === 'pending')
        await world.nodes[0]
          .approver()
          .approve(id)
          .catch(() => undefined);
    }
  }
  const run = async (tool, args) => finish(await submit(tool, args));

  const call = {
    late: ['put', { value: 'mine', once: true, rule: 'wait' }],
    'late read': ['get', { rule: 'wait' }],
    revert: ['put', { value: 'mine', edit: true }],
  }[kind];
  if (kind === 'late read') await run('put', { value: 'mine' });
  const first = await run(...call);
  if (kind === 'revert') world.store.writeFromOutside('put', { key, value: 'original' });
  else await run('put', { value: 'other' });

  const again = await submit(...call);
  const { id, status, duplicate } = again;
  const answer = { key, id, status, duplicate, sent: id !== first.id, effectGone: held() !== 'mine' };
  await finish(again);
  return answer;
}
