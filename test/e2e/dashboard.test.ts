import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, describe, expect, test } from '@jest/globals';
import type { Browser, Page } from 'playwright-core';
import { chromiumPath, launchChromium, newPage, signedInPage } from '../support/browser.mjs';
import { DEPLOYMENT, hold, sceneConfig } from '../support/dashboard-scene.mjs';
import { eventually, type Gateway, startGateway, until } from '../support/gateway.js';
import { type Mock, startMock } from '../support/mock-upstream.js';
import { startSlack } from '../support/slack.js';

if (!chromiumPath)
  console.warn('Skipping the dashboard: no chromium on PATH or in COUNTERSIGN_TEST_CHROMIUM.');

const inChromium = chromiumPath ? describe : describe.skip;

let pay: Mock;
let slack: Awaited<ReturnType<typeof startSlack>>;
let gateway: Gateway;
let scene: ReturnType<typeof sceneConfig>;
let browser: Browser;

beforeAll(async () => {
  [pay, slack] = await Promise.all([startMock({ transport: 'http' }), startSlack()]);
  // The approvers are added later, since only a gateway without any prints a sign-in link.
  gateway = await startGateway((folder) => {
    scene = sceneConfig(folder, pay.server('pay'));
    return { ...scene, approvers: undefined, slack: slack.config };
  });
  browser = await launchChromium();
}, 180_000);

afterAll(async () => {
  await browser?.close();
  await gateway?.stop();
  await Promise.all([pay?.stop(), slack?.stop()]);
});

inChromium('a gateway with no approvers', () => {
  test('the link printed at first start survives a preview, and signs in once', async () => {
    const [link] = await until(() => /http\S+#\/sign-in\/[\w-]+/.exec(gateway.logs()));
    const [preview, page] = [await newPage(browser), await newPage(browser)];
    await preview.goto(link);
    await preview.getByText('signs in one browser').waitFor();

    await page.goto(link);
    await page.getByRole('button', { name: 'Sign in' }).click();
    await page.locator('header', { hasText: 'admin' }).waitFor();
    expect(page.url()).not.toContain('sign-in');
    await preview.getByRole('button').click();
    await preview.getByText('That link was used').waitFor();
    await Promise.all([preview.close(), page.close()]);
  });
});

inChromium('the dashboard in Chromium', () => {
  let page: Page;
  const mishaps: string[] = [];

  beforeAll(async () => {
    await gateway.reload({ ...gateway.config, approvers: scene.approvers });
    page = await signedInPage(browser, gateway.url, gateway.approverToken());
    page.on('pageerror', (error) => mishaps.push(error.message));
    page.on('request', (request) => request.url().includes(gateway.url) || mishaps.push(request.url()));
  });

  afterEach(async () => {
    const { body } = await gateway.approver().get('/v1/actions?status=pending');
    for (const { id } of body.items) await gateway.approver().post(`/v1/actions/${id}/withdraw`);
    expect(mishaps.splice(0)).toEqual([]);
  });

  const refund = (charge: string, more = {}) =>
    hold(gateway, 'ci-bot', 'pay', 'refund', { charge, amount: 10, ...more });
  const button = (name: string) => page.getByRole('button', { name, exact: true });
  const row = (text: string) => page.locator('.row', { hasText: text });
  const see = (text: string | RegExp, within = 'main') =>
    page.locator(within, { hasText: text }).first().waitFor();
  const armed = () => button('Approve').click({ trial: true });

  /** By way of another page, so that this one starts afresh. */
  async function visit(route: string) {
    await page.goto(`${gateway.url}/#/nowhere`);
    await see('There is no such page');
    await page.goto(`${gateway.url}/#/${route}`);
  }

  async function confirm(opener: string, text?: string) {
    await button(opener).click();
    if (text) await page.locator('dialog input').fill(text);
    await page.locator('dialog button').last().click();
    await page.locator('dialog').waitFor({ state: 'detached' });
  }

  test('a request arrives live, shows what matters, and a double click runs it once', async () => {
    await see('Nothing is waiting');
    const { hash } = await refund('live');
    for (const text of [
      'Refund 10 on live',
      'ci-bot',
      'Moves money',
      'Reversible',
      /\d+ min left/,
      /balance\s*10000/,
    ])
      await see(text, 'article');
    expect(pay.effects('refund', { charge: 'live' })).toHaveLength(0);
    const vote = page.waitForRequest(/approve$/);
    await button('Approve').dblclick();
    expect((await vote).postDataJSON()).toEqual({ hash });
    await see('Succeeded', 'article');
    expect(pay.effects('refund', { charge: 'live' })).toHaveLength(1);
  });

  test('by keyboard, one is approved and another rejected with a reason for the agent', async () => {
    const [small, large] = [await refund('small'), await refund('large', { amount: 900 })];
    await visit('');
    await armed();
    await page.keyboard.press('j');
    await see('large', 'article');
    await page.keyboard.press('r');
    await page.locator('dialog input').pressSequentially('ask jack first\n');
    await see('Rejected', 'article');
    await page.locator('dialog').waitFor({ state: 'detached' });
    await page.keyboard.press('k');
    await armed();
    for (const key of ['a', 'Enter']) await page.keyboard.press(key);
    await gateway.waitForStatus(small.id, 'succeeded');
    expect((await gateway.agent().get(`/v1/actions/${large.id}`)).text).toContain('ask jack first');
    expect(['small', 'large'].map((charge) => pay.effects('refund', { charge }).length)).toEqual([1, 0]);
  });

  test('a live update moves nothing under the pointer or the keyboard', async () => {
    const [first, second] = [await refund('first'), await refund('second')];
    await visit('');
    await armed();
    await page.keyboard.press('a');
    const approve = (await button('Approve').boundingBox())!;
    const before = await row('second').boundingBox();

    await gateway.approver('dev-2').reject(first.id);
    await refund('third');
    await row('third').waitFor();
    await see('Rejected', '.row');

    expect(await row('second').boundingBox()).toEqual(before);
    await see(/on first.*Rejected/, 'article');
    await page.keyboard.press('Enter');
    await page.mouse.click(approve.x + 20, approve.y + 10);
    await button('Clear 1 done').click();
    await see('on second', 'article');
    expect((await gateway.waitForStatus(second.id, 'pending')).approvals).toEqual([]);
  });

  test('a reason being typed outlives its request, and the late vote is told what happened', async () => {
    const { id } = await refund('raced');
    await visit('');
    await button('Reject').click();
    await gateway.agent().post(`/v1/actions/${id}/withdraw`);
    await see('Withdrawn', 'article');
    await page.keyboard.type('just a moment\n');
    await see(/withdrawn/, 'dialog [role=alert]');
    await button('Cancel').click();
  });

  test("an agent's text stays text, with nothing hidden, rounded, leaked or silently cut", async () => {
    const markup = '<img src=x onerror="window.broken=1"><script>window.broken=1</script>';
    const args = {
      charge: `${markup}\u202Egpj`,
      amount: 1,
      'a\u200Bb': '42',
      card_number: '4242-planted',
      long: `${'x'.repeat(5000)}END`,
    };
    await hold(gateway, 'ci-bot', 'pay', 'refund', args);
    await visit('');
    await see(`${markup}⟨U+202E⟩gpj`, 'h2');
    await see('a⟨U+200B⟩b', 'dt');
    await see(/card_number.*redacted/i, 'article');
    expect(await page.content()).not.toMatch(/4242-planted|\u202E|\u200B|xEND/);
    await button('3,003 characters not shown. Show more').click();
    await see('xEND');
    expect(await page.locator('main :is(img, script)').count()).toBe(0);

    const { body } = await gateway
      .agent()
      .submit('pay', 'reply', { result: { content: [], structuredContent: { id: 'raw:9007199254740993' } } });
    await visit(`requests/${body.id}`);
    await see('"id": 9007199254740993');
  });

  test('a file write shows as a diff, and is what lands on disk', async () => {
    const content = DEPLOYMENT.replace('replicas: 2', 'replicas: 6');
    const path = join(gateway.folder, 'site/deploy/web.yaml');
    await hold(gateway, 'ci-bot', 'files', 'write_file', { path, content });
    await visit('');
    await armed();
    expect(await page.locator('del, ins').allTextContents()).toEqual(['replicas: 2', 'replicas: 6']);
    await button('Approve').click();
    await see('Succeeded', 'article');
    expect(readFileSync(path, 'utf8')).toBe(content);
  });

  test('a vote without the role is refused in words, and the request can be withdrawn', async () => {
    const { id } = await hold(gateway, 'ci-bot', 'pay', 'charge', { charge: 'role', amount: 5 });
    await visit(`requests/${id}`);
    await button('Approve').click();
    await see('finance', '[role=alert]');
    await confirm('Withdraw');
    await gateway.waitForStatus(id, 'withdrawn');
    expect(pay.effects('charge')).toHaveLength(0);
  });

  test('a failed Slack post shows on the card', async () => {
    await visit('');
    slack.trouble.set('chat.postMessage', 'channel_not_found');
    await refund('slack');
    await see(/The Slack post failed.*channel_not_found/);
    slack.trouble.clear();
  });

  test('a vote by token is marked as no proof of a person', async () => {
    const client = await gateway.mcp('pay');
    const waiting: any = await client.callTool({ name: 'order', arguments: { item: 'pen' } });
    const { id } = waiting._meta['countersign/request'];
    await visit(`requests/${id}`);
    await see('takes no votes from the dashboard');
    const token = /token\W+([\w-]{16,})/.exec(waiting.content[0].text)?.[1];
    await client.callTool({ name: 'countersign_confirm', arguments: { id, token } });
    await see('Not proof of a person');
  });

  test('an unknown outcome is settled, found in history, and repeated on purpose', async () => {
    pay.failNext('reset');
    const { body } = await gateway.agent().submit('pay', 'append', { text: 'lost reply' });
    await visit('unknown');
    await see('Evidence so far');
    await confirm('It happened', 'Seen in the log');
    await see('Settled by dev-1: Seen in the log');

    await visit('history');
    await page.getByLabel('Search requests').fill('lost reply');
    await eventually(async () => (await page.locator('.history a').count()) === 1);
    await page.locator('.history a').click();
    await see('Supersedes no.');
    expect(await page.getByRole('link', { name: 'Temporal' }).getAttribute('href')).toContain(body.hash);
    expect(pay.effects('append', { text: 'lost reply' })).toHaveLength(1);

    await confirm('Repeat', 'Wanted twice');
    await button('Approve').click();
    await see('Succeeded', '.actions');
    expect(pay.effects('append', { text: 'lost reply' })).toHaveLength(2);
  });

  test("a request's page gives its receipt and undoes it", async () => {
    const { id } = await refund('undone');
    await gateway.approver().approve(id);
    await visit(`requests/${id}`);
    await page.reload();
    const download = page.waitForEvent('download');
    await button('Download').click();
    const { body } = await gateway.approver().get(`/v1/actions/${id}/receipts`);
    expect(JSON.parse(readFileSync(await (await download).path(), 'utf8'))).toEqual(body.items[0]);
    await confirm('Undo');
    await see(/This undoes.*Succeeded/, 'article');
    expect(pay.effects('cancel_refund')).toHaveLength(1);
  });

  test('a pause stops writes until it is lifted', async () => {
    await confirm('Pause');
    await gateway.agent().submit('pay', 'append', { text: 'paused' }, { wait: 1 });
    expect(pay.effects('append', { text: 'paused' })).toHaveLength(0);
    await see(/Paused by \S+ just now|Paused by \S+ \d+ s ago/, '.banners');
    await confirm('Writes paused');
    await gateway.agent().submit('pay', 'append', { text: 'resumed' });
    expect(pay.effects('append', { text: 'resumed' })).toHaveLength(1);
  });

  test('a server that refuses its token shows on the page, until it takes it again', async () => {
    pay.failNext({ kind: 'status', status: 401, commit: false }, 'list_keys');
    await gateway.agent().submit('pay', 'list_keys');
    await see(/Credentials refused by pay/, '.banners');
    await gateway.agent().submit('pay', 'list_keys');
    await page.getByText('Credentials refused').waitFor({ state: 'detached' });
  });

  test('observing shows on the page and in its title', async () => {
    await gateway.reload({ ...gateway.config, mode: 'observe' });
    await page.reload();
    await see(/Observe mode: nothing is blocked/, '.banners');
    await eventually(async () => expect(await page.title()).toContain('Observing'));
    await gateway.agent('support-bot').submit('pay', 'refund', { charge: 'observed', amount: 7000 });
    await page.getByText('See what enforcing would stop').click();
    await page.getByText('would have stopped 1 of the last 1 observed call').waitFor();
    await page
      .getByRole('row', { name: /Would wait for approval/ })
      .getByRole('link')
      .click();
    await page.getByText('observed', { exact: true }).first().waitFor();
    await page.goto(new URL('#/', page.url()).href);
    await gateway.reload({ ...gateway.config, mode: 'enforce' });
    await page.reload();
  });

  test('budgets and charts show real figures, and a revoked grant is dead', async () => {
    const agent = gateway.agent('support-bot');
    const { id } = await hold(gateway, 'support-bot', 'pay', 'refund', { charge: 'budget', amount: 1500 });
    await gateway.approver().approve(id);
    await gateway.waitForStatus(id, 'succeeded');
    // The first collects the result, and the second is a duplicate.
    for (let call = 0; call < 2; call++)
      await agent.submit('pay', 'refund', { charge: 'budget', amount: 1500 });
    const { body } = await agent.post('/v1/grants', {
      name: 'triage',
      allow: [{ server: 'pay', tool: '*' }],
      expires: '1h',
    });
    await visit('overview');
    await see(/^Duplicates prevented1/, '.figure');
    expect(await page.locator('.chart svg').count()).toBe(3);
    await visit('authority');
    await see(/support-bot.*198,500 left/, '.budget');
    await confirm('Revoke');
    await see('Revoked');
    expect((await gateway.as(body.token).submit('pay', 'append', { text: 'revoked' })).status).toBe(401);
  });

  test('a page on another port gets the cookie, and can do nothing with it', async () => {
    const { id } = await refund('forged');
    const approve = `/v1/actions/${id}/approve`;
    let cookie = '';
    const other = createServer((request, response) => {
      cookie ||= request.headers.cookie ?? '';
      response.setHeader('content-type', 'text/html');
      response.end(`<form method="post" action="${gateway.url}${approve}"><button>Go</button></form>`);
    }).listen(0, '127.0.0.1');
    await once(other, 'listening');
    try {
      await page.goto(`http://127.0.0.1:${(other.address() as any).port}`);
      const answer = page.waitForResponse(/approve$/);
      await button('Go').click();
      expect((await answer).status()).toBe(403);
    } finally {
      other.close().closeAllConnections();
      mishaps.length = 0;
    }
    expect(cookie).toContain('countersign_');
    expect((await gateway.as().post(approve, {}, { cookie })).status).toBe(403);
    expect((await gateway.waitForStatus(id, 'pending')).approvals).toEqual([]);
  });

  test('the browser runs no injected script, and scripts cannot read the cookie', async () => {
    const headers = (await page.goto(gateway.url))!.headers();
    expect(headers['content-security-policy']).toMatch(/default-src 'none'.*frame-ancestors 'none'/);
    await expect(page.addScriptTag({ content: 'window.broken = 1' })).rejects.toThrow();
    expect(await page.evaluate('[window.broken, document.cookie]')).toEqual([undefined, '']);
  });

  test('on a phone nothing spills sideways, and a request can be approved', async () => {
    const { id } = await refund(`phone-${'w'.repeat(300)}`);
    await page.setViewportSize({ width: 360, height: 700 });
    for (const route of ['history', 'overview', 'authority', `requests/${id}`, '']) {
      await visit(route);
      await page.locator('main :is(.card, .row)').first().waitFor();
      const widths = await page.evaluate(
        "['html', 'main'].map((tag) => document.querySelector(tag).scrollWidth)",
      );
      expect({ route, widths }).toEqual({ route, widths: [360, 360] });
    }
    await row('phone').click();
    await button('Approve').click();
    await gateway.waitForStatus(id, 'succeeded');
    await page.setViewportSize({ width: 1280, height: 800 });
  });

  test('it says when the gateway is down, outlives a restart, and signs out', async () => {
    await visit('requests/nothing');
    await see('could not be loaded');
    await gateway.kill('SIGTERM');
    await see('Offline', 'header');
    await page.getByRole('link', { name: 'Inbox' }).click();
    await see('The gateway did not answer');
    await gateway.start();
    await refund('restart');
    await see('on restart', 'article');
    await page.getByRole('button', { name: 'Sign out' }).click();
    await page.getByLabel('Approver token').fill(gateway.agentToken());
    await button('Sign in').click();
    await see("an agent's token");
    expect(await page.context().cookies()).toEqual([]);
  });
});
