import { stringifyJson } from '../../core/json.js';
import { isOpen, isRated, type Status } from '../../core/request.js';
import type { EventView, RequestView } from '../../core/views.js';
import { columns, fromNow } from './print.js';

export const callOf = ({ server, tool }: { server: string; tool: string }): string => `${server}/${tool}`;

/** With these, `reason` is only why a person was asked. */
const GOING_AHEAD: Status[] = ['approved', 'executing', 'succeeded'];
const EXECUTED = { yes: 'it ran', no: 'nothing ran', unknown: 'whether it ran is unknown' };

function needsOf({ needs }: RequestView): string | null {
  if (!needs) return null;
  const from = needs.roles.length > 0 ? `the role ${needs.roles.join(' or ')}` : 'any approver';
  const notes = [needs.not_owner && "not the agent's owner", needs.escalated && 'escalated'].filter(Boolean);
  return [`${needs.given} of ${needs.quorum} approvals, from ${from}`, ...notes].join(', ');
}

function statusOf(request: RequestView): string {
  if (request.status === 'pending')
    return `pending: ${needsOf(request)}; expires ${fromNow(request.expires_at)}`;
  return isOpen(request.status) ? request.status : `${request.status}: ${EXECUTED[request.executed]}`;
}

/** What a command that changed a request prints. */
export const outcomeLines = (request: RequestView): string[] => [
  `${request.id} (${callOf(request)} by ${request.agent}) is ${statusOf(request)}`,
  ...(request.reason === null || GOING_AHEAD.includes(request.status) ? [] : [`Reason: ${request.reason}`]),
];

function undoOf({ undo, reversible }: RequestView): string {
  if (!undo) return reversible ? 'reversible' : 'cannot be undone';
  return undo.state === 'available' && undo.until ? `available; lapses ${fromNow(undo.until)}` : undo.state;
}

function factsOf(request: RequestView): string[][] {
  const { agent, grants, risk, origin, evidence } = request;
  const settler = evidence?.settled_by;
  const facts = {
    Request: request.id,
    Status: statusOf(request),
    Reason: request.reason,
    Summary: request.summary,
    Call: `${callOf(request)} in ${request.env}`,
    Agent: [agent, ...grants.map(({ name }) => name)].join(' > '),
    User: request.user,
    Origin: origin.type === 'call' ? null : `${origin.type} of ${origin.of}`,
    Session: request.session,
    'Run by': request.executor === 'client' ? 'the caller, which reports the outcome' : null,
    'Asked by': request.asked_by,
    Policy: request.policy_id,
    Risk: isRated(risk) ? [`${risk.mode} (${risk.score})`, ...risk.reasons].join('; ') : null,
    Undo: request.kind === 'read' ? null : undoOf(request),
    Probes: evidence?.probes ? `${evidence.probes}; the last: ${evidence.last_probe}` : null,
    Settled:
      settler && (settler.type === 'person' ? `by ${settler.name}: ${settler.note}` : `by ${settler.type}`),
    Slack: request.notice_error,
    Hash: request.hash,
    Page: request.url,
    Temporal: request.temporal_url,
  };
  return Object.entries(facts).flatMap(([name, value]) => (value ? [[name, value]] : []));
}

/** Indented, so that nothing in it can pass for a heading. */
const section = (title: string, lines: string[]): string[] =>
  lines.length > 0 ? ['', title, ...lines.map((line) => `  ${line}`)] : [];

const jsonLines = (value: unknown): string[] => (value ? stringifyJson(value, 2).split('\n') : []);

/** All that is known of a request, with nothing cut. */
export async function detailLines(request: RequestView, events: EventView[]): Promise<string[]> {
  const { args, context, diff, approvals, earlier } = request;
  return [
    ...columns(factsOf(request)),
    ...section('Arguments', args ? jsonLines(args) : ['(erased by retention)']),
    ...section('Sent upstream as', jsonLines(request.outbound)),
    ...section('Change', diff ? await diffLines(diff) : []),
    ...section('Context', Object.keys(context).length > 0 ? jsonLines(context) : []),
    ...section(
      'Earlier on the same target',
      columns(earlier.map((each) => [each.id, each.status, each.agent, each.tool, each.reason ?? ''])),
    ),
    ...section(
      'Votes',
      columns(
        approvals.map((each) => [
          each.at,
          each.vote,
          each.by,
          each.channel,
          each.standing ? `standing approval ${each.standing}` : (each.comment ?? ''),
        ]),
      ),
    ),
    ...section('Result', jsonLines(request.result)),
    ...section('Timeline', columns(events.map(({ at, type }) => [at, type]))),
  ];
}

const DIFF_MS_MAX = 2000;

async function diffLines({ before, after, excerpt }: NonNullable<RequestView['diff']>): Promise<string[]> {
  const { structuredPatch } = await import('diff');
  const patch = structuredPatch('', '', before, after, '', '', { timeout: DIFF_MS_MAX });
  if (!patch) return ['(too different to compare; --json has both texts)'];
  return patch.hunks.flatMap(({ oldStart, lines }) => [excerpt ? '@@' : `@@ line ${oldStart}`, ...lines]);
}
