import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { Config } from '../../config/schema.js';
import { Fault } from '../../core/result.js';
import type { Ledger } from '../../ledger/ledger.js';

/** Opens the ledger that a config names. It never makes one: an empty one would pass for a true answer. */
export async function withStoredLedger<T>(
  config: Config,
  use: (ledger: Ledger) => Promise<T>,
  otherWay = '',
): Promise<T> {
  const { isPostgres, openLedger } = await import('../../ledger/ledger.js');
  const file = config.ledger ?? join(config.state, 'ledger.db');
  if (!isPostgres(config.ledger) && !existsSync(file))
    throw new Fault('ledger', `There is no ledger at ${file}. Name one with --config or --db${otherWay}.`);
  const ledger = await openLedger({ config });
  try {
    return await use(ledger);
  } finally {
    await ledger.close();
  }
}
