export { createClient } from './client.js';
export type {
  Client,
  NewGrant,
  NewGrant as GrantOrder,
  Identity,
  SubmitOptions,
  ToolCall,
  VoteOptions,
  WaitOptions,
} from './client.js';
export { NotRunError, protect } from './protect.js';
export type { ProtectOptions } from './protect.js';
export { CountersignError } from './http.js';
export type { Connection, ErrorCode } from './http.js';
export { ExactNumber } from '../core/json.js';
export type { Executed, Status } from '../core/request.js';
export type {
  NewStanding,
  StandingOffer,
  StandingTerms,
  StandingView,
  VoteOutcome,
  WaitingCall,
} from '../core/standing.js';
export type * from '../core/views.js';
