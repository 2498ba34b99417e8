import type { Logger } from 'pino';
import { hasOAuth, holderOf } from '../config/oauth.js';
import type { Config } from '../config/schema.js';
import type { JsonObject } from '../core/json.js';
import type { Caller, Route } from '../core/upstream.js';
import type { Results } from '../load/results.js';
import { Listeners } from './listeners.js';
import { CODES } from './codes.js';
import type { Connection, Request } from './connection.js';
import { Connector, type LiveConnection, Unreachable } from './connector.js';
import { Access } from './oauth/access.js';
import type { TokenSource } from './oauth/tokens.js';
import type { ProcessGroups } from './process-groups.js';
import { exchangeInRounds } from './rounds.js';
import type { Target } from './target.js';
import { exchangeAsTask, needsTask, offersTasks } from './tasks.js';
import { ToolList } from './tool-list.js';
import { lost, notSent, TIMER_MS_MAX, TOO_LATE, type WireReply } from './wire.js';

const DONE: WireReply = { kind: 'result', result: {} };

interface TargetClientParts {
  config: () => Config;
  logger: Logger;
  groups: ProcessGroups;
  results: Results;
  tokens?: TokenSource;
}

/** All that routes with one target have in common, through however many connections that takes. */
export class TargetClient {
  readonly listeners = new Listeners((uri) => this.dropSubscription(uri));
  readonly tools: ToolList;
  readonly connector: Connector;
  usedAt = Date.now();
  private readonly access?: Access;
  private readonly calls = new Set<Promise<unknown>>();
  /** Connections that take no new calls, and close when the last one ends. */
  private readonly retiring = new Map<Connection, Promise<void>>();
  /** By agent, for a stateless server, which is told with each request. */
  private readonly logLevels = new Map<string, string>();
  /** Many servers list their tools for anyone, so only a call, or a request like the refused one, shows that it is mended. */
  private refusedRequest?: { method: string; problem: Unreachable };
  private interrupted = false;
  private closed = false;

  constructor(
    readonly target: Target,
    readonly route: Route,
    private readonly parts: TargetClientParts,
  ) {
    this.tools = new ToolList(
      target.server.name,
      (params) => this.request(undefined, this.ownRequest('tools/list', params)),
      () => this.listeners.broadcast('notifications/tools/list_changed', undefined),
    );
    const { server } = target;
    if (hasOAuth(server)) {
      this.access = new Access({
        ...parts,
        server,
        holder: holderOf(server, route),
        isAwaited: () => !this.closed && !this.listeners.empty,
        onRefused: () => (this.connector.problem = undefined),
        onAccountChanged: () => {
          this.disconnect();
          this.toolsMayHaveChanged();
        },
      });
    }
    this.connector = new Connector({
      ...parts,
      bearer: this.access,
      target,
      listeners: this.listeners,
      onToolsChanged: () => this.tools.invalidate(),
      onGap: () => this.toolsMayHaveChanged(),
      onConnected: (live) => this.restore(live),
      onLost: (connection) => {
        this.interrupted ||= connection.relay.agents.size > 0;
        this.retire(connection);
      },
    });
  }

  get busy(): boolean {
    const awaitsWrite = this.connector.live?.connection.awaitsWrite ?? false;
    return awaitsWrite || this.connector.busy || this.calls.size + this.retiring.size > 0;
  }

  /** Set while the server refuses the credentials. */
  get refusal(): Unreachable | undefined {
    const { problem } = this.connector;
    return problem?.notSent === 'credentials' ? problem : this.refusedRequest?.problem;
  }

  /** Never throws. `route` is absent for the gateway's own requests. */
  request(route: Route | undefined, request: Request): Promise<WireReply> {
    return this.track(() => this.deliver(route, request), request.sendBy !== undefined);
  }

  /** Throws `Unreachable`. It renews a token that is about to expire, so judging does that before any claim. */
  async connect(): Promise<LiveConnection> {
    if (!this.access) return this.connector.connect();
    const reply = await this.track(() =>
      this.connector.connect().then(
        () => DONE,
        ({ reason, notSent: code }: Unreachable) => notSent(reason, code),
      ),
    );
    if (reply.kind === 'not_sent') throw new Unreachable(this.target.server.name, reply.cause, reply.code);
    return this.connector.connect();
  }

  private track(attempt: () => Promise<WireReply>, isClaimed = false): Promise<WireReply> {
    const call = (this.access ? this.access.around(attempt, isClaimed) : attempt())
      .catch((error: unknown) => {
        this.parts.logger.error({ err: error, server: this.target.server.name }, 'An upstream request broke');
        return lost('the gateway failed while handling it');
      })
      .finally(() => {
        this.calls.delete(call);
        this.usedAt = Date.now();
      });
    this.calls.add(call);
    return call;
  }

  listen(route: Route, listener: Caller): void {
    this.listeners.add(route, listener);
    this.access?.watch();
    if (listener.capabilities.roots) this.notify('notifications/roots/list_changed');
  }

  notify(method: string, params?: JsonObject): void {
    const { server, shared } = this.target;
    if (method === 'notifications/roots/list_changed' && (!server.roots || shared)) return;
    const connection = this.connector.live?.connection;
    if (connection && !connection.stateless) void connection.notify(method, params);
  }

  /** Lets calls in flight finish on the old connection. The next call makes a new one. */
  disconnect(): void {
    const connection = this.connector.detach();
    if (connection) this.retire(connection);
  }

  /** Resolves when the calls in flight have ended, late replies included, and the connection is closed. */
  async drain(): Promise<void> {
    await Promise.all(this.calls);
    this.closed = true;
    this.disconnect();
    await Promise.all(this.retiring.values());
  }

  /** Like `drain`, but listens for no late reply. */
  async close(): Promise<void> {
    this.closed = true;
    if (!this.connector.live) this.disconnect();
    await Promise.all(this.calls);
    this.disconnect();
    await Promise.all([...this.retiring.keys()].map((connection) => connection.close()));
  }

  private async deliver(route: Route | undefined, request: Request, again = true): Promise<WireReply> {
    if (this.closed) return notSent('the gateway is closing this connection');
    if (Date.now() > (request.sendBy ?? Infinity)) return notSent(TOO_LATE, 'too_late');
    let live: LiveConnection;
    try {
      live = this.connector.live ?? (await this.connector.connect());
      if (request.method === 'tools/call') request = await this.fitToTool(live, request);
    } catch (error) {
      return error instanceof Unreachable
        ? notSent(error.reason, error.notSent)
        : notSent('its tools could not be listed');
    }
    if (request.harmless && request.caller?.gone.aborted) return notSent('the caller cancelled it');
    const { connection } = live;
    if (route) connection.relay.agents.add(route.agent);
    const reply = await this.dispatch(live, route, request);
    this.noteCredentials(request.method, reply);
    this.learnFrom(connection, reply);
    // Some servers report a lost session as an error, which shows too little to send a write again.
    const resend =
      reply.kind === 'not_sent' ||
      (request.harmless && reply.kind !== 'result' && this.target.server.transport !== 'stdio');
    return again && resend && connection.broken ? this.deliver(route, request, false) : reply;
  }

  private async dispatch(
    live: LiveConnection,
    route: Route | undefined,
    request: Request,
  ): Promise<WireReply> {
    const { connection, changes } = live;
    const { method, params, caller } = request;
    if (route && method === 'resources/unsubscribe') {
      this.listeners.unsubscribe(String(params?.uri), route, caller);
      return DONE;
    }
    if (route && method === 'resources/subscribe') {
      this.listeners.subscribe(String(params?.uri), route, caller);
      const reply = changes ? await changes.renew().then(() => DONE) : await connection.exchange(request);
      if (reply.kind !== 'result') this.listeners.unsubscribe(String(params?.uri), route, caller);
      return reply;
    }
    if (request.asTask) {
      const listeningMs = request.timeoutMs + this.parts.config().timing.late_reply;
      return exchangeAsTask(connection, request, Math.min(listeningMs, TIMER_MS_MAX));
    }
    if (!connection.stateless) return connection.exchange(request);
    if (route && method === 'logging/setLevel') this.logLevels.set(route.agent, String(params?.level));
    if (method === 'logging/setLevel' || method === 'ping') return DONE;
    return exchangeInRounds(connection, { ...request, logLevel: route && this.logLevels.get(route.agent) });
  }

  private noteCredentials(method: string, reply: WireReply): void {
    if (reply.kind === 'result' && (method === 'tools/call' || method === this.refusedRequest?.method))
      this.refusedRequest = undefined;
    if (reply.kind !== 'not_sent' || reply.code !== 'credentials' || this.access) return;
    const problem = new Unreachable(this.target.server.name, reply.cause, reply.code);
    if (!this.refusedRequest)
      this.parts.logger.warn({ server: this.target.server.name, agent: this.route.agent }, problem.message);
    this.refusedRequest = { method, problem };
  }

  private learnFrom(connection: Connection, reply: WireReply): void {
    if (this.connector.live?.connection !== connection) return;
    const unreachable = reply.kind === 'not_sent' && reply.code !== 'too_late';
    this.connector.problem = unreachable
      ? new Unreachable(this.target.server.name, reply.cause, reply.code)
      : undefined;
    if (reply.kind !== 'rpc_error' || !connection.stateless) return;
    if (reply.error.code === CODES.headerMismatch) this.tools.invalidate();
    if (reply.error.code === CODES.unsupportedRevision) this.disconnect();
  }

  /** The tool's definition is read only where it can change the form of the call. */
  private async fitToTool(
    { connection: { stateless }, description }: LiveConnection,
    call: Request,
  ): Promise<Request> {
    if (stateless ? this.target.server.transport !== 'http' : !offersTasks(description.capabilities))
      return call;
    const tool = (await this.tools.get()).find(({ name }) => name === call.params?.name);
    return stateless ? { ...call, inputSchema: tool?.inputSchema } : { ...call, asTask: needsTask(tool) };
  }

  private ownRequest(method: string, params: JsonObject): Request {
    return { method, params, harmless: true, timeoutMs: this.parts.config().timing.handshake };
  }

  private async restore({ connection, changes }: LiveConnection): Promise<void> {
    if (changes) await changes.renew();
    else
      await Promise.all(
        this.listeners.uris.map((uri) =>
          connection.exchange(this.ownRequest('resources/subscribe', { uri })),
        ),
      );
    if (this.interrupted) this.listeners.broadcast('notifications/tools/list_changed', undefined);
    this.interrupted = false;
  }

  private toolsMayHaveChanged(): void {
    this.tools.invalidate();
    this.listeners.broadcast('notifications/tools/list_changed', undefined);
  }

  private dropSubscription(uri: string): void {
    const { live } = this.connector;
    if (live?.changes) void live.changes.renew();
    else void live?.connection.exchange(this.ownRequest('resources/unsubscribe', { uri }));
  }

  private retire(connection: Connection): void {
    this.tools.invalidate();
    const inUse = connection.relay.agents.size > 0;
    const closed = (
      inUse ? Promise.all(this.calls).then(() => connection.writesSettled()) : Promise.resolve()
    )
      .then(() => connection.close())
      .finally(() => this.retiring.delete(connection));
    this.retiring.set(connection, closed);
  }
}
