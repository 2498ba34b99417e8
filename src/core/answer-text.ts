// What the model reads. Each text says what happened, whether anything ran, and what to do next.
import type { Duplicate } from './duplicates.js';
import { isObject, stringifyJson } from './json.js';
import type { ToolResult } from './upstream.js';
import type { RequestView } from './views.js';

export interface AnswerFacts {
  how: 'new' | Duplicate;
  /** The caller chose the key, so it expects the stored result as it was. */
  ownKey: boolean;
  /** In token mode, what `countersign_confirm` takes. */
  token?: string;
  /** It is approved, and writes are paused. */
  held: boolean;
  /** A probe is still looking for the outcome. */
  probing: boolean;
  /** The same call would be sent again even while the outcome is unknown. */
  retryable: boolean;
}

const text = (words: string) => ({ type: 'text', text: words });
const withId = (tool: string, { id }: RequestView) => `call ${tool} with {"id": "${id}"}`;
const because = ({ reason }: RequestView) => (reason ? `Reason: ${reason.replace(/\.$/, '')}.` : '');

const howToRepeat = (request: RequestView) =>
  `If it really should happen a second time, call countersign_repeat with {"id": "${request.id}", "reason": "why"}.`;

const howToCollect = (request: RequestView) =>
  `To get the outcome, ${withId('countersign_status', request)}, or make exactly the same call again. Do not reword it: that would be a second action.`;

function waiting(request: RequestView, { token }: AnswerFacts): string[] {
  const preview = [
    `This is what would run: ${request.summary}`,
    `Arguments: ${stringifyJson((request.outbound ?? request).args)}`,
    `If this is what the user wants, call countersign_confirm with {"id": "${request.id}", "token": "${token}"}. The token works once, until ${request.expires_at}.`,
  ];
  const byPerson = [
    `It runs as soon as it is approved, whether or not you are still here, and expires at ${request.expires_at}.`,
    `Tell the user that it can be decided at ${request.url}`,
    howToCollect(request),
  ];
  return [
    'This call is waiting for approval. It has NOT run.',
    because(request),
    ...(token === undefined ? byPerson : preview),
    `To cancel it, ${withId('countersign_withdraw', request)}.`,
  ];
}

const settledBy = ({ evidence }: RequestView) =>
  evidence?.settled_by?.type === 'person' ? evidence.settled_by.name : 'a check at the server';

function linesFor(request: RequestView, facts: AnswerFacts): string[] {
  const reason = because(request);
  switch (request.status) {
    case 'pending':
      return waiting(request, facts);
    case 'received':
    case 'approved':
      if (request.status === 'approved' && request.executor === 'client')
        return ['This call is approved, and has NOT run yet. It runs when its caller makes it again.'];
      return [
        'This call is recorded and waiting its turn. It has NOT run yet.',
        facts.held ? reason : '',
        howToCollect(request),
      ];
    case 'executing':
      return [
        'This call has been sent and is still running. Its outcome is not known yet.',
        howToCollect(request),
      ];
    case 'succeeded':
      return [
        `This call DID run${request.sent_at ? `, at ${request.sent_at}` : ''}${facts.how === 'stored' ? ', so nothing was sent now' : ''}.`,
        request.evidence
          ? `Its reply was lost, and ${settledBy(request)} confirmed the effect.`
          : reason || 'Its result is no longer kept.',
        'Do not make it again. Read the current state if you need details.',
        howToRepeat(request),
      ];
    case 'failed':
      if (request.login_url)
        return [
          'This call did NOT run, because a person must sign in first.',
          reason,
          `Ask the user to open ${request.login_url} and finish there, then make the same call again.`,
        ];
      if (request.executed === 'no')
        return ['This call failed and did NOT run.', reason, 'It is safe to make it again.'];
      return request.kind === 'read'
        ? ['This read failed.', reason, 'It changes nothing, so it is safe to make it again.']
        : [
            'This call failed, and it is unknown whether it had an effect.',
            reason,
            'Read the current state before you try again. The same call may then need approval.',
          ];
    case 'ambiguous':
      return [
        `The outcome of this call is UNKNOWN: it ${request.sent_at ? `was sent at ${request.sent_at}, and ` : ''}may or may not have run.`,
        facts.how === 'unknown' ? 'Nothing was sent now.' : '',
        reason,
        facts.retryable
          ? 'Read the current state to see whether it took effect. Making exactly the same call again is safe.'
          : 'Do not repeat it, and do not try to get the same effect another way: it could happen twice.',
        facts.probing
          ? 'The gateway is checking with the server.'
          : `Tell the user: a person can settle it at ${request.url}`,
        `To see whether it has been settled, ${withId('countersign_status', request)}.`,
      ];
    case 'denied':
      return [
        'This call was denied and did NOT run.',
        reason,
        'Do not try to get round the denial. Correct the call if the reason shows how; otherwise tell the user.',
      ];
    case 'rejected':
      return [
        `This call was rejected by ${request.approvals.at(-1)?.by ?? 'a person'} and did NOT run.`,
        reason,
        'The same call will get the same answer. Do not try to get the same effect another way: follow the reason, or ask the user.',
      ];
    case 'expired':
      return [
        'This call expired and did NOT run.',
        reason,
        'If it is still wanted, make it again, which asks again.',
      ];
    case 'stale':
      return [
        'This call is stale and did NOT run.',
        reason,
        'The state changed: read it again, and make the call again only if it still makes sense.',
      ];
    case 'withdrawn':
      return ['This call was withdrawn and did NOT run.', reason, 'If it is still wanted, make it again.'];
  }
}

/** Some clients show `structuredContent` in place of text, and would hide that nothing was sent. */
function asDuplicate(
  request: RequestView,
  { structuredContent, content = [], ...rest }: ToolResult,
): ToolResult {
  const notice = text(
    `DUPLICATE: the same call already ran at ${request.sent_at}, as request ${request.id}. Nothing was sent now. ` +
      `Its stored result follows. ${howToRepeat(request)}`,
  );
  const blocks = Array.isArray(content) ? content : [];
  if (structuredContent === undefined) return { ...rest, content: [notice, ...blocks] };
  const structured = stringifyJson(structuredContent);
  const shownAlready = blocks.some((block) => isObject(block) && block.text === structured);
  return {
    ...rest,
    content: [notice, ...blocks, ...(shownAlready ? [] : [text(structured)])],
    isError: true,
  };
}

export function toolResultOf(request: RequestView, facts: AnswerFacts): ToolResult {
  const { id, hash, status, executed, duplicate, result } = request;
  // Once a person or a probe has spoken, the upstream's earlier error is not the outcome.
  const settler = request.evidence?.settled_by?.type;
  const upstreams = settler === 'person' || settler === 'probe' ? null : result;
  const ours = () => ({
    content: [text([...linesFor(request, facts), `Request id: ${id}`].filter(Boolean).join('\n'))],
    isError: true,
  });
  const answer: ToolResult =
    upstreams && status === 'succeeded' && facts.how === 'stored' && !facts.ownKey
      ? asDuplicate(request, upstreams)
      : (upstreams ?? ours());
  const meta = isObject(answer._meta) ? answer._meta : {};
  return { ...answer, _meta: { ...meta, 'countersign/request': { id, hash, status, executed, duplicate } } };
}
