import { admissionOf, type Duplicate, type Past, twinsOf } from '../../core/duplicates.js';
import type { JsonObject } from '../../core/json.js';
import type { UpstreamFacts } from '../../core/judgement.js';
import { atTime, isUnclaimed, stop } from '../../core/lifecycle.js';
import type { Payload, Received, RequestRecord } from '../../core/record.js';
import { ok, refuse, type Result } from '../../core/result.js';
import { note } from '../history/journal.js';
import { livePermits } from '../authority/permits.js';
import { loadPayload } from './payloads.js';
import { callerKeyOf, recordOf } from './rows.js';
import { catchUp, save } from './save.js';
import { statement } from '../database/statement.js';
import { agentScope, type Db, type Store, type Tx } from '../database/store.js';
import { openCount, tallyDuplicate } from '../history/tallies.js';
import { agentWroteSince, writtenSince } from '../history/targets.js';

const REMEMBERED_MAX = 100;

export interface PreparedCall {
  record: Received;
  sent: NonNullable<Payload['sent']>;
  /** What the server said of the tool as the call arrived. */
  upstream?: UpstreamFacts;
  openMax: number;
  kindGuessed?: boolean;
  stillStands?: string;
  /** Why this caller may not have what an earlier request with this context got. */
  forbids?: (context: JsonObject | undefined) => string | undefined;
}

export interface Admitted {
  how: 'new' | Duplicate;
  record: RequestRecord;
}

const newest = (db: Db) => db.selectFrom('requests').select('record_json').orderBy('seq', 'desc');

const selectRemembered = statement((db, { identity }: RequestRecord) =>
  newest(db).where('remembered_identity', '=', identity).limit(REMEMBERED_MAX),
);
const selectUnsettled = statement((db, { hash }: { hash: string }) =>
  newest(db).where('unsettled_hash', '=', hash),
);
const selectLastOfIdentity = statement((db, { identity }: RequestRecord) =>
  newest(db).where('acted_identity', '=', identity).limit(1),
);
const selectLastOfAction = statement((db, { hash }: RequestRecord) =>
  newest(db)
    .where('hash', '=', hash)
    .where('executed', '!=', 'no')
    .where('status', '!=', 'executing')
    .limit(1),
);
const selectLatest = statement((db, { hash }: { hash: string }) =>
  newest(db).where('hash', '=', hash).limit(1),
);
const selectByCallerKey = statement((db, { key }: { key: string }) =>
  newest(db).where('caller_key', '=', key).limit(1),
);

export const unsettledUnder = async (db: Db, hash: string) =>
  (await selectUnsettled(db, { hash })).map(recordOf);

export const latestUnder = async (db: Db, hash: string) =>
  (await selectLatest(db, { hash })).map(recordOf).at(0);

export const isRemembered = async (db: Db, record: RequestRecord) =>
  (await selectRemembered(db, record)).length > 0;

/** The last request for this call, under any key, that ended and ran or may have. */
export const lastRunOf = async (db: Db, call: RequestRecord) =>
  (await selectLastOfIdentity(db, call)).map(recordOf).at(0);

/** What every admission reads, in one round trip. */
async function readEarlier(db: Db, call: RequestRecord) {
  const key = callerKeyOf(call);
  const [[keyRow], rememberedRows, lastOfIdentity, [lastRow], open] = await Promise.all([
    key === null ? [] : selectByCallerKey(db, { key }),
    selectRemembered(db, call),
    lastRunOf(db, call),
    selectLastOfAction(db, call),
    openCount(db, call.agent),
  ]);
  return { sameKey: keyRow && recordOf(keyRow), rememberedRows, lastOfIdentity, lastRow, open };
}

type Earlier = Awaited<ReturnType<typeof readEarlier>>;

async function pastOf(tx: Tx, call: RequestRecord, earlier: Earlier): Promise<Past> {
  // The clock ends only unclaimed requests, so it cannot change the last runs.
  const { rememberedRows, lastOfIdentity, lastRow } = earlier;
  const found = rememberedRows.map(recordOf);
  if (found.length === REMEMBERED_MAX) {
    // A crowd of calls under other keys must not hide this action's own open request, or a rejection.
    const rejected = await newest(tx.db)
      .where('remembered_identity', '=', call.identity)
      .where('status', '=', 'rejected')
      .limit(1)
      .execute();
    const beyond = [...(await unsettledUnder(tx.db, call.hash)), ...rejected.map(recordOf)];
    found.push(...beyond.filter((record) => !found.some(({ id }) => id === record.id)));
  }
  const remembered: RequestRecord[] = [];
  for (const record of found) remembered.push(await catchUp(tx, record));
  const lastOfAction = lastOfIdentity?.hash === call.hash ? lastOfIdentity : lastRow && recordOf(lastRow);
  return {
    remembered,
    lastOfIdentity,
    lastOfAction,
    writtenSince: (since) => writtenSince(tx.db, since),
    agentWroteSince: (since) => agentWroteSince(tx.db, since),
  };
}

async function answerFrom(
  tx: Tx,
  earlier: RequestRecord,
  how: Duplicate,
  prepared: PreparedCall,
): Promise<Admitted> {
  const { record, sent, forbids } = prepared;
  const grant = record.grants.at(-1)?.id;
  const sameCaller = grant === earlier.grants.at(-1)?.id;
  // A caller's own open request is judged again before it is sent, and its own rejection holds nothing new.
  if (forbids && !(sameCaller && (how === 'attached' || how === 'rejected'))) {
    const denial = forbids((await loadPayload(tx.db, earlier.id)).judged?.context);
    if (denial) {
      const ran = sameCaller && earlier.executed !== 'no';
      const reason = ran
        ? `${denial.replace(/\.$/, '')}. The same call was sent earlier, as request ${earlier.id} (${earlier.status})`
        : denial;
      return {
        how: 'new',
        record: await save(tx, undefined, stop(record, 'denied', reason, tx.now), { payload: { sent } }),
      };
    }
  }
  // A call that collects a late result is news to its agent, but without the gateway it would have run twice.
  if (how !== 'collected') await note(tx, earlier.id, 'request.duplicate', { how });
  await tallyDuplicate(tx, record.agent);
  tx.activity.push({ type: 'duplicate', server: record.server, how });
  if (grant === undefined || sameCaller || earlier.sharedWith.includes(grant))
    return { how, record: earlier };
  return { how, record: await save(tx, earlier, { ...earlier, sharedWith: [...earlier.sharedWith, grant] }) };
}

/** A new request speaks for the action from here on: no older one may be collected, or run beside an observed call. */
async function retireTwins(tx: Tx, call: RequestRecord, past: Past): Promise<void> {
  for (const twin of twinsOf(call, past)) {
    if (isUnclaimed(twin) && call.observed && !twin.observed) {
      const reason = `The same call was made under observe, as request ${call.id}, which replaces it`;
      await save(tx, twin, stop(twin, 'withdrawn', reason, tx.now));
    } else if (twin.uncollected && twin.ending && twin.status !== 'ambiguous') {
      await save(tx, twin, { ...twin, uncollected: false });
    }
  }
}

export async function admitIn(
  tx: Tx,
  prepared: PreparedCall,
  readAlready?: Earlier,
): Promise<Result<Admitted>> {
  const { record, sent, openMax, kindGuessed = false, stillStands } = prepared;
  const earlier = readAlready ?? (await readEarlier(tx.db, record));
  const { sameKey, open } = earlier;
  if (sameKey && sameKey.identity !== record.identity && !record.observed) {
    return refuse(
      'idempotency_key_reused',
      `This idempotency key was used for a different call, in request ${sameKey.id}. Nothing was sent. Use a new key for a new call.`,
    );
  }

  const past = await pastOf(tx, record, earlier);
  const rejection = past.remembered.find(({ status }) => status === 'rejected');
  const rejectionLifted =
    rejection !== undefined &&
    (record.byApprover === true ||
      (await livePermits(tx, record.identity)).some(
        (permit) => permit.created_at >= (rejection.ending?.at ?? 0),
      ));
  const admission = await admissionOf(record, past, { rejectionLifted, kindGuessed, stillStands }, tx.now);
  if (admission.how !== 'new') return ok(await answerFrom(tx, admission.earlier, admission.how, prepared));

  // The clock may have ended some since they were counted.
  if (open >= openMax && (await openCount(tx.db, record.agent)) >= openMax) {
    tx.activity.push({ type: 'overload', limit: 'open_per_agent' });
    return refuse(
      'too_many_open',
      `${record.agent} has ${openMax} open requests, which is limits.open_per_agent. Nothing was sent. Wait for some to end, or withdraw them.`,
    );
  }
  await retireTwins(tx, record, past);
  const admitted = atTime({ ...record, mustAsk: record.mustAsk ?? admission.mustAsk }, tx.now);
  return ok({ how: 'new', record: await save(tx, undefined, admitted, { payload: { sent } }) });
}

/** Records a call as a new request, or finds the earlier request that answers it. */
export const admit = (store: Store, prepared: PreparedCall): Promise<Result<Admitted>> =>
  store.write(
    agentScope(prepared.record.agent),
    (tx, earlier: Earlier) => admitIn(tx, prepared, earlier),
    (db) => readEarlier(db, prepared.record),
  );
