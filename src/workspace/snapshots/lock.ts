import { randomUUID } from 'node:crypto';
import { statSync, utimesSync, writeFileSync } from 'node:fs';
import { codeOf } from './paths.js';
import type { Store } from './store.js';

const WAIT_MS_MAX = 30_000;
const RENEW_MS = 2000;
/** A process id can be given out again, so a holder also has to show signs of life. */
const SILENT_MS_MAX = 120_000;

function isHeld(store: Store, name: string): boolean {
  const renewedAt = statSync(store.path('locks', name), { throwIfNoEntry: false })?.mtimeMs ?? 0;
  try {
    process.kill(Number(name.split('.')[1]), 0);
  } catch (error) {
    if (codeOf(error) === 'ESRCH') return false;
  }
  return Date.now() - renewedAt < SILENT_MS_MAX;
}

/**
 * Snapshots are taken side by side (`shared`); pruning and undoing go `alone`. Each holder puts down its own file and
 * then looks for others, so of two that arrive together at least one sees the other.
 */
export async function locked<T>(
  store: Store,
  how: 'shared' | 'alone',
  work: () => T | Promise<T>,
): Promise<T> {
  store.prepare();
  const mine = `${how}.${process.pid}.${randomUUID()}`;
  const isInTheWay = (name: string) => {
    if (name === mine || (how === 'shared' && name.startsWith('shared'))) return false;
    if (isHeld(store, name)) return true;
    store.remove('locks', name);
    return false;
  };
  for (const giveUpAt = Date.now() + WAIT_MS_MAX; ;) {
    writeFileSync(store.path('locks', mine), '');
    if (!store.names('locks').some(isInTheWay)) break;
    store.remove('locks', mine);
    if (Date.now() > giveUpAt) throw new Error(`another process has been using ${store.folder} for too long`);
    await new Promise((resolve) => setTimeout(resolve, 10 + Math.random() * 40));
  }
  const renewal = setInterval(() => {
    try {
      utimesSync(store.path('locks', mine), new Date(), new Date());
    } catch {
      // The store was removed, which the work itself will find.
    }
  }, RENEW_MS).unref();
  try {
    return await work();
  } finally {
    clearInterval(renewal);
    store.remove('locks', mine);
  }
}
