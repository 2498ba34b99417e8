import { z } from 'zod';
import { type ReplaySummary, UNJUDGED, type Unjudged } from '../../core/replay.js';
import { ok } from '../../core/result.js';
import { route } from './route.js';
import { component } from './views.js';

const decision = z.enum(['allow', 'deny', 'pending']);
const tally = { count: z.int(), examples: z.array(z.string()).describe('Ids of the newest few.') };

export const observedRoute = route({
  name: 'observed',
  method: 'get',
  path: '/v1/observed/:id',
  who: 'approver',
  summary: 'What enforcing would have stopped, among the newest 2,000 requests to the server of this name',
  answer: component<ReplaySummary>(
    'ReplaySummary',
    z.object({
      total: z.int().describe('How many of them were made under `observe`.'),
      rules: z.array(z.object({ rule: z.string(), before: decision, after: decision, ...tally })),
      gaps: z.array(z.object({ why: z.enum(Object.keys(UNJUDGED) as Unjudged[]), ...tally })),
    }),
  ),
  handle: async ({ gate, who, id }) => ok(await gate.observed(who, id)),
});
