import { type ServerResponse, STATUS_CODES } from 'node:http';
import type { ErrorRequestHandler, Response } from 'express';
import type { Logger } from 'pino';
import { stringifyJson } from '../core/json.js';
import { Fault, refuse, type Refusal, type RefusalCode } from '../core/result.js';
import { CODES } from '../upstream/codes.js';
import { writeAnswer } from './large-answers.js';

export const HTTP_STATUS: Record<RefusalCode, number> = {
  invalid_request: 400,
  unsafe_number: 400,
  too_deep: 400,
  unauthenticated: 401,
  forbidden: 403,
  bad_token: 403,
  grant_too_deep: 403,
  not_found: 404,
  unknown_server: 404,
  idempotency_key_reused: 409,
  not_pending: 409,
  hash_mismatch: 409,
  already_voted: 409,
  already_claimed: 409,
  not_claimable: 409,
  not_claimed: 409,
  already_reported: 409,
  paused: 409,
  not_unknown: 409,
  too_early: 409,
  not_repeatable: 409,
  not_undoable: 409,
  too_large: 413,
  too_many_open: 429,
  overloaded: 503,
  unavailable: 503,
};

export const httpStatusOf = ({ code }: Refusal): number => HTTP_STATUS[code];

const MCP_PATH = /^\/mcp(?:[/?]|$)/i;

/** The id of this HTTP exchange, in its `X-Request-Id` header and its log lines. */
const traceIdOf = (res: Response): string => String(res.getHeader('x-request-id'));

export function sendJson(
  res: ServerResponse,
  status: number,
  body: unknown,
  type = 'application/json',
): void {
  res.statusCode = status;
  res.setHeader('content-type', `${type}; charset=utf-8`);
  writeAnswer(res, stringifyJson(body), 'end');
}

/** Answers with an RFC 9457 problem document, or on `/mcp` with a JSON-RPC error. */
export function sendRefusal(
  res: Response,
  { code, message }: Refusal,
  { status = HTTP_STATUS[code], rpcCode = CODES.transport } = {},
): void {
  if (status === 401 && !res.hasHeader('www-authenticate'))
    res.setHeader('www-authenticate', 'Bearer realm="countersign"');
  if (status === 429 || status === 503) res.setHeader('retry-after', '1');
  if (MCP_PATH.test(res.req.originalUrl)) {
    sendJson(res, status, { jsonrpc: '2.0', id: null, error: { code: rpcCode, message, data: { code } } });
    return;
  }
  const problem = {
    type: `urn:countersign:problem:${code}`,
    title: STATUS_CODES[status],
    status,
    code,
    detail: message,
    instance: `urn:countersign:http:${traceIdOf(res)}`,
  };
  sendJson(res, status, problem, 'application/problem+json');
}

/** The status that Express and its middleware put on an error that the caller caused. */
function callerStatus(error: unknown): number | undefined {
  const status = typeof error === 'object' && error !== null && 'status' in error ? error.status : undefined;
  return typeof status === 'number' && status >= 400 && status < 500 ? status : undefined;
}

/** A fault's own words may name hosts and files, so they go to the log and the caller gets its id. */
export const answerFaults =
  (logger: Logger): ErrorRequestHandler =>
  (error: unknown, _req, res, _next) => {
    const status = callerStatus(error);
    if (status !== undefined && !res.headersSent) {
      const message = `The request's address or body could not be read (${STATUS_CODES[status]}).`;
      sendRefusal(res, refuse('invalid_request', message), { status });
      return;
    }
    const id = traceIdOf(res);
    // Not the whole error: a database driver attaches the row that failed.
    logger.error(
      { req_id: id, error: error instanceof Error ? error.stack : String(error) },
      'request failed',
    );
    if (res.headersSent) {
      res.destroy();
      return;
    }
    const part = error instanceof Fault ? `The gateway met a fault (${error.code})` : 'The gateway failed';
    const message = `${part} and could not answer. Its log has the cause under ${id}. Check what became of the request before you send it again.`;
    sendRefusal(res, refuse('unavailable', message));
  };
