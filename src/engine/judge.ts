import type { RequestRecord } from '../core/record.js';
import { assess } from './assess.js';
import { noticeChange } from './left-behind.js';
import { leaveIfBehind } from './newer-config.js';
import type { JudgingParts, Parts } from './parts.js';

export async function judge(
  parts: JudgingParts & Pick<Parts, 'notifier'>,
  record: RequestRecord,
): Promise<RequestRecord> {
  const { ledger } = parts;
  const { sent } = await ledger.loadPayload(record.id);
  if (record.status !== 'received' || !sent) return record;
  const judgedBy = parts.rules().config;
  const assessment = await assess(parts, record, sent);
  if (assessment.halt) await leaveIfBehind(ledger, judgedBy, record);
  const { profile, verdict } = assessment;
  await noticeChange(parts, { ...record, ...profile }, () => ledger.holderOf(verdict.effectKey, Date.now()));
  const { config, eligible } = parts.rules();
  const own = config.agents?.find(({ name }) => name === record.agent)?.max_prompts;
  return ledger.recordVerdict(record, assessment, {
    eligible,
    slack: parts.notifier !== undefined,
    promptsMax: own ? { ...own, isOwn: true } : config.approvals.max_prompts,
  });
}
