// What a kill and a stop do to reads that were answered ahead of their records, or of their filing.
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { ledgerIsPostgres, startGateway, tempFolder } from '../support/gateway.js';
import { startMock } from '../support/mock-upstream.js';
import { ROOT, runCli } from '../support/processes.mjs';

let gateway, mock, folder, trapFile;
beforeAll(async () => {
  folder = tempFolder();
  trapFile = join(folder, 'trap.json');
  mock = await startMock();
  gateway = await startGateway(
    { servers: [mock.server('pay', { reads: 'fast' }), mock.server('books', { reads: 'direct' })] },
    { env: { TRAP_FILE: trapFile }, nodeFlags: ['--import', join(ROOT, 'test/support/trap.mjs')] },
  );
}, 150_000);
afterAll(async () => {
  await gateway?.stop();
  await mock?.stop();
  rmSync(folder, { recursive: true, force: true });
});

const read = async (server = 'pay') => (await gateway.agent().submit(server, 'list_keys', {})).body;
const receiptsOf = async (id) => (await gateway.agent().get(`/v1/actions/${id}/receipts`)).body.items;
const requests = () => gateway.sql('select id, seq from requests order by seq');

/** Gives the reads that were answered. */
async function killUnderReads(server) {
  // The worst moment: just before a commit that holds answered reads.
  const afterSeq = Number((await requests()).at(-1).seq) + 60;
  writeFileSync(
    trapFile,
    JSON.stringify({ afterSeq, status: 'succeeded', when: 'before', signal: 'SIGKILL' }),
  );
  const answered = [];
  const caller = async () => {
    for (;;) answered.push(await read(server));
  };
  await Promise.allSettled([caller(), caller(), caller()]);
  expect((await gateway.exited).signal).toBe('SIGKILL');
  return answered;
}

/** Gives how long before the last answer each lost read had ended. */
async function lostToKill() {
  const answered = await killUnderReads('pay');
  // It would refuse to start if the witness took the loss for a restore.
  await gateway.start();
  const kept = new Set((await requests()).map(({ id }) => id));
  const lostAt = answered.filter(({ id }) => !kept.has(id)).map(({ ended_at }) => Date.parse(ended_at));
  const lastAt = Math.max(...answered.map(({ ended_at }) => Date.parse(ended_at)));
  return lostAt.map((at) => lastAt - at);
}

test('SIGKILL loses the last 100 ms of reads and no receipt, and SIGTERM loses nothing', async () => {
  const first = await read();
  const handedOut = await receiptsOf(first.id);
  expect(handedOut).toHaveLength(1);

  // On a machine so busy that reads wait for their records, a kill loses none.
  let lostMs = [];
  for (let kills = 0; kills < 5 && lostMs.length === 0; kills++) lostMs = await lostToKill();
  expect(lostMs.length).toBeGreaterThan(0);
  expect(Math.max(...lostMs)).toBeLessThanOrEqual(100);
  expect(await receiptsOf(first.id)).toEqual(handedOut);

  const last = await read();
  const exported = join(folder, 'log.jsonl');
  expect((await gateway.cli(['receipts', 'export', '--out', exported])).code).toBe(0);
  await gateway.cli(['keys', 'export', '--out', 'public']);
  expect(await gateway.cli(['receipts', 'verify', exported, '--key', 'public'])).toMatchObject({ code: 0 });

  const beforeStop = await read();
  await gateway.kill('SIGTERM');
  expect((await requests()).slice(-2).map(({ id }) => id)).toEqual([last.id, beforeStop.id]);
}, 150_000);

test('SIGKILL loses no direct read, and its receipt can be exported before any new start', async () => {
  if (!gateway.running) await gateway.start();
  await read('books');
  await gateway.cli(['keys', 'export', '--out', 'direct-key']);
  const answered = (await killUnderReads('books')).map(({ id }) => id);
  const unfiled = await gateway.sql('select request_id from unfiled_reads');
  expect(unfiled.length > 0).toBe(!ledgerIsPostgres);

  const exported = join(folder, 'after-kill.jsonl');
  const offline = { cwd: gateway.folder };
  const exporting = ['receipts', 'export', '--config', gateway.configFile, '--out', exported];
  expect(await runCli(exporting, offline)).toMatchObject({ code: 0 });
  expect(await runCli(['receipts', 'verify', exported, '--key', 'direct-key'], offline)).toMatchObject({
    code: 0,
  });
  const signed = readFileSync(exported, 'utf8')
    .trim()
    .split('\n')
    .flatMap((line) => JSON.parse(line).payload ?? [])
    .map((payload) => JSON.parse(Buffer.from(payload, 'base64').toString()).predicate.request_id);
  expect(signed).toEqual(expect.arrayContaining(answered));

  await gateway.start();
  expect((await requests()).map(({ id }) => id)).toEqual(expect.arrayContaining(answered));
  expect(await receiptsOf(answered.at(-1))).toHaveLength(1);
}, 150_000);
