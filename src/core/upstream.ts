import type { JsonObject } from './json.js';

/** A tool as the upstream lists it, unknown fields included. */
export interface ToolDefinition extends JsonObject {
  name: string;
  inputSchema?: JsonObject;
  annotations?: JsonObject;
}

export interface ToolResult extends JsonObject {
  content?: unknown[];
  structuredContent?: unknown;
  isError?: boolean;
  _meta?: JsonObject;
}

export interface ToolCall {
  tool: string;
  args: JsonObject;
}

export interface RpcError {
  code: number;
  message: string;
  data?: unknown;
}

/** Why a request was not sent, where that changes what happens next. The last three causes end with their remedy. */
export type NotSentCode = 'too_late' | 'session' | 'credentials' | 'unreachable' | 'sign_in';

/** What was seen on the wire. A `cause` is the gateway's own words: no secret, argument or upstream text. */
export type Reply<T = ToolResult> =
  | { kind: 'result'; result: T }
  | { kind: 'rpc_error'; error: RpcError }
  /** No connection, no process, HTTP 401 or 403, a lost session, or `sendBy` had passed. */
  | { kind: 'not_sent'; cause: string; code?: NotSentCode }
  /**
   * Sent, or perhaps sent, with no usable answer. `said` is an error that came under a status which proves nothing.
   * After a timeout, `late` resolves when listening ends.
   */
  | { kind: 'lost'; cause: string; said?: RpcError; late?: Promise<Reply<T>> };

/** Picks a connection: the server's `connection` setting says which of these fields count. */
export interface Route {
  server: string;
  agent: string;
  /** Each user of an agent has connections of their own. */
  user?: string;
  session?: string;
  sessionName?: string;
}

/** The client behind one call, for as long as it is there. */
export interface Caller {
  /** The client's MCP capabilities. */
  capabilities: JsonObject;
  /** The same for all calls that are known to come from one client. */
  client?: object | string;
  /** Aborted once the client has cancelled or gone. */
  gone: AbortSignal;
  /** Sends a request such as `elicitation/create`. Rejects on an error answer, on `signal`, or once gone. */
  ask(method: string, params: JsonObject | undefined, signal?: AbortSignal): Promise<JsonObject>;
  /** Progress comes without a `progressToken`: the way in adds the client's own, or drops the notice. */
  notify(method: string, params: JsonObject | undefined): void;
}

export interface SendOptions {
  caller?: Caller;
  /** Goes into `params._meta`. */
  meta?: JsonObject;
  traceparent?: string;
  /** Epoch milliseconds after which the first byte must not leave. */
  sendBy?: number;
  /** In place of the server's `timeout`. */
  timeoutMs?: number;
  /** The request has no effect: it may share a kept-alive socket, and is cancelled when its caller goes. */
  harmless?: boolean;
  /** Told of each answer that went back to a question of the upstream's in mid-call. */
  onAnswer?: (method: string, answer: unknown) => void;
}

export interface UpstreamDescription {
  serverInfo: JsonObject & { name: string };
  capabilities: JsonObject;
  instructions?: string;
}

export interface UpstreamState {
  name: string;
  state: 'idle' | 'connecting' | 'up' | 'down';
  connections: number;
  /** For `down` and for refused credentials: the cause and the remedy, in one sentence with no secret. */
  problem?: string;
  /** The server has refused the credentials of at least one agent, and has not taken them since. */
  credentials?: 'refused';
}

export interface ListOptions {
  /** Asks the server, and fails if it cannot. */
  fresh?: boolean;
  /** Asks the server if the list is older than this, and makes do with the old one if it cannot. */
  maxAgeMs?: number;
}

export interface Upstreams {
  /** Connects if need be. Throws an `upstream` Fault when it cannot. */
  describe(route: Route): Promise<UpstreamDescription>;
  /** Every page. The same array comes back until the list changes. Throws like `describe`. */
  listTools(route: Route, options?: ListOptions): Promise<ToolDefinition[]>;
  /** Puts the call on the wire at most once, unless it certainly did not arrive. Never throws. */
  callTool(route: Route, call: ToolCall, options?: SendOptions): Promise<Reply>;
  /** Any other MCP request, relayed whole. Never throws. */
  request(
    route: Route,
    method: string,
    params?: JsonObject,
    options?: SendOptions,
  ): Promise<Reply<JsonObject>>;
  /** A client's notification, such as changed roots. Dropped when nothing is connected. */
  notify(route: Route, method: string, params?: JsonObject): void;
  /**
   * Attaches a client to what its connection says outside any call: list changes, resource updates, logs and
   * `roots/list`. It lasts, across reconnections, until `listener.gone`.
   */
  listen(route: Route, listener: Caller): void;
  /** Closes the `per_session` connections of a session that has ended. */
  endSession(session: string): void;
  states(): UpstreamState[];
  /** Waits for calls in flight, then ends every connection and process. */
  close(): Promise<void>;
}
