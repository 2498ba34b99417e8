// Strikes the planned faults and makes the planned changes, in order, each when the work has come that far.
import { setTimeout as sleep } from 'node:timers/promises';
import { within } from './client.mjs';
import { createFaults } from './faults.mjs';

const AT_ONCE = 2;
const STRIKE_MS_MAX = 600_000;
const RECOVERY_MS_MAX = 120_000;
/** So that two outages of an upstream do not add up to one that is longer than `settle`. */
const REST_MS = 300;

export function createDisturber(world, { plan, seen, changes, position, stopping }) {
  const faults = createFaults(world);
  const waiting = [...plan.disturbances];
  const underWay = new Set();
  const everything = [
    'http',
    'stdio',
    'postgres',
    'temporal',
    ...world.nodes.map((_, index) => `node ${index}`),
  ];
  const takenBy = (planned) => faults[planned.kind]?.takes(planned) ?? everything;
  const isTaken = (thing) => [...underWay].some((other) => takenBy(other).includes(thing));
  const tally = (counts, name) => (counts[name] = (counts[name] ?? 0) + 1);

  async function disturb(planned) {
    const { kind, change } = planned;
    const span = { kind: kind ?? change, from: Date.now(), to: Infinity };
    // Neither of these holds a request up.
    if (!['skew', 'reload', 'rotate', 'observe'].includes(span.kind)) seen.spans.push(span);
    try {
      const strike = faults[kind]?.strike ?? changes[span.kind];
      const hit = await within(STRIKE_MS_MAX, strike(planned));
      if (hit === false) tally(seen.missed, kind);
      else tally(kind ? seen.faults : seen.changes, span.kind);
    } catch (error) {
      seen.hiccup(span.kind, error);
    }
    span.to = Date.now();
    await sleep(REST_MS);
  }

  /** A node must outlive every fault but its own kill, and be ready again with no help. */
  async function supervise(node, index) {
    const name = `node ${index}`;
    for (let wellAt = Date.now(); !done; await sleep(1000, undefined, { ref: false })) {
      const ready = Date.now() - wellAt > RECOVERY_MS_MAX / 4 && (await isReady(node));
      if (ready || isTaken(name)) wellAt = Date.now();
      else if (!done && (!node.running || Date.now() - wellAt > RECOVERY_MS_MAX)) {
        seen.broken.push(
          `${name} ${node.running ? 'stayed unready' : 'ended'} at ${new Date().toISOString()}`,
        );
        const restart = { kind: 'kill-gateway', node: index };
        underWay.add(restart);
        await faults[restart.kind].strike(restart).catch((error) => seen.hiccup('a restart', error));
        underWay.delete(restart);
        wellAt = Date.now();
      }
    }
  }
  const isReady = (node) =>
    within(10_000, node.as().get('/readyz')).then(
      ({ status }) => status === 200,
      () => false,
    );
  let done = false;
  world.nodes.forEach((node, index) => void supervise(node, index));

  return {
    /** The action at which the next one that has not begun is due. */
    nextAt: () => waiting[0]?.atAction ?? Infinity,
    isStriking: () => underWay.size > 0,
    async run() {
      for (; waiting.length > 0 && !stopping(); await sleep(50)) {
        const [next] = waiting;
        if (position() <= next.atAction || underWay.size >= AT_ONCE || takenBy(next).some(isTaken)) continue;
        underWay.add(waiting.shift());
        void disturb(next).then(() => underWay.delete(next));
      }
      while (underWay.size > 0) await sleep(50);
    },
    close: () => (done = true),
  };
}
