import { join, sep } from 'node:path';
import { Kysely } from 'kysely';
import type { Logger } from 'pino';
import type { Config } from '../config/schema.js';
import { prepareStateFolder } from '../config/state-folder.js';
import type { Signer } from '../core/receipt.js';
import { Fault, messageOf } from '../core/result.js';
import { openKeyring } from '../receipts/keyring.js';
import { admit, isRemembered, lastRunOf, latestUnder, unsettledUnder } from './requests/admit.js';
import { budgetViews } from './authority/budgets.js';
import { holderOf } from './authority/effect-keys.js';
import { endReplacedAuthority } from './authority/replaced-tokens.js';
import { claim, extendClaim } from './requests/claims.js';
import type { Dialect } from './database/dialect.js';
import { createFeed } from './database/feed.js';
import { findGrant, listGrants, mintGrant, revokeGrant } from './authority/grants.js';
import { eventsOf } from './history/journal.js';
import { contendForHome } from './cluster/lease.js';
import { backlogOf, listRequests } from './history/listing.js';
import { discardMail, postMail, takeMail } from './cluster/mail.js';
import { migrate, readMeta } from './database/migrations.js';
import { recordDelivery } from './requests/notices.js';
import {
  abandonClaim,
  recordDirectRead,
  recordLook,
  recordProbe,
  recordReply,
  settle,
} from './requests/outcomes.js';
import { setPaused } from './authority/pause.js';
import { createReceiptLog, publicKeysIn, recordKey } from './history/receipt-log.js';
import { startPurge } from './requests/reversals.js';
import { loadPayload, loadRecord, loadRequest } from './requests/rows.js';
import { applyClock, update } from './requests/save.js';
import { createStore, type LogSigning } from './database/store.js';
import type { Tables } from './database/tables.js';
import { trends } from './history/tallies.js';
import { historyOf, loadSeen, overwrittenBy } from './history/targets.js';
import { dueRequests, erasePayloads, unsettledRequests } from './history/upkeep.js';
import { halt, recordVerdict } from './requests/verdicts.js';
import { issuePermit, recordVote, withdraw } from './requests/votes.js';

export interface LedgerOptions {
  config: Pick<Config, 'state' | 'ledger' | 'signing_key'>;
  logger?: Logger;
  /** In place of the key that config names. */
  signer?: Signer;
  clock?: () => number;
}

export const isPostgres = (ledger: string | undefined): ledger is string =>
  /^postgres(ql)?:\/\//i.test(ledger ?? '');

async function dialectFor({ config, logger }: LedgerOptions): Promise<Dialect> {
  if (isPostgres(config.ledger))
    return (await import('./database/postgres.js')).postgresDialect(config.ledger, logger);
  const file = config.ledger ?? join(config.state, 'ledger.db');
  if (file.startsWith(config.state + sep)) prepareStateFolder(config.state);
  return (await import('./database/sqlite.js')).sqliteDialect(file);
}

/** Gives each function its first argument. */
function bindAll<First, Functions extends Record<string, (first: First, ...rest: never[]) => unknown>>(
  first: First,
  functions: Functions,
) {
  return Object.fromEntries(
    Object.entries(functions).map(([name, each]) => [name, each.bind(undefined, first)]),
  ) as {
    [Name in keyof Functions]: Functions[Name] extends (first: First, ...rest: infer Rest) => infer Value
      ? (...rest: Rest) => Value
      : never;
  };
}

/** Opens and migrates the ledger. The signing key is opened, or made, only once something needs it. */
export async function openLedger(options: LedgerOptions) {
  const { config, clock = Date.now } = options;
  const dialect = await dialectFor(options);
  const db = new Kysely<Tables>({ dialect: dialect.kysely });
  const id = await migrate(db, dialect).catch(async (error: unknown) => {
    await db.destroy().catch(() => undefined);
    const remedy =
      error instanceof Fault
        ? ''
        : '. Check `ledger` and `state` in the config, and that the database is there and can be written.';
    const cause = messageOf(error instanceof AggregateError ? error.errors[0] : error);
    throw new Fault('ledger', `Cannot open the ledger at ${dialect.place}: ${cause}${remedy}`, {
      cause: error,
    });
  });

  const recordedKeys = new Set((await publicKeysIn(db)).map(({ keyid }) => keyid));
  let { signer } = options;
  const signing: LogSigning = {
    origin: `countersign/${id}`,
    recordedKeys,
    signer() {
      if (!signer && config.signing_key === undefined) prepareStateFolder(config.state);
      return (signer ??= openKeyring({
        stateDir: config.state,
        signingKey: config.signing_key,
        ledgerHasKeys: recordedKeys.size > 0,
      }));
    },
  };
  const feed = createFeed();
  const store = createStore({ db, dialect, signing, feed, clock });
  let stopListening: (() => Promise<void>) | undefined;

  return {
    id,
    place: dialect.place,
    feed,
    log: createReceiptLog(store),
    ...bindAll(store, {
      admit,
      recordVerdict,
      halt,
      recordVote,
      withdraw,
      issuePermit,
      claim,
      extendClaim,
      recordReply,
      recordLook,
      abandonClaim,
      settle,
      recordProbe,
      recordDirectRead,
      recordDelivery,
      startPurge,
      update,
      applyClock,
      setPaused,
      mintGrant,
      revokeGrant,
      endReplacedAuthority,
      erasePayloads,
      contendForHome,
    }),
    ...bindAll(db, {
      loadRecord,
      loadPayload,
      loadRequest,
      isRemembered,
      lastRunOf,
      holderOf,
      unsettledUnder,
      latestUnder,
      listRequests,
      eventsOf,
      historyOf,
      overwrittenBy,
      loadSeen,
      findGrant,
      listGrants,
      budgetViews,
      backlogOf,
      trends,
      dueRequests,
      unsettledRequests,
      postMail,
      takeMail,
      discardMail,
      /** The public keys that have signed, whether or not the private key is at hand. */
      recordedKeys: publicKeysIn,
    }),
    /** For a process that will sign and wait: fails now if the key is missing, and starts hearing other nodes. */
    async join(): Promise<void> {
      const key = signing.signer().publicKey();
      await recordKey(db, key, clock());
      recordedKeys.add(key.keyid);
      stopListening ??= dialect.listen(
        (change) => feed.changes.emit(change),
        (recipient) => feed.mail.emit(recipient),
      );
    },
    healthy: () =>
      readMeta(db, 'id').then(
        (found) => found === id,
        () => false,
      ),
    async close(): Promise<void> {
      await stopListening?.();
      await db.destroy();
    },
  };
}

export type Ledger = Awaited<ReturnType<typeof openLedger>>;
