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
import {
  acceptedListing,
  acceptToolChanges,
  changedToolLists,
  recordListing,
  storeDefinitions,
  toolChangesOf,
  toolListOf,
} from './authority/definitions.js';
import { holderOf } from './authority/effect-keys.js';
import { endReplacedAuthority } from './authority/replaced-tokens.js';
import { findSignIn, keepSignIn, takeSignIn } from './authority/sign-ins.js';
import { backlogInSight, trendsInSight } from './history/sight.js';
import { claim, extendClaim, recordVerdictAndClaim } from './requests/claims.js';
import { createCondition, RESTORE_AND_RECOVER } from './database/condition.js';
import type { Dialect } from './database/dialect.js';
import { createFeed } from './database/feed.js';
import { findGrant, listGrants, mintGrant, revokeGrant } from './authority/grants.js';
import { eventsOf } from './history/journal.js';
import { nextEvent, receiversDue, recordAttempt } from './history/outbox.js';
import {
  configNewerThan,
  forgetLapsedNodes,
  liveQueues,
  noteVersion,
  reportNode,
} from './cluster/configs.js';
import { contendForHome } from './cluster/lease.js';
import { backlogOf, listRequests } from './history/listing.js';
import type { Listing } from './history/find-rows.js';
import { countPast, definitionOf, pastRequests, rejectedTools } from './history/past.js';
import { indexEarlierRequests } from './history/search-index.js';
import { discardMail, postMail, takeMail } from './cluster/mail.js';
import { migrate } from './database/migrations.js';
import { createFastReads } from './requests/fast-reads.js';
import { recordDelivery } from './requests/notices.js';
import {
  abandonClaim,
  type DirectRead,
  recordDirectRead,
  recordLook,
  recordProbe,
  recordReply,
  settle,
} from './requests/outcomes.js';
import { pauseOf, setPaused } from './authority/pause.js';
import { createReceiptLog, originOf, publicKeysIn, recordKey } from './history/receipt-log.js';
import { planRecovery, recover } from './recovery/recover.js';
import { startWitness, type Witness } from './recovery/witness.js';
import { witnessFile } from './recovery/witness-file.js';
import { startPurge } from './requests/reversals.js';
import { loadPayload } from './requests/payloads.js';
import { loadRecord, loadRequest } from './requests/rows.js';
import { applyClock, update } from './requests/save.js';
import { beginTry, endTry } from './requests/tries.js';
import { createUnfiledReads } from './requests/unfiled-reads.js';
import { createSecrets } from './secrets/secrets.js';
import type { Db, LogSigning, Store } from './database/store.js';
import { createWriter } from './database/writer.js';
import type { Tables } from './database/tables.js';
import { trends } from './history/tallies.js';
import { historyOf, loadSeen, overwrittenBy } from './history/targets.js';
import { dueRequests, erasePayloads, unsettledRequests } from './history/upkeep.js';
import { halt, recordAllowedRead, recordVerdict } from './requests/verdicts.js';
import { eraseConditions, findStanding, listStanding } from './authority/standing.js';
import { giveStanding, previewStanding, revokeStanding } from './requests/standing-votes.js';
import { issuePermit, recordVote, withdraw } from './requests/votes.js';

export interface LedgerOptions {
  config: Pick<Config, 'state' | 'ledger' | 'signing_key' | 'secrets_key' | 'checkpoints'> &
    Partial<Pick<Config, 'webhooks'>>;
  /** In place of those of `config`, for a process that reloads. */
  webhooks?: () => Config['webhooks'];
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

/** Makes each function wait for `first`. */
function eachAfter<Functions extends Record<string, (...values: never[]) => Promise<unknown>>>(
  first: () => Promise<void>,
  functions: Functions,
) {
  return Object.fromEntries(
    Object.entries(functions).map(([name, each]) => [
      name,
      (...values: never[]) => first().then(() => each(...values)),
    ]),
  ) as Functions;
}

/** Opens and migrates the ledger. The signing key is opened, or made, only once something needs it. */
export async function openLedger(options: LedgerOptions) {
  const { config, clock = Date.now, webhooks = () => config.webhooks ?? [] } = options;
  const dialect = await dialectFor(options);
  const condition = createCondition(dialect, options.logger);
  const db = new Kysely<Tables>({
    dialect: dialect.kysely,
    log: (event) => (event.level === 'error' ? condition.noteFailure(event.error) : undefined),
  });
  const opening = async () => ({ id: await migrate(db, dialect), keys: await publicKeysIn(db) });
  const { id, keys } = await opening().catch(async (error: unknown) => {
    await db.destroy().catch(() => undefined);
    const remedy =
      error instanceof Fault
        ? ''
        : dialect.isDamage(error)
          ? `. It is damaged. ${RESTORE_AND_RECOVER}`
          : '. Check `ledger` and `state` in the config, and that the database is there and can be written.';
    const cause = messageOf(error instanceof AggregateError ? error.errors[0] : error);
    throw new Fault('ledger', `Cannot open the ledger at ${dialect.place}: ${cause}${remedy}`, {
      cause: error,
    });
  });

  const recordedKeys = new Set(keys.map(({ keyid }) => keyid));
  let { signer } = options;
  const signing: LogSigning = {
    origin: originOf(id),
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
  const unguarded: Store = {
    db,
    signing,
    write: createWriter({ db, dialect, signing, feed, clock, webhooks }),
  };
  const evidence = {
    state: config.state,
    witness: witnessFile(config.state, dialect),
    checkpoints: config.checkpoints?.to,
  };
  let witness: Witness | undefined;
  const guarded: Store = {
    ...unguarded,
    write: (scope, work, read) =>
      unguarded.write(
        scope,
        (tx, found) => {
          condition.assertOpen();
          return work(tx, found);
        },
        // Why the ledger is shut says more than why a read of it failed.
        read &&
          ((from: Db) =>
            read(from).catch((error: unknown) => {
              condition.assertOpen();
              throw error;
            })),
      ),
  };
  const fastReads = createFastReads(guarded, options.logger);
  const afterFastReads: Store = {
    ...guarded,
    write(scope, work, read) {
      // What an agent has read is on record before whatever it does next.
      fastReads.startFor(scope);
      return guarded.write(scope, work, read);
    },
  };
  const unfiledReads = createUnfiledReads(afterFastReads, options.logger);
  const store: Store = {
    ...guarded,
    write(scope, work, read) {
      void unfiledReads.flush();
      return afterFastReads.write(scope, work, read);
    },
  };
  const flushReads = async () => void (await Promise.all([unfiledReads.flush(), fastReads.flush()]));
  let filesReads = false;
  const completeLog = () => flushReads().then(() => (filesReads ? undefined : unfiledReads.completeLog()));
  const claiming: Store = {
    ...store,
    write: (scope, work, read) =>
      store.write(
        scope,
        (tx, found) => witness?.aroundClaim(tx, () => work(tx, found)) ?? work(tx, found),
        read,
      ),
  };
  function assertSound(bytesMax?: number): void {
    condition.scan(bytesMax);
    condition.assertOpen();
  }
  let stopListening: (() => Promise<void>) | undefined;

  return {
    id,
    place: dialect.place,
    feed,
    log: eachAfter(completeLog, createReceiptLog(store)),
    secrets: createSecrets(store, config),
    ...bindAll(claiming, { claim, extendClaim, recordVerdictAndClaim }),
    // The call has run, and its caller should hear the result even from a ledger that has been shut since.
    ...bindAll(unguarded, { recordReply }),
    ...bindAll(store, {
      admit,
      recordVerdict,
      recordAllowedRead,
      halt,
      recordVote,
      withdraw,
      issuePermit,
      giveStanding,
      revokeStanding,
      recordLook,
      abandonClaim,
      settle,
      recordProbe,
      recordDirectRead,
      recordDelivery,
      recordAttempt,
      startPurge,
      update,
      applyClock,
      beginTry,
      endTry,
      setPaused,
      recordListing,
      acceptToolChanges,
      keepSignIn,
      takeSignIn,
      mintGrant,
      revokeGrant,
      endReplacedAuthority,
      erasePayloads,
      contendForHome,
    }),
    /** For a read that is answered now. False if it has to wait for `recordDirectRead`. */
    recordReadSoon: (read: DirectRead) => fastReads.accept(read, condition.whyShut),
    /** Commits the read with its receipt, and leaves indexing it until after the answer where that is quicker. */
    recordSmallRead: (read: DirectRead) =>
      dialect.file && unfiledReads.isOpen() ? unfiledReads.record(read) : recordDirectRead(store, read),
    flushReads,
    async loadRecord(requestId: string) {
      await fastReads.require(requestId);
      await unfiledReads.flush();
      const found = await loadRecord(db, requestId);
      if (!found) await unfiledReads.refuseIfUnfiled(requestId);
      return found;
    },
    ...eachAfter(flushReads, {
      listRequests: (listing: Listing) => listRequests(db, dialect.textIndex, listing),
      ...bindAll(db, { countPast, trends, trendsInSight }),
    }),
    ...bindAll(db, {
      loadPayload,
      loadRequest,
      isRemembered,
      lastRunOf,
      holderOf,
      unsettledUnder,
      latestUnder,
      eventsOf,
      pastRequests,
      rejectedTools,
      definitionOf,
      storeDefinitions,
      historyOf,
      overwrittenBy,
      loadSeen,
      findSignIn,
      backlogInSight,
      findStanding,
      listStanding,
      previewStanding,
      eraseConditions,
      findGrant,
      listGrants,
      budgetViews,
      backlogOf,
      pauseOf,
      toolListOf,
      acceptedListing,
      toolChangesOf,
      changedToolLists,
      dueRequests,
      nextEvent,
      receiversDue,
      unsettledRequests,
      noteVersion,
      reportNode,
      forgetLapsedNodes,
      configNewerThan,
      liveQueues,
      postMail,
      takeMail,
      discardMail,
      /** The public keys that have signed, whether or not the private key is at hand. */
      recordedKeys: publicKeysIn,
    }),
    /** For a process that will sign and wait: fails now if the key is missing, completes the search index, and starts hearing other nodes. */
    async join(): Promise<void> {
      const key = signing.signer().publicKey();
      await recordKey(db, key, clock());
      recordedKeys.add(key.keyid);
      filesReads = true;
      if (dialect.file) await unfiledReads.fileAll();
      await indexEarlierRequests(store, (requests) =>
        options.logger?.info({ requests }, 'indexing earlier requests for search'),
      );
      stopListening ??= dialect.listen(
        (change) => feed.changes.emit(change),
        (recipient) => feed.mail.emit(recipient),
      );
    },
    /** For a process that will send calls: fails now if the ledger is damaged, or has lost anything. */
    async keepWitness(): Promise<void> {
      assertSound();
      witness ??= await startWitness(store, condition, evidence, options.logger);
    },
    assertOpen: () => condition.assertOpen(),
    /** Reads the whole of a SQLite file, and fails if it is damaged. */
    assertSound: () => assertSound(Infinity),
    ...eachAfter(completeLog, {
      planRecovery: () => planRecovery(store, evidence),
      recover: (terms: Parameters<typeof recover>[2]) => recover(store, evidence, terms),
    }),
    /** Why a write could not be recorded now, if it could not. */
    problem: async () => (await witness?.problem()) ?? condition.problem(db),
    async close(): Promise<void> {
      await fastReads.close();
      await unfiledReads.close();
      await witness?.close();
      await stopListening?.();
      await db.destroy();
    },
  };
}

export type Ledger = Awaited<ReturnType<typeof openLedger>>;
