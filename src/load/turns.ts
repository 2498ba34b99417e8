import { performance } from 'node:perf_hooks';
import { type Lane, once, type Release } from './places.js';

/** More at once would finish no sooner, and would stand in the way of whoever comes next. */
export const TURNS_MAX = 16;
/** How long after its last call an agent is still made room for. */
const RECENT_MS = 3000;
/** A call that takes longer is waiting for something other than this node. */
export const TURN_MS_MAX = 2000;
const TICK_MS = 20;
const IDLE_BELOW_MS = 2;
/** After each turn a flood rests this many times as long as the node worked, while a lighter agent is calling. */
const REST_FACTOR = 2;
const REST_MS_MAX = 250;
const CALLING_MS = 250;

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
  /** Turns that are taken, those that rest included. */
  running: number;
  resting: number;
  waiting: Set<() => void>;
}

/** How long this thread has worked so far, as opposed to waited. */
const threadBusyMs = () => performance.eventLoopUtilization().active;

/**
 * Shares the node's time among agents. A lane runs as many calls at once as the least demanding other agent has lately
 * asked for, and the rest wait here in order, where they cost nobody anything.
 */
export function createTurns(busyMs = threadBusyMs) {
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

  /** Whether an agent that asks for far less is calling just now. */
  function crowdsAnother({ agent, waiting }: Queue): boolean {
    if (waiting.size === 0) return false;
    const since = Date.now() - CALLING_MS;
    return [...demands].some(
      ([other, { calls, peak, lastAt }]) =>
        other !== agent && peak < TURNS_MAX && waiting.size > 2 * peak && (calls > 0 || lastAt > since),
    );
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
  function tick(busyBefore: number): void {
    const queued = [...queues.values()].filter(({ waiting }) => waiting.size > 0);
    const idle = busyMs() - busyBefore < IDLE_BELOW_MS;
    for (const queue of queued) letIn(queue, idle && queue.resting === 0 ? 1 : 0);
    ticking = queued.length > 0 ? setTimeout(tick, TICK_MS, busyMs()) : undefined;
  }

  /** Gives the way to end the turn, or nothing if `leave` is aborted while it waits. */
  function take({ agent, server }: Lane, leave: AbortSignal[] = []): Promise<Release | undefined> {
    const key = `${agent}\n${server}`;
    const queue = queues.get(key) ?? { agent, running: 0, resting: 0, waiting: new Set() };
    queues.set(key, queue);
    const demand = noteCall(agent);
    function done(): void {
      demand.calls--;
      letIn(queue);
      if (queue.running + queue.waiting.size === 0) queues.delete(key);
    }
    function begin(): Release {
      queue.running++;
      const busyBefore = busyMs();
      const free = () => {
        queue.running--;
        done();
      };
      const end = once(() => {
        clearTimeout(overdue);
        if (!crowdsAnother(queue)) return free();
        queue.resting++;
        const restMs = Math.min((busyMs() - busyBefore) * REST_FACTOR, REST_MS_MAX);
        setTimeout(() => {
          queue.resting--;
          free();
        }, restMs);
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
      ticking ??= setTimeout(tick, TICK_MS, busyMs());
    });
  }

  return { take };
}

export type Turns = ReturnType<typeof createTurns>;
