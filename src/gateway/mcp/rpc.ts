import { ExactNumber, isObject, type JsonObject } from '../../core/json.js';
import type { RpcError, ToolResult } from '../../core/upstream.js';
import { textOf } from '../../upstream/wire.js';

export type RpcId = string | number | ExactNumber;

export interface RpcRequest {
  id: RpcId;
  method: string;
  params?: JsonObject;
}

export type Outcome = { result: JsonObject } | { error: RpcError };

export type Message =
  | ({ type: 'request' } & RpcRequest)
  | { type: 'notification'; method: string; params?: JsonObject }
  | { type: 'response'; id: RpcId; outcome: Outcome };

export const failure = (code: number, message: string): { error: RpcError } => ({ error: { code, message } });

export const errorResult = (text: string, code: string): ToolResult => ({
  content: [{ type: 'text', text }],
  isError: true,
  _meta: { 'countersign/error': { code } },
});

export const SAME_ARGUMENTS =
  'If you try again, use exactly the same arguments, so that it is known as the same action.';

export const isId = (value: unknown): value is RpcId =>
  typeof value === 'string' || typeof value === 'number' || value instanceof ExactNumber;

export const objectAt = (parent: JsonObject | undefined, key: string): JsonObject | undefined => {
  const value = parent?.[key];
  return isObject(value) ? value : undefined;
};

export const objectsAt = (parent: JsonObject, key: string): JsonObject[] => {
  const value = parent[key];
  return Array.isArray(value) ? value.filter(isObject) : [];
};

/** Checks the envelope only. The SDK's schemas would drop unknown fields and refuse exact numbers. */
export function readMessage(value: unknown): Message | undefined {
  if (!isObject(value) || value.jsonrpc !== '2.0') return undefined;
  const { id, method, result, error } = value;
  const params = value.params ?? undefined;
  if (typeof method === 'string') {
    if (params !== undefined && !isObject(params)) return undefined;
    if (id === undefined) return { type: 'notification', method, params };
    return isId(id) ? { type: 'request', id, method, params } : undefined;
  }
  if (!isId(id)) return undefined;
  if (isObject(result)) return { type: 'response', id, outcome: { result } };
  if (!isObject(error) || typeof error.code !== 'number') return undefined;
  return {
    type: 'response',
    id,
    outcome: { error: { ...error, code: error.code, message: textOf(error.message) } },
  };
}
