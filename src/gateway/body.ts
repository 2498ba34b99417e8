import { Transform } from 'node:stream';
import type { Request, RequestHandler } from 'express';
import readBytes from 'raw-body';
import type { Config } from '../config/schema.js';
import { parseJson } from '../core/json.js';
import { messageOf, ok, refuse, type RefusalCode, type Result } from '../core/result.js';
import { VALUE_BYTES } from '../core/size.js';
import { createBodies, type HeldBody } from '../load/bodies.js';
import type { Results } from '../load/results.js';
import { CODES } from '../upstream/codes.js';
import { principalOf } from './auth.js';
import { countAnswers } from './large-answers.js';
import { sendRefusal } from './problem.js';

/** Arguments sit a few levels down in a message. The service holds them to the exact limit. */
const ENVELOPE_DEPTH = 8;

const RPC_CODES: Partial<Record<RefusalCode, number>> = {
  invalid_request: CODES.parse,
  overloaded: CODES.transport,
};

const utf8 = new TextDecoder('utf-8', { fatal: true });

type Limits = Config['limits'];

const tooLarge = ({ request_bytes }: Limits) =>
  refuse('too_large', `The body is larger than limits.request_bytes (${request_bytes}). Nothing was run.`);

const overloaded = ({ bytes_in_flight }: Limits) =>
  refuse(
    'overloaded',
    `Other large calls leave no room for this one under limits.bytes_in_flight (${bytes_in_flight}). Nothing was sent. Try again shortly.`,
  );

/** Looks before parsing, since megabytes of `[` or `{},` cost a parser its stack or a great deal of memory. */
function shapeOf(text: string): { depth: number; values: number } {
  let [depth, deepest, values] = [0, 0, 1];
  let inString = false;
  for (let at = 0; at < text.length; at++) {
    const character = text[at];
    if (character === '"') inString = !inString;
    else if (inString) at += character === '\\' ? 1 : 0;
    else if (character === ',') values++;
    else if (character === ']' || character === '}') depth--;
    else if (character === '[' || character === '{') {
      deepest = Math.max(deepest, ++depth);
      values++;
    }
  }
  return { depth: deepest, values };
}

function parse(bytes: Buffer, limits: Limits, held: HeldBody): Result<unknown> {
  try {
    const text = utf8.decode(bytes);
    const { depth, values } = shapeOf(text);
    if (depth > limits.depth + ENVELOPE_DEPTH) {
      return refuse(
        'too_deep',
        `The body is nested deeper than limits.depth (${limits.depth}). Nothing was run.`,
      );
    }
    if (values * VALUE_BYTES > Math.max(limits.bytes_in_flight / 2, limits.request_bytes)) {
      return refuse(
        'too_large',
        `The body has ${values} values, which would take more memory than one call may have of limits.bytes_in_flight (${limits.bytes_in_flight}). Nothing was run.`,
      );
    }
    if (!held.growTo(values * VALUE_BYTES)) return overloaded(limits);
    return ok(text === '' ? undefined : parseJson(text));
  } catch (error) {
    return refuse('invalid_request', `The body is not JSON in UTF-8: ${messageOf(error)}.`);
  }
}

class NoRoom extends Error {}

/** A body of no stated length takes its room as it arrives. */
function counted(req: Request, held: HeldBody): Transform {
  let bytes = 0;
  const counter = new Transform({
    transform: (chunk: Buffer, _encoding, done) =>
      done(held.growTo((bytes += chunk.length)) ? null : new NoRoom(), chunk),
  });
  req.once('close', () => req.complete || counter.emit('aborted'));
  return req.pipe(counter).on('error', () => undefined);
}

async function read(req: Request, limits: Limits, held: HeldBody): Promise<Result<unknown>> {
  const { 'content-length': length, 'content-encoding': encoding = 'identity' } = req.headers;
  if (encoding !== 'identity') {
    return refuse('invalid_request', 'The body has a Content-Encoding. Send it uncompressed.');
  }
  if (Number(length) > limits.request_bytes) return tooLarge(limits);
  if (!held.growTo(Number(length ?? 0))) return overloaded(limits);
  try {
    const source = length === undefined ? counted(req, held) : req;
    return parse(await readBytes(source, { length, limit: limits.request_bytes }), limits, held);
  } catch (error) {
    if (error instanceof NoRoom) return overloaded(limits);
    if ((error as readBytes.RawBodyError).type === 'entity.too.large') return tooLarge(limits);
    throw error;
  }
}

/** Sets `req.body` from a POST's JSON, with its numbers kept as they are written. It follows `authenticate`. */
export function createBodyReader(parts: {
  config: () => Config;
  results: Results;
  onOverload: () => void;
}): RequestHandler {
  const { config, results, onOverload } = parts;
  const holdBody = createBodies(() => config().limits.bytes_in_flight);
  return async (req, res, next) => {
    countAnswers(res, results);
    // Its `close` has passed, and would never give the room back.
    if (res.destroyed) return;
    if (req.method !== 'POST') return next();
    const { type, name } = principalOf(res);
    const held = holdBody(`${type} ${name}`);
    res.once('close', held.release);
    const body = await read(req, config().limits, held);
    if (body.ok) {
      req.body = body.value;
      return next();
    }
    held.release();
    // The rest is thrown away as it comes: a client cut off in mid-upload would never see the refusal.
    req.unpipe().resume();
    if (body.code === 'overloaded') onOverload();
    sendRefusal(res, body, { rpcCode: RPC_CODES[body.code] ?? CODES.invalidRequest });
  };
}
