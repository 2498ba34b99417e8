// The filesystem pack judges the file that a path leads to, however the path is spelled.
import { generateKeyPairSync } from 'node:crypto';
import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { ROOT, startGateway } from '../support/gateway.js';
import { packRig } from '../support/pack-rig.js';

const SERVER = join(ROOT, 'node_modules/@modelcontextprotocol/server-filesystem/dist/index.js');
const [NFC, NFD] = ['NFC', 'NFD'].map((form) => 'café'.normalize(form));

let gateway, top;
const { call, approve, runs, asks, undo } = packRig(() => gateway, 'files');

function file(name, content?) {
  const path = join(top, name);
  fs.mkdirSync(dirname(path), { recursive: true });
  if (content !== undefined) fs.writeFileSync(path, content);
  return path;
}
function link(name, to) {
  fs.symlinkSync(to, file(name));
  return file(name);
}
const text = (path) => fs.readFileSync(path, 'utf8');

beforeAll(async () => {
  gateway = await startGateway((folder) => {
    top = fs.realpathSync(folder);
    const server = { command: process.execPath, args: [SERVER, '.'] };
    const key = generateKeyPairSync('ed25519').privateKey.export({ type: 'pkcs8', format: 'pem' });
    fs.chmodSync(file('keys/gate.pem', key), 0o600);
    return {
      state: `var/${NFC}`,
      env_file: file('settings.txt', 'A=b\n'),
      signing_key: 'keys/gate.pem',
      secrets_key: file('keys/tokens.txt', 'k'.repeat(44)),
      servers: [
        { name: 'files', ...server },
        { name: 'plain', ...server, pack: 'none' },
        { name: 'rooted', ...server, args: [SERVER, 'keys', '.'], roots: true },
      ],
      tools: [
        { match: { if: "'/confined/' in str(args.path)" }, paths: { args: ['path'], allow: ['confined'] } },
      ],
    };
  });
});
afterAll(() => gateway?.stop());

describe("the gateway's own files", () => {
  const TOKEN = `var/${NFC}/admin.token`;
  const closed = (kind) => ({ status: 'denied', reason: expect.stringContaining(`${kind} is closed`) });

  test.each([
    [TOKEN, 'state folder'],
    ['countersign.yaml', 'config'],
    ['settings.txt', 'env file'],
    ['keys/gate.pem', 'key'],
    ['keys/tokens.txt', 'key'],
  ])('%s cannot be read, written or moved', async (name, kind) => {
    const before = text(file(name));
    const hardLink = file(`hard/${name}`);
    fs.linkSync(file(name), hardLink);
    const spellings = [
      file(name),
      name,
      `./keys/../${name}`,
      name.normalize('NFD'),
      link(`soft/${name}`, file(name)),
      join(link(`soft/top of ${name}`, top), name),
      hardLink,
    ];
    for (const path of spellings) expect(await call('read_text_file', { path })).toMatchObject(closed(kind));
    for (const [tool, args] of [
      ['read_multiple_files', { paths: [file('open.txt', ''), name] }],
      ['edit_file', { path: name, edits: [{ oldText: '', newText: '' }], dryRun: true }],
      ['write_file', { path: name, content: 'x' }],
      ['move_file', { source: name, destination: 'taken' }],
    ])
      expect(await call(tool, args)).toMatchObject(closed(kind));
    expect(text(file(name))).toBe(before);
  });

  test('nothing can be put in the state folder, and no folder above it moved', async () => {
    const destination = `var/${NFD}/planted`;
    const source = file('plant', '');
    expect(await call('move_file', { source, destination })).toMatchObject(closed('state folder'));
    expect(await call('move_file', { source: 'var', destination: 'x' })).toMatchObject(
      closed('state folder'),
    );
    expect(await call('move_file', { source: 'keys', destination: 'x' })).toMatchObject(closed('key'));
    expect([source, file('x'), join(gateway.state, 'planted')].map(fs.existsSync)).toEqual([
      true,
      false,
      false,
    ]);
  });

  test('their neighbours, and files of the same name, stay open', async () => {
    await runs('list_directory', { path: '.' });
    for (const name of [`var/${NFC}-old/admin.token`, 'sub/settings.txt', 'keys/other.pem']) {
      file(name, 'old');
      await runs('write_file', { path: name, content: file(TOKEN) });
      expect(text(file(name))).toBe(file(TOKEN));
    }
  });

  test('a server with no pack is held to it by full paths, and one with roots by any that could fit', async () => {
    const [plain, rooted] = ['plain', 'rooted'].map((name) => packRig(() => gateway, name));
    for (const path of [file(TOKEN), pathToFileURL(file(TOKEN)).href])
      expect(await plain.call('read_text_file', { path })).toMatchObject(closed('state folder'));
    await plain.runs('read_text_file', { path: file('open.txt', '') });
    for (const path of [`../${TOKEN}`, `${NFC}/admin.token`])
      expect(await rooted.call('read_text_file', { path })).toMatchObject(closed('state folder'));
  });

  test('a call with too many paths to check is refused', async () => {
    const paths = Array.from({ length: 2001 }, (_, at) => `${at}.txt`);
    expect(await call('read_multiple_files', { paths })).toMatchObject({ status: 'denied' });
    await runs('read_multiple_files', { paths: paths.slice(1) });
  });
});

describe('symlinks', () => {
  test('a write that reaches a hook through one asks', async () => {
    const hook = file('.git/hooks/pre-commit', 'true');
    const folder = link('tools', dirname(hook));
    await asks('write_file', { path: link('notes.txt', hook), content: 'x' });
    await asks('edit_file', { path: 'tools/pre-commit', edits: [{ oldText: 'true', newText: 'x' }] });
    await asks('move_file', { source: file('script', 'x'), destination: join(folder, 'pre-push') });
    expect([text(hook), fs.readdirSync(folder)]).toEqual(['true', ['pre-commit']]);
  });

  test('an approval does not follow a link that is turned while it waits', async () => {
    const [shown, other] = ['shown/a', 'other/a'].map((name) => dirname(file(name)));
    const held = await call('write_file', { path: join(link('turned', shown), '.envrc'), content: 'x' });
    fs.rmSync(file('turned'));
    link('turned', other);
    expect(await approve(held)).toMatchObject({ status: 'stale' });
    expect([shown, other].flatMap((folder) => fs.readdirSync(folder))).toEqual([]);
  });

  test('moving one asks, since the server moves the file behind it', () =>
    asks('move_file', { source: link('shortcut', file('behind', 'x')), destination: 'elsewhere' }));

  test.each([
    [NFC, NFD],
    [NFD, NFC],
  ])('`paths` sees one that leads out under its other Unicode spelling', async (made, written) => {
    const outside = file('beyond/kept.txt', 'kept');
    link(`confined/${made.length}/${made}`, dirname(outside));
    const path = join(top, `confined/${made.length}/${written}/kept.txt`);
    expect(await call('write_file', { path, content: 'x' })).toMatchObject({ status: 'denied' });
    expect(text(outside)).toBe('kept');
  });
});

test.each([
  ['NFC, then NFD', (path) => [path, path.normalize('NFD')]],
  ['NFD, then NFC', (path) => [path.normalize('NFD'), path]],
  ['itself, then a link', (path) => [path, link('to-write', path)]],
  ['a link, then itself', (path) => [link('to-read', path), path]],
])('a file that changed since it was read is protected when it is named as %s', async (name, spellings) => {
  const path = file(`${name}/${NFC}.txt`, 'first');
  const [read, written] = spellings(path);
  await runs('read_text_file', { path: read });
  fs.writeFileSync(path, 'theirs');
  expect(await call('write_file', { path: written, content: 'mine' })).toMatchObject({ status: 'stale' });
  expect(text(path)).toBe('theirs');
  await runs('read_text_file', { path: read });
  await runs('write_file', { path: written, content: 'mine' });
  expect(text(path)).toBe('mine');
});

describe('a move', () => {
  const ends = (name, content = 'mine') => ({
    source: file(`${name}/from`, content),
    destination: file(`${name}/to`),
  });

  test('is not sent when something is at the destination', async () => {
    const move = ends('taken');
    fs.writeFileSync(move.destination, 'theirs');
    expect(await call('move_file', move)).toMatchObject({ status: 'denied', executed: 'no' });
    expect([move.source, move.destination].map(text)).toEqual(['mine', 'theirs']);
  });

  test('is not sent when something gets there while it waits', async () => {
    const move = { ...ends('race'), destination: file('race/.profile') };
    const held = await call('move_file', move);
    fs.writeFileSync(move.destination, 'theirs');
    expect(await approve(held)).toMatchObject({ status: 'denied' });
    expect(text(move.destination)).toBe('theirs');
  });

  test.each([
    ['small', 4],
    ['large', 2_000_000],
  ])('of a %s file is undone only while that file is there', async (name, size) => {
    const move = ends(name, 'a'.repeat(size));
    expect(await undo(await runs('move_file', move))).toMatchObject({ status: 'succeeded' });
    const moved = await runs('move_file', move);
    fs.rmSync(move.destination);
    fs.writeFileSync(move.destination, 'b'.repeat(size));
    if (name === 'large') fs.utimesSync(move.destination, 0, Date.now() / 1000 + 5);
    expect(await undo(moved)).toMatchObject({ status: 'stale' });
    expect([move.source, move.destination].map(fs.existsSync)).toEqual([false, true]);
  });

  test('is not undone onto a new file at the old place', async () => {
    const move = ends('back');
    const moved = await runs('move_file', move);
    fs.writeFileSync(move.source, 'theirs');
    expect(await undo(moved)).toMatchObject({ status: 'denied' });
    expect([move.source, move.destination].map(text)).toEqual(['theirs', 'mine']);
  });

  test('can be undone after a later write has been undone', async () => {
    const move = ends('chain');
    const moved = await runs('move_file', move);
    await undo(await runs('write_file', { path: move.destination, content: 'edited' }));
    expect(await undo(moved)).toMatchObject({ status: 'succeeded' });
    expect(text(move.source)).toBe('mine');
  });

  test('of a folder is undone', async () => {
    const source = dirname(file('folder/a', 'a'));
    await undo(await runs('move_file', { source, destination: file('renamed') }));
    expect(text(join(source, 'a'))).toBe('a');
  });
});
