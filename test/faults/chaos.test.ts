import { execFile } from 'node:child_process';
import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from '@jest/globals';
import { ledgerIsPostgres, tempFolder } from '../support/gateway.js';

test('a short chaos run keeps every promise, on two nodes when the ledger is PostgreSQL', async () => {
  const folder = tempFolder();
  const file = join(folder, 'report.json');
  const flags = [
    ...['--actions', '200', '--changes', '4', '--seed', '2', '--nodes', ledgerIsPostgres ? '2' : '1'],
    ...['--faults', '5', '--only', 'kill-gateway,kill-http,kill-stdio,lost-commit,skew', '--report', file],
  ];
  const { stdout } = await promisify(execFile)(process.execPath, [
    'test/faults/chaos/run.mjs',
    '--json',
    ...flags,
  ]).catch((error) => Promise.reject(new Error(error.stdout + error.stderr)));
  const report = JSON.parse(stdout);
  expect(JSON.parse(readFileSync(file, 'utf8'))).toEqual(report);
  rmSync(folder, { recursive: true });
  expect(report).toMatchObject({ held: true, verified: true, hiccups: [], actions: 200 });
  expect(report.faults).toMatchObject({ 'kill-gateway': 1, 'lost-commit': 1, skew: 1 });
  expect(report).toMatchObject({ changes: { observe: 1, reload: 1, rotate: 1, rollback: 1 }, stories: 10 });
  for (const name of ['reads', 'observed', 'claims', 'standingEffects', 'renewals', 'webhooks'])
    expect([name, report[name] > 0]).toEqual([name, true]);
  expect(report.ambiguousWithProbe.settled).toBeGreaterThan(0);
  expect(report.slowest).toHaveLength(10);
  expect(report.slowest.flatMap(({ history }) => history.map(({ event }) => event))).toContain(
    'workflowTaskScheduled',
  );
}, 400_000);
