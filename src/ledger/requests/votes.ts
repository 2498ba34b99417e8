import { v7 as uuid } from 'uuid';
import { castVote, type EligibleApprovers, whatBecameOf } from '../../core/approvals.js';
import { bindingOf } from '../../core/binding.js';
import { isoTime } from '../../core/duration.js';
import { isUnclaimed, stop } from '../../core/lifecycle.js';
import type { RequestRecord } from '../../core/record.js';
import type { SignedIn, Vote } from '../../core/request.js';
import { ok, refuse, type Result } from '../../core/result.js';
import type { PermitView } from '../../core/views.js';
import { note } from '../history/journal.js';
import { spendPermits } from '../authority/permits.js';
import { recordOf } from './rows.js';
import { catchUp, change, type RequestRef, save } from './save.js';
import { withoutEndedStanding } from './standing-votes.js';
import { agentScope, type Store } from '../database/store.js';

export interface CastVote extends Pick<Vote, 'by' | 'channel' | 'vote' | 'comment' | 'signed_in'> {
  /** The hash that the approver saw. */
  hash?: string;
  /** In token mode, the hash of the token shown. */
  tokenSha256?: string;
}

export const recordVote = (store: Store, ref: RequestRef, given: CastVote, eligible: EligibleApprovers) =>
  change(store, ref, async (tx, found): Promise<Result<RequestRecord>> => {
    const record = await withoutEndedStanding(tx, found);
    const { hash, tokenSha256, ...cast } = given;
    if (hash !== undefined && hash !== record.hash) {
      return refuse(
        'hash_mismatch',
        `Request ${record.id} is for the action ${record.hash}, not the one that this vote names.`,
      );
    }
    if (
      cast.channel === 'token' &&
      record.status === 'pending' &&
      !record.asked.tokens.includes(tokenSha256 ?? '')
    ) {
      return refuse(
        'bad_token',
        `That is not a token for request ${record.id}, or it has been used. Nothing was sent.`,
      );
    }
    const spent: RequestRecord =
      record.status === 'pending' && cast.channel === 'token'
        ? { ...record, asked: { ...record.asked, tokens: [] } }
        : record;
    const voted = castVote(spent, { ...cast, at: isoTime(tx.now) }, eligible, tx.now);
    return voted.ok ? ok(await save(tx, record, voted.value)) : voted;
  });

export const withdraw = (store: Store, ref: RequestRef, by: string) =>
  change(store, ref, async (tx, record): Promise<Result<RequestRecord>> => {
    if (record.status === 'withdrawn') return ok(record);
    if (isUnclaimed(record)) {
      const withdrawn = stop({ ...record, askedBy: by }, 'withdrawn', `Withdrawn by ${by}`, tx.now);
      return ok(await save(tx, record, withdrawn));
    }
    return record.claim
      ? refuse(
          'already_claimed',
          `Request ${record.id} has been sent, so it cannot be withdrawn: its status is ${record.status}.`,
        )
      : refuse(
          'not_pending',
          `Request ${record.id} has ended, so it cannot be withdrawn: ${whatBecameOf(record)}.`,
        );
  });

/** Stores a vote cast ahead. If that action is waiting already, the vote goes to it at once. */
export const issuePermit = (
  store: Store,
  input: {
    agent: string;
    identity: string;
    by: string;
    signedIn?: SignedIn;
    credential: string;
    expiresMs: number;
  },
  eligible: EligibleApprovers,
) =>
  store.write(agentScope(input.agent), async (tx): Promise<PermitView> => {
    const { identity, by } = input;
    const permit = { id: uuid(), hash: identity, by, expires_at: isoTime(tx.now + input.expiresMs) };
    await tx.db
      .insertInto('permits')
      .values({
        id: permit.id,
        identity,
        approver: by,
        created_at: tx.now,
        expires_at: tx.now + input.expiresMs,
        used_by: null,
        signed_in_json: input.signedIn ? JSON.stringify(input.signedIn) : null,
        bound_to: bindingOf(permit.id, input.credential),
      })
      .execute();
    await note(tx, null, 'permit.issued', { ...permit });

    const waiting = await tx.db
      .selectFrom('requests')
      .select('record_json')
      .where('remembered_identity', '=', identity)
      .orderBy('seq')
      .execute();
    for (const found of waiting.map(recordOf).filter(({ status }) => status === 'pending')) {
      const record = await withoutEndedStanding(tx, await catchUp(tx, found));
      if (record.status !== 'pending') continue;
      const after = await spendPermits(tx, record, eligible);
      if (after !== record) await save(tx, record, after);
    }
    return permit;
  });
