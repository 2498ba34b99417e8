import { setTimeout as sleep } from 'node:timers/promises';
import type { AccountChoice, AccountView, LoginView, LogoutView } from '../core/accounts.js';
import type { Action } from '../core/hash.js';
import type { ExactNumber, JsonObject } from '../core/json.js';
import type { GrantRule, Match } from '../core/judgement.js';
import { type Executed, type GrantLink, isOpen } from '../core/request.js';
import type { NewStanding, StandingTerms, StandingView, VoteOutcome, WaitingCall } from '../core/standing.js';
import type * as Views from '../core/views.js';
import { type Connection, CountersignError, createHttp, type HttpCall } from './http.js';
import type { UndoPlan } from '../core/disk-changes.js';

export interface ToolCall {
  server: string;
  tool: string;
  args?: JsonObject;
  /** With a key, the same call is safe to send again for ever. */
  idempotency_key?: string;
  /** A name for the conversation or window that this call belongs to. */
  session?: string;
  /** For a client server: what policies and approvers should know of the call. */
  context?: JsonObject;
}

export interface WaitOptions {
  /** Seconds to wait for the request to end. */
  wait?: number;
  /** Stops the waiting, never the request. */
  signal?: AbortSignal;
}

export interface SubmitOptions extends WaitOptions {
  traceparent?: string;
}

export interface VoteOptions {
  /** The vote counts only if the request has this hash. */
  hash?: string;
  comment?: string;
}

export interface NewGrant {
  name: string;
  allow: GrantRule[];
  /** From now, such as `10m`. */
  expires: string;
  budgets?: {
    id: string;
    limit: number | ExactNumber;
    per: string;
    match?: Match;
    sum?: string;
    each?: string;
    over?: 'deny' | 'pending';
  }[];
}

export type Identity =
  | { type: 'approver'; name: string; roles: string[]; can?: string[] }
  | { type: 'agent'; name: string; user?: string; env: string; grants: GrantLink[] };

type Request = Views.RequestView;

/** Shorter than the idle timeout of common proxies. */
const POLL_SECONDS = 25;
const RETRY_MS = 500;
const OUTAGE_MS_MAX = 120_000;
const OUTAGE_CODES = ['unreachable', 'no_answer', 'unavailable', 'overloaded'];

/** A URL parser would resolve the ids `.` and `..`, and an empty one names the whole collection. */
function segment(id: string): string {
  if (/^\.{0,2}$/.test(id)) throw new CountersignError('not_found', `"${id}" is not an id.`);
  return encodeURIComponent(id);
}

/** The REST API. A refusal is thrown as a `CountersignError`; a denied call is a request like any other. */
export function createClient(connection: Connection) {
  const http = createHttp(connection);
  const items = async <Item>(path: string, query?: HttpCall['query']) =>
    (await http.json<{ items: Item[] }>('GET', path, { query })).items;
  const at = (id: string) => `v1/actions/${segment(id)}`;
  const act = async (id: string, verb: string, body: object = {}) =>
    http.json<Request>('POST', `${at(id)}/${verb}`, { body });
  const start = (path: string, body: object, { wait = POLL_SECONDS, signal, traceparent }: SubmitOptions) =>
    http.json<Request>('POST', path, {
      body: { ...body, wait },
      wait,
      signal,
      headers: traceparent === undefined ? {} : { traceparent },
    });
  const proof = async (kind: string, query: HttpCall['query']) =>
    (await http.json<{ hashes: string[] }>('GET', `v1/log/${kind}`, { query })).hashes;

  const submit = (call: ToolCall, options: SubmitOptions = {}) => start('v1/actions', call, options);
  const get = async (id: string, { wait, signal }: WaitOptions = {}) =>
    http.json<Request>('GET', at(id), { query: { wait }, wait, signal });

  async function until(
    id: string,
    reached: (request: Request) => boolean,
    signal?: AbortSignal,
  ): Promise<Request> {
    let downSinceMs: number | undefined;
    for (;;) {
      try {
        const request = await get(id, { wait: POLL_SECONDS, signal });
        if (reached(request)) return request;
        downSinceMs = undefined;
      } catch (error) {
        if (!(error instanceof CountersignError && OUTAGE_CODES.includes(error.code))) throw error;
        downSinceMs ??= Date.now();
        if (Date.now() - downSinceMs > OUTAGE_MS_MAX) {
          const message = `The gateway stopped answering, and request ${id} may still run. Ask for it by that id.`;
          throw new CountersignError('no_answer', message);
        }
      }
      await sleep(RETRY_MS, undefined, { signal });
    }
  }

  const ended = (id: string, { signal }: Pick<WaitOptions, 'signal'> = {}) =>
    until(id, ({ status }) => !isOpen(status), signal);

  return {
    /** Sends a call once. The request may come back still open. */
    submit,
    get,
    /** Waits for a request to end, however long its approval takes, and through a restart of the gateway. */
    ended,
    /** `submit`, then `ended`. */
    async call(call: ToolCall, options: Omit<SubmitOptions, 'wait'> = {}): Promise<Request> {
      const request = await submit(call, options);
      if (!isOpen(request.status)) return request;
      return { ...(await ended(request.id, options)), duplicate: request.duplicate };
    },
    /** Like `ended`, but also returns once the request is approved: for a client server, the time to claim it. */
    decided: (id: string, { signal }: Pick<WaitOptions, 'signal'> = {}) =>
      until(id, ({ status }) => status !== 'received' && status !== 'pending', signal),
    /** For a client server. It throws for every caller but the one who may now run the call. */
    claim: (id: string, context?: JsonObject) => act(id, 'claim', { context }),
    report: (id: string, outcome: { executed: Executed; result?: unknown }) => act(id, 'report', outcome),
    list: (filter: Views.RequestFilter = {}) =>
      http.json<Views.Page<Request>>('GET', 'v1/actions', { query: { ...filter } }),
    /** Every request that fits, as pieces of text. It throws if the export breaks off. */
    export: (filter: Omit<Views.RequestFilter, 'limit' | 'cursor'> & { format?: Views.ExportFormat } = {}) =>
      http.stream('GET', 'v1/export', { query: { ...filter } }),
    repeat: async (id: string, { reason, ...options }: WaitOptions & { reason?: string } = {}) =>
      start(`${at(id)}/repeat`, { reason }, options),
    undo: async (id: string, options: WaitOptions = {}) => start(`${at(id)}/undo`, {}, options),
    /** Gives a receipt to an undo that was made from this machine's snapshots. */
    recordUndo: (step: string, done: UndoPlan) => act(done.requests[0] ?? '', 'undone', { step, done }),
    withdraw: (id: string) => act(id, 'withdraw'),
    approve: (id: string, { hash, comment }: VoteOptions = {}) => act(id, 'approve', { hash, comment }),
    reject: (id: string, { hash, comment }: VoteOptions = {}) => act(id, 'reject', { hash, comment }),
    resolve: (id: string, verdict: { executed: 'yes' | 'no'; note: string }) => act(id, 'resolve', verdict),
    events: async (id: string) => items<Views.EventView>(`${at(id)}/events`),
    receipts: async (id: string) => items<Views.Envelope>(`${at(id)}/receipts`),
    /** Exactly what was hashed; null once erased, or if part of it is redacted. */
    action: async (id: string) =>
      (await http.json<{ action: Action | null }>('GET', `${at(id)}/action`)).action,

    permit: (body: {
      agent: string;
      user?: string;
      server: string;
      tool: string;
      args?: JsonObject;
      expires: string;
    }) => http.json<Views.PermitView>('POST', 'v1/permits', { body }),
    /** Each vote counts or fails by itself. */
    votes: async (body: {
      vote: 'approve' | 'reject';
      items: { id: string; hash: string }[];
      comment?: string;
    }) => (await http.json<{ items: VoteOutcome[] }>('POST', 'v1/votes', { body })).items,
    giveStanding: (
      body: StandingTerms & { expires: string; uses?: number; request?: { id: string; hash?: string } },
    ) => http.json<NewStanding>('POST', 'v1/standing', { body }),
    /** The waiting calls that `giveStanding` would vote on. */
    previewStanding: async (body: StandingTerms) =>
      (await http.json<{ items: WaitingCall[] }>('POST', 'v1/standing/preview', { body })).items,
    standing: ({ all }: { all?: boolean } = {}) => items<StandingView>('v1/standing', { all }),
    revokeStanding: async (id: string) => http.json<StandingView>('DELETE', `v1/standing/${segment(id)}`),
    grant: (body: NewGrant) => http.json<Views.GrantView & { token: string }>('POST', 'v1/grants', { body }),
    revoke: async (id: string) => http.json<Views.GrantView>('DELETE', `v1/grants/${segment(id)}`),
    grants: () => items<Views.GrantView>('v1/grants'),
    budgets: () => items<Views.BudgetView>('v1/budgets'),
    accounts: () => items<AccountView>('v1/accounts'),
    /** Gives the address at which a browser connects the account. */
    login: (body: Omit<AccountChoice, 'user'>) => http.json<LoginView>('POST', 'v1/accounts/login', { body }),
    logout: (body: AccountChoice) => http.json<LogoutView>('POST', 'v1/accounts/logout', { body }),
    /** How the tools of each server, or of one, differ from those that were accepted. */
    tools: (server?: string) => items<Views.ToolsView>('v1/tools', { server }),
    /** With the `hash` that `tools` gave, it accepts exactly those changes or throws. */
    acceptTools: async (body: { server: string; tool?: string; hash?: string }) =>
      (await http.json<{ items: Views.ToolChangeView[] }>('POST', 'v1/tools/accept', { body })).items,
    me: () => http.json<Identity>('GET', 'v1/me'),
    overview: (hours?: number) => http.json<Views.Overview>('GET', 'v1/overview', { query: { hours } }),
    pause: () => http.json<Views.PauseState>('POST', 'v1/pause'),
    resume: () => http.json<Views.PauseState>('POST', 'v1/resume'),

    keys: () => items<Views.PublicKeyView>('v1/keys'),
    checkpoint: () => http.text('GET', 'v1/log/checkpoint'),
    entries: (from?: number, limit?: number) => items<Views.Envelope>('v1/log/entries', { from, limit }),
    inclusion: (index: number, size: number) => proof('inclusion', { index, size }),
    consistency: (from: number, to: number) => proof('consistency', { from, to }),
  };
}

export type Client = ReturnType<typeof createClient>;
