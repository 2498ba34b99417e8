// What each release stored must open whole in this one. test/support/record-fixtures.mjs made the files.
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { FIXTURE_RULES, fixtureServer } from '../support/fixture-rules.mjs';
import { ROOT, runCli, startGateway } from '../support/gateway.js';
import { startMock } from '../support/mock-upstream.js';

const FIXTURES = join(ROOT, 'test/fixtures');

describe.each(readdirSync(FIXTURES).filter((name) => /^v\d/.test(name)))('what %s stored', (release) => {
  const stored = (file) => join(FIXTURES, release, file);
  let gateway, mock;

  beforeAll(async () => {
    mock = await startMock();
    gateway = await startGateway(async (folder) => {
      const ledger = join(folder, 'ledger.db');
      mkdirSync(join(folder, '.countersign'));
      writeFileSync(ledger, gunzipSync(readFileSync(stored('ledger.db.gz'))));
      // No private key is kept with the fixtures.
      expect((await runCli(['keys', 'rotate', '--db', ledger], { cwd: folder })).code).toBe(0);
      return { ...FIXTURE_RULES, ledger, servers: [fixtureServer(mock)] };
    });
  });
  afterAll(() => Promise.all([gateway?.stop(), mock?.stop()]));

  test('it gets a witness at its first start', () => {
    const name = readdirSync(gateway.state).find((each) => /^witness.*\.json$/.test(each));
    expect(JSON.parse(readFileSync(join(gateway.state, name), 'utf8')).size).toBeGreaterThanOrEqual(11);
    expect(gateway.logs()).toContain('the ledger has no witness here');
  });

  test('its export still verifies', async () => {
    const verified = await runCli([
      'receipts',
      'verify',
      stored('receipts.jsonl'),
      '--key',
      stored('public.pem'),
    ]);
    expect(verified).toMatchObject({ code: 0, stderr: '' });
  });

  test('its requests still answer identical calls, and nothing is sent', async () => {
    const again = async (tool, args, more) =>
      (await gateway.agent().submit('pay', tool, args, { wait: 0, ...more })).body;
    expect(await again('charge', { amount: 1 })).toMatchObject({
      status: 'succeeded',
      duplicate: true,
      result: { content: [{ type: 'text' }] },
    });
    expect(await again('charge', { amount: 2 }, { idempotency_key: 'order-2' })).toMatchObject({
      status: 'succeeded',
      duplicate: true,
    });
    expect(await again('charge', { amount: 3, fault: 'reset' })).toMatchObject({
      status: 'ambiguous',
      duplicate: true,
    });
    expect(await again('refund', { charge: 'rejected', amount: 1 })).toMatchObject({
      status: 'rejected',
      reason: 'use staging',
    });
    expect(await again('refund', { charge: 'pending', amount: 1 })).toMatchObject({
      status: 'pending',
      duplicate: true,
    });
    expect(mock.calls()).toEqual([]);
  });

  test('its requests are found by argument and by approver', async () => {
    const found = async (query) => (await gateway.approver().get(`/v1/actions?${query}`)).body.items;
    expect(await found('q=reset')).toMatchObject([{ tool: 'put' }, { tool: 'charge' }]);
    expect(await found('approver=admin&status=rejected')).toMatchObject([{ args: { charge: 'rejected' } }]);
  });

  test('its budgets and grants are as they were', async () => {
    expect((await gateway.approver().get('/v1/budgets')).body.items).toMatchObject([
      { budget: 'charges', used: '6' },
    ]);
    expect((await gateway.approver().get('/v1/grants')).body.items).toMatchObject([
      { name: 'helper', revoked_at: null },
    ]);
  });

  test('its pending request is driven to an end, and its log grows from where it stood', async () => {
    const [{ id }] = (await gateway.approver().get('/v1/actions?status=pending')).body.items;
    await gateway.approver().approve(id);
    const ended = await gateway.waitForStatus(id, ['succeeded', 'stale']);
    if (release === 'v0.1') {
      // This set was recorded with its server on a port that is gone.
      expect(ended.reason).toMatch(/address changed/);
      expect(mock.effects()).toEqual([]);
    } else {
      expect(ended.status).toBe('succeeded');
      await gateway.agent().submit('pay', 'refund', { charge: 'pending', amount: 1 });
      expect(mock.effects()).toMatchObject([{ tool: 'refund', args: { charge: 'pending' } }]);
    }

    const at = (file) => join(gateway.folder, file);
    const { checkpoint } = JSON.parse(
      readFileSync(stored('receipts.jsonl'), 'utf8').trim().split('\n').at(-1),
    );
    writeFileSync(at('earlier.txt'), checkpoint);
    writeFileSync(at('new.pem'), (await gateway.as().get('/v1/keys')).body.items.at(-1).pem);
    await gateway.cli(['receipts', 'export', '--out', at('all.jsonl')]);
    const keys = ['--key', stored('public.pem'), '--key', at('new.pem')];
    expect(
      await runCli(['receipts', 'verify', at('all.jsonl'), ...keys, '--checkpoint', at('earlier.txt')]),
    ).toMatchObject({ code: 0 });
  });

  if (existsSync(stored('grant.token')))
    test('its grant works until the token of its agent is replaced', async () => {
      const holder = gateway.as(readFileSync(stored('grant.token'), 'utf8').trim());
      expect((await holder.get('/v1/actions')).status).toBe(200);
      await gateway.reload({
        ...gateway.config,
        agents: [{ name: 'local', token: 'a-new-token-0123456789' }],
      });
      expect((await holder.get('/v1/actions')).status).toBe(401);
    });
});
