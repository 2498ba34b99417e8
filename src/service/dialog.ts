import { viewingOf } from '../engine/viewing.js';
import type { Parts } from '../engine/parts.js';
import { isObject, stringifyJson } from '../core/json.js';
import type { RequestRecord } from '../core/record.js';
import { viewOf } from '../core/request-view.js';
import { shorten, visible, visibleLine } from '../core/text.js';
import type { Caller } from '../core/upstream.js';
import type { RequestView } from '../core/views.js';

const WORD = 'approve';
const SHOWN_CHARS_MAX = 20_000;
const BRIEF_CHARS_MAX = 1500;
const VALUE_CHARS_MAX = 300;

/** A client that names only the `url` mode cannot show a form. */
export function canElicit(caller: Caller | undefined): caller is Caller {
  const modes = caller?.capabilities.elicitation;
  return isObject(modes) && (modes.form !== undefined || modes.url === undefined);
}

/** On one line, since a client may show only a message's first lines, or run them together. */
const argumentsInBrief = ({ args }: RequestView): string =>
  shorten(
    Object.entries(args ?? {})
      .map(([name, value]) => visibleLine(`${name}: ${shorten(stringifyJson(value), VALUE_CHARS_MAX)}`))
      .join(', ') || 'no arguments',
    BRIEF_CHARS_MAX,
  );

function messageFor(request: RequestView): string {
  const block = (title: string, value: unknown) =>
    `${title}:\n${shorten(visible(stringifyJson(value, 2)), SHOWN_CHARS_MAX)}`;
  return [
    `Countersign asks you to approve: ${visibleLine(request.summary)}\nWith ${argumentsInBrief(request)}`,
    `${visibleLine(request.tool)} on ${request.server}, for the agent ${request.agent}. ${request.reversible ? 'It can' : 'It cannot'} be undone.`,
    ...(request.reason ? [`Why you are asked: ${visibleLine(request.reason)}`] : []),
    block('Arguments', request.args),
    ...(request.outbound ? [block('Sent as', request.outbound)] : []),
    ...(Object.keys(request.context).length > 0 ? [block('Context', request.context)] : []),
    `Request ${request.id}, in full at ${request.url}`,
  ].join('\n\n');
}

/** Asks in the caller's own client. Anything but the typed word approves nothing, and rejects nothing either. */
export async function askInDialog(
  parts: Pick<Parts, 'ledger' | 'rules' | 'links'>,
  caller: Caller,
  record: RequestRecord,
  over: AbortSignal,
): Promise<void> {
  const stored = await parts.ledger.loadRequest(record.id);
  if (!stored) return;
  const request = viewOf(stored, viewingOf(parts, stored));
  const confirm = {
    type: 'string',
    title: `Type "${WORD}" to run this`,
    description: `Type "${WORD}" to run ${visibleLine(request.tool)} with ${argumentsInBrief(request)}`,
    minLength: 1,
  };
  const form = {
    message: messageFor(request),
    requestedSchema: { type: 'object', properties: { confirm }, required: ['confirm'] },
  };
  const { action, content } = await caller.ask('elicitation/create', form, over);
  const typed = isObject(content) ? content.confirm : undefined;
  if (action !== 'accept' || typeof typed !== 'string' || typed.trim().toLowerCase() !== WORD) return;
  const casting = { by: record.agent, channel: 'elicitation', vote: 'approve', hash: record.hash } as const;
  await parts.ledger.recordVote(record, casting, parts.rules().eligible);
}
