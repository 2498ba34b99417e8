import type { RequestRecord } from '../core/record.js';
import { viewOf } from '../core/request-view.js';
import { cardState } from '../core/schedule.js';
import type { Parts } from './parts.js';
import { viewingOf } from './viewing.js';

/** Brings the request's Slack card up to date. */
export async function notify(
  parts: Pick<Parts, 'ledger' | 'notifier' | 'links' | 'rules'>,
  { id }: RequestRecord,
): Promise<void> {
  const stored = await parts.ledger.loadRequest(id);
  if (!stored?.record.notice) return;
  const { record } = stored;
  const delivery = (await parts.notifier?.show(
    viewOf(stored, viewingOf(parts, stored)),
    stored.record.notice.card,
    record.verdict?.rule.slackChannel,
  )) ?? {
    ok: false,
    problem: 'Slack is not in the config of the node that ran this step',
  };
  await parts.ledger.recordDelivery(record, cardState(record), delivery);
}
