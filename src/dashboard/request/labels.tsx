import { type Channel, isRated, type Risk, type Status } from '../../core/request.js';
import type { RequestView } from '../../core/views.js';
import { Line } from '../parts/text.js';

export type Tone = 'good' | 'warn' | 'bad' | 'busy' | 'unsure' | 'plain';

export const STATUS_LABELS: Record<Status, [label: string, tone: Tone]> = {
  received: ['Being judged', 'busy'],
  pending: ['Waiting', 'warn'],
  approved: ['Approved', 'busy'],
  executing: ['Running', 'busy'],
  succeeded: ['Succeeded', 'good'],
  failed: ['Failed', 'bad'],
  ambiguous: ['No reply', 'unsure'],
  denied: ['Denied', 'plain'],
  rejected: ['Rejected', 'plain'],
  expired: ['Expired', 'plain'],
  stale: ['Stale', 'plain'],
  withdrawn: ['Withdrawn', 'plain'],
};

export const CHANNEL_LABELS: Record<Channel, string> = {
  api: 'dashboard, CLI or API',
  slack: 'Slack',
  elicitation: "the client's dialog",
  token: 'a confirmation token',
};

export function StatusBadge({ status }: { status: Status }) {
  const [label, tone] = STATUS_LABELS[status];
  return <span class={`badge ${tone}`}>{label}</span>;
}

/** "Unknown" is said of a write that may or may not have run, and of nothing else. */
export function RequestBadge({ request }: { request: RequestView }) {
  if (needsSettling(request)) return <span class="badge unsure">Unknown</span>;
  return request.held ? <span class="badge warn">Held</span> : <StatusBadge status={request.status} />;
}

/** Modes are the operator's own names, so only the usual three get a colour. */
export const riskTone = (risk: Risk | null): Tone =>
  risk?.mode === 'danger'
    ? 'bad'
    : risk?.mode === 'review'
      ? 'warn'
      : isRated(risk) && risk.mode === 'safe'
        ? 'good'
        : 'plain';

/** The agent, then the grants that it handed down, and its user. */
export const callerOf = ({ agent, user, grants }: RequestView): string =>
  [agent, ...grants.map((grant) => grant.name)].join(' › ') + (user ? ` for ${user}` : '');

export function ToolName({ call }: { call: { server: string; tool: string } }) {
  return (
    <code>
      <Line text={call.server} charsMax={200} />/<Line text={call.tool} charsMax={200} />
    </code>
  );
}

export const needsSettling = (request: RequestView): boolean =>
  request.executed === 'unknown' && request.ended_at !== null && request.kind !== 'read';
