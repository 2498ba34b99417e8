import type { Charge } from '../../core/judgement.js';
import type { Approved } from '../../core/record.js';
import type { Others } from '../../core/verdicts.js';
import { findOverrun } from '../authority/budgets.js';
import { holderOf } from '../authority/effect-keys.js';
import type { Tx } from '../database/store.js';
import { othersOnTargets } from '../history/targets.js';

/** Answers the core's questions about other requests, each only when it is asked. */
export const othersAround = (tx: Tx, record: Approved, charges: Charge[]): Others => ({
  keyHolder: () => holderOf(tx.db, record.verdict.effectKey, tx.now),
  overrun: () => findOverrun(tx, charges),
  onTargets: (status) => othersOnTargets(tx.db, record, status),
  async promptsSince(time) {
    const { count } = await tx.db
      .selectFrom('requests')
      .select(({ fn }) => fn.countAll<number>().as('count'))
      .where('agent', '=', record.agent)
      .where('user_name', record.user === undefined ? 'is' : '=', record.user ?? null)
      .where('asked_at', '>', time)
      .where('status', 'in', ['pending', 'rejected', 'expired', 'withdrawn'])
      .executeTakeFirstOrThrow();
    return count;
  },
});
