import { once } from 'node:events';
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { gatedMock } from '../support/gated-mock.js';
import { runCli, tempFolder } from '../support/gateway.js';

const rig = gatedMock({
  policies: [
    { id: 'ask', match: { tool: 'append' }, effect: 'pending' },
    { id: 'rest', match: {}, effect: 'allow' },
  ],
  tools: [
    { match: { tool: 'append' }, summary: 'Append {{ args.text }}' },
    {
      match: { tool: 'refund' },
      undo: { call: { tool: 'cancel_refund', args: { id: '{{ result.json.id }}' } } },
    },
  ],
});

/** As someone in the gateway's folder would run it, with nothing set. */
const cli = (args: string[], options = {}) => runCli(args, { cwd: rig.gateway.folder, ...options });
const json = async (...args: string[]) => JSON.parse((await cli([...args, '--json'])).stdout);
const ask = (note: string, text = 'hello') => rig.pending('append', { text, note });

test('list, show and approve; what the agent wrote stays text, and is never cut silently', async () => {
  const text = `one\nStatus  approved\u001b[2J\u009b\u202e${'x'.repeat(3000)}end`;
  const { id, hash } = await ask('shown', text);
  const [list, show, data] = await Promise.all(
    [
      ['list', '--status', 'pending'],
      ['show', id],
      ['show', id, '--json'],
    ].map((args) => cli(args)),
  );
  expect(list.stdout.trim().split('\n')).toEqual([
    expect.stringMatching(/^ID/),
    expect.stringMatching(`^${id} +pending.*shortened`),
  ]);
  expect(show.stdout).toContain(`⟨U+202E⟩${'x'.repeat(3000)}end`);
  expect(show.stdout.match(/^Status/gm)).toHaveLength(1);
  expect(JSON.parse(data.stdout).args.text).toBe(text);
  for (const character of '\u001b\u009b\u202e')
    expect(list.stdout + show.stdout + data.stdout).not.toContain(character);

  expect(await cli(['approve', id, '--hash', '0'.repeat(64)])).toMatchObject({ code: 1, stdout: '' });
  expect(rig.effects('shown')).toBe(0);
  const approved = await cli(['approve', id, '--hash', hash, '--wait', '1m']);
  expect(approved).toMatchObject({ code: 0, stdout: expect.stringContaining('succeeded') });
  expect(rig.effects('shown')).toBe(1);
});

test('reject and withdraw', async () => {
  const [first, second] = [await ask('stopped', 'a'), await ask('stopped', 'b')];
  expect(await json('reject', first.id, '--reason', 'use staging')).toMatchObject({
    status: 'rejected',
    approvals: [{ by: 'admin', comment: 'use staging' }],
  });
  expect((await json('withdraw', second.id)).status).toBe('withdrawn');
  expect(rig.effects('stopped')).toBe(0);
});

test('resolve settles an unknown outcome, and a repeat runs once more only after approval', async () => {
  rig.mock.failNext('reset');
  const { id } = (await rig.gateway.agent().submit('pay', 'charge', { amount: 1, note: 'lost' })).body;
  expect((await json('list', '--unknown')).items).toMatchObject([{ id }]);
  expect((await json('resolve', id, '--executed', 'yes', '--note', 'On the statement')).status).toBe(
    'succeeded',
  );
  const repeat = await json('repeat', id, '--reason', 'A second order');
  expect([repeat.status, rig.effects('lost')]).toEqual(['pending', 1]);
  await rig.gateway.approver().post(`/approve/${repeat.id}`);
  expect((await json('repeat', id)).id).toBe(repeat.id);
  expect(rig.effects('lost')).toBe(2);
});

test('undo reverses an action once', async () => {
  const { id } = (await rig.gateway.agent().submit('pay', 'refund', { charge: 'c', amount: 1 })).body;
  expect(await json('undo', id)).toMatchObject({ status: 'succeeded', origin: { type: 'undo', of: id } });
  await cli(['undo', id]);
  for (const command of [['undo'], ['undo', '--dry-run'], ['show']])
    expect((await cli([...command, id.slice(0, 8)])).stderr).toContain("only a part of a request's id");
  expect(rig.mock.calls('cancel_refund')).toHaveLength(1);
});

test('permit approves ahead', async () => {
  const args = { text: 'ahead', note: 'permit' };
  await cli([
    'permit',
    '--agent',
    'local',
    '--server',
    'pay',
    '--tool',
    'append',
    '--args',
    JSON.stringify(args),
  ]);
  expect((await rig.gateway.agent().submit('pay', 'append', args)).body.status).toBe('succeeded');
});

test('grant acts as the agent, and revoke ends its token', async () => {
  const budget = '{"id":"calls","limit":5,"per":"1h"}';
  const grant = await json(
    'grant',
    '--name',
    'sub',
    '--allow',
    'pay/char*',
    '--if',
    'args.amount < 3',
    '--budget',
    budget,
  );
  const charge = (amount: number) =>
    rig.gateway.as(grant.token).submit('pay', 'charge', { amount, note: 'granted' });
  await charge(1);
  await charge(3);
  const [grants, budgets] = await Promise.all([cli(['grants']), cli(['budgets'])]);
  expect(grants.stdout).toMatch(/local +sub +in .* +pay\/char\* if args.amount < 3/);
  expect(budgets.stdout).toMatch(/calls .* 1 +4 +5 per 1h/);
  await cli(['revoke', grant.id]);
  expect((await charge(2)).status).toBe(401);
  expect(rig.effects('granted')).toBe(1);
});

test('pause stops writes and not reads, until resume', async () => {
  const charge = (wait?: number) =>
    rig.gateway.agent().submit('pay', 'charge', { amount: 1, note: 'paused' }, { wait });
  await cli(['pause']);
  await charge(1);
  expect((await rig.gateway.agent().submit('pay', 'list_keys')).body.status).toBe('succeeded');
  expect(rig.effects('paused')).toBe(0);
  await cli(['resume']);
  expect((await charge()).body.status).toBe('succeeded');
  expect(rig.effects('paused')).toBe(1);
});

test("the gateway is found from elsewhere, without the config's secrets", async () => {
  const cwd = join(rig.gateway.folder, 'elsewhere');
  const unrelated = tempFolder();
  mkdirSync(cwd);
  writeFileSync(join(cwd, 'team.yaml'), 'state: ../.countersign\nslack: { bot_token: "${NOT_SET_HERE}" }\n');
  const runs = await Promise.all([
    cli(['list', '--config', 'team.yaml'], { cwd }),
    cli(['list'], { cwd, env: { COUNTERSIGN_STATE: rig.gateway.state } }),
    cli(['list', '--unknown'], { cwd: unrelated, env: { HOME: unrelated } }),
    cli(['list', '--url', 'gate.example.com'], { cwd }),
    cli(['list'], { cwd }),
  ]);
  rmSync(unrelated, { recursive: true });
  expect(runs.map(({ code }) => code)).toEqual([0, 0, 1, 2, 0]);
  expect(runs[2].stderr).toContain('No gateway is running');
});

test('the local admin token goes to no other address, nor to the port of a gateway that has died', async () => {
  const seen: unknown[] = [];
  const other = createServer((request, response) => {
    seen.push(request.headers.authorization);
    response.end('{"items":[],"next":null}');
  });
  await once(other.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${(other.address() as any).port}`;
  try {
    await cli(['list'], { env: { COUNTERSIGN_URL: url } });
    await rig.gateway.kill();
    writeFileSync(join(rig.gateway.state, 'gateway.json'), JSON.stringify({ url, pid: rig.gateway.pid }));
    expect((await cli(['list'])).code).toBe(1);
    expect(seen).toEqual([undefined]);
  } finally {
    other.closeAllConnections();
    other.close();
  }
});
