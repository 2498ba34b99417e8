import { statSync } from 'node:fs';
import Database from 'better-sqlite3';
import { messageOf } from '../../core/result.js';
import type { LedgerFile } from './dialect.js';

export const isSqliteDamage = (error: unknown): boolean =>
  /^SQLITE_(CORRUPT|NOTADB)/.test(String((error as { code?: unknown }).code));

/** On a connection of its own, because an open one answers from its cache. */
function damageIn(path: string): string | undefined {
  let database: Database.Database | undefined;
  try {
    database = new Database(path, { readonly: true });
    const finding = String(database.pragma('quick_check(1)', { simple: true }));
    return finding === 'ok' ? undefined : finding.split('\n').at(-1);
  } catch (error) {
    if (isSqliteDamage(error)) return messageOf(error);
    throw error;
  } finally {
    database?.close();
  }
}

/** SQLite goes on writing to a file that was deleted or replaced, and reports no error. This notices. */
export function watchFile(path: string): LedgerFile & { noteOwnWrite(): void } {
  const look = () => statSync(path, { bigint: true, throwIfNoEntry: false });
  let known: ReturnType<typeof look>;
  let knownLog: bigint | undefined;
  let changedByOthers = true;
  const logFile = () => statSync(`${path}-wal`, { bigint: true, throwIfNoEntry: false })?.ino;

  function change(ownWrite: boolean): string | undefined {
    const now = look();
    if (!now) return 'deleted or moved';
    known ??= now;
    if (now.ino !== known.ino || now.dev !== known.dev) return 'replaced';
    // Only a VACUUM makes it smaller, and the gateway runs none.
    if (now.size < known.size) return 'overwritten or cut short';
    const log = logFile();
    if (log !== (knownLog ??= log)) return 'parted from its -wal file';
    if (!ownWrite && now.mtimeNs !== known.mtimeNs) changedByOthers = true;
    known = now;
    return undefined;
  }

  return {
    path,
    change: () => change(false),
    noteOwnWrite: () => void change(true),
    damage(bytesMax) {
      if (!changedByOthers || (look()?.size ?? 0) > bytesMax) return undefined;
      const found = damageIn(path);
      changedByOthers = found !== undefined;
      return found;
    },
  };
}
