import type { Request } from 'express';
import { z } from 'zod';
import type { Config } from '../../config/schema.js';
import { ok, refuse, type RefusalCode, type Result } from '../../core/result.js';
import type { Upstreams } from '../../core/upstream.js';
import type { Health } from '../../core/views.js';
import type { Agent, Approver, Gate, Principal } from '../../service/gate.js';
import type { Metrics } from '../metrics.js';

export interface RestParts {
  gate: Gate;
  upstreams: Upstreams;
  config: () => Config;
  health: () => Promise<Health>;
  metrics: Metrics;
}

interface Callers {
  anyone: undefined;
  agent: Agent;
  approver: Approver;
  either: Principal;
}

interface Exchange<Who = Principal | undefined, Query = unknown, Body = unknown> extends RestParts {
  who: Who;
  /** The path's `:id`; empty where it has none. */
  id: string;
  query: Query;
  body: Body;
  headers: Request['headers'];
  /** Aborted once the caller has hung up. */
  gone: AbortSignal;
}

interface Description {
  /** The OpenAPI operation id. */
  name: string;
  method: 'get' | 'post' | 'delete';
  path: string;
  summary: string;
  /** Header names to what they mean. */
  headers?: Record<string, string>;
  /** Of an answer that is not JSON. */
  contentType?: string;
  /** What each HTTP status of an answer means. Absent: always 200. */
  statuses?: Record<number, string>;
  /** Where the route does not give a refusal its usual status. */
  refusals?: Partial<Record<RefusalCode, number>>;
}

interface Definition<Who extends keyof Callers, Query, Body, Answer> extends Description {
  who: Who;
  query?: z.ZodType<Query>;
  body?: z.ZodType<Body>;
  answer: z.ZodType<Answer>;
  statusOf?: (answer: NoInfer<Answer>) => number;
  handle: (
    exchange: Exchange<Callers[Who], Query, Body>,
  ) => Result<NoInfer<Answer>> | Promise<Result<NoInfer<Answer>>>;
}

/** One row of the table that both serves the API and describes it. */
export interface Route extends Description {
  who: keyof Callers;
  query?: z.ZodType;
  body?: z.ZodType;
  answer: z.ZodType;
  run(exchange: Exchange): Promise<Result<{ status: number; answer: unknown }>>;
}

/** An answer that is sent as it is made. */
export class Download {
  constructor(
    readonly name: string,
    readonly type: string,
    readonly chunks: AsyncIterable<string>,
  ) {}
}

const ISSUES_SHOWN_MAX = 5;

function check<T>(schema: z.ZodType<T> | undefined, value: unknown, part: string): Result<T> {
  if (!schema) return ok(undefined as T);
  const parsed = schema.safeParse(value);
  if (parsed.success) return ok(parsed.data);
  const { issues } = parsed.error;
  const causes = issues
    .slice(0, ISSUES_SHOWN_MAX)
    .map(({ path, message }) => (path.length > 0 ? `${z.core.toDotPath(path)}: ${message}` : message));
  if (issues.length > causes.length) causes.push(`and ${issues.length - causes.length} more`);
  return refuse('invalid_request', `The ${part} is not valid. ${causes.join('; ')}.`);
}

export const route = <Who extends keyof Callers, Query, Body, Answer>({
  handle,
  statusOf,
  ...definition
}: Definition<Who, Query, Body, Answer>): Route => ({
  ...definition,
  async run(exchange) {
    const query = check(definition.query, exchange.query, 'query');
    if (!query.ok) return query;
    const body = check(definition.body, exchange.body, 'body');
    if (!body.ok) return body;
    const who = exchange.who as Callers[Who];
    const result = await handle({ ...exchange, who, query: query.value, body: body.value });
    return result.ok ? ok({ status: statusOf?.(result.value) ?? 200, answer: result.value }) : result;
  },
});

export const mapResult = <From, To>(result: Result<From>, change: (value: From) => To): Result<To> =>
  result.ok ? ok(change(result.value)) : result;

export const asItems = <T>(result: Result<T[]>): Result<{ items: T[] }> =>
  mapResult(result, (items) => ({ items }));
