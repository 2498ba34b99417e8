import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { stringify } from 'yaml';
import { gatedMock } from '../support/gated-mock.js';

const policies = (deny: string) => [
  { id: 'p', match: {}, effect: 'allow', deny, require_approval_if: 'args.ask' },
];
const rig = gatedMock({ policies: policies('args.amount == 13') });

const charge = async (note: string, more = {}, options = {}) =>
  (await rig.gateway.agent().submit('pay', 'charge', { amount: 1, note, ...more }, options)).body;
const ending = (id: string) => rig.gateway.waitForStatus(id, ['succeeded', 'failed', 'stale', 'denied']);

const RELOADED = 'reloaded the config';

const save = (changes: object, logged = RELOADED) =>
  rig.gateway.logsAfter(logged, () =>
    writeFileSync(rig.gateway.configFile, stringify({ ...rig.gateway.config, ...changes })),
  );

test('a pause stops new and approved writes, and not reads', async () => {
  const held = await rig.pending('charge', { amount: 1, note: 'paused', ask: true });
  const { body: pause } = await rig.gateway.approver().post('/v1/pause');
  expect(pause).toEqual({ paused: true, paused_by: 'admin', paused_at: expect.stringMatching(/^20.*Z$/) });
  expect((await rig.gateway.approver().get('/v1/overview')).body).toMatchObject(pause);
  const { body: ready, text } = await rig.gateway.as().get('/readyz');
  expect(ready).toMatchObject({ ready: true, mode: 'enforce', paused: true });
  expect(text).not.toContain('admin');
  for (const command of ['list', 'doctor'])
    expect((await rig.gateway.cli([command])).stdout).toContain(`Paused by admin at ${pause.paused_at}`);
  await rig.gateway.approver().approve(held.id);
  const fresh = await charge('paused', {}, { wait: 1 });
  expect((await rig.gateway.agent().submit('pay', 'list_keys')).body.status).toBe('succeeded');
  expect(rig.effects('paused')).toBe(0);
  expect((await rig.gateway.approver().post('/v1/resume')).body).toEqual({
    paused: false,
    paused_by: null,
    paused_at: null,
  });
  for (const { id } of [held, fresh]) expect((await ending(id)).status).toBe('succeeded');
  expect(rig.effects('paused')).toBe(2);
});

test('a saved config applies at once, to what is pending too, and a broken one changes nothing', async () => {
  const held = await rig.pending('charge', { amount: 14, note: 'reload', ask: true });
  await save({ policies: policies('args.amount == 14') });
  await rig.gateway.approver().approve(held.id);
  expect((await ending(held.id)).status).toBe('denied');

  await save({ policies: policies('args.amount ==') }, 'the last good one stays');
  expect((await charge('reload', { amount: 14 })).status).toBe('denied');
  expect(rig.effects('reload')).toBe(0);
  expect((await charge('reload', { amount: 13 })).status).toBe('succeeded');
});

test('a config that has lost its policies waits for SIGHUP', async () => {
  await save({ policies: undefined }, 'has lost its policies');
  expect((await charge('half saved', { amount: 14 })).status).toBe('denied');
  await rig.gateway.logsAfter(RELOADED, () => process.kill(rig.gateway.pid, 'SIGHUP'));
  await rig.pending('charge', { amount: 14, note: 'half saved' });
  expect(rig.effects('half saved')).toBe(0);
});

test('SIGHUP reads the config again, though no file has changed, and pending requests stay', async () => {
  await save({});
  const held = await rig.pending('charge', { amount: 1, note: 'hangup', ask: true });
  await rig.gateway.logsAfter(RELOADED, () => process.kill(rig.gateway.pid, 'SIGHUP'));
  await rig.gateway.approver().approve(held.id);
  expect((await ending(held.id)).status).toBe('succeeded');
  expect(rig.effects('hangup')).toBe(1);
});

test('observing shows in /readyz, list and doctor', async () => {
  await save({ mode: 'observe' });
  expect((await rig.gateway.as().get('/readyz')).body).toMatchObject({ mode: 'observe', paused: false });
  for (const command of ['list', 'doctor'])
    expect((await rig.gateway.cli([command])).stdout).toContain('WARNING: the mode is observe');
  await save({});
});

test('so does observing one server', async () => {
  const [pay] = rig.gateway.config.servers;
  await save({ servers: [pay, { name: 'own', transport: 'client', mode: 'observe' }] });
  expect((await rig.gateway.as().get('/readyz')).body).toMatchObject({ mode: 'observe', observing: ['own'] });
  expect((await rig.gateway.cli(['doctor'])).stdout).toContain('WARNING: the mode is observe for own.');
  expect((await charge('enforced', { amount: 13 })).status).toBe('denied');
  await save({});
});

test('observe mode records each decision, and blocks and dedupes nothing', async () => {
  await save({ mode: 'observe' });
  const requests = [];
  for (const more of [{ amount: 13 }, { ask: true }, {}, {}]) requests.push(await charge('observed', more));
  expect(rig.effects('observed')).toBe(4);
  const rows = await rig.gateway.sql('select request_id, decision from decisions');
  const decisions = requests.map(({ id }) => rows.find((row) => row.request_id === id).decision);
  expect(decisions).toEqual(['deny', 'pending', 'allow', 'allow']);
  expect(await rig.receipts(requests[0].id)).toHaveLength(1);
});

test('an export holds every request that fits, and text in CSV stays text', async () => {
  const session = '=HYPERLINK("x"),1';
  await charge('exported', { amount: 1 }, { session });
  const last = await charge('exported', { amount: 2 });
  const { stdout: lines } = await rig.gateway.cli(['export', '--search', 'exported', '--since', '1h']);
  expect(lines.split('\n').map((line) => line && JSON.parse(line).args.amount)).toEqual([2, 1, '']);

  const out = join(rig.gateway.folder, 'out.csv');
  await rig.gateway.cli(['export', '--search', 'exported', '--out', out]);
  const rows = readFileSync(out, 'utf8').split('\r\n');
  expect(rows.map((row) => row.split(',')[0])).toEqual(['id', `"${last.id}"`, expect.any(String), '']);
  expect(rows[2]).toContain(`,"'=HYPERLINK(""x""),1",`);

  const refused = await rig.gateway.cli(['export', '--since', 'lately', '--out', out]);
  expect(refused).toMatchObject({ code: 2, stderr: expect.stringContaining('`since` must be a date') });
  expect(readFileSync(out, 'utf8')).toBe(rows.join('\r\n'));
});
