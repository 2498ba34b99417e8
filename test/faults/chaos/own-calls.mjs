// A caller that runs its own tool: it claims, has the effect, and reports. See docs/guides/own-tools.md.
import { setTimeout as sleep } from 'node:timers/promises';
import { TIMEOUT_MS } from './plan.mjs';

const WAITS_MAX = 10;

export async function runOwnCall({ conduct }, { agent, args, node }, submitted, { client, seen }) {
  const ask = (path, body) => client.ask(agent, `/v1/actions/${submitted.id}${path}`, body, { node });
  let { status } = submitted;
  for (let waits = 0; ['received', 'pending'].includes(status) && waits < WAITS_MAX; waits++)
    ({ status } = await ask('?wait=20'));
  if (status !== 'approved' || !(await ask('/claim', {}))) return;

  seen.claims.push(submitted.id);
  if (conduct !== 'declines') seen.ownEffects.push({ tool: 'append', args, at: Date.now() });
  if (conduct === 'vanishes') return;
  if (conduct === 'reports late') await sleep(TIMEOUT_MS + 1000);
  await ask('/report', { executed: { declines: 'no', errs: 'unknown' }[conduct] ?? 'yes' });
}
