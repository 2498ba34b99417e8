// The pages that a browser passes on its way to an upstream's provider and back.
import express, { type Request, type Response } from 'express';
import type { Logger } from 'pino';
import { baseUrl } from '../../config/listen.js';
import { hasOAuth } from '../../config/oauth.js';
import type { Config } from '../../config/schema.js';
import { holderText, SIGN_IN_MS } from '../../core/accounts.js';
import { sha256 } from '../../core/hash.js';
import { type Refusal, refuse, type Result } from '../../core/result.js';
import type { Gate } from '../../service/gate.js';
import type { Departure } from '../../upstream/oauth/accounts.js';
import {
  CALLBACK_PATH,
  CLIENT_METADATA_PATH,
  clientMetadata,
  clientMetadataUrl,
} from '../../upstream/oauth/client-metadata.js';
import { httpStatusOf } from '../problem.js';
import { sendPage } from './page.js';
import type { SignIn } from './sign-in.js';

function parameter(request: Request, name: string): string | undefined {
  const value = request.query[name];
  return typeof value === 'string' ? value : undefined;
}

const sayRefusal = (response: Response, refusal: Refusal) =>
  sendPage(response, httpStatusOf(refusal), {
    title: 'Nothing was connected',
    paragraphs: [refusal.message],
  });

const NAME_CHARS_MAX = 300;

interface AccountsParts {
  gate: Gate;
  config: () => Config;
  logger: Logger;
}

export function accountsRouter({ gate, config, logger }: AccountsParts, signIn: SignIn): express.Router {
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

  const signInFirst = signIn.purpose<{ server: string; user: string }>(
    'account',
    async ({ user }, link, _request, response) => {
      if (user === link.user) return depart(response, await gate.accounts.beginAs(user, link.server));
      logger.warn({ user, made_for: link.user }, "someone opened another user's sign-in link");
      const message = `You are signed in as ${user}, and this link was made for someone else. If it is meant for you, \`oidc.user\` must give the same name for an ID token as for an access token.`;
      sayRefusal(response, refuse('forbidden', message));
    },
  );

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

  router.get('/oauth/connect', async (request, response) => {
    const [server, user] = ['server', 'user'].map((name) =>
      parameter(request, name)?.slice(0, NAME_CHARS_MAX),
    );
    if (server && user) return signInFirst(response, { server, user });
    sayRefusal(response, refuse('invalid_request', 'This link is not whole. Copy all of it.'));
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
    sendPage(response, 200, {
      title: `${server} is connected`,
      paragraphs: [`Calls for ${holderText(holder)} use this account. You can close this page.`],
      link:
        holder.type === 'user'
          ? undefined
          : { text: 'Connected accounts', url: `${baseUrl(config())}/#/accounts` },
    });
  });

  return router;
}
