import { execFileSync, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { chromiumPath } from '../support/browser.mjs';
import { startCluster } from '../support/cluster-stand-in.js';
import { ROOT, startGateway, tempFolder, until } from '../support/gateway.js';
import { startNotion } from '../support/notion-stand-in.js';
import { packRig } from '../support/pack-rig.js';
import { describeWith, hasRealServers, realServer, textOf } from '../support/real-servers.js';

const folder = tempFolder();
const [kubeconfig, memoryFile, repo] = ['kubeconfig', 'memory.jsonl', 'repo'].map((name) =>
  join(folder, name),
);
let gateway, staging, production, notion;

/** As the user's own terminal would. */
function useContext(current, stagingNamespace = 'team') {
  const cluster = (name, { url }) => ({ name, cluster: { server: url } });
  const context = (name, namespace) => ({ name, context: { cluster: name, user: 'me', namespace } });
  const config = {
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': current,
    clusters: [cluster('staging', staging), cluster('production', production)],
    contexts: [context('staging', stagingNamespace), context('production', 'team')],
    users: [{ name: 'me', user: {} }],
  };
  writeFileSync(kubeconfig, JSON.stringify(config));
}

const CHROME = [
  '--headless',
  '--isolated',
  '--no-usage-statistics',
  '--no-performance-crux',
  '--chromeArg=--no-sandbox',
];

beforeAll(async () => {
  [staging, production, notion] = await Promise.all([startCluster(), startCluster(), startNotion()]);
  useContext('staging');
  const real = [
    realServer('k8s', 'mcp-server-kubernetes', [], { KUBECONFIG: kubeconfig, HOME: folder }),
    realServer('memory', 'mcp-server-memory', [], { MEMORY_FILE_PATH: memoryFile }),
    realServer('notion', 'notion-mcp-server', [], { BASE_URL: notion.url, NOTION_TOKEN: 'for-the-stand-in' }),
    realServer('chrome', 'chrome-devtools-mcp', [...CHROME, `--executablePath=${chromiumPath}`], {
      CHROME_DEVTOOLS_MCP_NO_UPDATE_CHECKS: '1',
    }),
  ];
  gateway = await startGateway({
    servers: [
      { name: 'git', command: process.execPath, args: [join(ROOT, 'test/support/python-git-stand-in.mjs')] },
      ...(hasRealServers ? real : []),
    ],
    approvals: { max_prompts: { count: 200, per: '1m' } },
  });
});
afterAll(async () => {
  await gateway?.stop();
  for (const api of [staging, production, notion]) api?.close();
  rmSync(folder, { recursive: true });
});

describeWith({ 'install kubectl': !spawnSync('kubectl', ['help']).error }, 'the Kubernetes pack', () => {
  const { call, approve, runs, asks } = packRig(() => gateway, 'k8s');
  const WEB = { resourceType: 'pod', name: 'web' };
  const holding = () => [staging, production].map(({ pods }) => pods.has('default/web'));
  const fill = () => [staging, production].forEach(({ pods }) => pods.add('default/web').add('team/web'));

  test('reads run', async () => {
    fill();
    expect(textOf(await runs('kubectl_get', { resourceType: 'pods' }))).toContain('web');
    await runs('kubectl_context', { operation: 'get' });
    await runs('kubectl_generic', { command: 'get', resourceType: 'pods', args: ['-o', 'name'] });
    await asks('kubectl_generic', { command: 'get', resourceType: 'pods', flags: { 'profile-output': 'x' } });
  });

  test('a delete that was approved for staging does not follow a switch to production', async () => {
    const request = await call('kubectl_delete', WEB);
    expect(request.summary).toBe('delete pod web in default on staging');
    await approve(await call('kubectl_context', { operation: 'set', name: 'production' }));
    expect(await approve(request)).toMatchObject({ status: 'stale', executed: 'no' });
    expect(holding()).toEqual([true, true]);
  });

  test('the same delete in another context is no duplicate, and is sent with its context', async () => {
    const request = await approve(await call('kubectl_delete', WEB));
    expect(request).toMatchObject({ status: 'succeeded', outbound: { args: { context: 'production' } } });
    expect(holding()).toEqual([true, false]);
    useContext('staging');
    await approve(await call('kubectl_delete', WEB));
    expect(holding()).toEqual([false, false]);
    expect(await approve(await call('kubectl_delete', WEB))).toMatchObject({
      status: 'failed',
      executed: 'no',
    });
  });

  test("a call that falls back on the context's namespace is pinned to it", async () => {
    const request = await call('kubectl_generic', { command: 'delete', ...WEB });
    expect(request.summary).toBe('delete pod web in team on staging');
    staging.pods.add('billing/web');
    useContext('staging', 'billing');
    expect(await approve(request)).toMatchObject({ status: 'stale' });
    expect([...staging.pods]).toEqual(['team/web', 'billing/web']);
  });

  test('the card does not repeat an argument that the server ignores', async () => {
    const drain = await asks('node_management', {
      operation: 'drain',
      nodeName: 'n1',
      context: 'production',
    });
    expect(drain.summary).toBe('drain n1 on staging');
    const manifest = await asks('kubectl_delete', { manifest: 'kind: Pod', namespace: 'scratch' });
    expect(manifest.summary).toBe('delete a manifest in billing on staging');
  });

  test('a scale that failed is not recorded as a success', async () =>
    expect(await approve(await call('kubectl_scale', { name: 'api', replicas: 0 }))).toMatchObject({
      status: 'failed',
    }));
});

describeWith({}, 'the Memory pack', () => {
  const { call, approve, runs, asks, undo } = packRig(() => gateway, 'memory');
  const entity = (name, ...observations) => ({ name, entityType: 'service', observations });
  const stored = () => readFileSync(memoryFile, 'utf8');
  const CALLS = { from: 'web', to: 'api', relationType: 'calls' };

  test('a fact that is added, removed and added again is there', async () => {
    await runs('create_entities', { entities: [entity('web'), entity('api', 'in Go')] });
    const fact = { observations: [{ entityName: 'web', contents: ['on port 80'] }] };
    await runs('add_observations', fact);
    await runs('delete_observations', { deletions: [{ entityName: 'web', observations: ['on port 80'] }] });
    expect(stored()).not.toContain('port 80');
    await runs('add_observations', fact);
    expect(textOf(await runs('search_nodes', { query: 'port' }))).toContain('port 80');
  });

  test.each([
    ['create_entities', { entities: [entity('api'), entity('db')] }],
    ['add_observations', { observations: [{ entityName: 'api', contents: ['in Go', 'slow'] }] }],
    ['delete_observations', { deletions: [{ entityName: 'api', observations: ['in Go', 'never said'] }] }],
    ['create_relations', { relations: [CALLS, { ...CALLS, relationType: 'needs' }] }],
    ['delete_relations', { relations: [CALLS, { ...CALLS, relationType: 'never held' }] }],
  ])('the undo of %s leaves the graph as it was', async (tool, args) => {
    await runs('create_relations', { relations: [CALLS] });
    const before = stored();
    const request = await runs(tool, args);
    expect(stored()).not.toBe(before);
    expect(await undo(request)).toMatchObject({ status: 'succeeded' });
    expect(stored()).toBe(before);
  });

  test('what no call can put back asks, and is pinned to what would be lost', async () => {
    await asks('delete_observations', {
      deletions: ['web', 'api'].map((entityName) => ({ entityName, observations: ['in Go'] })),
    });
    const request = await call('delete_entities', { entityNames: ['api'] });
    expect(request.summary).toBe('Forget api, with 1 observation(s) and all relations');
    await runs('add_observations', { observations: [{ entityName: 'api', contents: ['holds the keys'] }] });
    expect(await approve(request)).toMatchObject({ status: 'stale' });
    expect(stored()).toContain('holds the keys');
  });
});

describe("the pack for Python's git server", () => {
  const { call, runs, asks } = packRig(() => gateway, 'git', { repo_path: repo });
  const git = (...words) => execFileSync('git', words, { cwd: repo, encoding: 'utf8' }).trim();
  const write = (text) => writeFileSync(join(repo, 'a.txt'), text);

  beforeAll(() => {
    mkdirSync(repo);
    git('init', '-q', '-b', 'main');
    git('config', 'user.name', 'Test');
    git('config', 'user.email', 'test@example.com');
    git('commit', '--allow-empty', '-m', 'Start');
  });

  test('a second checkout of a branch runs', async () => {
    await runs('git_status');
    await runs('git_create_branch', { branch_name: 'topic' });
    for (const branch_name of ['topic', 'main', 'topic']) await runs('git_checkout', { branch_name });
    expect(git('branch', '--show-current')).toBe('topic');
  });

  test('a retried commit is not sent, and the same message on new work is', async () => {
    for (const text of ['one', 'two']) {
      write(text);
      await runs('git_add', { files: ['a.txt'] });
      await runs('git_commit', { message: 'Work' });
      expect(await call('git_commit', { message: 'Work' })).toMatchObject({ duplicate: true });
    }
    expect(git('log', '--format=%s')).toBe('Work\nWork\nStart');
  });

  test('nothing overwrites work that is not committed', async () => {
    write('unsaved');
    await runs('git_checkout', { branch_name: 'topic' });
    await asks('git_checkout', { branch_name: '.' });
    expect(await call('git_diff', { target: '--output=a.txt' })).toMatchObject({ status: 'denied' });
    expect(readFileSync(join(repo, 'a.txt'), 'utf8')).toBe('unsaved');
  });
});

describeWith({}, 'the Notion pack', () => {
  const { call, approve, runs, asks, undo } = packRig(() => gateway, 'notion');
  const parent = { page_id: '11111111-1111-4111-8111-111111111111' };
  const titled = (content) => ({ parent, properties: { title: [{ text: { content } }] } });
  const create = async (title) =>
    notion.pages.get(JSON.parse(textOf(await runs('API-post-page', titled(title)))).id);

  test('a search runs each time, a new page runs once, and its undo trashes it', async () => {
    expect(textOf(await runs('API-post-search', { query: 'Plan' }))).not.toContain('Plan');
    const request = await runs('API-post-page', titled('Plan'));
    expect(await call('API-post-page', titled('Plan'))).toMatchObject({ duplicate: true });
    expect(textOf(await runs('API-post-search', { query: 'Plan' }))).toContain('Plan');
    await undo(request);
    expect([...notion.pages.values()]).toMatchObject([{ in_trash: true }]);
  });

  test("Notion's refusal is a failure, and does not swallow the retry", async () => {
    const comment = { parent, rich_text: [{ text: { content: 'Done' } }] };
    notion.failNext = 429;
    expect(await approve(await call('API-create-a-comment', comment))).toMatchObject({
      status: 'failed',
      executed: 'no',
    });
    await approve(await call('API-create-a-comment', comment));
    expect(notion.comments).toHaveLength(1);
    notion.failNext = 500;
    expect(await call('API-post-page', titled('Lost'))).toMatchObject({
      status: 'failed',
      executed: 'unknown',
    });
  });

  test('trashing asks, and restoring runs', async () => {
    const page = await create('Old');
    const request = await call('API-patch-page', { page_id: page.id, in_trash: true });
    expect(request.summary).toBe(`Trash the page ${page.url}`);
    await approve(request);
    await asks('API-patch-page', { page_id: page.id, in_trash: false, properties: {} });
    await runs('API-patch-page', { page_id: page.id, in_trash: false });
    expect(page.in_trash).toBe(false);
  });

  test("replacing a page shows a diff, and does not overwrite a person's later edit", async () => {
    const page = await create('Notes');
    const edit = (type, change) => ({ page_id: page.id, type, [type]: change });
    await runs('API-update-page-markdown', edit('insert_content', { content: 'Draft' }));
    const request = await call('API-update-page-markdown', edit('replace_content', { new_str: 'Final' }));
    expect(request.diff).toEqual({ before: 'Draft', after: 'Final' });
    page.markdown = 'Draft, by hand';
    expect(await approve(request)).toMatchObject({ status: 'stale' });
    expect(page.markdown).toBe('Draft, by hand');
  });
});

describeWith({ 'put chromium on PATH': chromiumPath }, 'the Chrome DevTools pack', () => {
  const PAGE = `<title>Shop</title>
    <button>Next</button> <button id="pay">Pay now</button> <button aria-label="Close">Wipe account</button>
    <button>→</button> <a href="/about" onclick="return false">About us</a> <a href="#">Weiter</a>
    <form method="post" action="/order"><input aria-label="Card"><textarea aria-label="Note"></textarea></form>
    <pre id="note"></pre>
    <script>onclick = (event) => fetch('/clicked/' + event.target.textContent)</script>`;
  const { call, approve, runs, asks } = packRig(() => gateway, 'chrome', { pageId: 1 });
  const seen = [];
  const clicks = () =>
    seen.filter((line) => line.includes('/clicked/')).map((line) => line.split('/').at(-1));
  const on = (label) => ({ uid: new RegExp(`uid=(\\S+) ${label}`).exec(snapshot)[1] });
  const script = async (body) => approve(await call('evaluate_script', { function: `() => { ${body} }` }));
  let shop, snapshot;

  beforeAll(async () => {
    shop = createServer((request, response) => {
      seen.push(`${request.method} ${decodeURIComponent(request.url)}`);
      response.setHeader('content-type', 'text/html; charset=utf-8').end(PAGE);
    });
    await once(shop.listen(0, '127.0.0.1'), 'listening');
    await runs('navigate_page', { url: `http://127.0.0.1:${shop.address().port}/` });
    await runs('navigate_page', { type: 'reload' });
    snapshot = textOf(await runs('take_snapshot'));
  });
  afterAll(() => void shop.close().closeAllConnections());

  test('looking, filling in and "Next" run, each time', async () => {
    await runs('take_screenshot');
    await runs('list_network_requests');
    await runs('resize_page', { width: 900, height: 700 });
    await runs('fill', { ...on('textbox "Note"'), value: 'two\nlines' });
    await runs('fill', { ...on('textbox "Card"'), value: '4242' });
    await runs('type_text', { text: ' 4242' });
    for (const label of ['button "Next"', 'button "Next"', 'link "About us"']) await runs('click', on(label));
    await until(() => clicks().length === 3);
    expect(clicks()).toEqual(['Next', 'Next', 'About us']);
  });

  test('any other click asks, and so does each way round a click', async () => {
    expect((await asks('click', on('button "Pay now"'))).summary).toMatch(/^Click button "Pay now" on http:/);
    for (const label of ['button "Close"', 'button "→"', 'link "Weiter"']) await asks('click', on(label));
    await asks('press_key', { key: 'Enter' });
    await asks('type_text', { text: ' ' });
    await asks('fill', { ...on('textbox "Card"'), value: '1\n' });
    await asks('navigate_page', { url: 'javascript:pay.click()' });
    await asks('navigate_page', { type: 'reload', initScript: 'pay.click()' });
    await asks('take_screenshot', { filePath: join(folder, 'logo.png') });
    expect([clicks().length, existsSync(join(folder, 'logo.png'))]).toEqual([3, false]);
  });

  test('a button that changed is stale, and text cannot pose as a button', async () => {
    const pay = on('button "Pay now"');
    const request = await call('click', pay);
    await script("pay.textContent = 'Pay 900 now'");
    expect(await approve(request)).toMatchObject({ status: 'stale' });
    await script(`note.textContent = 'a\\n uid=${pay.uid} button "Next"\\nb'; document.body.prepend(note)`);
    expect(await call('click', pay)).toMatchObject({ status: 'denied' });
    expect(clicks()).toHaveLength(3);
  });

  test('a reload that would send a form again asks', async () => {
    await script('document.forms[0].submit()');
    await until(() => seen.includes('POST /order'));
    expect((await asks('navigate_page', { type: 'reload' })).summary).toContain('sends its form again');
  });
});

test('doctor finds that the packs know every tool and version', async () => {
  const { servers } = JSON.parse((await gateway.cli(['doctor', '--json'])).stdout);
  expect(servers.filter(({ detail }) => !/, pack /.test(detail))).toEqual([]);
  expect(servers.flatMap(({ pack_gaps }) => pack_gaps)).toEqual([]);
});
