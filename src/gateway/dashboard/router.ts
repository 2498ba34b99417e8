import express, { type Request, type Response } from 'express';
import type { Logger } from 'pino';
import { baseUrl } from '../../config/listen.js';
import type { Config } from '../../config/schema.js';
import { newToken } from '../../core/ids.js';
import { Fault, ok, refuse, type Result } from '../../core/result.js';
import type { Approver, Gate } from '../../service/gate.js';
import { sendRefusal } from '../problem.js';
import type { SignIn } from '../sign-in/sign-in.js';
import { createFeed } from './feed.js';
import { servePage } from './page.js';
import { createSessions, SESSION_MS } from './sessions.js';

interface Dashboard {
  router: express.Router;
  /** Undefined when the request does not come from a dashboard sign-in. */
  approverOf(request: Request): Promise<Result<Approver> | undefined>;
  /** A path for one sign-in. Its secret is in the fragment, and is spent by a click, never by a fetch. */
  signInLink(approver: string): string;
  close(): void;
}

interface Dependencies {
  gate: Gate;
  config: () => Config;
  logger: Logger;
}

const PROOF_HEADER = 'X-Countersign-CSRF';
const BY_PROVIDER = 'csd';
const PAGE_CHARS_MAX = 500;
const COOKIES = /(?:^|;) *((?:__Host-)?countersign_\d*)=([\w.-]+)/g;
const SIGNED_OUT = refuse('unauthenticated', 'This sign-in has ended. Sign in again.');

const cookiesOf = (request: Request) =>
  [...(request.get('Cookie') ?? '').matchAll(COOKIES)].map(([, name = '', value = '']) => ({ name, value }));

const bearerOf = (request: Request) => /^Bearer +(.+)$/i.exec(request.get('Authorization') ?? '')?.[1];

function cookieOptions(request: Request) {
  // Behind a proxy that ends TLS, only the browser's Origin tells how the page was reached.
  const secure = request.secure || (request.get('Origin')?.startsWith('https:') ?? false);
  return { httpOnly: true, sameSite: 'strict', secure } as const;
}

/** Named for the port, so that two gateways on one host do not overwrite each other's cookie. */
const cookieName = (request: Request, secure: boolean): string =>
  `${secure ? '__Host-' : ''}countersign_${/:(\d+)$/.exec(request.get('Host') ?? '')?.[1] ?? ''}`;

export function createDashboard({ gate, config, logger }: Dependencies, singleSignOn: SignIn): Dashboard {
  const sessions = createSessions(config);
  const feed = createFeed(gate);

  function signInsOf(request: Request) {
    return cookiesOf(request).flatMap((cookie) => {
      const session = sessions.read(cookie.value, request.get(PROOF_HEADER) ?? '');
      return session ? [{ ...session, cookie }] : [];
    });
  }

  /** What the ledger knows a single sign-on by: both of its halves. */
  const secretsOf = (request: Request) =>
    cookiesOf(request)
      .filter(({ value }) => value.startsWith(`${BY_PROVIDER}_`) && !value.includes('.'))
      .map((cookie) => ({ cookie, secret: `${cookie.value} ${request.get(PROOF_HEADER) ?? ''}` }));

  async function approverOf(request: Request): Promise<Result<Approver> | undefined> {
    // A page whose cookie has expired still sends its proof, and must not pass for the loopback agent.
    if (cookiesOf(request).length === 0 && request.get(PROOF_HEADER) === undefined) return undefined;
    for (const { secret } of secretsOf(request)) {
      const who = await gate.signIns.find('dashboard', secret);
      if (who.ok) return who;
    }
    const signIns = signInsOf(request);
    if (signIns.length === 0) return SIGNED_OUT;
    const proven = signIns.find((signIn) => signIn.proven);
    if (!proven)
      return refuse('forbidden', `The sign-in cookie counts only with its ${PROOF_HEADER} header.`);
    const approver = gate.findApprover({ name: proven.name });
    return approver && !(await gate.signIns.isSignedOut(proven.cookie.value)) ? ok(approver) : SIGNED_OUT;
  }

  function signIn(request: Request, response: Response, name: string, by: 'token' | 'link'): void {
    const session = sessions.open(name);
    if (!session) return sendRefusal(response, SIGNED_OUT);
    const options = cookieOptions(request);
    logger.info({ approver: name, by }, 'signed in to the dashboard');
    response.cookie(cookieName(request, options.secure), session.cookie, { ...options, maxAge: SESSION_MS });
    response.json({ name, csrf: session.proof });
  }

  const signInAtProvider = singleSignOn.purpose<string>(
    'dashboard',
    async ({ claims }, page, request, response) => {
      const [cookie, proof] = [newToken(BY_PROVIDER), newToken('csp')];
      const who = await gate.signIns.openDashboard(`${cookie} ${proof}`, claims);
      if (!who.ok) return singleSignOn.turnAway(response, who);
      const base = baseUrl(config());
      const options = {
        ...cookieOptions(request),
        secure: base.startsWith('https:'),
        maxAge: who.value.endsAt - Date.now(),
      };
      logger.info(
        { approver: who.value.name, roles: who.value.roles, by: 'provider' },
        'signed in to the dashboard',
      );
      // A fragment reaches the page alone.
      response
        .cookie(cookieName(request, options.secure), cookie, options)
        .redirect(303, `${base}/#/signed-in/${proof}/${page}`);
    },
  );

  const router = express.Router().use(servePage());

  router.use('/dashboard', (_request, response, next) => {
    response.set('Cache-Control', 'no-store');
    next();
  });

  // Secrets come in the Authorization header, which no form on another site can set.
  router.post('/dashboard/session', async (request, response) => {
    const who = await gate.authenticate(bearerOf(request), { loopback: false });
    // Someone from the provider may bear a configured approver's name, and must not get that approver's roles.
    if (who.ok && who.value.type === 'approver' && who.value.issuer === undefined)
      return signIn(request, response, who.value.name, 'token');
    logger.warn({ address: request.ip }, 'refused a dashboard sign-in');
    sendRefusal(
      response,
      who.ok && who.value.type === 'agent'
        ? refuse('forbidden', "That is an agent's token. Sign in with an approver's.")
        : refuse('unauthenticated', 'No approver has that token.'),
    );
  });

  router.post('/dashboard/link', (request, response) => {
    const name = sessions.spendLink(bearerOf(request) ?? '');
    if (name !== undefined) return signIn(request, response, name, 'link');
    sendRefusal(response, refuse('unauthenticated', 'That link was used or has expired. Use your token.'));
  });

  router.get('/sign-in/dashboard', (request, response) => {
    const { page } = request.query;
    return signInAtProvider(response, typeof page === 'string' && page.length <= PAGE_CHARS_MAX ? page : '');
  });

  router.delete('/dashboard/session', async (request, response) => {
    for (const { cookie, secret } of secretsOf(request)) {
      await gate.signIns.end('dashboard', secret);
      response.clearCookie(cookie.name, cookieOptions(request));
    }
    for (const { cookie } of signInsOf(request).filter((each) => each.proven)) {
      await gate.signIns.noteSignedOut(cookie.value, Date.now() + SESSION_MS);
      response.clearCookie(cookie.name, cookieOptions(request));
    }
    response.status(204).end();
  });

  router.get('/dashboard/feed', async (request, response) => {
    const who = (await approverOf(request)) ?? SIGNED_OUT;
    if (!who.ok) return sendRefusal(response, who);
    if (!feed.attach(response, () => approverOf(request)))
      sendRefusal(response, refuse('overloaded', 'Too many dashboards are open on this node.'));
  });

  return {
    router,
    approverOf,
    signInLink(approver) {
      const secret = sessions.mintLink(approver);
      if (!secret) throw new Fault('config', `The approver ${approver} has no token, so cannot sign in.`);
      return `/#/sign-in/${secret}`;
    },
    close: () => feed.close(),
  };
}
