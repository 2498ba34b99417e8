// The pages that a browser passes on its way to an upstream's provider and back.
import express, { type Request, type Response } from 'express';
import { baseUrl } from '../config/listen.js';
import { hasOAuth } from '../config/oauth.js';
import type { Config } from '../config/schema.js';
import { holderText, SIGN_IN_MS } from '../core/accounts.js';
import { sha256 } from '../core/hash.js';
import type { Refusal, Result } from '../core/result.js';
import type { Gate } from '../service/gate.js';
import type { Departure } from '../upstream/oauth/accounts.js';
import {
  CALLBACK_PATH,
  CLIENT_METADATA_PATH,
  clientMetadata,
  clientMetadataUrl,
} from '../upstream/oauth/client-metadata.js';

function parameter(request: Request, name: string): string | undefined {
  const value = request.query[name];
  return typeof value === 'string' ? value : undefined;
}

function say(response: Response, status: number, text: string): void {
  response.status(status).type('text/plain').set('X-Content-Type-Options', 'nosniff').send(`${text}\n`);
}

const sayRefusal = (response: Response, { code, message }: Refusal) =>
  say(response, code === 'unavailable' ? 502 : 403, message);

export function accountsRouter({ gate, config }: { gate: Gate; config: () => Config }): express.Router {
  /** One for each sign-in, so that several can be under way in one browser. */
  function cookieFor(state: string) {
    const secure = baseUrl(config()).startsWith('https:');
    return {
      name: `${secure ? '__Host-' : ''}countersign_account_${sha256(state).slice(0, 16)}`,
      options: { httpOnly: true, sameSite: 'lax', secure } as const,
    };
  }

  function depart(response: Response, departure: Result<Departure>): void {
    if (!departure.ok) return sayRefusal(response, departure);
    const { url, state, browser } = departure.value;
    const { name, options } = cookieFor(state);
    response.cookie(name, browser, { ...options, maxAge: SIGN_IN_MS }).redirect(303, url);
  }

  const router = express.Router();

  router.use('/oauth', (_request, response, next) => {
    response.set({ 'Cache-Control': 'no-store', 'Referrer-Policy': 'no-referrer' });
    next();
  });

  router.get(CLIENT_METADATA_PATH, (_request, response, next) => {
    const client_id = clientMetadataUrl(config());
    if (client_id && config().servers.some(hasOAuth))
      response.json({ client_id, ...clientMetadata(config()) });
    else next();
  });

  router.get('/oauth/start/:ticket', async (request, response) =>
    depart(response, await gate.accounts.spendTicket(request.params.ticket)),
  );

  router.get(CALLBACK_PATH, async (request, response) => {
    const [state = '', code, iss, error] = ['state', 'code', 'iss', 'error'].map((name) =>
      parameter(request, name),
    );
    const { name, options } = cookieFor(state);
    const browser = new RegExp(`(?:^|;) *${name}=([\\w-]+)`).exec(request.get('Cookie') ?? '')?.[1];
    const done = await gate.accounts.finish({ state, code, iss, error }, browser);
    response.clearCookie(name, options);
    if (!done.ok) return sayRefusal(response, done);
    const { server, holder } = done.value;
    say(response, 200, `${server} is connected for ${holderText(holder)}. You can close this page.`);
  });

  return router;
}
