import type { Request, RequestHandler } from 'express';
import readBytes from 'raw-body';
import type { Config } from '../config/schema.js';
import { parseJson } from '../core/json.js';
import { messageOf, ok, refuse, type Result } from '../core/result.js';
import { CODES } from '../upstream/codes.js';
import { sendRefusal } from './problem.js';

/** Arguments sit a few levels down in a message. The service holds them to the exact limit. */
const ENVELOPE_DEPTH = 8;

const utf8 = new TextDecoder('utf-8', { fatal: true });

/** Looks before parsing, since megabytes of `[` cost a parser its stack or a great deal of memory. */
function nestsBeyond(text: string, depthMax: number): boolean {
  let depth = 0;
  let inString = false;
  for (let at = 0; at < text.length; at++) {
    const character = text[at];
    if (character === '"') inString = !inString;
    else if (inString) at += character === '\\' ? 1 : 0;
    else if (character === ']' || character === '}') depth--;
    else if ((character === '[' || character === '{') && ++depth > depthMax) return true;
  }
  return false;
}

function parse(bytes: Buffer, depthMax: number): Result<unknown> {
  try {
    const text = utf8.decode(bytes);
    if (nestsBeyond(text, depthMax + ENVELOPE_DEPTH)) {
      return refuse(
        'too_deep',
        `The body is nested deeper than limits.depth (${depthMax}). Nothing was run.`,
      );
    }
    return ok(text === '' ? undefined : parseJson(text));
  } catch (error) {
    return refuse('invalid_request', `The body is not JSON in UTF-8: ${messageOf(error)}.`);
  }
}

async function read(req: Request, limits: Config['limits']): Promise<Result<unknown>> {
  const { 'content-length': length, 'content-encoding': encoding = 'identity' } = req.headers;
  if (encoding !== 'identity') {
    return refuse('invalid_request', 'The body has a Content-Encoding. Send it uncompressed.');
  }
  try {
    return parse(await readBytes(req, { length, limit: limits.request_bytes }), limits.depth);
  } catch (error) {
    if ((error as readBytes.RawBodyError).type !== 'entity.too.large') throw error;
    // The rest is thrown away as it comes: a client cut off in mid-upload would never see the refusal.
    req.resume();
    const message = `The body is larger than limits.request_bytes (${limits.request_bytes}). Nothing was run.`;
    return refuse('too_large', message);
  }
}

/** Sets `req.body` from a POST's JSON, with its numbers kept as they are written. */
export const readJsonBody =
  (config: () => Config): RequestHandler =>
  async (req, res, next) => {
    const body = req.method === 'POST' ? await read(req, config().limits) : ok(undefined);
    if (body.ok) {
      req.body = body.value;
      next();
    } else {
      sendRefusal(res, body, {
        rpcCode: body.code === 'invalid_request' ? CODES.parse : CODES.invalidRequest,
      });
    }
  };
