import { type Lane, once, type Release } from './places.js';

interface Work extends Lane {
  bytes: number;
}

/**
 * Lets work on large stored requests begin as memory allows. A server may have half of the limit and one of its
 * agents a quarter, so a server that hangs leaves room for the others. Each may have one request of any size.
 */
export function createWorkRoom(limit: () => number) {
  const running = new Set<Work>();
  const waiting = new Map<Work, (release: Release) => void>();
  let scheduled = false;

  function fits({ agent, server, bytes }: Work): boolean {
    const used = { node: 0, server: 0, lane: 0 };
    for (const other of running) {
      used.node += other.bytes;
      if (other.server === server) used.server += other.bytes;
      if (other.server === server && other.agent === agent) used.lane += other.bytes;
    }
    const within = (held: number, max: number) => held === 0 || held + bytes <= max;
    return within(used.node, limit()) && within(used.server, limit() / 2) && within(used.lane, limit() / 4);
  }

  function startNext(): void {
    scheduled = false;
    // Within a lane, small requests must not overtake a larger one for ever.
    const stuck = new Set<string>();
    for (const [work, start] of waiting) {
      const lane = `${work.agent}\n${work.server}`;
      if (stuck.has(lane) || !fits(work)) {
        stuck.add(lane);
        continue;
      }
      waiting.delete(work);
      running.add(work);
      start(
        once(() => {
          running.delete(work);
          schedule();
        }),
      );
      return schedule();
    }
  }

  /** One at a time, with the event loop's other work in between. */
  function schedule(): void {
    if (scheduled || waiting.size === 0) return;
    scheduled = true;
    setImmediate(startNext);
  }

  return {
    take: ({ agent, server }: Lane, bytes: number) =>
      new Promise<Release>((start) => {
        waiting.set({ agent, server, bytes }, start);
        schedule();
      }),
  };
}
