import { setTimeout as sleep } from 'node:timers/promises';

// What a turn leaves running in the background must not land in the next one.
const SETTLE_MS = 250;

export function percentile(samples, share) {
  const sorted = samples.toSorted((a, b) => a - b);
  return sorted[Math.max(0, Math.ceil(share * sorted.length) - 1)];
}

/**
 * Makes `calls` calls from `callers` loops. A call that returns a number has timed itself. If calls leave work
 * behind them, `call.finished` waits for it, and that time counts against the rate.
 */
export async function drive(call, { calls, callers = 1 }) {
  const samples = [];
  let left = calls;
  const began = performance.now();
  const loop = async () => {
    while (left-- > 0) {
      const start = performance.now();
      const ownMs = await call();
      samples.push(typeof ownMs === 'number' ? ownMs : performance.now() - start);
    }
  };
  await Promise.all(Array.from({ length: callers }, loop));
  await call.finished?.();
  return { samples, elapsedMs: performance.now() - began };
}

/**
 * Gives each contender a turn in every round, in rotating order, so that a slow spell of the machine falls on all
 * alike. One more round, the first, warms them up and is thrown away.
 */
export async function interleave(contenders, { rounds, ...turn }) {
  const names = Object.keys(contenders);
  const turns = Object.fromEntries(names.map((name) => [name, []]));
  for (let round = 0; round <= rounds; round++) {
    for (let place = 0; place < names.length; place++) {
      const name = names[(round + place) % names.length];
      const result = await drive(contenders[name], turn);
      if (round > 0) turns[name].push(result);
      await sleep(SETTLE_MS);
    }
  }
  return Object.fromEntries(names.map((name) => [name, summarize(turns[name], turn.callers ?? 1)]));
}

function summarize(turns, callers) {
  const samples = turns.flatMap((turn) => turn.samples);
  const elapsedMs = turns.reduce((sum, turn) => sum + turn.elapsedMs, 0);
  return {
    callers,
    calls: samples.length,
    p50: percentile(samples, 0.5),
    p99: percentile(samples, 0.99),
    perSecond: (1000 * samples.length) / elapsedMs,
  };
}

/** A target: `value / baseline` is `atMost` or `atLeast` some ratio. */
export function target(name, { value, baseline, unit = 'ms', atMost, atLeast }) {
  const ratio = value / baseline;
  return {
    name,
    value,
    baseline,
    unit,
    ratio,
    atMost,
    atLeast,
    met: atLeast ? ratio >= atLeast : ratio <= atMost,
  };
}
