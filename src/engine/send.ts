import { setTimeout as sleep } from 'node:timers/promises';
import { loginUrlOf } from '../config/oauth.js';
import { hashJson } from '../core/hash.js';
import type { ReceiptPredicate } from '../core/receipt.js';
import { routeOf } from '../core/record.js';
import { meaningOf } from '../core/replies.js';
import type { Caller, Reply } from '../core/upstream.js';
import type { Report } from '../ledger/requests/outcomes.js';
import { type Planned, reportOf, seenBeforeRead, seenInRead } from './outcome-details.js';
import type { ReadingParts } from './parts.js';

const RESENDS_MAX = 2;
const RESEND_GAP_MS = 200;

export interface Sending {
  caller: Caller | undefined;
  sendBy: number | undefined;
  /** Asks leave to send again. Gives the new `sendBy`, or nothing if the request has moved on. */
  again: () => Promise<number | undefined>;
}

export interface Sent {
  report: Report;
  /** Resolves once listening for a reply after the timeout has ended. */
  late?: Promise<Report>;
}

/** A repeat of this call is harmless, and could end better. A read that timed out would only time out again. */
function isWorthResending({ record, plan }: Planned, reply: Reply): boolean {
  if (record.kind === 'read') return reply.kind === 'lost' && !reply.late;
  return plan.resendable && meaningOf(reply, record.kind, () => false).status === 'ambiguous';
}

/** The one place where a request's own call goes upstream. For a write, only the holder of the claim comes here. */
export async function send(parts: ReadingParts, planned: Planned, sending: Sending): Promise<Sent> {
  const { record, plan } = planned;
  const isRead = record.kind === 'read';
  const answers: NonNullable<ReceiptPredicate['answers']> = [];
  const route = routeOf(record, plan.outbound.server);
  const call = (sendBy: number | undefined) =>
    parts.upstreams.callTool(route, plan.outbound, {
      caller: sending.caller,
      meta: planned.meta,
      traceparent: record.traceparent,
      sendBy: isRead ? undefined : sendBy,
      harmless: isRead,
      onAnswer: (method, answer) => answers.push({ method, sha256: hashJson(answer) }),
    });
  const reportWithAnswers = (reply: Reply): Report => ({
    ...reportOf(planned, reply),
    answers: answers.length > 0 ? answers : undefined,
  });

  const seenBefore = isRead ? await seenBeforeRead(parts, planned) : {};
  let reply = await call(sending.sendBy);
  const lates: Promise<Reply>[] = [];
  for (let resends = 0; ; resends++) {
    if (reply.kind === 'lost' && reply.late) lates.push(reply.late);
    if (resends === RESENDS_MAX || !isWorthResending(planned, reply)) break;
    await sleep(RESEND_GAP_MS * (resends + 1));
    const sendBy = await sending.again().catch(() => undefined);
    if (sendBy === undefined) break;
    const next = await call(sendBy);
    // The first send may have arrived, whatever became of this one.
    if (isRead || reportOf(planned, next).outcome.executed !== 'no') reply = next;
  }

  const report = reportWithAnswers(reply);
  if (reply.kind === 'not_sent' && reply.code === 'sign_in')
    report.outcome.loginUrl = loginUrlOf(parts.rules().config, route);
  if (isRead && reply.kind === 'result')
    return { report: { ...report, seen: { ...seenBefore, ...seenInRead(planned, reply.result) } } };
  if (report.outcome.status !== 'ambiguous' || lates.length === 0) return { report };
  const resent = plan.resendable;
  const settling = lates.map(async (late) => {
    const lateReport = reportWithAnswers(await late);
    const { status, executed } = lateReport.outcome;
    if (status === 'ambiguous' || (resent && executed === 'no'))
      throw new Error('This reply settles nothing');
    return lateReport;
  });
  return { report, late: Promise.any(settling).catch(() => report) };
}
