import { Registry } from 'prom-client';
import { z } from 'zod';
import { configJsonSchema } from '../../config/json-schema.js';
import type { JsonObject } from '../../core/json.js';
import { ok } from '../../core/result.js';
import { jsonObject, wholeNumber } from './fields.js';
import { observedRoute } from './observed.js';
import { route } from './route.js';
import { component, modes, overview } from './views.js';

const OVERVIEW_HOURS_MAX = 24 * 31;

let configSchema: JsonObject | undefined;

export const operationRoutes = [
  observedRoute,
  route({
    name: 'overview',
    method: 'get',
    path: '/v1/overview',
    who: 'approver',
    summary: 'The backlog, and outcomes by the hour',
    query: z.strictObject({ hours: wholeNumber(1).max(OVERVIEW_HOURS_MAX).default(24) }),
    answer: overview,
    handle: async ({ gate, who, query }) => ok(await gate.overview(who, query.hours)),
  }),
  route({
    name: 'configSchema',
    method: 'get',
    path: '/v1/config-schema',
    who: 'anyone',
    summary: 'A JSON Schema of the config file, for editors',
    answer: jsonObject,
    handle: () => ok((configSchema ??= configJsonSchema())),
  }),
  route({
    name: 'health',
    method: 'get',
    path: '/healthz',
    who: 'anyone',
    summary: 'Whether the process answers',
    answer: component('Health', z.object({ ok: z.boolean() })),
    handle: () => ok({ ok: true }),
  }),
  route({
    name: 'readiness',
    method: 'get',
    path: '/readyz',
    who: 'anyone',
    summary: 'Whether a call can be recorded and run, the mode, and the state of each upstream',
    statuses: { 200: 'Ready, even if an upstream is down.', 503: 'Not ready. `problem` says why.' },
    answer: component(
      'Readiness',
      z.object({
        ready: z.boolean(),
        ledger: z.boolean(),
        temporal: z.boolean(),
        worker: z.boolean(),
        problem: z.string().optional().describe('Why it is not ready.'),
        ...modes,
        paused: z.boolean().nullable().describe('Null while the ledger cannot be read.'),
        upstreams: z.array(
          z.object({
            name: z.string(),
            state: z.enum(['idle', 'connecting', 'up', 'down']),
            connections: z.int(),
            problem: z.string().optional(),
            credentials: z.literal('refused').optional().describe('Set while it answers 401 or 403.'),
          }),
        ),
      }),
    ),
    statusOf: ({ ready }) => (ready ? 200 : 503),
    async handle({ health, upstreams }) {
      const parts = await health();
      const ready = parts.ledger && parts.temporal && parts.worker;
      return ok({ ready, ...parts, upstreams: upstreams.states() });
    },
  }),
  route({
    name: 'metrics',
    method: 'get',
    path: '/metrics',
    who: 'anyone',
    summary: 'Prometheus metrics',
    contentType: Registry.PROMETHEUS_CONTENT_TYPE,
    answer: z.string(),
    handle: async ({ metrics }) => ok(await metrics.scrape()),
  }),
];
