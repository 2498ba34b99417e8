import { existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { parse } from 'yaml';
import { ROOT, startGateway } from '../support/gateway.js';
import { packRig } from '../support/pack-rig.js';

const SERVER = join(ROOT, 'node_modules/@modelcontextprotocol/server-filesystem/dist/index.js');
const [, exampleRule] = /```yaml\n([^`]*AllowAnonymous[^`]*)```/.exec(
  readFileSync(join(ROOT, 'docs/guides/packs.md'), 'utf8'),
);

let gateway;
const { call, approve, runs, asks, undo } = packRig(() => gateway, 'files');

beforeAll(async () => {
  gateway = await startGateway({
    servers: [{ name: 'files', command: process.execPath, args: [SERVER, '.'] }],
    tools: [
      ...parse(exampleRule).tools,
      { match: { if: "'/private/' in str(args.path)" }, redact: ['content'] },
      { match: { if: "'/confined/' in str(args.path)" }, paths: { args: ['path'], allow: ['confined'] } },
    ],
  });
});
afterAll(() => gateway?.stop());

function file(name, content?) {
  const path = join(gateway.folder, name);
  mkdirSync(dirname(path), { recursive: true });
  if (content !== undefined) writeFileSync(path, content);
  return path;
}
const text = (path) => readFileSync(path, 'utf8');

test('write A, write B, write A ends with A, and the last write can be undone', async () => {
  const path = file('aba.txt', '');
  await runs('write_file', { path, content: 'A' });
  await runs('write_file', { path, content: '\ufeffB\r\n{{ args }}' });
  const last = await runs('write_file', { path, content: 'A' });
  expect(text(path)).toBe('A');
  expect(await undo(last)).toMatchObject({ status: 'succeeded' });
  expect(text(path)).toBe('\ufeffB\r\n{{ args }}');
});

test.each([
  ['read_text_file', (path) => ({ path })],
  ['read_multiple_files', (path) => ({ paths: [file('other.txt', ''), path] })],
])('a file that changed since %s is not overwritten until it is read again', async (tool, argsFor) => {
  const path = file(`${tool}.txt`, 'first');
  await runs(tool, argsFor(path));
  writeFileSync(path, 'first, and a colleague');
  expect(await call('write_file', { path, content: 'mine' })).toMatchObject({
    status: 'stale',
    executed: 'no',
  });
  const edits = [{ oldText: 'first', newText: 'mine' }];
  expect(await call('edit_file', { path, edits })).toMatchObject({ status: 'stale' });
  expect(text(path)).toBe('first, and a colleague');
  await runs(tool, argsFor(path));
  await runs('write_file', { path, content: 'mine' });
});

test.each([
  ['in full, then from the folder', (name) => [file(name), `./${name}`]],
  ['from the folder, then in full', (name) => [name, file(name)]],
])('a changed file is protected when it is named %s', async (name, spellings) => {
  const [read, written] = spellings(name);
  const path = file(name, 'first');
  await runs('read_text_file', { path: read });
  writeFileSync(path, 'theirs');
  expect(await call('write_file', { path: written, content: 'mine' })).toMatchObject({ status: 'stale' });
  expect(text(path)).toBe('theirs');
  await runs('read_text_file', { path: read });
  await runs('write_file', { path: written, content: 'mine' });
});

test('`paths` follows symlinks, also one that is made while the call waits', async () => {
  const [inside, outside] = [file('confined/own.txt', 'own'), file('beyond/kept.txt', 'kept')];
  symlinkSync(inside, file('confined/near'));
  symlinkSync(outside, file('confined/far'));
  await runs('write_file', { path: file('confined/near'), content: 'changed' });
  expect(await call('write_file', { path: file('confined/far'), content: 'changed' })).toMatchObject({
    status: 'denied',
    reason: expect.stringContaining('outside the allowed folders'),
  });
  const held = await call('write_file', {
    path: join(gateway.folder, 'confined/soon/.envrc'),
    content: 'x',
  });
  symlinkSync(dirname(outside), file('confined/soon'));
  expect(await approve(held)).toMatchObject({ status: 'denied' });
  expect([text(inside), text(outside), existsSync(file('beyond/.envrc'))]).toEqual([
    'changed',
    'kept',
    false,
  ]);
});

test.each(['src/new.ts', '.editorconfig', '.gitignore'])(
  'a new %s is written unasked, and its undo removes it',
  async (name) => {
    const path = file(`fresh/${name}`);
    const write = await runs('write_file', { path, content: 'one' });
    await undo(await runs('edit_file', { path, edits: [{ oldText: 'one', newText: 'two' }] }));
    expect((await gateway.cli(['undo', write.id])).code).toBe(0);
    expect(existsSync(path)).toBe(false);
  },
);

test('a file that is not UTF-8 comes back byte for byte', async () => {
  const bytes = Buffer.from([0x63, 0xe9]);
  const path = file('latin1.txt', bytes);
  await undo(await runs('write_file', { path, content: 'x' }));
  expect(readFileSync(path)).toEqual(bytes);
});

test('a new file that asks says why, and is stale if someone creates it meanwhile', async () => {
  const path = file('.envrc');
  const request = await call('write_file', { path, content: 'mine' });
  expect(request).toMatchObject({
    summary: `Create ${path}`,
    diff: { before: '', after: 'mine' },
    reason: expect.stringContaining(`may run ${path}`),
  });
  writeFileSync(path, 'theirs');
  expect(await approve(request)).toMatchObject({ status: 'stale' });
  expect(text(path)).toBe('theirs');
});

test('what an undo could not put right asks', async () => {
  for (const name of ['.env', '.npmrc', '.mcp.json', '.prettierrc.js'])
    await asks('write_file', { path: file(name), content: 'x' });
  await asks('write_file', { path: file('.git/hooks/pre-commit', 'true'), content: 'x' });
  await asks('write_file', { path: file('other/countersign.yaml', ''), content: 'mode: observe' });
  await asks('move_file', { source: file('rc', 'x'), destination: file('.bashrc') });
});

test('an undo does not overwrite a later change', async () => {
  const path = file('later.txt', 'one');
  const write = await runs('write_file', { path, content: 'two' });
  writeFileSync(path, 'three');
  expect(await undo(write)).toMatchObject({ status: 'stale' });
  expect(text(path)).toBe('three');
});

test('a retried edit applies once, a dry run is a read, and a failed edit had no effect', async () => {
  const path = file('edit.txt', 'a\r\n');
  const edits = [{ oldText: 'a', newText: 'a+' }];
  expect(await runs('edit_file', { path, edits, dryRun: true })).toMatchObject({ kind: 'read' });
  const edit = await runs('edit_file', { path, edits });
  expect(await call('edit_file', { path, edits })).toMatchObject({ id: edit.id, duplicate: true });
  expect(text(path)).toBe('a+\n');
  await undo(edit);
  expect(text(path)).toBe('a\r\n');
  const missed = await call('edit_file', { path, edits: [{ oldText: 'zzz', newText: '' }] });
  expect(missed).toMatchObject({ status: 'failed', executed: 'no' });
});

test('a move runs, and is undone by moving back', async () => {
  const [source, destination] = [file('from.txt', 'x'), join(gateway.folder, 'made/to.txt')];
  await runs('create_directory', { path: dirname(destination) });
  await undo(await runs('move_file', { source, destination }));
  expect([existsSync(source), existsSync(destination)]).toEqual([true, false]);
});

test('a path that the agent moved away can be written once it is seen to be gone', async () => {
  const path = file('old.txt', 'x');
  await runs('read_text_file', { path });
  await runs('move_file', { source: path, destination: file('archived.txt') });
  expect(await call('read_text_file', { path })).toMatchObject({ status: 'failed' });
  await runs('write_file', { path, content: 'fresh' });
});

test("the gateway's state folder is closed", async () => {
  const path = join(gateway.state, 'admin.token');
  expect(await call('read_text_file', { path })).toMatchObject({ status: 'denied' });
  expect(await call('read_multiple_files', { paths: [path] })).toMatchObject({ status: 'denied' });
});

test("the docs' example rule refuses AllowAnonymous in both tools", async () => {
  const path = file('Api.cs', '[Authorize]');
  expect(await call('write_file', { path, content: '[AllowAnonymous]' })).toMatchObject({ status: 'denied' });
  const edits = [{ oldText: 'Authorize', newText: 'AllowAnonymous' }];
  expect(await call('edit_file', { path, edits })).toMatchObject({ status: 'denied' });
  expect(text(path)).toBe('[Authorize]');
});

test('an edit that the user reverted runs again, and a plain retry does not', async () => {
  const path = file('reverted.txt', 'list');
  const edit = { path, edits: [{ oldText: 'list', newText: 'list, item' }] };
  await runs('edit_file', edit);
  expect([(await call('edit_file', edit)).duplicate, text(path)]).toEqual([true, 'list, item']);
  writeFileSync(path, 'list');
  await runs('read_text_file', { path });
  await runs('edit_file', edit);
  expect([(await call('edit_file', edit)).duplicate, text(path)]).toEqual([true, 'list, item']);
});

test("the gateway's own files stay closed under observe", async () => {
  await gateway.reload({ ...gateway.config, mode: 'observe' });
  const read = await call('read_text_file', { path: join(gateway.state, 'admin.token') });
  await gateway.reload({ ...gateway.config, mode: 'enforce' });
  expect(read).toMatchObject({ status: 'denied', result: null, context: {} });
});

test.each([
  ['two MCP sessions', () => Promise.all([gateway.mcp('files'), gateway.mcp('files')]), []],
  ['two names on one session', async () => Array(2).fill(await gateway.mcp('files')), ['one', 'two']],
])("one window's write does not count as seen by another: %s", async (name, connect, names) => {
  const path = file(`${name}.txt`, 'first');
  const clients = await connect();
  const inWindow = async (index, tool, args) => {
    const _meta = { 'countersign/session': names[index] };
    return (await clients[index].callTool({ name: tool, arguments: { path, ...args }, _meta }))._meta[
      'countersign/request'
    ].status;
  };
  for (const index of [0, 1]) await inWindow(index, 'read_text_file');
  await inWindow(1, 'write_file', { content: 'from two' });
  expect([await inWindow(0, 'write_file', { content: 'from one' }), text(path)]).toEqual([
    'stale',
    'from two',
  ]);
});

describe('an approved write whose result the agent has not heard', () => {
  async function writeUnheard(name) {
    const args = { path: file(name, 'old'), content: 'new' };
    const { id } = await call('write_file', args);
    await gateway.approver().approve(id);
    await gateway.approver().get(`/v1/actions/${id}?wait=60`);
    expect(text(args.path)).toBe('new');
    return { id, args };
  }

  test('is collected while the file is as it left it', async () => {
    const { id, args } = await writeUnheard('.kept');
    expect(await call('write_file', args)).toMatchObject({ id, status: 'succeeded', duplicate: false });
  });

  test('does not pass for fresh once the user has reverted it', async () => {
    const { args } = await writeUnheard('.reverted');
    writeFileSync(args.path, 'old');
    await runs('read_text_file', { path: args.path });
    await approve(await call('write_file', args));
    expect(text(args.path)).toBe('new');
  });

  test('nor once the agent has moved the folder above it', async () => {
    const { args } = await writeUnheard('above/.moved');
    await runs('move_file', { source: dirname(args.path), destination: file('elsewhere') });
    expect(await call('write_file', args)).toMatchObject({ status: 'stale' });
  });
});

test('what a redacted write replaces is redacted too: in the next write, its undo and a stale one', async () => {
  const write = (name, n) => call('write_file', { path: file(`private/${name}`), content: `password-${n}` });
  const requests = [await write('db', 1), await write('db', 2)];
  requests.push(await undo(requests[1]));
  expect(text(file('private/db'))).toBe('password-1');

  file('private/.env', 'password-3');
  const held = await write('.env', 4);
  file('private/.env', 'password-5');
  requests.push(held, await approve(held));
  expect(requests.at(-1).status).toBe('stale');
  expect(JSON.stringify(requests)).not.toContain('password-');
});

test("the README's first call waits for approval, as it says", async () => {
  const [, body] = /-d '(\{"server": "files".*)'/.exec(readFileSync(join(ROOT, 'README.md'), 'utf8'));
  const { tool, args } = JSON.parse(body);
  await approve(await call(tool, args));
  expect(text(file(args.path))).toBe(args.content);
});
