import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { chromiumPath, launchChromium, signedInPage } from '../support/browser.mjs';
import { sceneConfig } from '../support/dashboard-scene.mjs';
import { startGateway, until } from '../support/gateway.js';
import { startMock } from '../support/mock-upstream.js';

if (!chromiumPath) console.warn('Skipping standing approvals in the dashboard: there is no chromium.');

(chromiumPath ? describe : describe.skip)('asking less, in Chromium', () => {
  let pay, gateway, browser, page;
  beforeAll(async () => {
    pay = await startMock();
    [gateway, browser] = await Promise.all([
      startGateway((folder) => sceneConfig(folder, pay.server('pay'))),
      launchChromium(),
    ]);
    page = await signedInPage(browser, gateway.url, gateway.approverToken(), {
      permissions: ['notifications'],
    });
  }, 180_000);
  afterAll(async () => {
    await browser?.close();
    await gateway?.stop();
    await pay.stop();
  });

  const pictures = process.env.COUNTERSIGN_TEST_PICTURES;
  const picture = (name) => pictures && page.screenshot({ path: join(pictures, `${name}.png`) });
  const button = (name) => page.getByRole('button', { name });
  async function refund(charge, amount, status = 'pending') {
    const { body } = await gateway.agent().submit('pay', 'refund', { charge, amount }, { wait: 0 });
    return gateway.waitForStatus(body.id, status);
  }
  async function openSimilar({ id, summary }, heading) {
    await page.goto(`${gateway.url}/#/requests/${id}`);
    await page.getByText(summary).first().waitFor();
    await button('Calls like this').click();
    await page.getByText(heading).waitFor();
  }

  test('the card shows what it would release, allows it, and Authority revokes it', async () => {
    const [first, smaller, larger] = [
      await refund('ch_1', 40),
      await refund('ch_2', 15),
      await refund('ch_3', 900),
    ];
    await picture('card');
    await openSimilar(first, '2 waiting calls like this');
    expect(await page.getByLabel('With amount up to 40').isChecked()).toBe(true);
    await picture('similar');
    const condition = page.getByRole('textbox', { name: 'Condition' });
    await condition.fill('');
    expect(await page.getByLabel('With any arguments').isChecked()).toBe(true);
    await condition.fill('amount <= 50');
    await page.getByText('reads `amount`').waitFor();
    await condition.fill('args.amount <= 50');
    await page.getByText('2 waiting calls like this').waitFor();
    expect(await page.getByLabel('With amount up to 40').isChecked()).toBe(false);
    expect(await page.getByLabel('With the condition below').isChecked()).toBe(true);
    await picture('similar-edited');
    await button('Allow for 1h').click();
    await Promise.all([first, smaller].map(({ id }) => gateway.waitForStatus(id, 'succeeded')));
    await page.getByText('with a standing approval').waitFor();
    await refund('ch_4', 50, 'succeeded');

    await page.getByRole('link', { name: 'Authority' }).click();
    await page.getByText('used 3 times').waitFor();
    await picture('authority');
    await button('Revoke').click();
    await page.locator('dialog').getByRole('button', { name: 'Revoke' }).click();
    await page.getByText('Revoked', { exact: true }).waitFor();
    await refund('ch_5', 5);
    await gateway.waitForStatus(larger.id, 'pending');
    expect(pay.calls('refund')).toHaveLength(3);
  });

  test('on a phone, the ticked calls are decided together, and a newcomer is not among them', async () => {
    await page.setViewportSize({ width: 390, height: 800 });
    const own = await refund('ch_6', 6);
    await openSimilar(own, '2 waiting calls like this');
    const newcomer = await refund('ch_7', 1);
    await page.getByText('3 waiting calls like this').waitFor();
    await picture('similar-phone');
    await button('Approve 2').click();
    await gateway.waitForStatus(own.id, 'succeeded');
    await until(() => pay.calls('refund').length === 5);
    await page.goto(`${gateway.url}/#/requests/${(await gateway.waitForStatus(newcomer.id, 'pending')).id}`);
    await button('Calls like this').waitFor();
    await picture('card-phone');
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(390);
  });

  test('the bell tells of a new call while the page is not in front, and of no old one', async () => {
    await page.evaluate(() => {
      window.shown = [];
      window.Notification = class extends Notification {
        constructor(title, options) {
          super(title, options);
          window.shown.push([title, options.body]);
        }
      };
      document.hasFocus = () => false;
    });
    await button('Notifications').click();
    await Promise.all([page.waitForResponse(/status=pending&limit=20/), button('Turn on').click()]);
    const { summary } = await refund('ch_8', 8);
    await page.waitForFunction(() => window.shown.length > 0);
    expect(await page.evaluate(() => window.shown)).toEqual([['Approval needed', `ci-bot: ${summary}`]]);
  });
});
