import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';

const NAMES = ['chromium', 'chromium-browser', 'google-chrome'];
const QUIET = [
  '--disable-gpu',
  '--disable-quic',
  '--no-first-run',
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
];

/** From COUNTERSIGN_TEST_CHROMIUM, else PATH; undefined when there is none. */
export const chromiumPath =
  process.env.COUNTERSIGN_TEST_CHROMIUM ??
  (process.env.PATH ?? '')
    .split(delimiter)
    .flatMap((folder) => NAMES.map((name) => join(folder, name)))
    .find((file) => existsSync(file));

export async function launchChromium() {
  if (!chromiumPath) throw new Error('Put chromium on PATH, or name it in COUNTERSIGN_TEST_CHROMIUM.');
  const { chromium } = await import('playwright-core');
  return chromium.launch({ executablePath: chromiumPath, args: QUIET });
}

/** A new browser profile. `options` are Playwright's, for a context. */
export async function newPage(browser, options = {}) {
  // With no GPU, every frame of an animation is drawn by the processor.
  const usual = { viewport: { width: 1280, height: 800 }, locale: 'en-US', reducedMotion: 'reduce' };
  const page = await browser.newPage({ ...usual, ...options });
  page.setDefaultTimeout(60_000);
  return page;
}

/** A new profile, signed in through the form. */
export async function signedInPage(browser, url, token, options) {
  const page = await newPage(browser, options);
  await page.goto(url);
  await page.getByLabel('Approver token').fill(token);
  await page.getByRole('button', { name: 'Sign in' }).click();
  await page.getByText('Live', { exact: true }).waitFor();
  return page;
}
