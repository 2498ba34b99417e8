import { performance } from 'node:perf_hooks';
import { type Lane, once, type Release } from './places.js';

/** More at once would finish no sooner, and would stand in the way of whoever comes next. */
export const TURNS_MAX = 16;
/** How long after its last call an agent is still made room for. */
const RECENT_MS = 3000;
/** A call that takes longer is waiting for something other than this node. */
export const TURN_MS_MAX = 2000;
const TICK_MS = 20;
const IDLE_BELOW = 0.1;

interface Demand {
  /** Its calls that have a turn or wait for one. */
  calls: number;
  /** The most of those lately. */
  peak: number;
  peakAt: number;
  lastAt: number;
}

interface Queue {
  agent: string;
  running: number;
  waiting: Set<() => void>;
}

/** Says whether this thread has had next to nothing to do since it was last asked. */
function watchIdleness(): () => boolean {
  let last = performance.eventLoopUtilization();
  return () => {
    const before = last;
    last = performance.eventLoopUtilization();
    return performance.eventLoopUtilization(last, before).utilization < IDLE_BELOW;
  };
}

/**
 * Shares the node's time among agents. A lane runs as many calls at once as the least demanding other agent has lately
 * asked for, and the rest wait here in order, where they cost nobody anything.
 */
export function createTurns(isIdle = watchIdleness()) {
  const demands = new Map<string, Demand>();
  const queues = new Map<string, Queue>();
  let ticking: NodeJS.Timeout | undefined;

  function noteCall(agent: string): Demand {
    const now = Date.now();
    const demand = demands.get(agent) ?? { calls: 0, peak: 0, peakAt: now, lastAt: now };
    demands.set(agent, demand);
    demand.lastAt = now;
    if (++demand.calls >= demand.peak || now - demand.peakAt > RECENT_MS)
      Object.assign(demand, { peak: demand.calls, peakAt: now });
    return demand;
  }

  function allowanceOf(agent: string): number {
    const since = Date.now() - RECENT_MS;
    let allowance = TURNS_MAX;
    for (const [other, { calls, peak, lastAt }] of demands) {
      if (calls === 0 && lastAt < since) demands.delete(other);
      else if (other !== agent) allowance = Math.min(allowance, peak);
    }
    return allowance;
  }

  function letIn({ agent, waiting, running }: Queue, atLeast = 0): void {
    if (waiting.size === 0) return;
    let free = Math.max(atLeast, allowanceOf(agent) - running);
    for (const start of waiting) {
      if (free-- <= 0) return;
      start();
    }
  }

  /** Nobody waits for an idle node: the calls ahead are held up by something else, such as a slow lookup. */
  function tick(): void {
    const queued = [...queues.values()].filter(({ waiting }) => waiting.size > 0);
    const atLeast = isIdle() ? 1 : 0;
    for (const queue of queued) letIn(queue, atLeast);
    ticking = queued.length > 0 ? setTimeout(tick, TICK_MS) : undefined;
  }

  /** Gives the way to end the turn, or nothing if `leave` is aborted while it waits. */
  function take({ agent, server }: Lane, leave: AbortSignal[] = []): Promise<Release | undefined> {
    const key = `${agent}\n${server}`;
    const queue = queues.get(key) ?? { agent, running: 0, waiting: new Set() };
    queues.set(key, queue);
    const demand = noteCall(agent);
    function done(): void {
      demand.calls--;
      letIn(queue);
      if (queue.running + queue.waiting.size === 0) queues.delete(key);
    }
    function begin(): Release {
      queue.running++;
      const end = once(() => {
        clearTimeout(overdue);
        queue.running--;
        done();
      });
      const overdue = setTimeout(end, TURN_MS_MAX).unref();
      return end;
    }
    if (queue.waiting.size === 0 && queue.running < allowanceOf(agent)) return Promise.resolve(begin());

    return new Promise((resolve) => {
      function stopWaiting(): void {
        queue.waiting.delete(start);
        for (const signal of leave) signal.removeEventListener('abort', giveUp);
      }
      function start(): void {
        stopWaiting();
        resolve(begin());
      }
      function giveUp(): void {
        stopWaiting();
        done();
        resolve(undefined);
      }
      if (leave.some(({ aborted }) => aborted)) return giveUp();
      queue.waiting.add(start);
      for (const signal of leave) signal.addEventListener('abort', giveUp);
      if (ticking) return;
      isIdle();
      ticking = setTimeout(tick, TICK_MS);
    });
  }

  return { take };
}

export type Turns = ReturnType<typeof createTurns>;
