import { once } from 'node:events';
import { afterEach, beforeEach, describe, expect, jest, test } from '@jest/globals';
import express from 'express';
import { pino } from 'pino';
import { ok, refuse } from '../../src/core/result.js';
import { createDashboard } from '../../src/gateway/dashboard/router.js';
import { createSignIn } from '../../src/gateway/sign-in/sign-in.js';

let approvers: { name: string; token?: string }[];
const signedOut = new Set<string>();
let logs: string;
let closers: (() => void)[];

/** The real router, over a gate that knows only who is who. */
async function startNode() {
  let announce = () => {};
  const findApprover = ({ name }: any) =>
    approvers.some((each) => each.name === name) ? { type: 'approver', name, roles: [] } : undefined;
  const gate = {
    findApprover,
    async authenticate(token: string) {
      if (token === 'agent-token') return ok({ type: 'agent', name: 'dev-1' });
      const found = approvers.find((each) => token && each.token === token);
      return found ? ok(findApprover(found)) : refuse('unauthenticated', 'Unknown token.');
    },
    signIns: {
      noteSignedOut: (cookie) => signedOut.add(cookie),
      isSignedOut: (cookie) => signedOut.has(cookie),
    },
    seesAny: () => true,
    onChange: (listener) => ((announce = () => listener({ id: 'one' })), () => {}),
  };
  const logger = pino({ level: 'trace' }, { write: (line) => void (logs += line) });
  const parts: any = { gate, config: () => ({ approvers }), logger };
  const dashboard = createDashboard(parts, createSignIn(parts));
  const server = express()
    .use(dashboard.router)
    .get('/who', async (request, response) => {
      const who = await dashboard.approverOf(request);
      response.send(who === undefined ? 'nobody' : who.ok ? who.value.name : who.code);
    })
    .listen(0, '127.0.0.1');
  await once(server, 'listening');
  closers.push(() => (dashboard.close(), server.close().closeAllConnections()));
  const call = (method: string, path: string, headers = {}) =>
    fetch(`http://127.0.0.1:${(server.address() as any).port}${path}`, { method, headers });
  return {
    call,
    announce: () => announce(),
    linkSecret: (name: string) => dashboard.signInLink(name).replace('/#/sign-in/', ''),
    who: async (headers = {}) => (await call('GET', '/who', headers)).text(),
    async signIn(secret: string, by = 'session', more = {}) {
      const response = await call('POST', `/dashboard/${by}`, { authorization: `Bearer ${secret}`, ...more });
      const setCookie = response.headers.get('set-cookie') ?? '';
      const { csrf } = (await response.json()) as any;
      const headers = { cookie: setCookie.split(';')[0], 'x-countersign-csrf': csrf };
      return { status: response.status, setCookie, headers };
    },
  };
}

let node: Awaited<ReturnType<typeof startNode>>;
const skipAhead = (ms: number) => jest.spyOn(Date, 'now').mockReturnValue(Date.now() + ms);

beforeEach(async () => {
  approvers = [
    { name: 'dev-1', token: 'token-one' },
    { name: 'dév.2', token: 'token-two' },
    { name: 'dev-3' },
  ];
  [logs, closers] = ['', []];
  node = await startNode();
});

afterEach(() => {
  jest.restoreAllMocks();
  for (const close of closers) close();
});

describe('a sign-in', () => {
  test('is an HttpOnly SameSite cookie without the token, and Secure under https', async () => {
    const { setCookie } = await node.signIn('token-one');
    expect(setCookie).toMatch(/HttpOnly; SameSite=Strict$/);
    expect(setCookie + logs).not.toContain('token-one');
    const secure = await node.signIn('token-one', 'session', { origin: 'https://gate.example.com' });
    expect(secure.setCookie).toMatch(/^__Host-.*; Secure;/);
    expect(await node.who(secure.headers)).toBe('dev-1');
  });

  test.each([
    ['wrong', 401],
    ['', 401],
    ['agent-token', 403],
  ])('is refused for the token "%s"', async (token, status) => {
    expect(await node.signIn(token)).toMatchObject({ status, setCookie: '' });
  });

  test('holds on a node that never saw it, beside other cookies', async () => {
    const { headers } = await node.signIn('token-two');
    const cookie = `a=b; countersign_1=stale; ${headers.cookie}; c=d`;
    expect(await (await startNode()).who({ ...headers, cookie })).toBe('dév.2');
  });

  test('needs both of its own halves', async () => {
    const { cookie, ...proof } = (await node.signIn('token-one')).headers;
    const other = (await node.signIn('token-one')).headers;
    expect(await node.who()).toBe('nobody');
    expect(await node.who({ cookie })).toBe('forbidden');
    expect(await node.who({ ...other, cookie })).toBe('forbidden');
    expect(await node.who(proof)).toBe('unauthenticated');
  });

  test('cannot be given another name or a later end', async () => {
    const { headers } = await node.signIn('token-one');
    const renamed = headers.cookie.replace(/=[^.]+/, `=${Buffer.from('dév.2').toString('base64url')}`);
    for (const cookie of [renamed, headers.cookie.replace('.', '.9')])
      expect(await node.who({ ...headers, cookie })).toBe('unauthenticated');
  });

  test.each<[string, (headers: object) => unknown]>([
    ['the token changes', () => (approvers[0].token = 'rotated')],
    ['the approver is removed', () => approvers.shift()],
    ['a week has passed', () => skipAhead(7 * 86_400_000)],
    ['they sign out', (headers) => node.call('DELETE', '/dashboard/session', headers)],
  ])('ends when %s', async (_when, end) => {
    const { headers } = await node.signIn('token-one');
    expect(await node.who(headers)).toBe('dev-1');
    await end(headers);
    expect(await node.who(headers)).toBe('unauthenticated');
  });
});

describe('a sign-in link', () => {
  test('works once among racing uses, and stays out of the log', async () => {
    const secret = node.linkSecret('dev-1');
    const uses = await Promise.all([1, 2, 3].map(() => node.signIn(secret, 'link')));
    expect(uses.map(({ status }) => status).sort()).toEqual([200, 401, 401]);
    expect(await node.who(uses.find(({ status }) => status === 200)?.headers)).toBe('dev-1');
    expect(logs).not.toContain(secret);
  });

  test.each<[string, () => unknown]>([
    ['after 30 minutes', () => skipAhead(30 * 60_000)],
    ['with the token', () => (approvers[0].token = 'rotated')],
  ])('ends %s', async (_when, end) => {
    const secret = node.linkSecret('dev-1');
    end();
    expect((await node.signIn(secret, 'link')).status).toBe(401);
  });

  test('is not made for an approver without a token', () => {
    expect(() => node.linkSecret('dev-3')).toThrow('dev-3 has no token');
  });
});

describe('the live feed', () => {
  test('is for signed-in approvers only', async () => {
    expect((await node.call('GET', '/dashboard/feed', { authorization: 'Bearer agent-token' })).status).toBe(
      401,
    );
  });

  test('makes one event of a burst, and ends with the sign-in', async () => {
    const feed = await node.call('GET', '/dashboard/feed', (await node.signIn('token-one')).headers);
    for (let change = 0; change < 1000; change++) node.announce();
    let heard = '';
    for await (const text of feed.body!.pipeThrough(new TextDecoderStream())) {
      heard += text;
      if (!heard.includes('change')) continue;
      approvers[0].token = 'rotated';
      node.announce();
    }
    expect(heard.match(/(?<=event: )\w+/g)).toEqual(['ready', 'change']);
  });
});
