import type { RequestRecord } from '../core/record.js';
import type { Assessment } from '../core/verdicts.js';
import type { Asking } from '../ledger/requests/verdicts.js';
import { letOthersRun } from '../load/let-others-run.js';
import { assess } from './assess.js';
import { noticeChange } from './left-behind.js';
import { leaveIfBehind } from './newer-config.js';
import { type Planned, plannedOf } from './outcome-details.js';
import type { JudgingParts, Parts } from './parts.js';

/** An allowed call whose verdict is not stored yet. */
export interface JustJudged {
  planned: Planned;
  assessment: Assessment;
  asking: Asking;
}

/** Whether judging again before the claim would read nothing that the claim itself does not check. */
const restsOnCallAlone = (
  record: RequestRecord,
  { verdict, profile, judged, snapshot, halt }: Assessment,
): boolean =>
  verdict.decision === 'allow' &&
  !halt &&
  record.executor !== 'client' &&
  record.origin.type === 'call' &&
  profile.targets.length === 0 &&
  snapshot === undefined &&
  judged.plan?.lookups.length === 0;

/** Stores a verdict on a received request. Given `sendAtOnce`, it leaves that to it where a second look is needless. */
export async function judge(
  parts: JudgingParts & Pick<Parts, 'notifier'>,
  record: RequestRecord,
  sendAtOnce?: (record: RequestRecord, judged: JustJudged) => Promise<RequestRecord>,
): Promise<RequestRecord> {
  const { ledger } = parts;
  const { sent } = await ledger.loadPayload(record.id);
  if (record.status !== 'received' || !sent) return record;
  const judgedBy = parts.rules().config;
  await letOthersRun(record.bytes);
  const assessment = { ...(await assess(parts, record, sent)), sent };
  await letOthersRun(record.bytes);
  if (assessment.halt) await leaveIfBehind(ledger, judgedBy, record);
  const { profile, verdict, judged } = assessment;
  const profiled = { ...record, ...profile };
  await noticeChange(parts, profiled, () => ledger.holderOf(verdict.effectKey, Date.now()));
  const { config, eligible } = parts.rules();
  const own = config.agents?.find(({ name }) => name === record.agent)?.max_prompts;
  const asking = {
    eligible,
    slack: parts.notifier !== undefined,
    promptsMax: own ? { ...own, isOwn: true } : config.approvals.max_prompts,
  };
  const planned = restsOnCallAlone(record, assessment) && plannedOf(profiled, { sent, judged });
  return sendAtOnce && planned && judgedBy === config
    ? sendAtOnce(record, { planned, assessment, asking })
    : ledger.recordVerdict(record, assessment, asking);
}
