// A direct read is committed as one row, with its signed receipt, and is filed in the other tables a moment later.
import type { Logger } from 'pino';
import { parseJson, stringifyJson } from '../../core/json.js';
import type { Concluded, RequestRecord } from '../../core/record.js';
import { Fault, messageOf } from '../../core/result.js';
import { command, pick, statement } from '../database/statement.js';
import { agentScope, type Store, type Tx } from '../database/store.js';
import type { Tables } from '../database/tables.js';
import { completeLog, signAhead } from '../history/receipt-log.js';
import { type DirectRead, saveDirectRead } from './outcomes.js';
import { recordOf } from './rows.js';

const FILE_AFTER_MS = 50;
const RETRY_AFTER_MS = 1000;
const SCOPE = 'unfiled reads';

type Row = Tables['unfiled_reads'];

const insertRow = command((db, row: Row) =>
  db
    .insertInto('unfiled_reads')
    .values(pick(row, ['log_index', 'request_id', 'envelope_json', 'record_json', 'rest_json'])),
);
const selectRows = statement((db) =>
  db.selectFrom('unfiled_reads').select(['log_index', 'request_id']).orderBy('log_index'),
);
const takeRow = statement((db, { log_index }: Pick<Row, 'log_index'>) =>
  db.deleteFrom('unfiled_reads').where('log_index', '=', log_index).returning(['record_json', 'rest_json']),
);

async function keep(tx: Tx, { record, ...rest }: DirectRead): Promise<RequestRecord> {
  const { index, envelope } = await signAhead(tx, record, record.ending);
  await insertRow(tx.db, {
    log_index: index,
    request_id: record.id,
    envelope_json: JSON.stringify(envelope),
    record_json: JSON.stringify(record),
    rest_json: stringifyJson(rest),
  });
  return { ...record, receipt: index };
}

/** Another process may have filed some of them since they were listed. */
async function file(tx: Tx, rows: Pick<Row, 'log_index'>[]): Promise<void> {
  await completeLog(tx);
  for (const row of rows) {
    const [taken] = await takeRow(tx.db, row);
    if (!taken) continue;
    const rest = parseJson(taken.rest_json) as Omit<DirectRead, 'record'>;
    await saveDirectRead(tx, { record: recordOf(taken) as Concluded, ...rest }, row.log_index);
  }
}

export function createUnfiledReads(store: Store, logger?: Logger) {
  let timer: NodeJS.Timeout | undefined;
  let filing = Promise.resolve();
  let failing = false;
  let closed = false;

  function fileAfter(ms: number): void {
    if (!closed) timer ??= setTimeout(() => void fileAll(), ms).unref();
  }

  /** So that a read which is refused holds no other back. */
  async function fileOneByOne(cause: unknown): Promise<void> {
    // If it is the whole ledger that fails, this is the only further try.
    await store.write(SCOPE, completeLog);
    const rows = await selectRows(store.db, {});
    const tries = await Promise.allSettled(rows.map((row) => store.write(SCOPE, (tx) => file(tx, [row]))));
    if (tries.some(({ status }) => status === 'rejected')) throw cause;
  }

  /** Files whatever the table holds, also from a process that has died. It never rejects. */
  function fileAll(): Promise<void> {
    clearTimeout(timer);
    timer = undefined;
    const attempt = store
      .write(SCOPE, async (tx) => file(tx, await selectRows(tx.db, {})))
      .catch(fileOneByOne)
      .then(
        () => void (failing = false),
        (error: unknown) => {
          if (!failing)
            logger?.error({ cause: messageOf(error) }, 'cannot file recorded reads; trying again');
          failing = true;
          fileAfter(RETRY_AFTER_MS);
        },
      );
    return (filing = filing.then(() => attempt));
  }

  /** Resolves when every read recorded so far has been tried. While filing fails, only the timer tries again. */
  const flush = (): Promise<void> => (timer && !failing ? fileAll() : filing);

  return {
    fileAll,
    flush,
    /** False while filing fails: a read is then recorded whole, or not answered. */
    isOpen: () => !failing && !closed,
    record: (read: DirectRead) =>
      // A commit that is reported as failed may have gone through.
      store
        .write(agentScope(read.record.agent), (tx) => keep(tx, read))
        .finally(() => fileAfter(FILE_AFTER_MS)),
    /** For a request that was not found: one that its caller has heard of must not look like one that never was. */
    async refuseIfUnfiled(id: string): Promise<void> {
      if ((await selectRows(store.db, {})).some(({ request_id }) => request_id === id))
        throw new Fault(
          'ledger',
          `Request ${id} is recorded, but not filed yet. A running gateway files it as soon as the ledger takes it.`,
        );
    },
    /** For a process that files nothing, and may read the log after a gateway was killed. */
    async completeLog(): Promise<void> {
      if ((await selectRows(store.db, {})).length === 0) return;
      await store.write(SCOPE, completeLog).catch((cause: unknown) => {
        throw new Fault('ledger', `Cannot add the newest receipts to the log: ${messageOf(cause)}`, {
          cause,
        });
      });
    },
    async close(): Promise<void> {
      closed = true;
      await (timer ? fileAll() : filing);
    },
  };
}
