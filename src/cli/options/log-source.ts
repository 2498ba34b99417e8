import { Fault, type Result } from '../../core/result.js';
import type { Ledger } from '../../ledger/ledger.js';
import type { LogSource } from '../../receipts/export.js';
import { type ConfigOptions, configFrom } from './config.js';
import { withGateway } from './remote.js';
import { withStoredLedger } from './stored-ledger.js';

function valueOf<T>(result: Result<T>): T {
  if (result.ok) return result.value;
  throw new Fault('ledger', result.message);
}

function sourceOver(ledger: Ledger): LogSource {
  const { log } = ledger;
  async function recordOf(id: string) {
    const record = await ledger.loadRecord(id.trim().toLowerCase());
    if (record) return record;
    throw new Fault('ledger', `There is no request ${id} in the ledger at ${ledger.place}.`);
  }
  return {
    // The recorded keys can be had without the private key, which may be lost or on another machine.
    keys: () =>
      log.keys().catch((error: unknown) => {
        if (error instanceof Fault && error.code === 'keys') return ledger.recordedKeys();
        throw error;
      }),
    checkpoint: () => log.checkpoint(),
    entries: (from, limit) => log.entries(from, limit),
    inclusion: (index, size) => log.inclusion(index, size).then(valueOf),
    consistency: (from, to) => log.consistency(from, to).then(valueOf),
    receipts: async (id) => log.receiptsOf((await recordOf(id)).id),
    action: async (id) =>
      (await import('../../service/shown-action.js')).shownAction(ledger, await recordOf(id)),
  };
}

/** The gateway at COUNTERSIGN_URL, unless a flag names a ledger; else the ledger that the config names. */
export async function withLogSource<T>(
  options: ConfigOptions,
  use: (source: LogSource) => Promise<T>,
): Promise<T> {
  if (process.env.COUNTERSIGN_URL?.trim() && (options.config ?? options.db) === undefined)
    return withGateway({}, use);

  return withStoredLedger(
    await configFrom(options),
    (ledger) => use(sourceOver(ledger)),
    ', or set COUNTERSIGN_URL',
  );
}
