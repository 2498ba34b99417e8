// The restore of docs/guides/operations.md, with its commands, and what git can do to a state folder.
import { execFileSync } from 'node:child_process';
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { gatedMock } from '../support/gated-mock.js';
import { eventually, isAlive, runCli } from '../support/gateway.js';

const rig = gatedMock({
  policies: [{ id: 'p', match: {}, effect: 'allow', require_approval_if: 'args.ask' }],
  checkpoints: { to: 'checkpoints' },
  timing: { send_by: '2s' },
});

const local = (...args: string[]) => runCli(args, { cwd: rig.gateway.folder });
const charge = (note: string, more = {}) =>
  rig.gateway.agent().submit('pay', 'charge', { amount: 1, note, ...more });
const git = (...args: string[]) =>
  execFileSync('git', ['-c', 'user.name=Test', '-c', 'user.email=test@example.com', ...args], {
    cwd: rig.gateway.folder,
    encoding: 'utf8',
  });

test('after a restore nothing is sent until recover, and then nothing is sent twice', async () => {
  const { gateway } = rig;
  expect(gateway.logs()).toContain('this is a new installation');
  const ran = await rig.pending('charge', { amount: 1, note: 'ran', ask: true });
  const waiting = await rig.pending('charge', { amount: 1, note: 'waiting', ask: true });
  const backup = await gateway.copyLedger();
  await gateway.approver().approve(ran.id);
  const { ended_at } = await gateway.waitForStatus(ran.id, 'succeeded');
  expect(await local('recover', '--yes')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('Stop it'),
  });

  await gateway.kill('SIGTERM');
  await gateway.putLedgerBack(backup);
  await expect(gateway.start()).rejects.toThrow(/exit 1.*behind its witness.*countersign recover/s);
  expect(await local('doctor')).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/FAILED +ledger.*behind/),
  });

  const shown = await local('recover');
  expect(shown).toMatchObject({ code: 2, stderr: expect.stringContaining('Nothing was changed') });
  for (const text of [ran.id, waiting.id, `to ${ended_at}`]) expect(shown.stdout).toContain(text);
  expect(await gateway.recover()).toMatchObject({
    requests: [ran.id, waiting.id],
    kept: { size: 0 },
    lost: { size: 1 },
  });

  await gateway.start();
  expect((await gateway.approver().approve(ran.id)).status).toBe(409);
  expect((await charge('ran', { ask: true })).body).toMatchObject({ id: ran.id, status: 'ambiguous' });
  expect(await rig.receipts(ran.id)).toMatchObject([
    { status: 'ambiguous', executed: 'unknown', sent_at: null },
  ]);
  for (const [{ id }, executed] of [
    [ran, 'yes'],
    [waiting, 'no'],
  ]) {
    const { status } = await gateway
      .approver()
      .post(`/v1/actions/${id}/resolve`, { executed, note: 'looked it up' });
    expect(status).toBe(200);
  }
  const again = await rig.pending('charge', { amount: 1, note: 'waiting', ask: true });
  await gateway.approver().approve(again.id);
  await gateway.waitForStatus(again.id, 'succeeded');
  expect([rig.effects('ran'), rig.effects('waiting')]).toEqual([1, 1]);

  await local('receipts', 'export', '--out', 'log.jsonl');
  await local('keys', 'export', '--out', 'public');
  expect(await local('receipts', 'verify', 'log.jsonl', '--key', 'public')).toMatchObject({ code: 0 });
  const [first] = readFileSync(join(gateway.folder, 'log.jsonl'), 'utf8').split('\n');
  const { predicate } = JSON.parse(Buffer.from(JSON.parse(first).payload, 'base64').toString());
  expect(predicate.fork).toMatchObject({ missing: { to: ended_at }, ended: 2 });
}, 180_000);

test('git does not see a state folder from before it was hidden, and doctor names what git tracks', async () => {
  const { gateway } = rig;
  git('init', '-q');
  rmSync(join(gateway.state, '.gitignore'));
  await gateway.restart();
  git('add', '.');
  git('commit', '-qm', 'all');
  expect(git('ls-files')).not.toContain('.countersign');

  await charge('stashed');
  writeFileSync(join(gateway.folder, 'untracked.txt'), '');
  git('stash', '-u');
  git('clean', '-fd');
  expect((await charge('stashed')).body.duplicate).toBe(true);
  expect(rig.effects('stashed')).toBe(1);
  expect(await local('doctor')).toMatchObject({ code: 0, stdout: expect.stringContaining('git clean -x') });

  git('add', '-f', '.countersign/admin.token');
  expect(await local('doctor')).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/FAILED +git +Git tracks .countersign\/admin.token/),
  });
}, 180_000);

test('once the state folder is deleted no write is sent, and /readyz says why', async () => {
  const { gateway } = rig;
  const { pid } = gateway.temporalServer;
  const approver = gateway.approver();
  const held = await rig.pending('charge', { amount: 1, note: 'deleted', ask: true });
  rmSync(gateway.state, { recursive: true });
  expect(await gateway.as().get('/readyz')).toMatchObject({
    status: 503,
    body: { ledger: false, problem: expect.stringContaining('deleted') },
  });
  expect((await approver.approve(held.id)).status).toBe(503);
  expect((await charge('deleted')).status).toBe(503);
  await gateway.kill('SIGTERM');
  await eventually(() => !isAlive(pid));
  expect(rig.effects('deleted')).toBe(0);
}, 180_000);
