import { randomBytes } from 'node:crypto';
import { dirname } from 'node:path';
import type { Logger } from 'pino';
import { isDiskFull } from '../../config/state-folder.js';
import { Fault, messageOf } from '../../core/result.js';
import type { Dialect } from './dialect.js';
import { readMeta, writeMeta } from './migrations.js';
import type { Db } from './store.js';

/** Anyone may ask for /readyz, so a trial write that worked answers for this long. */
const TRIAL_GOOD_FOR_MS = 1000;
/** After a failure, a small write may still fit where a call's would not. */
const TRIAL_BYTES_AFTER_FAILURE = 2 ** 20;
/** Reading a whole file holds up every call, so a larger one is left to `doctor`. */
const SCANNED_BYTES_MAX = 64 * 2 ** 20;

export const RESTORE_AND_RECOVER =
  'Stop the gateway, put back the newest ledger that you have, and run `countersign recover`.';

const damaged = (how: string): string => `The ledger is damaged (${how}).`;

/** The system's own words name hosts and files, and /readyz is public. */
export function publicCause(error: unknown): string {
  const cause: unknown = error instanceof AggregateError ? error.errors[0] : error;
  const { syscall, code } = cause as NodeJS.ErrnoException;
  return syscall && code ? code : messageOf(cause);
}

/** Whether the ledger can be trusted with a write. Once it has been lost or damaged, it stays shut until a restart. */
export function createCondition(dialect: Dialect, logger?: Logger) {
  const { file } = dialect;
  let shutBecause: string | undefined;
  let failures = 0;
  let passed = { at: -Infinity, failures };
  let trial: Promise<string | undefined> | undefined;

  function shut(cause: string): void {
    if (shutBecause !== undefined) return;
    shutBecause = `${cause} Nothing more is sent. ${RESTORE_AND_RECOVER}`;
    logger?.error({ ledger: dialect.place }, shutBecause);
  }

  function whyShut(): string | undefined {
    const change = shutBecause === undefined ? file?.change() : undefined;
    if (change) shut(`The ledger's file was ${change} while it was in use.`);
    return shutBecause;
  }

  function scan(bytesMax = SCANNED_BYTES_MAX): void {
    const damage = whyShut() ? undefined : file?.damage(bytesMax);
    if (damage) shut(damaged(damage));
  }

  async function tryWrite(db: Db): Promise<string | undefined> {
    const before = failures;
    try {
      scan();
      if (shutBecause) return shutBecause;
      await db.transaction().execute(async (tx) => {
        // Text that compresses would take no room in PostgreSQL.
        if (before > passed.failures)
          await writeMeta(tx, 'trial', randomBytes(TRIAL_BYTES_AFTER_FAILURE / 2).toString('hex'));
        await writeMeta(tx, 'trial', String(Date.now()));
      });
      passed = { at: performance.now(), failures: before };
      return undefined;
    } catch (error) {
      if (error instanceof Fault) return shutBecause ?? error.message;
      return shutBecause ?? `The ledger cannot be written: ${publicCause(error)}.`;
    }
  }

  return {
    shut,
    whyShut,
    /** Reads the whole file, unless only this process has written to it since the last time. */
    scan,
    noteFailure(error: unknown): void {
      failures++;
      if (dialect.isDamage(error)) shut(damaged(messageOf(error)));
    },
    assertOpen(): void {
      const cause = whyShut();
      if (cause) throw new Fault('ledger', cause);
    },
    /** Why a write could not be recorded now, in words that name no host or path. */
    async problem(db: Db): Promise<string | undefined> {
      if (whyShut()) return shutBecause;
      if (file && isDiskFull(dirname(file.path))) return "The ledger's disk is full. Free some space.";
      if (failures === passed.failures && performance.now() < passed.at + TRIAL_GOOD_FOR_MS) {
        // A database that has just gone away shows at once.
        const reachable = await readMeta(db, 'id').then(
          () => true,
          () => false,
        );
        if (reachable) return undefined;
      }
      return (trial ??= tryWrite(db).finally(() => (trial = undefined)));
    },
  };
}

export type Condition = ReturnType<typeof createCondition>;
