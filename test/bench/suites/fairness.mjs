import { fork } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { benchGateway, gatewayCalls, UPSTREAM } from '../contenders.mjs';
import { drive, percentile, target } from '../measure.mjs';

const FLOODS = {
  '200 writers': { callers: 200, call: { server: 'noop', tool: 'write' } },
  'writes that do not wait': { callers: 16, call: { server: 'noop', tool: 'write', wait: 0 } },
  '200 readers': { callers: 200, call: { server: 'noop', tool: 'read' } },
  'a backlog after a pause': { callers: 16, call: { server: 'noop', tool: 'write', wait: 0 }, backlog: true },
  // Last, since their calls never end.
  '600 callers of a hung server': { callers: 600, call: { server: 'hung', tool: 'write' }, hangs: true },
  'thousands of calls left with a hung server': {
    callers: 16,
    call: { server: 'hung', tool: 'write', wait: 0 },
    hangs: true,
    left: true,
  },
};
/** An agent thinks between its calls, and so does not meet the flood at the same point each time. */
const THINK_MS_MAX = 20;

export async function fairness({ defer, size }) {
  const config = {
    servers: [
      { name: 'noop', transport: 'stdio', ...UPSTREAM, reads: 'direct' },
      { name: 'hung', transport: 'stdio', ...UPSTREAM, args: [...UPSTREAM.args, '--hang'], timeout: '10m' },
    ],
    agents: ['quiet', 'flooding'].map((name) => ({ name, token: randomUUID() })),
  };
  const gateway = await benchGateway(defer, {}, config);
  const { write, read } = await gatewayCalls(gateway, { agent: 'quiet' });
  const calls = size(40, 5);

  async function quietAgent() {
    const samples = { write: [], read: [] };
    for (let made = 0; made < calls; made++) {
      for (const [name, call] of Object.entries({ write, read })) {
        await sleep((made * 7) % THINK_MS_MAX);
        const start = performance.now();
        await call();
        samples[name].push(performance.now() - start);
      }
    }
    return { write: percentile(samples.write, 0.5), read: percentile(samples.read, 0.5) };
  }

  async function afterResuming(child, taken) {
    while ((await taken()) < size(300, 20)) await sleep(100);
    child.kill();
    await gateway.approver().post('/v1/resume');
    const p50 = await quietAgent();
    const [{ left }] = await gateway.sql(
      'select count(*) as "left" from requests where status = \'approved\'',
    );
    await write.finished();
    return { p50, note: `${left} of its calls were still to be sent at the end` };
  }

  async function afterLeaving(child, taken) {
    while ((await taken()) < size(2500, 20)) await sleep(100);
    child.kill();
    await sleep(size(4000, 300));
    return { p50: await quietAgent() };
  }

  async function during({ hangs, backlog, left, ...flood }) {
    const settings = { ...flood, url: gateway.url, token: gateway.agentToken('flooding') };
    if (backlog) await gateway.approver().post('/v1/pause');
    const child = fork(join(import.meta.dirname, '../flood.mjs'), [JSON.stringify(settings)]);
    defer(() => child.kill());
    const taken = async () => (child.send('count'), (await once(child, 'message'))[0]);
    await sleep(size(1500, 300));
    if (backlog) return afterResuming(child, taken);
    if (left) return afterLeaving(child, taken);
    const [before, began] = [await taken(), performance.now()];
    const p50 = await quietAgent();
    const perSecond = (1000 * ((await taken()) - before)) / (performance.now() - began);
    child.kill();
    if (!hangs) await write.finished();
    return { p50, note: `it made ${Math.round(perSecond)} calls a second meanwhile` };
  }

  await drive(() => read().then(write), { calls: size(200, 8), callers: 4 });
  const [targets, notes] = [[], []];
  let alone;
  for (const [name, flood] of Object.entries(FLOODS)) {
    // The flood before that one is still there.
    if (!flood.left) alone = await quietAgent();
    const { p50, note } = await during(flood);
    for (const kind of ['write', 'read'])
      targets.push(
        target(`${kind} p50 beside ${name} / alone`, { value: p50[kind], baseline: alone[kind], atMost: 2 }),
      );
    if (!flood.hangs) notes.push(`The flood of ${name}: ${note}.`);
  }
  return { targets, notes };
}
