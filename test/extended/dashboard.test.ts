import { once } from 'node:events';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, describe, expect, test } from '@jest/globals';
import type { Browser, Page } from 'playwright-core';
import { openLedger } from '../../src/ledger/ledger.js';
import { chromiumPath, launchChromium, newPage, signedInPage } from '../support/browser.mjs';
import { DEPLOYMENT, hold, sceneConfig } from '../support/dashboard-scene.mjs';
import { eventually, type Gateway, startGateway, until } from '../support/gateway.js';
import { stepsOn } from '../support/ledger-rig.js';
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
    for (const dismiss of (await button('Dismiss').all()).reverse()) await dismiss.click();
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

  /** For a person to look at, when COUNTERSIGN_TEST_SCREENSHOTS names a folder. */
  async function shoot(name: string) {
    const folder = process.env.COUNTERSIGN_TEST_SCREENSHOTS;
    if (!folder) return;
    mkdirSync(folder, { recursive: true });
    await page.screenshot({ path: join(folder, `${name}.png`) });
  }
  const scrollOf = (selector: string) => page.locator(selector).evaluate((box) => box.scrollTop);
  const pause = (verb: 'pause' | 'resume') => gateway.approver().post(`/v1/${verb}`);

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

  test('a slow double click casts one vote, and nothing takes the place of Approve', async () => {
    for (const width of [360, 1280]) {
      await page.setViewportSize({ width, height: 800 });
      await refund(`twice-${width}`);
      await visit('');
      await row('twice').click();
      await armed();
      const { x, y, width: wide } = (await button('Approve').boundingBox())!;
      const votes: string[] = [];
      const note = (request) => request.url().endsWith('/approve') && votes.push(request.url());
      page.on('request', note);
      const answered = page.waitForResponse(/approve$/);
      await page.mouse.click(x + 5, y + 10);
      await answered;
      await page.mouse.click(x + 5, y + 10);
      await button('Repeat').waitFor();
      await shoot(`approved-${width}`);
      for (const offset of [2, wide / 2, wide - 2]) await page.mouse.click(x + offset, y + 10);
      page.off('request', note);
      expect([votes.length, await page.locator('dialog, [role=alert]').count()]).toEqual([1, 0]);
    }
  });

  test('a vote that fails after the approver has moved on, or comes too soon, is shown', async () => {
    const [left, next] = [await refund('left'), await refund('next')];
    await visit('');
    await armed();
    const sent = new Promise<any>((resolve) => void page.route(/approve$/, resolve, { times: 1 }));
    for (const key of ['a', 'Enter']) await page.keyboard.press(key);
    // The page's timers stand still, so the next card is never armed, however slow the machine is.
    await page.evaluate(
      'window.timer = setTimeout; window.setTimeout = (run, ms) => timer(run, ms === 500 ? 1e6 : ms)',
    );
    for (const key of ['j', 'a', 'Enter']) await page.keyboard.press(key);
    await see(/Not approved: Refund 10 on next/, '.failures');
    await page.evaluate('window.setTimeout = timer; 0');
    await (await sent).abort();
    await see(/Your approval failed: Refund 10 on left.*did not answer/, '.failures');
    await shoot('failed-votes');
    for (const { id } of [left, next])
      expect((await gateway.waitForStatus(id, 'pending')).approvals).toEqual([]);

    await page.keyboard.press('k');
    await button('Approve').click();
    await page.getByText('Your approval failed').waitFor({ state: 'detached' });
    await see('Not approved', '.failures');
  });

  test("an edit shows the file's own lines, and no risk is claimed where no rule spoke", async () => {
    const path = join(gateway.folder, 'site/long.txt');
    writeFileSync(path, Array.from({ length: 60 }, (_, index) => `line ${index + 1};\r\n`).join(''));
    const edit = (oldText: string) =>
      hold(gateway, 'ci-bot', 'files', 'edit_file', { path, edits: [{ oldText, newText: 'changed' }] });
    const numbers = async () => (await page.locator('.diff i').allTextContents()).filter(Boolean).join();
    const exact = await edit('line 40;');
    await visit('');
    await see('line 37;', '.diff');
    expect(await numbers()).toBe('37,38,39,40,40,41,42,43');
    await see('Not rated', '.facts');
    expect(await page.locator('main').textContent()).not.toMatch(/safe/i);
    await shoot('edit');

    await gateway.approver().post(`/v1/actions/${exact.id}/withdraw`);
    await visit(`requests/${(await edit('   line 50;')).id}`);
    await see('Their place in the file is not known');
    expect(await numbers()).toBe('');
  });

  test("a removed approver's vote is not counted, on the card or in the list", async () => {
    const { id } = await refund('quorum', { amount: 60_000 });
    await gateway.approver('dev-2').approve(id);
    await gateway.reload({ ...gateway.config, approvers: scene.approvers.slice(0, 1) });
    await visit('');
    await see('0 of 2', '.row');
    await button('Approve').click();
    await see('1 of 2', '.row');
    await see('1 of 2 approvals', '.actions');
    await see('dev-2 is not an approver', 'article');
    await shoot('quorum');
    expect(pay.effects('refund', { charge: 'quorum' })).toHaveLength(0);
    await gateway.reload({ ...gateway.config, approvers: scene.approvers });
  });

  test('a write approved during a pause is listed as held until it runs', async () => {
    const { id } = await refund('held');
    await pause('pause');
    await gateway.approver().approve(id);
    await visit('');
    await see(/on held.*Held/, '.row');
    expect(await page.getByRole('button', { name: /^Clear/ }).count()).toBe(0);
    await shoot('held');
    await pause('resume');
    await see(/on held.*Succeeded/, '.row');
  });

  test('a long card scrolls by keyboard, and Back returns to the same card', async () => {
    await refund('short');
    await refund(
      'tall',
      Object.fromEntries(Array.from({ length: 35 }, (_, index) => [`field${index}`, index])),
    );
    await visit('');
    await armed();
    await page.keyboard.press('j');
    await see('More below');
    await page.keyboard.press('ArrowDown');
    expect(await scrollOf('.request-body')).toBeGreaterThan(0);
    await page.keyboard.press('End');
    await page.getByText('More below').waitFor({ state: 'detached' });
    await page.getByRole('link', { name: 'Timeline' }).click();
    await see('Identity');
    await page.keyboard.press('PageDown');
    expect(await scrollOf('main')).toBeGreaterThan(0);
    await page.goBack();
    await see('on tall', '.queue-card');
  });

  test('each request links to its own Temporal run, though they share a workflow id', async () => {
    const temporal = await gateway.temporal();
    const runs: Record<string, string> = {};
    for (let round = 0; round < 2; round++) {
      const { id, hash } = await refund('two-runs');
      const workflow = temporal.workflow.getHandle(hash);
      runs[id] = `/workflows/${hash}/${(await workflow.describe()).runId}/history`;
      await gateway.agent().post(`/v1/actions/${id}/withdraw`);
      await workflow.result();
    }
    expect(new Set(Object.values(runs)).size).toBe(2);
    for (const [id, run] of Object.entries(runs)) {
      await visit(`requests/${id}`);
      expect(await page.getByRole('link', { name: 'Temporal' }).getAttribute('href')).toContain(run);
    }
  });

  test('Unknown is the same requests on every page, and times and mistakes are put in plain words', async () => {
    pay.failNext('reset');
    const lost = (await gateway.agent().submit('pay', 'append', { text: 'no reply' })).body;
    pay.failNext('is_error');
    const failed = (await gateway.agent().submit('pay', 'append', { text: 'an error' })).body;
    expect([lost, failed].map(({ status, executed }) => `${status} ${executed}`)).toEqual([
      'ambiguous unknown',
      'failed unknown',
    ]);
    await visit('history?status=nonsense&colour=red');
    await page.getByLabel('Status').selectOption('Unknown');
    await eventually(async () =>
      expect(await page.locator('.history .badge').allTextContents()).toEqual(['Unknown', 'Unknown']),
    );
    await page.getByLabel('Search requests').fill('x'.repeat(201));
    await see('The search is 1 character too long');
    await visit('unknown');
    await see('Unknown2', 'nav a');
    await row('no reply').waitFor();
    expect(await page.locator('.row .badge').allTextContents()).toEqual(['Unknown', 'Unknown']);
    await button('It happened').click();
    await page.locator('dialog input').fill('x'.repeat(4010));
    await button('Record').click();
    await see('That is 10 characters too long', 'dialog');
    await button('Cancel').click();
    for (const { id } of [lost, failed])
      await gateway.approver().post(`/v1/actions/${id}/resolve`, { executed: 'yes', note: 'Seen' });

    const over = (await gateway.agent().submit('pay', 'refund', { charge: 'over', amount: 199_999 })).body;
    expect(over.reason).toMatch(/\dT\d/);
    for (const { id } of [over, lost]) {
      await visit(`requests/${id}`);
      await see('Identity');
      expect((await page.locator('article, .timeline').allTextContents()).join()).not.toMatch(/\dT\d\d:/);
    }
    await shoot('request');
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
    await gateway.cli(['keys', 'export', '--out', 'keys']);
    const verified = await gateway.cli([
      'receipts',
      'verify',
      await (await download).path(),
      '--key',
      'keys',
    ]);
    expect(verified.stdout).toContain(`OK: 1 receipt of request ${id}: succeeded`);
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
    await gateway.agent('ci-bot').submit('pay', 'refund', { charge: 'observed', amount: 7000 });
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
    await agent.submit('pay', 'refund', { charge: 'budget', amount: 1500 });
    expect(pay.effects('refund', { charge: 'budget' })).toHaveLength(1);
    const { body } = await agent.post('/v1/grants', {
      name: 'triage',
      allow: [{ server: 'pay', tool: '*' }],
      budgets: [{ id: 'notes', match: { tool: 'append' }, limit: 5, per: '1h' }],
      expires: '1h',
    });
    await gateway.as(body.token).submit('pay', 'append', { text: 'granted' });
    await visit('overview');
    await see(/^Duplicates prevented1/, '.figure');
    expect(await page.locator('.chart svg').count()).toBe(3);
    await visit('authority');
    await see(/support-bot.*198,500 left/, '.budget');
    await see('grant triage', '.budget');
    await confirm('Revoke');
    await see('Revoked');
    await page.locator('.budget', { hasText: 'grant triage' }).waitFor({ state: 'detached' });
    await gateway.reload({ ...gateway.config, budgets: [{ ...scene.budgets[0], limit: 5000, per: '2h' }] });
    await visit('authority');
    await see(/support-bot.*3,500 left.*of 5,000 used per 2h/, '.budget');
    await gateway.reload({ ...gateway.config, budgets: [] });
    await visit('authority');
    await see('No budget is in use');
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
    for (const route of ['history', 'overview', 'authority', 'sessions', 'accounts', `requests/${id}`, '']) {
      await visit(route);
      await page.locator('main :is(.card, .row, .empty)').first().waitFor();
      const widths = await page.evaluate(
        "['html', 'main', 'nav'].map((tag) => document.querySelector(tag).scrollWidth)",
      );
      await shoot(`phone-${route.split('/')[0] || 'inbox'}`);
      expect({ route, widths }).toEqual({ route, widths: [360, 360, 360] });
    }
    await row('phone').click();
    await page.goBack();
    await row('phone').click();
    await button('Approve').click();
    await gateway.waitForStatus(id, 'succeeded');
    await page.setViewportSize({ width: 1280, height: 800 });
  });

  describe('with 510 refunds that have no summary', () => {
    let ledger;
    const seeded: any[] = [];

    beforeAll(async () => {
      ledger = await openLedger({ config: { state: gateway.state, ledger: gateway.config.ledger } as any });
      const { submit, judge } = stepsOn(ledger, { now: Date.now() });
      for (let index = 0; index < 510; index++) {
        const { record } = await submit({ charge: `ch_${1000 + index}`, amount: 5 }, { agent: 'bulk-bot' });
        seeded.push(await judge(record, { decision: 'pending', summary: 'refund on pay' }));
      }
    }, 120_000);
    afterAll(() => ledger?.close());

    test('all that wait are listed, oldest first, and each row tells its true state', async () => {
      await visit('');
      await see('charge: ch_1000, amount: 5', '.row');
      expect(await page.locator('.row').count()).toBe(510);
      await see('ch_1000', 'article');
      await gateway.approver('dev-2').reject(seeded[3].id);
      await see(/ch_1003.*Rejected/, '.row');
      await shoot('crowd');

      await row('ch_1400').click();
      const top = await scrollOf('.queue-list ul');
      await page.getByRole('link', { name: 'Timeline' }).click();
      await see('Identity');
      for (const record of seeded) await ledger.withdraw(record, 'bulk-bot');
      await page.goBack();
      await button('Clear 510 done').waitFor();
      await see(/ch_1400.*Withdrawn/, 'article');
      expect(await scrollOf('.queue-list ul')).toBe(top);
    });

    test('History tells them apart, and Back keeps the filter, the older rows and the place', async () => {
      await visit('history');
      await page.getByLabel('Status').selectOption('Withdrawn');
      await button('Look further back').click();
      const link = page.locator('.history a', { hasText: 'ch_1430' });
      await link.scrollIntoViewIfNeeded();
      const place = await link.boundingBox();
      await link.click();
      await see('Identity');
      await page.goBack();
      expect(await link.boundingBox()).toEqual(place);
      expect(await page.getByLabel('Status').inputValue()).toBe('withdrawn');
    });

    test('History loses no key that is typed just as it opens, or just as a search starts', async () => {
      await visit('nowhere');
      await page.evaluate(async () => {
        const field = () => document.querySelector('input[type=search]');
        const nextTask = () =>
          new Promise((resolve) => {
            const { port1, port2 } = new MessageChannel();
            port1.onmessage = resolve;
            port2.postMessage(null);
          });
        async function typeOnce(isDue, text) {
          while (!isDue()) await nextTask();
          field().value += text;
          field().dispatchEvent(new Event('input'));
        }
        location.hash = '#/history';
        await typeOnce(field, 'ch_100');
        const giveUpAt = Date.now() + 5000;
        await typeOnce(() => location.hash.includes('q=') || Date.now() > giveUpAt, '7');
      });
      await page.waitForURL(/q=ch_1007$/);
      expect(await page.getByLabel('Search requests').inputValue()).toBe('ch_1007');
    });

    test('History finds one by what its row shows, or by who voted and when, and exports that', async () => {
      const listed = (...texts: string[]) =>
        eventually(async () => expect(await page.locator('.history b').allTextContents()).toEqual(texts));
      const fill = async (label: string, text: string) => {
        await page.getByLabel(label, { exact: true }).fill(text);
        await page.keyboard.press('Enter');
      };
      await visit('history');
      await fill('Search requests', 'ch_1007');
      await listed('charge: ch_1007, amount: 5');
      await fill('Search requests', 'charge: ch_1250, amount: [redacted], amount: 5 pay/refund');
      await listed('charge: ch_1250, amount: 5');

      await visit('history?agent=bulk-bot');
      await fill('Approver', 'dev-2');
      await listed('charge: ch_1003, amount: 5');
      await fill('To', '2020-01-01');
      await see('Nothing matches');
      await fill('To', new Date().toLocaleDateString('sv'));
      await fill('From', new Date(seeded[3].createdAt).toLocaleDateString('sv'));
      await listed('charge: ch_1003, amount: 5');
      await shoot('history-filters');
      const download = page.waitForEvent('download');
      await button('Export as CSV').click();
      expect(readFileSync(await (await download).path(), 'utf8').match(/ch_\d+/g)).toEqual(['ch_1003']);
    });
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
