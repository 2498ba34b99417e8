// Short pieces of ordinary work, each on a key of its own, told while processes die around them.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { APPROVER } from './client.mjs';

const OPEN = ['received', 'pending', 'approved', 'executing'];
const WAITS_MAX = 60;
const USES = 3;
const CALLS = 5;

/** As the approver, so that the agent hears nothing. */
export async function watch({ ask }, request, { statuses = OPEN, wait = 5 } = {}) {
  for (let waits = 0; statuses.includes(request.status) && waits < WAITS_MAX; waits++)
    request = await ask(APPROVER, `/v1/actions/${request.id}?wait=${wait}`);
  return request;
}

/** More calls race for a standing approval than it has uses. Some wait before it is given, and some come after. */
export async function tellStanding({ key: batch }, { client, seen, submit }) {
  const standing = { batch, uses: USES, tries: 0 };
  seen.standings.push(standing);
  const call = (node) => {
    const action = { ref: `${batch}-${node}`, server: 'http', tool: 'charge', verdict: 'standing' };
    seen.extras.push(action);
    const args = { ref: action.ref, batch, rule: 'wait', amount: 1 };
    return submit(action, { node, agent: 'standing-bot', args }, 0);
  };
  const early = await Promise.all([0, 1].map(call));
  const terms = { agent: 'standing-bot', server: 'http', tool: 'charge', if: `args.batch == '${batch}'` };
  await client.ask(
    APPROVER,
    '/v1/standing',
    { ...terms, uses: USES, expires: '2m' },
    { onTry: () => standing.tries++ },
  );
  const late = await Promise.all(
    Array.from({ length: CALLS - early.length }, (_, index) => call(early.length + index)),
  );

  const statuses = OPEN.filter((status) => status !== 'pending');
  for (const request of [...early, ...late]) {
    const { id, status } = await watch(client, { ...request, status: 'received' }, { statuses, wait: 1 });
    if (status === 'pending') await client.ask(APPROVER, `/v1/actions/${id}/reject`, {});
  }
}

/** Gives what the agent was answered at the end, with what the key really held then. */
export async function tell({ kind, key }, { world: { store }, client }) {
  function held() {
    const lines = readFileSync(join(store.dir, 'effects.jsonl'), 'utf8').split('\n');
    return JSON.parse(lines.findLast((line) => line.includes(`"${key}"`)) ?? '{}').args?.value ?? null;
  }
  const submit = (tool, args) =>
    client.ask('story-bot', '/v1/actions', {
      server: 'store',
      tool,
      args: { key, rule: 'allow', ...args },
      wait: 0,
    });
  const finish = (request) => watch(client, request);
  const run = async (tool, args) => finish(await submit(tool, args));

  const call = {
    late: ['put', { value: 'mine', once: true, rule: 'wait' }],
    'late read': ['get', { rule: 'wait' }],
    revert: ['put', { value: 'mine', edit: true }],
  }[kind];
  if (kind === 'late read') await run('put', { value: 'mine' });
  const first = await run(...call);
  if (kind === 'revert') store.writeFromOutside('put', { key, value: 'original' });
  else await run('put', { value: 'other' });

  const again = await submit(...call);
  const { id, status, duplicate } = again;
  const answer = { key, id, status, duplicate, sent: id !== first.id, effectGone: held() !== 'mine' };
  await finish(again);
  return answer;
}
