// The real provider, a real browser and the real MCP clients, against two nodes.
import { rmSync } from 'node:fs';
import * as stateless from '@modelcontextprotocol/client';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { chromiumPath, launchChromium, newPage } from '../support/browser.mjs';
import { member } from '../support/gated-mock.js';
import {
  postgresBin,
  runCli,
  startGateway,
  startPostgres,
  startTemporal,
  tempFolder,
} from '../support/gateway.js';
import { call, jsonOf, requestOf, STATELESS } from '../support/mcp-clients.js';
import { startMock } from '../support/mock-upstream.js';
import { startProvider } from '../support/oidc.mjs';
import { dashboardAs, startLogin } from '../support/sign-in.js';
import { writeSigningKey } from '../support/signing-key.mjs';

const canRun = chromiumPath && postgresBin;
if (!canRun) console.warn('Skipping single sign-on: it needs chromium and PostgreSQL.');

(canRun ? describe : describe.skip)('single sign-on', () => {
  const folder = tempFolder();
  let idp, postgres, temporal, mock, browser, gateway, other;

  beforeAll(async () => {
    const users = { alice: { groups: [] }, carol: { groups: ['finance'] }, dave: { groups: ['auditor'] } };
    [idp, postgres, temporal, mock, browser] = await Promise.all([
      // Its ID tokens hold no groups, as with a provider that keeps them for the userinfo endpoint.
      startProvider({ users, scopes: ['tools'], conformIdTokenClaims: true }),
      startPostgres(),
      startTemporal(),
      startMock({ transport: 'http' }),
      launchChromium(),
    ]);
    const config = {
      ledger: await postgres.createDatabase(),
      signing_key: writeSigningKey(folder),
      temporal: { address: temporal.address },
      servers: [mock.server('pay')],
      oidc: { ...idp.oidc, agents: { scopes: ['tools'] }, approvers: { roles: 'claims.groups' } },
      approvers: [member('root', { roles: ['auditor'] })],
      rights: [
        { roles: ['finance'], can: ['see', 'vote'], match: { server: 'pay' } },
        { roles: ['auditor'], can: ['see'] },
      ],
    };
    [gateway, other] = await Promise.all([startGateway(config), startGateway(config)]);
    idp.allowGateway(gateway.url);
  }, 180_000);

  afterAll(async () => {
    await Promise.all([browser?.close(), gateway?.stop(), other?.stop()]);
    await Promise.all([idp, postgres, temporal, mock].map((part) => part?.stop()));
    rmSync(folder, { recursive: true, force: true });
  });

  async function giveName(page, user: string) {
    await page.getByLabel('Name').fill(user);
    await page.getByRole('button', { name: 'Continue' }).click();
  }

  async function pending(charge: string) {
    const agent = gateway.as(await idp.token('alice', { audience: gateway.url }));
    const { body } = await agent.submit('pay', 'refund', { charge, amount: 10 }, { wait: 0 });
    return gateway.waitForStatus(body.id, 'pending');
  }

  /** What an MCP host gives its SDK: a place to keep things, and a browser. It knows nothing of the provider. */
  function hostOf(user: string) {
    const kept: any = {};
    const redirectUrl = `${idp.issuer}/host-callback`;
    return {
      kept,
      redirectUrl,
      clientMetadata: {
        redirect_uris: [redirectUrl],
        token_endpoint_auth_method: 'none',
        grant_types: ['authorization_code', 'refresh_token'],
      },
      clientInformation: () => kept.client,
      saveClientInformation: (client) => void (kept.client = client),
      tokens: () => kept.tokens,
      saveTokens: (tokens) => void (kept.tokens = tokens),
      codeVerifier: () => kept.verifier,
      saveCodeVerifier: (verifier) => void (kept.verifier = verifier),
      discoveryState: () => kept.discovery,
      saveDiscoveryState: (state) => void (kept.discovery = state),
      async redirectToAuthorization(url) {
        const page = await newPage(browser);
        await page.goto(String(url));
        await giveName(page, user);
        await page.waitForURL(`${redirectUrl}*`);
        kept.answer = new URL(page.url()).searchParams;
        await page.close();
      },
    };
  }

  test.each<[string, any, any, object, (answer: URLSearchParams) => unknown]>([
    ['with sessions', Client, StreamableHTTPClientTransport, {}, (answer) => answer.get('code')],
    [
      'of 2026-07-28',
      stateless.Client,
      stateless.StreamableHTTPClientTransport,
      STATELESS,
      (answer) => answer,
    ],
  ])(
    'a client %s that has only our URL signs its user in, and refreshes',
    async (_name, SdkClient, Transport, options, codeIn) => {
      const authProvider = hostOf('alice');
      const newClient = () => new SdkClient({ name: 'host', version: '1.0.0' }, options);
      const newTransport = () => new Transport(new URL(`${gateway.url}/mcp/pay`), { authProvider });
      const first = newTransport();
      await expect(newClient().connect(first)).rejects.toThrow();
      await first.finishAuth(codeIn(authProvider.kept.answer));
      const client = newClient();
      await client.connect(newTransport());

      const { client: registered, tokens } = authProvider.kept;
      const { iss, aud, sub, client_id } = await idp.verify(tokens.access_token, `${gateway.url}/mcp/pay`);
      authProvider.kept.tokens = {
        ...tokens,
        access_token: await idp.sign({ iss, aud, sub, client_id, exp: 1 }),
      };
      const result = await call(client, 'echo');
      await client.close();
      expect(idp.issued.at(-1).grant).toBe('refresh_token');
      expect(jsonOf(result).headers.authorization).toBeUndefined();
      expect(await gateway.waitForStatus(requestOf(result).id, 'succeeded')).toMatchObject({
        user: 'alice',
        agent: registered.client_id,
      });
    },
  );

  test('a person follows a link to a request, signs in, approves it and signs out', async () => {
    const request = await pending('ch_page');
    const page = await newPage(browser);
    await page.goto(request.url);
    await page.getByRole('link', { name: 'Use single sign-on' }).click();
    await giveName(page, 'carol');
    await page.getByText('desk-agent for alice').waitFor();
    expect(page.url()).toBe(request.url);
    expect(await page.getByRole('button', { name: /Pause|Withdraw/ }).count()).toBe(0);
    await page.getByRole('button', { name: 'Approve', disabled: false }).click();
    expect((await gateway.waitForStatus(request.id, 'succeeded')).approvals).toMatchObject([{ by: 'carol' }]);
    expect(mock.effects('refund', { charge: 'ch_page' })).toHaveLength(1);

    await page.goto('about:blank');
    await page.goto(`${gateway.url}/#/signed-in/made-up/`);
    await page.getByRole('button', { name: 'Sign out' }).click();
    await page.getByRole('link', { name: 'Use single sign-on' }).waitFor();
    await page.close();
  });

  test('`countersign login` gives a token that commands use', async () => {
    const env = { COUNTERSIGN_URL: gateway.url, XDG_STATE_HOME: folder };
    const [login, request, page] = await Promise.all([startLogin(env), pending('ch_cli'), newPage(browser)]);
    await page.goto(login.link);
    await giveName(page, 'carol');
    await page.getByRole('link', { name: 'Sign in the terminal' }).click();
    expect(await login.exited).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('as carol, with the roles finance'),
    });
    await page.close();
    expect((await runCli(['list'], { env })).stdout).toContain('desk-agent for alice');
    await runCli(['approve', request.id], { env });
    await other.waitForStatus(request.id, 'succeeded');
    // The token is for the address that gave it.
    expect((await runCli(['list', '--url', other.url], { env })).stderr).toContain('countersign login');
  });

  test('a sign-out holds on the other node, for a static token too', async () => {
    const opened = await gateway.approver().post('/dashboard/session');
    const byToken = {
      cookie: opened.headers.get('set-cookie').split(';')[0],
      'x-countersign-csrf': opened.body.csrf,
    };
    for (const headers of [byToken, (await dashboardAs(idp, gateway, 'dave')).headers]) {
      expect((await other.as().get('/v1/me', headers)).body.can).toEqual(['see']);
      await gateway.as().delete('/dashboard/session', headers);
      expect((await other.as().get('/v1/me', headers)).status).toBe(401);
    }
  });

  test('a sign-in ends on every node when its time is up', async () => {
    const { headers } = await dashboardAs(idp, gateway, 'dave');
    await gateway.sql(`update sign_ins set expires_at = ${Date.now()}`);
    for (const node of [gateway, other]) expect((await node.as().get('/v1/me', headers)).status).toBe(401);
  });
});
