// Remakes docs/images/dashboard.png from a real gateway. Build first.
// Given a folder, it saves every page there instead: light, dark and on a phone.
import { join } from 'node:path';
import { launchChromium, signedInPage } from './browser.mjs';
import { DEPLOYMENT, hold, sceneConfig } from './dashboard-scene.mjs';
import { startGateway } from './gateway-rig.mjs';
import { ROOT } from './processes.mjs';

const LOOKS = {
  light: {},
  dark: { colorScheme: 'dark' },
  phone: { viewport: { width: 390, height: 800 }, isMobile: true, hasTouch: true },
};

async function setScene(gateway) {
  const write = (content) =>
    hold(gateway, 'ci-bot', 'files', 'write_file', { path: 'deploy/web.yaml', content });
  const refund = (charge, amount) =>
    hold(gateway, 'support-bot', 'pay', 'refund', { charge, amount, card_number: '4242424242424242' });

  const rejected = await write(DEPLOYMENT.replace('replicas: 2', 'replicas: 60'));
  await gateway.approver().reject(rejected.id, { comment: 'Sixty is too many. Try six.' });
  const refunded = await refund('ch_7Hq2', 9200);
  await gateway.approver().approve(refunded.id);
  await gateway.waitForStatus(refunded.id, 'succeeded');
  for (const fault of ['exit', 'exit'])
    await gateway.agent().submit('pay', 'append', { text: 'Invoice sent', fault });
  const allow = [{ server: 'pay', tool: ['refund', 'get_*'], if: 'args.amount < 500' }];
  await gateway.agent('support-bot').post('/v1/grants', { name: 'triage', allow, expires: '2h' });

  await write(DEPLOYMENT.replace('replicas: 2', 'replicas: 6').replace('1.8.2', '1.9.0'));
  await hold(gateway, 'support-bot', 'pay', 'charge', { charge: 'cus_81Kd', amount: 48_000 });
  await refund('ch_3Nk9', 2500);
  await refund('ch_5Tw4', 7900);
  return refunded.id;
}

async function save(page, path) {
  await page.locator('.skeleton, [aria-disabled=true]').first().waitFor({ state: 'detached' });
  await page.screenshot({ path, animations: 'disabled' });
}

async function saveEveryPage(page, requestId, prefix) {
  await save(page, `${prefix}-inbox.png`);
  await page.locator('.row').nth(1).click();
  await save(page, `${prefix}-card.png`);
  for (const route of ['unknown', 'history', 'overview', 'authority', `requests/${requestId}`]) {
    await page.goto(new URL(`#/${route}`, page.url()).href);
    await page.locator('h1').waitFor();
    await save(page, `${prefix}-${route.split('/')[0]}.png`);
  }
}

const gateway = await startGateway((folder) => {
  const args = [join(ROOT, 'test/support/mock-upstream.mjs'), '--dir', join(folder, 'pay')];
  return sceneConfig(folder, { name: 'pay', transport: 'stdio', command: process.execPath, args });
});
let browser;
try {
  browser = await launchChromium();
  const requestId = await setScene(gateway);
  const open = (options) => signedInPage(browser, gateway.url, gateway.approverToken(), options);
  const [folder] = process.argv.slice(2);
  if (folder) {
    for (const [look, options] of Object.entries(LOOKS))
      await saveEveryPage(await open(options), requestId, join(folder, look));
  } else {
    const page = await open({ viewport: { width: 1280, height: 940 }, deviceScaleFactor: 1.5 });
    await save(page, join(ROOT, 'docs/images/dashboard.png'));
  }
} finally {
  await browser?.close();
  await gateway.stop();
}
