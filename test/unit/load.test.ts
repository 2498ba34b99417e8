// The parts that share out a node's places, time and memory, on a clock that the test moves.
import { setMaxListeners } from 'node:events';
import { afterEach, beforeEach, describe, expect, jest, test } from '@jest/globals';
import { createFeed } from '../../src/ledger/database/feed.js';
import { createBodies } from '../../src/load/bodies.js';
import { createPlaces } from '../../src/load/places.js';
import { createResults } from '../../src/load/results.js';
import { createTurns } from '../../src/load/turns.js';
import { createWorkRoom } from '../../src/load/work-room.js';
import { inTurns } from '../../workers/in-turns.js';

const MB = 2 ** 20;
const lane = (agent: string, server = 'pay') => ({ agent, server });
const times = <T>(count: number, make: (n: number) => T) => Array.from({ length: count }, (_, n) => make(n));
const pass = (ms = 5) => jest.advanceTimersByTimeAsync(ms);

/** What has been granted so far, in order. */
function granted(asked: Promise<any>[]) {
  const all = [];
  for (const each of asked) void each.then((release) => all.push(release));
  return all;
}

beforeEach(() => void jest.useFakeTimers());
afterEach(() => void jest.useRealTimers());

test('a full node refuses only those who have their share', () => {
  const places = createPlaces(() => 12);
  const take = (agent, server) => times(20, () => places.take(lane(agent, server))).filter(Boolean);
  const first = take('a', 'hung');
  expect([first, take('b', 'hung'), take('a', 'pay')].map(({ length }) => length)).toEqual([12, 6, 6]);
  for (const release of [...first, ...first]) release();
  expect(take('a', 'hung')).toHaveLength(3);
});

describe('turns', () => {
  const busy = () => Date.now();

  test('an agent alone has sixteen, and beside a lighter one as many as that has', async () => {
    const turns = createTurns(busy);
    const flood = granted(times(100, () => turns.take(lane('flood'))));
    await pass();
    expect(flood).toHaveLength(16);
    const quiet = granted(times(2, () => turns.take(lane('quiet'))));
    await pass();
    expect(quiet).toHaveLength(2);
    for (const end of [...flood.splice(0), ...quiet]) end();
    await pass(10);
    expect(flood).toHaveLength(0);
    await pass(100);
    expect(flood).toHaveLength(2);
    await pass(3100);
    expect(flood.length).toBeGreaterThanOrEqual(2 + 16);
  });

  test('nobody waits for a node that is idle', async () => {
    const turns = createTurns(() => 0);
    const slow = granted(times(30, () => turns.take(lane('a'))));
    await pass(300);
    expect(slow).toHaveLength(30);
  });

  test('a caller who leaves gets none, and takes none from the next', async () => {
    const turns = createTurns(busy);
    const [end] = await Promise.all(times(16, () => turns.take(lane('a'))));
    const leaving = new AbortController();
    const waiting = granted([turns.take(lane('a'), [leaving.signal]), turns.take(lane('a'))]);
    leaving.abort();
    end();
    await pass();
    expect(waiting).toEqual([undefined, expect.any(Function)]);
  });

  test("a backlog is woken as it is worked off, each request once, and another agent's at once", async () => {
    const request = (id, agent) => ({ id, ...lane(agent), status: 'approved', createdAt: 0 });
    const backlog = times(50, (n) => request(`r${n}`, 'flood'));
    const [feed, woken] = [createFeed(), []];
    const closing = new AbortController().signal;
    setMaxListeners(0, closing);
    const runs = inTurns({ signal: async ({ id }) => woken.push(id) > 0 } as any, {
      ledger: { feed, loadRecord: async (id) => backlog.find((each) => each.id === id) } as any,
      turns: createTurns(busy),
      closing,
    });
    for (const record of [...backlog, ...backlog.slice(16), request('other', 'quiet')])
      await runs.signal(record);
    expect(woken).toEqual([...backlog.slice(0, 16).map(({ id }) => id), 'other']);
    for (const record of [request('other', 'quiet'), ...backlog]) {
      feed.changes.emit({ id: record.id, status: 'succeeded', record: { ...record, ending: {} } } as any);
      await pass(300);
    }
    expect(woken.filter((id) => id !== 'other')).toEqual(backlog.map(({ id }) => id));
  });
});

test('one caller has half of the room for bodies, and a small one always fits', () => {
  const hold = createBodies(() => 64 * MB);
  const take = (caller) => times(5, () => hold(caller)).filter((body) => body.growTo(15 * MB));
  const held = ['a', 'b', 'c'].map(take);
  expect(held.map(({ length }) => length)).toEqual([2, 2, 0]);
  expect([hold('a').growTo(65_536), hold('a').growTo(3 * MB)]).toEqual([true, false]);
  for (const body of held.flat()) body.release();
  expect(hold('c').growTo(100 * MB)).toBe(true);
});

test('large work on a hung server leaves room for other servers, and the node has a bound', async () => {
  const room = createWorkRoom(() => 64 * MB);
  const ask = (agent, server) => granted(times(3, () => room.take(lane(agent, server), 15 * MB)));
  const begun = [
    ask('a', 'hung'),
    ask('b', 'hung'),
    ask('c', 'hung'),
    ask('a', 'x'),
    ask('a', 'y'),
    ask('a', 'z'),
  ];
  await pass(20);
  expect(begun.map(({ length }) => length)).toEqual([1, 1, 0, 1, 1, 0]);
});

describe('replies past the limit', () => {
  function readers(count: number) {
    const results = createResults(() => 64 * MB);
    const all = times(count, () => {
      const source = {
        reading: true,
        pause: () => (source.reading = false),
        resume: () => (source.reading = true),
      };
      return { source, meter: results.meter(source) };
    });
    return { results, all, reading: () => all.map(({ source }) => source.reading) };
  }

  test('are finished one at a time, and none while whole results fill the room', async () => {
    const { results, all, reading } = readers(4);
    const release = results.hold(65 * MB);
    [12 * MB, 12 * MB, 30 * MB, MB].forEach((bytes, n) => all[n].meter(bytes));
    const stored = granted([results.take(2 * MB)]);
    await pass();
    expect([reading(), stored]).toEqual([[false, false, false, true], []]);
    release();
    await pass();
    expect([reading(), stored.length]).toEqual([[true, false, false, true], 1]);
    all[0].meter(60 * MB);
    expect(reading()[0]).toBe(true);
    all[0].meter(0);
    await pass();
    expect(reading()).toEqual([true, true, false, true]);
  });

  test('do not wait for one that has stopped halfway', async () => {
    const { all, reading } = readers(2);
    for (const { meter } of all) meter(40 * MB);
    await pass();
    expect(reading()).toEqual([true, false]);
    await pass(2100);
    expect(reading()).toEqual([true, true]);
  });
});
