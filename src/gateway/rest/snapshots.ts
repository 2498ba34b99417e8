import { z } from 'zod';
import { ok } from '../../core/result.js';
import { label } from './fields.js';
import { mapResult, route } from './route.js';
import { component, requestView } from './views.js';

const paths = z.array(z.string());

const changes = z.object({
  added: paths,
  changed: paths,
  removed: paths,
  git: z.array(
    z.object({ repository: z.string(), what: z.string(), change: z.enum(['added', 'changed', 'removed']) }),
  ),
});

const planFields = {
  requests: z.array(label).min(1).describe('The requests that it takes back, oldest first.'),
  root: z.string().describe('The workspace. Paths are relative to it.'),
  changes: changes.describe('What the undo does to the disk.'),
  left: z.array(z.object({ path: z.string(), why: z.string() })).describe('What it cannot put back.'),
  warnings: paths.describe("Why some of the changes may be somebody else's."),
};

const step = z.object({
  request: z.string(),
  root: z.string(),
  undone: z.boolean(),
  count: z.int().describe('How many changes there were. The lists hold the first 200 of each sort.'),
  changes: changes.nullable().describe('Null for a command that has not reported its end.'),
});

export const snapshotRoutes = [
  route({
    name: 'planUndo',
    method: 'post',
    path: '/v1/actions/:id/plan-undo',
    who: 'either',
    summary: "What an undo from a snapshot on the gateway's machine would change",
    body: z.strictObject({
      and_later: z.boolean().optional().describe('With every later step of its session.'),
    }),
    answer: component('UndoPlan', z.object(planFields)),
    handle: ({ gate, who, id, body }) => gate.planUndo(who, id, body.and_later ?? false),
  }),
  route({
    name: 'recordUndo',
    method: 'post',
    path: '/v1/actions/:id/undone',
    who: 'either',
    summary: 'Record an undo that the caller made from its own snapshots, as a new request',
    body: z.strictObject({
      step: label.describe("The caller's id for the undo. Sent again, it gives the same request."),
      done: z.object(planFields).describe('What the undo did.'),
    }),
    answer: requestView,
    handle: async ({ gate, who, id, body }) =>
      mapResult(await gate.recordUndo(who, id, body.step, body.done), ({ request }) => request),
  }),
  route({
    name: 'listSteps',
    method: 'get',
    path: '/v1/steps',
    who: 'either',
    summary: "What each request of a session changed on the gateway's machine, oldest first",
    query: z.strictObject({
      session: label.optional().describe("The session's name. Absent: the requests that have none."),
    }),
    answer: component('StepList', z.object({ items: z.array(step) })),
    handle: async ({ gate, who, query }) => ok({ items: await gate.steps(who, query.session) }),
  }),
];
