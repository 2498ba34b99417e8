import type { RequestRecord } from '../../core/record.js';
import { describeLoss } from '../../ledger/recovery/losses.js';
import type { RecoveryPlan } from '../../ledger/recovery/recover.js';
import { columns, counted } from '../output/print.js';

const LISTED_MAX = 50;

function listed(records: RequestRecord[]): string[] {
  const rows = records
    .slice(0, LISTED_MAX)
    .map(({ id, status, agent, server, tool }) => [`    ${id}`, status, agent, `${server}/${tool}`]);
  return [
    ...columns(rows),
    ...(records.length > LISTED_MAX ? [`    and ${records.length - LISTED_MAX} more`] : []),
  ];
}

export function planLines({
  now,
  losses,
  missing,
  open,
  purges,
  permits,
  standing,
  pausedBy,
}: RecoveryPlan): string[] {
  const span = missing.from === null ? `before ${missing.to}` : `from ${missing.from} to ${missing.to}`;
  return [
    losses[0]
      ? describeLoss(losses[0], now)
      : 'Nothing shows that the ledger has gone back. If you restored the whole state folder, nothing would.',
    '',
    `Missing: whatever happened ${span}. Recovery cannot bring that back.`,
    'A call from that time runs again if an agent retries it, whatever its idempotency or effect key.',
    'Rejections, revoked grants and budget charges from that time are forgotten too.',
    '',
    'Recovery will:',
    ...(open.length > 0
      ? [
          `  End ${counted(open.length, 'open request')} as ambiguous (a read as failed), and send none of them:`,
          ...listed(open),
        ]
      : []),
    ...(purges.length > 0
      ? [
          `  Cancel the \`afterwards\` call of ${counted(purges.length, 'request')}, which may have been made or undone:`,
          ...listed(purges),
        ]
      : []),
    ...(permits > 0 ? [`  End ${counted(permits, 'unused permit')}, which may have been spent.`] : []),
    ...(standing > 0
      ? [`  End ${counted(standing, 'standing approval')}, which may have been used up or revoked.`]
      : []),
    ...(pausedBy === null ? [] : [`  Put back the pause by ${pausedBy}.`]),
    `  Record the fork in the receipt log, at index ${now.size}.`,
  ];
}
