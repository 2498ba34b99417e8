// The gateway's half of `countersign login`.
import express from 'express';
import { z } from 'zod';
import { baseUrl } from '../../config/listen.js';
import type { Config } from '../../config/schema.js';
import { isoTime } from '../../core/duration.js';
import { ok, refuse } from '../../core/result.js';
import type { Gate } from '../../service/gate.js';
import { bearerOf } from '../auth.js';
import { label } from '../rest/fields.js';
import { mapResult, route } from '../rest/route.js';
import { component } from '../rest/views.js';
import { sendPage } from './page.js';
import type { SignIn } from './sign-in.js';

const START = '/sign-in/terminal';

const startSchema = z.object({
  port: z.coerce.number().int().min(1).max(65_535),
  challenge: z.string().regex(/^[0-9a-f]{64}$/),
});

/** Where a browser goes to sign an approver in, if anyone can. */
export const signInUrls = (config: Config) => ({
  dashboard: config.oidc?.approvers ? `${baseUrl(config)}/sign-in/dashboard` : null,
  terminal: config.oidc?.approvers ? baseUrl(config) + START : null,
});

export function terminalSignIn(gate: Pick<Gate, 'signIns'>, signIn: SignIn): express.Router {
  const start = signIn.purpose<z.output<typeof startSchema>>(
    'terminal',
    async (person, { port, challenge }, _request, response) => {
      const code = await gate.signIns.codeForTerminal(person.claims, challenge);
      if (!code.ok) return signIn.turnAway(response, code);
      // A provider signs people in unasked, and an agent can open a browser too. So the last step is a click.
      sendPage(response, 200, {
        title: 'Sign in a terminal?',
        paragraphs: [
          `A terminal asks to approve calls as ${person.user}. Go on only if you have just run "countersign login" yourself. If an agent or another person gave you this link, close the page.`,
          `If you ran it on another machine, paste this code there: ${code.value}`,
        ],
        link: {
          text: 'Sign in the terminal on this machine',
          url: `http://127.0.0.1:${port}/?code=${code.value}`,
        },
      });
    },
  );

  return express.Router().get(START, async (request, response) => {
    const asked = startSchema.safeParse(request.query);
    if (asked.success) await start(response, asked.data);
    else
      signIn.turnAway(
        response,
        refuse('invalid_request', 'This link is not whole. Run "countersign login" again.'),
      );
  });
}

export const signInRoutes = [
  route({
    name: 'signInUrls',
    method: 'get',
    path: '/v1/sign-in',
    who: 'anyone',
    summary: 'Where a browser goes for single sign-on; null without `oidc.approvers`',
    answer: component(
      'SignInUrls',
      z.object({ dashboard: z.string().nullable(), terminal: z.string().nullable() }),
    ),
    handle: ({ config }) => ok(signInUrls(config())),
  }),
  route({
    name: 'signIn',
    method: 'post',
    path: '/v1/sign-in',
    who: 'anyone',
    summary: "Spend the code from a terminal's sign-in for an approver's token",
    headers: {
      Authorization: '`Bearer CODE.VERIFIER`. The challenge was the SHA-256 of the verifier, in hex.',
    },
    answer: component(
      'SignedIn',
      z.object({ token: z.string(), name: label, roles: z.array(z.string()), expires_at: z.string() }),
    ),
    async handle({ gate, headers }) {
      const [code = '', verifier = ''] = bearerOf({ headers })?.split('.') ?? [];
      return mapResult(
        await gate.signIns.openTerminal(code, verifier),
        ({ token, who: { name, roles, endsAt } }) => ({
          token,
          name,
          roles,
          expires_at: isoTime(endsAt),
        }),
      );
    },
  }),
  route({
    name: 'signOut',
    method: 'delete',
    path: '/v1/sign-in',
    who: 'anyone',
    summary: 'End the terminal sign-in whose token is sent, on every node',
    answer: z.object({}),
    async handle({ gate, headers }) {
      await gate.signIns.end('terminal', bearerOf({ headers }) ?? '');
      return ok({});
    },
  }),
];
