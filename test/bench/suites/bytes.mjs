import Database from 'better-sqlite3';
import { databaseFile } from '../../../dist/workers/temporal/ownership.js';
import { ledgerIsPostgres } from '../../support/postgres.mjs';
import { benchGateway, gatewayCalls } from '../contenders.mjs';
import { drive, target } from '../measure.mjs';

const KB = 1000;

/** The size that the file has after a checkpoint, less its free pages. */
function bytesIn(file) {
  const db = new Database(file, { readonly: true });
  const [pages, free, size] = ['page_count', 'freelist_count', 'page_size'].map((name) =>
    db.pragma(name, { simple: true }),
  );
  db.close();
  return (pages - free) * size;
}

/** How much each file grows for one call. The first calls fill pages that were there already, and do not count. */
async function growth(files, call, calls) {
  await drive(call, { calls: calls / 10, callers: 4 });
  const before = files.map(bytesIn);
  await drive(call, { calls, callers: 4 });
  return files.map((file, index) => (bytesIn(file) - before[index]) / calls);
}

const within = (name, bytes, kilobytes) =>
  target(`${name} / ${kilobytes} KB`, { value: bytes / KB, baseline: kilobytes, unit: 'KB', atMost: 1 });

export async function bytes({ defer, size }) {
  if (ledgerIsPostgres) return { targets: [], notes: ['The bytes suite runs on SQLite alone.'] };
  const gateway = await benchGateway(defer);
  const { write, largeRead } = await gatewayCalls(gateway);
  const calls = size(400, 100);
  const [ledger, temporal] = await growth([gateway.ledger, databaseFile(gateway.state)], write, calls);
  const [again] = await growth([gateway.ledger], largeRead, calls);
  return {
    targets: [
      within('ledger bytes for a small write', ledger, 4),
      within('ledger bytes for reading the same 100 KB again', again, 6),
      within("Temporal's bytes for a write", temporal, 14),
    ],
  };
}
