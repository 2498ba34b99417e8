import type {
  ActionsBlock,
  Button,
  KnownBlock,
  MrkdwnElement,
  PlainTextElement,
  SectionBlock,
} from '@slack/web-api';
import { formatDuration } from '../core/duration.js';
import { stringifyJson } from '../core/json.js';
import { isOpen, isRated, type Status } from '../core/request.js';
import { visible, visibleLine } from '../core/text.js';
import type { RequestView } from '../core/views.js';
import { buttonValue, offeredInSlack } from './slack-button.js';

// Slack allows 3,000 characters in a section and 2,000 in a field. These are lower, to bound the whole card too.
const CODE_CHARS_MAX = 2800;
const SENTENCE_CHARS_MAX = 600;
const FIELD_CHARS_MAX = 300;

const HEADINGS: Record<Status, string> = {
  received: 'Being checked',
  pending: 'Approval needed',
  approved: 'Approved',
  executing: 'Approved, running',
  succeeded: 'Done',
  failed: 'Failed',
  ambiguous: 'Outcome unknown',
  denied: 'Denied by policy',
  rejected: 'Rejected',
  expired: 'Expired, not run',
  stale: 'Out of date, not run',
  withdrawn: 'Withdrawn, not run',
};

const EFFECTS = { yes: 'It ran.', no: 'Nothing ran.', unknown: 'It may have had an effect.' };

const escape = (text: string): string =>
  text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');

/** Slack counts its limits after escaping, so the cut is made there, and never inside an entity or a character. */
function fit(
  text: string,
  charsMax: number,
  reveal: (text: string) => string,
): { text: string; cut: boolean } {
  const escaped = escape(reveal(text.slice(0, charsMax + 1)));
  if (escaped.length <= charsMax) return { text: escaped, cut: false };
  const note = `… [shortened from ${text.length} characters]`;
  return {
    text: escaped.slice(0, charsMax - note.length).replace(/&\w*$|[\uD800-\uDBFF]$/, '') + note,
    cut: true,
  };
}

/** Any text as one line in which Slack finds no mention or link. */
export const safeLine = (text: string): string => fit(text, SENTENCE_CHARS_MAX, visibleLine).text;

/** `verbatim` stops Slack from making mentions and links out of bare `@channel` and addresses. */
const markup = (text: string): MrkdwnElement => ({ type: 'mrkdwn', text, verbatim: true });

/** A backtick would end the code block. In JSON, its escape means the same. */
const insideCodeBlock = (json: string): string => visible(json).replaceAll('`', '\\u0060');

function describeNeeds({ needs }: RequestView): string {
  if (!needs) return 'nobody';
  return [
    `${needs.given} of ${needs.quorum}`,
    needs.roles.length > 0 ? `from ${needs.roles.join(' or ')}` : 'from any approver',
    ...(needs.not_owner ? ["not the agent's owner"] : []),
    ...(needs.escalated ? ['escalated'] : []),
  ].join(', ');
}

function factsOf(request: RequestView): string[] {
  const { agent, grants, env, server, tool, risk, origin, earlier } = request;
  const asker =
    request.asked_by && request.status !== 'withdrawn' ? `, asked for by ${request.asked_by}` : '';
  return [
    `Agent: ${[agent, ...grants.map(({ name }) => name)].join(' → ')} (${env})`,
    ...(request.user ? [`User: ${request.user}`] : []),
    `Tool: ${server} / ${tool}`,
    ...(isRated(risk) ? [`Risk: ${[`${risk.mode}, ${risk.score}`, ...risk.reasons].join('; ')}`] : []),
    request.reversible ? 'Can be undone' : 'Cannot be undone',
    `Approvals: ${describeNeeds(request)}`,
    ...(origin.type === 'call' ? [] : [`This is the ${origin.type} of ${origin.of}${asker}`]),
    ...(earlier.length > 0
      ? [`Earlier on this target: ${earlier.map((each) => `${each.tool} ${each.status}`).join(', ')}`]
      : []),
  ];
}

function storyOf({ approvals, status, reason, executed }: RequestView): string[] {
  const votes = approvals.map(
    ({ vote, by, channel, comment, standing }) =>
      `${vote === 'approve' ? 'Approved' : 'Rejected'} by ${by} (${standing ? 'a standing approval' : channel})${comment ? `: ${comment}` : ''}`,
  );
  return [
    ...(votes.length > 0 ? [votes.join('. ')] : []),
    ...(isOpen(status) ? [] : [`${EFFECTS[executed]} ${reason ?? ''}`.trim()]),
  ];
}

function footerOf({ id, hash, url, status, expires_at }: RequestView): string {
  const expiry = `<!date^${Math.floor(Date.parse(expires_at) / 1000)}^{date_short_pretty} at {time}|${expires_at}>`;
  return [
    ...(status === 'pending' ? [`Expires ${expiry}`] : []),
    `<${escape(url)}|Open in Countersign>`,
    `Request ${id}`,
    `hash ${hash.slice(0, 12)}`,
  ].join(' · ');
}

/** Slack allows 300 characters in the text of a confirmation. */
const CONFIRM_CHARS_MAX = 300;

function standingButton(request: RequestView): Button[] {
  const offered = offeredInSlack(request);
  if (!offered) return [];
  const length = formatDuration(offered.expiresMs);
  const cover = `${request.tool} by ${request.agent}, for ${length}. ${offered.choice.label}.`;
  const { text, cut } = fit(
    `Approves this call, and every waiting or new call of ${cover}`,
    CONFIRM_CHARS_MAX,
    visibleLine,
  );
  if (cut) return [];
  const label = (words: string) => ({ type: 'plain_text', text: words, emoji: false }) as const;
  return [
    {
      type: 'button',
      action_id: 'standing',
      text: label(`Allow calls like this for ${length}`),
      value: buttonValue(request),
      confirm: {
        title: label('Allow calls like this?'),
        text: label(text),
        confirm: label('Allow'),
        deny: label('Go back'),
      },
    },
  ];
}

function buttonsOf(request: RequestView, shortened: boolean): ActionsBlock {
  const label = (text: string) => ({ type: 'plain_text', text }) as const;
  const button = (action_id: string, text: string, style: 'primary' | 'danger'): Button => ({
    type: 'button',
    action_id,
    text: label(text),
    style,
    value: buttonValue(request),
  });
  const confirm = {
    title: label('Approve a shortened card?'),
    text: label('This card shows only part of the request. Approving runs all of it.'),
    confirm: label('Approve all of it'),
    deny: label('Go back'),
  };
  return {
    type: 'actions',
    elements: [
      { ...button('approve', 'Approve', 'primary'), ...(shortened ? { confirm } : {}) },
      button('reject', 'Reject', 'danger'),
      ...(shortened ? [] : standingButton(request)),
    ],
  };
}

/** Text that others wrote goes only into plain-text objects and code blocks, escaped. */
export function renderCard(request: RequestView): { text: string; blocks: KnownBlock[] } {
  let shortened = false;
  const fitted = (...args: Parameters<typeof fit>): string => {
    const { text, cut } = fit(...args);
    shortened ||= cut;
    return text;
  };
  const plain = (text: string, charsMax: number): PlainTextElement => ({
    type: 'plain_text',
    text: fitted(text, charsMax, visibleLine),
    emoji: false,
  });
  // Without `expand`, Slack may fold the end of a section behind "see more", and Approve would cover unseen text.
  const sentence = (text: string): SectionBlock => ({
    type: 'section',
    expand: true,
    text: plain(text, SENTENCE_CHARS_MAX),
  });
  const code = (title: string, value: unknown): SectionBlock => ({
    type: 'section',
    expand: true,
    text: markup(
      `*${title}*\n\`\`\`${fitted(stringifyJson(value, 2), CODE_CHARS_MAX, insideCodeBlock)}\`\`\``,
    ),
  });

  const heading = HEADINGS[request.status];
  const summary = request.summary || `${request.server} / ${request.tool}`;
  const blocks: KnownBlock[] = [
    { type: 'header', text: { type: 'plain_text', text: heading } },
    sentence(summary),
    { type: 'section', fields: factsOf(request).map((fact) => plain(fact, FIELD_CHARS_MAX)) },
    request.args ? code('Arguments', request.args) : sentence('The arguments have been erased.'),
    ...(request.outbound ? [code('What is sent', request.outbound)] : []),
    ...(Object.keys(request.context).length > 0 ? [code('Context', request.context)] : []),
    ...storyOf(request).map(sentence),
  ];
  if (shortened)
    blocks.push({
      type: 'section',
      text: markup(`*This card is shortened.* <${escape(request.url)}|See the whole request>`),
    });
  if (request.status === 'pending' && request.needs?.channels.includes('slack'))
    blocks.push(buttonsOf(request, shortened));
  blocks.push({ type: 'context', elements: [markup(footerOf(request))] });
  return { text: safeLine(`${heading}: ${summary}`), blocks };
}
