import { setImmediate as nextTurn } from 'node:timers/promises';
import { z } from 'zod';
import { STRICTLY_NEWEST_FIRST } from '../../core/cursor.js';
import { EXPORTS } from '../../core/export-text.js';
import { KEY_CHARS_MAX } from '../../core/new-request.js';
import { TIME_FORMS } from '../../core/period.js';
import { STATUSES } from '../../core/request.js';
import { Fault, ok } from '../../core/result.js';
import { EXPORT_FORMATS } from '../../core/views.js';
import { label, remark, text, wholeNumber } from './fields.js';
import { Download, route } from './route.js';
import { requestPage } from './views.js';

const PAGE_ITEMS_MAX = 500;

const filters = {
  status: z.enum(STATUSES).optional(),
  server: label.optional(),
  tool: label.optional(),
  agent: label.optional(),
  user: label.optional(),
  session: text(KEY_CHARS_MAX).min(1).optional(),
  approver: label.optional().describe('Only requests on which this person voted.'),
  target: remark
    .optional()
    .describe("Only requests with exactly this target, as the tool's `target` gives it."),
  since: label.optional().describe(`The earliest arrival: ${TIME_FORMS}.`),
  until: label
    .optional()
    .describe('The latest arrival, in the same forms. A date includes that day, in UTC.'),
  unknown: z.stringbool().optional().describe('Only writes that ended with `executed: unknown`.'),
  q: label
    .optional()
    .describe(
      'An id, a hash, or words in the arguments, targets, effect key, summary, tool, server or agent.',
    ),
};

export const listingRoutes = [
  route({
    name: 'listRequests',
    method: 'get',
    path: '/v1/actions',
    who: 'either',
    summary: 'List requests, newest first; an agent sees its own',
    query: z.strictObject({
      ...filters,
      limit: wholeNumber(1).default(50).describe(`A page holds at most ${PAGE_ITEMS_MAX}.`),
      cursor: label.optional(),
    }),
    answer: requestPage,
    handle: ({ gate, who, query }) =>
      gate.list(who, { ...query, limit: Math.min(query.limit, PAGE_ITEMS_MAX) }),
  }),
  route({
    name: 'exportRequests',
    method: 'get',
    path: '/v1/export',
    who: 'either',
    summary: 'Every request that the list would show, as JSON lines or CSV',
    query: z.strictObject({ ...filters, format: z.enum(EXPORT_FORMATS).default('jsonl') }),
    contentType: EXPORTS.jsonl.type,
    answer: z.custom<Download>().meta({ type: 'string' }),
    async handle({ gate, who, query: { format, ...filter }, gone }) {
      const pageAt = (cursor = STRICTLY_NEWEST_FIRST) =>
        gate.list(who, { ...filter, cursor, limit: PAGE_ITEMS_MAX });
      const first = gate.whyNoExport(who) ?? (await pageAt());
      if (!first.ok) return first;
      const { type, head, line } = EXPORTS[format];
      async function* chunks(page: Awaited<ReturnType<typeof pageAt>>) {
        yield head;
        while (page.ok) {
          yield page.value.items.map(line).join('');
          if (page.value.next === null) return;
          // SQLite answers without waiting, so calls would get no turn.
          await nextTurn(undefined, { signal: gone });
          page = await pageAt(page.value.next);
        }
        throw new Fault('ledger', page.message);
      }
      return ok(new Download(`requests.${format}`, type, chunks(first)));
    },
  }),
];
