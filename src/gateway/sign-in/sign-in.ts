import express, { type Request, type Response } from 'express';
import type { Logger } from 'pino';
import { baseUrl } from '../../config/listen.js';
import type { Config } from '../../config/schema.js';
import { refuse, type Refusal } from '../../core/result.js';
import { type Claims, userIn } from '../../identity/claims.js';
import { providerFor } from '../../identity/current-provider.js';
import { httpStatusOf } from '../problem.js';
import { sendPage } from './page.js';

const CALLBACK = '/sign-in/callback';
const TRIP_MS = 10 * 60_000;
const NO_SIGN_IN = refuse(
  'not_found',
  'This gateway has no single sign-on: its config has no oidc.client_id.',
);

/** Someone whom the identity provider has just signed in, in this very browser. */
export interface Person {
  user: string;
  claims: Claims;
}

type Finish<Data> = (
  person: Person,
  data: Data,
  request: Request,
  response: Response,
) => Promise<void> | void;

export interface SignIn {
  router: express.Router;
  /**
   * Names one reason to sign in, and returns the way to start: it sends the browser to the provider. When the person is
   * back, on any node, `finish` answers them. `data` is a little JSON, sealed meanwhile in a cookie. That cookie must
   * reach the callback, so the route that starts has to be opened under `baseUrl`.
   */
  purpose<Data>(name: string, finish: Finish<Data>): (response: Response, data: Data) => Promise<void>;
  /** Tells the person why not, on a page. */
  turnAway(response: Response, refusal: Refusal): void;
}

export function createSignIn({ config, logger }: { config: () => Config; logger: Logger }): SignIn {
  const purposes = new Map<string, Finish<never>>();

  // One cookie for each trip, so that two tabs can sign in at once.
  function cookieFor(state: string) {
    const secure = baseUrl(config()).startsWith('https:');
    const options = { httpOnly: true, sameSite: 'lax', secure } as const;
    return { name: `${secure ? '__Host-' : ''}countersign-trip-${state.replace(/[^\w-]/g, '')}`, options };
  }

  function turnAway(response: Response, refusal: Refusal): void {
    logger.warn({ cause: refusal.message }, 'refused a sign-in');
    sendPage(response, httpStatusOf(refusal), {
      title: 'You are not signed in',
      paragraphs: [refusal.message],
    });
  }

  const router = express.Router().get(CALLBACK, async (request, response) => {
    const { oidc } = config();
    if (oidc?.client_id === undefined) return turnAway(response, NO_SIGN_IN);
    const url = new URL(baseUrl(config()) + CALLBACK);
    url.search = new URL(request.originalUrl, url).search;
    const { name, options } = cookieFor(url.searchParams.get('state') ?? '');
    const ticket = new RegExp(`(?:^|; *)${name}=([^;]+)`).exec(request.get('Cookie') ?? '')?.[1] ?? '';
    response.clearCookie(name, options).set('Cache-Control', 'no-store');
    const back = await (await providerFor(oidc)).arrive({ url, ticket });
    if (!back.ok) return turnAway(response, back);
    const { claims, carried } = back.value;
    const user = userIn(claims, oidc);
    if (!user.ok) return turnAway(response, user);
    const { purpose, data } = carried as { purpose: string; data: never };
    const finish = purposes.get(purpose);
    if (!finish)
      return turnAway(response, refuse('not_found', 'This node cannot finish that sign-in. Start again.'));
    await finish({ user: user.value, claims }, data, request, response);
  });

  return {
    router,
    turnAway,
    purpose(purpose, finish) {
      purposes.set(purpose, finish);
      return async (response, data) => {
        const { oidc } = config();
        if (oidc?.client_id === undefined) return turnAway(response, NO_SIGN_IN);
        const trip = {
          callback: baseUrl(config()) + CALLBACK,
          carried: { purpose, data },
          withinMs: TRIP_MS,
        };
        const leaving = await (await providerFor(oidc)).depart(trip);
        if (!leaving.ok) return turnAway(response, leaving);
        const { name, options } = cookieFor(leaving.value.state);
        response.cookie(name, leaving.value.ticket, { ...options, maxAge: TRIP_MS });
        response.set('Cache-Control', 'no-store').redirect(303, leaving.value.url);
      };
    },
  };
}
