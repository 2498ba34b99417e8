// The person of a chaos run, who votes as the plan says.
import { setTimeout as sleep } from 'node:timers/promises';
import { APPROVER } from './client.mjs';

const LOOK_EVERY_MS = 500;

export async function approve({ plan, seen, client: { send }, finished }) {
  const verdicts = new Map(plan.actions.map(({ ref, verdict }) => [ref, verdict]));
  const voting = new Set();
  const list = async (query, node) =>
    JSON.parse((await send(APPROVER, `/v1/actions?${query}`, undefined, node)).text).items;

  async function vote({ id, hash, args, server }, node) {
    const cast = (word, at = node) => send(APPROVER, `/v1/actions/${id}/${word}`, { hash }, at);
    if (server === 'store') return cast('approve');
    const verdict = verdicts.get(args.ref) ?? 'ignore';
    if (verdict === 'ignore') return;
    // Approving a call that may already have had its effect would be a repeat on purpose.
    const isRisky = async () => (await list(`q=${hash}`, node)).some(({ executed }) => executed !== 'no');
    if (verdict !== 'approve' || (await isRisky())) return cast('reject');
    seen.approved.add(id);
    await Promise.all([cast('approve', 0), cast('approve', 1)]);
  }

  // Whatever fails here is still pending at the next look.
  for (let round = 0; !finished(); round++, await sleep(LOOK_EVERY_MS)) {
    for (const request of (await list('status=pending&limit=100', round).catch(() => [])) ?? []) {
      if (voting.has(request.id)) continue;
      voting.add(request.id);
      void vote(request, round)
        .catch(() => undefined)
        .then(() => voting.delete(request.id));
    }
  }
}
