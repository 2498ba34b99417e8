import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { openSnapshots } from '../../src/workspace/snapshots/index.js';
import { chromiumPath, launchChromium, signedInPage } from '../support/browser.mjs';
import { type Gateway, startGateway, until } from '../support/gateway.js';
import { runCli } from '../support/processes.mjs';
import { busyRepository, sh, stateOf } from '../support/workspace.js';

let gateway: Gateway;
beforeAll(async () => {
  gateway = await startGateway({ servers: [{ name: 'workspace', transport: 'client' }] });
});
afterAll(() => gateway?.stop());

/** A window of a coding agent: it takes the steps that the hook takes around each command. */
function windowOn(session: string, folder = process.env.COUNTERSIGN_SNAPSHOTS) {
  const root = busyRepository(join(gateway.folder, session));
  const snapshots = openSnapshots(undefined, { folder });
  async function run(command: string, { reports = true } = {}): Promise<string> {
    const context = { reach: 'workspace', snapshot: true };
    const agent = gateway.agent();
    const { id } = (await agent.submit('workspace', 'shell', { command, cwd: root }, { session, context }))
      .body;
    expect((await agent.post(`/v1/actions/${id}/claim`)).status).toBe(200);
    await snapshots.begin({ request: id, session, before: ((await snapshots.take(root)) as any).value.id });
    sh(root, command);
    if (!reports) return id;
    await snapshots.finish(id);
    await agent.post(`/v1/actions/${id}/report`, { executed: 'yes' });
    return id;
  }
  return { root, run, before: stateOf(root), text: (name) => readFileSync(join(root, name), 'utf8') };
}

const get = async (path: string) => (await gateway.approver().get(`/v1/actions/${path}`)).body;

test('undo puts a command back, has a receipt, and can be undone, even while writes are paused', async () => {
  const { root, run, before } = windowOn('one');
  const id = await run('git reset -q --hard && git clean -qfdx && git stash clear');
  const after = stateOf(root);
  expect((await gateway.cli(['undo', id, '--dry-run'])).stdout).toMatch(
    /restore +\.env\n[^]*revert +src\/app.js/,
  );
  expect(stateOf(root)).toEqual(after);

  await gateway.approver().post('/v1/pause');
  const { code, stdout } = await gateway.cli(['undo', id]);
  await gateway.approver().post('/v1/resume');
  expect([code, stateOf(root)]).toEqual([0, before]);
  const [, undo] = /countersign undo (\S+)/.exec(stdout)!;
  expect(await get(undo)).toMatchObject({
    status: 'succeeded',
    executor: 'client',
    session: 'one',
    origin: { type: 'undo', of: id },
  });
  expect((await get(`${undo}/receipts`)).items).toHaveLength(1);
  expect((await get(id)).undo.state).toBe('undone');

  await gateway.cli(['undo', undo]);
  expect(stateOf(root)).toEqual(after);
  expect((await gateway.cli(['undo', id])).stderr).toBe('');
  expect(stateOf(root)).toEqual(before);
});

test("a session is undone from a step on, around the user's own edits, with no gateway", async () => {
  const { root, run, text } = windowOn('two');
  await run('echo kept > first.txt');
  const since = await run('rm notes.md; echo agent > README.md');
  writeFileSync(join(root, 'mine.txt'), 'between');
  await run('rm -rf src');
  writeFileSync(join(root, 'README.md'), 'mine');
  const { stdout, stderr } = await runCli(['undo', '--session', 'two', '--since', since], {
    cwd: '/',
    env: { COUNTERSIGN_STATE: join(root, 'none') },
  });
  expect(stdout).toContain('README.md: It has changed again since.');
  expect(stderr).toContain('has no receipt');
  expect(['first.txt', 'notes.md', 'mine.txt', 'README.md', 'src/app.js'].map(text)).toEqual([
    'kept\n',
    'notes\n',
    'between',
    'mine',
    'app\nunstaged\n',
  ]);
});

test('snapshots on another machine are restored there, and the gateway only records it', async () => {
  const COUNTERSIGN_SNAPSHOTS = join(gateway.folder, 'laptop');
  const { root, run, before } = windowOn('three', COUNTERSIGN_SNAPSHOTS);
  const id = await run('rm -rf .git src');
  expect((await gateway.approver().post(`/v1/actions/${id}/undo`)).body).toMatchObject({
    code: 'not_undoable',
  });
  const { stdout } = await gateway.cli(['undo', id, '--json'], { env: { COUNTERSIGN_SNAPSHOTS } });
  expect([JSON.parse(stdout).status, stateOf(root)]).toEqual(['succeeded', before]);
});

test('an agent undoes its own command over MCP, once, and needs a person where the changes may not be its own', async () => {
  const { root, run, before, text } = windowOn('four');
  const id = await run('rm -rf src');
  const client = await gateway.mcp();
  const undo = () => client.callTool({ name: 'countersign_undo', arguments: { id } }) as Promise<any>;
  const first = await undo();
  expect([JSON.stringify(first.content), stateOf(root)]).toEqual([
    expect.stringContaining('src/app.js'),
    before,
  ]);
  expect((await undo())._meta['countersign/request'].id).toBe(first._meta['countersign/request'].id);

  const cutShort = await run('rm notes.md', { reports: false });
  writeFileSync(join(root, 'mine.txt'), 'mine');
  const { body } = await gateway.agent().post(`/v1/actions/${cutShort}/undo`, { wait: 0 });
  expect((await gateway.waitForStatus(body.id, ['pending'])).reason).toMatch(
    /never reported its end.*remove mine.txt/,
  );
  expect(text('mine.txt')).toBe('mine');
});

test('an undo that can put nothing back says so, and changes nothing', async () => {
  const { root, run, text } = windowOn('five');
  const id = await run('echo agent > notes.md');
  writeFileSync(join(root, 'notes.md'), 'mine');
  expect((await gateway.agent().post(`/v1/actions/${id}/undo`)).body).toMatchObject({
    status: 'stale',
    reason: expect.stringContaining('notes.md'),
  });
  expect(await gateway.cli(['undo', id])).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('notes.md'),
  });
  expect(text('notes.md')).toBe('mine');
});

(chromiumPath ? test : test.skip)("the dashboard shows a session's steps, and undoes them", async () => {
  const { root, run, before } = windowOn('six');
  await run("git add -A && git commit -qm wip && echo x > '<img src=x>.md'");
  await run('true');
  await run('rm -rf src dist .env && git branch -qD spike');
  const browser = await launchChromium();
  try {
    const page = await signedInPage(browser, gateway.url, gateway.approverToken());
    await page.getByRole('link', { name: 'Sessions' }).click();
    await page.getByRole('link', { name: /six/ }).waitFor();
    await page.getByRole('link', { name: /six/ }).click();
    await page.getByText('branch spike removed').waitFor();
    await page
      .locator('.step', { hasText: '<img src=x>.md' })
      .getByRole('button', { name: 'Undo from here on' })
      .click();
    await page.locator('dialog').getByText('src/app.js').waitFor();
    expect(existsSync(join(root, 'src'))).toBe(false);
    await page.locator('dialog').getByRole('button', { name: 'Undo' }).click();
    await page.getByText('Undone', { exact: true }).nth(2).waitFor();
    expect(stateOf(root)).toEqual(before);
  } finally {
    await browser.close();
  }
});

test('the gateway prunes the store', async () => {
  await windowOn('seven').run('rm notes.md');
  await gateway.kill('SIGTERM');
  await gateway.start({ config: { ...gateway.config, snapshots: { keep: '1ms' } } });
  const left = () =>
    readdirSync(process.env.COUNTERSIGN_SNAPSHOTS!, { recursive: true, withFileTypes: true }).filter((each) =>
      each.isFile(),
    );
  await until(() => left().length === 0);
});
