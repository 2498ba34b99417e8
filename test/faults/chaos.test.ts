import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, test } from '@jest/globals';
import { ledgerIsPostgres } from '../support/gateway.js';
import { audit } from './chaos/audit.mjs';

test('a short chaos run keeps every promise, on two nodes when the ledger is PostgreSQL', async () => {
  const nodes = ledgerIsPostgres ? '2' : '1';
  const flags = ['--actions', '200', '--kills', '5', '--changes', '4', '--seed', '2', '--nodes', nodes];
  const { stdout } = await promisify(execFile)(process.execPath, [
    'test/faults/chaos/run.mjs',
    '--json',
    ...flags,
  ]).catch((error) => Promise.reject(new Error(error.stdout + error.stderr)));
  const report = JSON.parse(stdout);
  expect(report).toMatchObject({ held: true, verified: true });
  expect(report.kills.gateway).toBeGreaterThan(0);
  expect(report).toMatchObject({ changes: { observe: 1, reload: 1, rotate: 1, rollback: 1 }, stories: 10 });
  expect(report.observed).toBeGreaterThan(0);
  expect(report.ambiguousWithProbe.settled).toBeGreaterThan(0);
}, 400_000);

const effect = { args: { ref: 'a' }, at: 2000 };
const request = { id: 'r', tool: 'charge', args: { ref: 'a' }, sent_at: new Date(1000).toISOString() };

function factsWith({ status = 'succeeded', executed = 'yes', ...changes } = {}) {
  return {
    actions: [{ ref: 'a', verdict: 'approve' }],
    effects: [effect],
    requests: [{ ...request, status, executed }],
    receipts: [{ request_id: 'r', status, executed }],
    told: new Map([['r', 'pending']]),
    approved: new Set(['r']),
    ...changes,
  };
}

test.each([
  ['double effects', { effects: [effect, effect] }],
  ['unapproved effects', { approved: new Set() }],
  ['succeeded without an effect', { effects: [] }],
  ['executed: no with an effect', { status: 'failed', executed: 'no' }],
  ['stranded requests', { status: 'executing', executed: 'unknown' }],
  [
    'endings without a receipt',
    { receipts: [{ request_id: 'r', status: 'ambiguous', executed: 'unknown' }] },
  ],
  ['admitted, then forgotten', { told: new Map([['other', 'received']]) }],
  [
    'fresh-looking, yet not sent',
    { answers: [{ status: 'succeeded', duplicate: false, sent: false, effectGone: true }] },
  ],
  ['restores that went unnoticed', { unnoticedRestores: ['r'] }],
])('the audit finds %s', (name, changes) => {
  const { violations, held } = audit(factsWith(changes));
  expect(Object.keys(violations).filter((each) => violations[each].length > 0)).toEqual([name]);
  expect(held).toBe(false);
});

test('the audit passes a clean run, but not one that left a probed request unknown or sent nothing', () => {
  expect(audit(factsWith()).held).toBe(true);
  expect(audit(factsWith({ status: 'ambiguous', executed: 'unknown' })).held).toBe(false);
  const idle = { status: 'failed', executed: 'no', effects: [], actions: [{ ref: 'a', verdict: 'allow' }] };
  expect(audit(factsWith(idle)).held).toBe(false);
});
