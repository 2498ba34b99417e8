import type { JsonObject } from '../../core/json.js';
import { isId, objectAt, type RpcRequest } from './rpc.js';

export const LOG_LEVELS = ['debug', 'info', 'notice', 'warning', 'error', 'critical', 'alert', 'emergency'];

export const rankOf = (level: unknown): number => LOG_LEVELS.findIndex((each) => each === level);

/** Whether a client that asked for logs from `logRank` up wants this notice. */
export const passesLevel = (method: string, params: JsonObject | undefined, logRank: number): boolean =>
  method !== 'notifications/message' || Math.max(0, rankOf(params?.level)) >= logRank;

/** A notice in mid-call as that call's client gets it, if it does. */
export function noticeFor(
  request: RpcRequest,
  logRank: number,
  method: string,
  params: JsonObject | undefined,
): JsonObject | undefined {
  if (method !== 'notifications/progress')
    return passesLevel(method, params, logRank) ? { method, params } : undefined;
  const progressToken = objectAt(request.params, '_meta')?.progressToken;
  return isId(progressToken) ? { method, params: { ...params, progressToken } } : undefined;
}
