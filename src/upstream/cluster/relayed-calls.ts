import type { JsonObject } from '../../core/json.js';
import type {
  Caller,
  ListOptions,
  Route,
  RpcError,
  SendOptions,
  ToolDefinition,
} from '../../core/upstream.js';
import type { WireReply } from '../wire.js';
import { Unanswered } from './peers.js';

/** Stands for a client of the node that sent it. */
export interface CallerRef extends Pick<Caller, 'capabilities'> {
  id: number;
  /** The same for all calls that are known to come from one client. */
  client: number;
}

/** What a node asks of the home. */
export type RelayedCall =
  | { op: 'describe'; route: Route }
  | ({ op: 'tools'; route: Route; knownSha256?: string } & ListOptions)
  | {
      op: 'request';
      route: Route;
      method: string;
      params?: JsonObject;
      options: Omit<SendOptions, 'caller' | 'onAnswer'>;
      caller?: CallerRef;
    }
  | { op: 'notify'; route: Route; method: string; params?: JsonObject }
  /** Stays open for as long as the caller listens or, with no caller, the route's session has subscriptions. */
  | { op: 'attend'; route: Route; caller?: CallerRef }
  | { op: 'endSession'; session: string }
  | { op: 'states' };

/** What the home passes back to a client. */
export interface Callback {
  op: 'callback';
  type: 'notice' | 'question';
  caller: number;
  method: string;
  params?: JsonObject;
}

export interface ToolsAnswer {
  sha256: string;
  /** Absent if the asker has this list. */
  tools?: ToolDefinition[];
}

export interface RequestAnswer {
  reply: WireReply;
  timedOut: boolean;
  answers: [method: string, answer: unknown][];
}

/** With neither, the client could not be asked. */
export interface QuestionAnswer {
  result?: JsonObject;
  error?: RpcError;
}

export const notHome = (): Unanswered =>
  new Unanswered('it is moving to another node; try again', 'not_home');
