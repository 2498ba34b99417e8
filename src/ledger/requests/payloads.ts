import { parseJson, stringifyJson } from '../../core/json.js';
import type { Payload } from '../../core/record.js';
import { Fault } from '../../core/result.js';
import { command, pick, statement } from '../database/statement.js';
import type { Db, Tx } from '../database/store.js';
import type { Tables } from '../database/tables.js';
import { storeBlobs, withBlobs, withReferences } from './blobs.js';

type PartRow = Tables['payloads'];

const partsOf = (db: Db, { id }: { id: string }) =>
  db.selectFrom('payloads').select(['request_id', 'part', 'json']).where('request_id', '=', id);
const selectParts = statement(partsOf);
const selectPart = statement((db, values: { id: string; part: string }) =>
  partsOf(db, values).where('part', '=', values.part),
);

/** The rows with their blobs put back, less those of any request that retention has erased since they were read. */
export async function wholeParts(db: Db, rows: PartRow[]): Promise<PartRow[]> {
  const whole: PartRow[] = [];
  const erased = new Set<string>();
  const read = new Map<string, string>();
  for (const { request_id: id, part, json: stored } of rows) {
    const json = await withBlobs(db, stored, read);
    if (json !== undefined) whole.push({ request_id: id, part, json });
    else if ((await selectPart(db, { id, part })).length === 0) erased.add(id);
    else
      throw new Fault(
        'ledger',
        `Part of request ${id} is missing from the ledger. Restore it from a backup.`,
      );
  }
  return whole.filter((row) => !erased.has(row.request_id));
}

export const payloadOf = (whole: PartRow[]): Payload =>
  Object.fromEntries(whole.map(({ part, json }) => [part, parseJson(json)]));

/** All of it, or only the named part. */
export const loadPayload = async (db: Db, id: string, part?: keyof Payload): Promise<Payload> =>
  payloadOf(await wholeParts(db, await (part ? selectPart(db, { id, part }) : selectParts(db, { id }))));

const upsertPart = command((db, row: PartRow) =>
  db
    .insertInto('payloads')
    .values(pick(row, ['request_id', 'part', 'json']))
    .onConflict((conflict) =>
      conflict.columns(['request_id', 'part']).doUpdateSet((next) => ({ json: next.ref('excluded.json') })),
    ),
);

export async function writePayload(tx: Tx, id: string, payload: Payload): Promise<void> {
  const blobs = new Map<string, string>();
  const parts = Object.entries(payload).map(([part, value]) => ({
    request_id: id,
    part,
    json: withReferences(stringifyJson(value), blobs),
  }));
  await storeBlobs(tx, id, blobs);
  for (const row of parts) await upsertPart(tx.db, row);
}
