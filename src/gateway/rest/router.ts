import { pipeline } from 'node:stream/promises';
import express, { type RequestHandler } from 'express';
import type { JsonObject } from '../../core/json.js';
import { ok, refuse } from '../../core/result.js';
import { authenticate, type AuthParts, principalOf } from '../auth.js';
import { sendJson, sendRefusal } from '../problem.js';
import { accountRoutes } from './accounts.js';
import { signInRoutes } from '../sign-in/terminal.js';
import { actionRoutes } from './actions.js';
import { authorityRoutes } from './authority.js';
import { clientCallRoutes } from './client-calls.js';
import { ctrlRoutes } from './ctrl.js';
import { jsonObject, label } from './fields.js';
import { logRoutes } from './log.js';
import { describeApi } from './openapi.js';
import { operationRoutes } from './operations.js';
import { Download, type RestParts, type Route, route } from './route.js';
import { snapshotRoutes } from './snapshots.js';
import { standingRoutes } from './standing.js';
import { toolRoutes } from './tools.js';

let description: JsonObject | undefined;

export const ROUTES: Route[] = [
  ...actionRoutes,
  ...snapshotRoutes,
  ...clientCallRoutes,
  ...authorityRoutes,
  ...standingRoutes,
  ...accountRoutes,
  ...toolRoutes,
  ...signInRoutes,
  ...logRoutes,
  ...operationRoutes,
  ...ctrlRoutes,
  route({
    name: 'openapi',
    method: 'get',
    path: '/openapi.json',
    who: 'anyone',
    summary: 'This description',
    answer: jsonObject,
    handle: () => ok((description ??= describeApi(ROUTES))),
  }),
];

/** A failure on the way breaks the connection, so that a part cannot pass for the whole. */
async function sendDownload(res: express.Response, { name, type, chunks }: Download, gone: AbortSignal) {
  res.attachment(name).setHeader('content-type', type);
  await pipeline(chunks, res).catch((error: unknown) => {
    if (!gone.aborted) throw error;
  });
}

const serve =
  (row: Route, parts: RestParts): RequestHandler<{ id?: string }> =>
  async (req, res) => {
    const { id = '' } = req.params;
    if (id !== '' && !label.safeParse(id).success) {
      sendRefusal(res, refuse('not_found', 'Nothing has that id.'));
      return;
    }
    const hungUp = new AbortController();
    res.once('close', () => {
      if (!res.writableEnded) hungUp.abort();
    });
    const result = await row.run({
      ...parts,
      who: row.who === 'anyone' ? undefined : principalOf(res),
      id,
      // As a form sends it, `?status=` means that there is no filter.
      query: Object.fromEntries(Object.entries(req.query).filter(([, value]) => value !== '')),
      body: req.body === undefined ? {} : req.body,
      headers: req.headers,
      gone: hungUp.signal,
    });
    res.setHeader('cache-control', 'no-store');
    if (!result.ok) sendRefusal(res, result, { status: row.refusals?.[result.code] });
    else if (result.value.answer instanceof Download)
      await sendDownload(res, result.value.answer, hungUp.signal);
    else if (row.contentType) res.setHeader('content-type', row.contentType).end(result.value.answer);
    else sendJson(res, result.value.status, result.value.answer);
  };

export function createRestRouter(
  parts: RestParts & AuthParts & { readBody: RequestHandler },
): express.Router {
  const router = express.Router();
  for (const row of ROUTES) {
    const checks = row.who === 'anyone' ? [] : [authenticate(parts, row.who), parts.readBody];
    router[row.method](row.path, ...checks, serve(row, parts));
  }
  for (const path of new Set(ROUTES.map((row) => row.path))) {
    const methods = ROUTES.filter((row) => row.path === path).map((row) => row.method.toUpperCase());
    router.all(path, (_req, res) => {
      res.setHeader('allow', methods.join(', '));
      sendRefusal(res, refuse('invalid_request', `${path} takes ${methods.join(' or ')}.`), { status: 405 });
    });
  }
  return router;
}
