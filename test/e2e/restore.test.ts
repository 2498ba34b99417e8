// The restore of docs/operations.md, step by step, with its commands.
import { copyFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { startGateway } from '../support/gateway.js';
import { startMock } from '../support/mock-upstream.js';

let gateway, mock;

beforeAll(async () => {
  mock = await startMock({ transport: 'http' });
  gateway = await startGateway({ servers: [mock.server('pay')] });
}, 180_000);

afterAll(() => Promise.all([gateway?.stop(), mock?.stop()]));

async function run(...command: string[]) {
  const { code, stdout, stderr } = await gateway.cli(command);
  expect({ code, stderr }).toMatchObject({ code: 0 });
  return stdout;
}

async function approved(text: string) {
  const { body } = await gateway.agent().submit('pay', 'append', { text }, { wait: 0 });
  await gateway.waitForStatus(body.id, 'pending');
  await gateway.approver().approve(body.id);
  return body.id;
}

test('after a restore, a call that ran since the backup is not sent again, and another still runs', async () => {
  await gateway.approver().post('/v1/pause');
  const [ran, waiting] = [await approved('ran since'), await approved('still to run')];
  const backup = join(gateway.folder, 'backup.db');
  await gateway.sql(`vacuum into '${backup}'`);
  await gateway.agent().post(`/v1/actions/${waiting}/withdraw`);
  await gateway.approver().post('/v1/resume');
  await gateway.waitForStatus(ran, 'succeeded');

  await gateway.kill('SIGTERM');
  for (const suffix of ['-wal', '-shm']) rmSync(gateway.ledger + suffix, { force: true });
  copyFileSync(backup, gateway.ledger);
  await gateway.start({ args: ['--no-worker'] });
  await run('pause');
  const open = JSON.parse(await run('list', '--status', 'approved', '--json'));
  expect(open.items.map(({ id }) => id).sort()).toEqual([ran, waiting].sort());
  await run('withdraw', ran);

  await gateway.restart();
  await run('resume');
  await gateway.waitForStatus(waiting, 'succeeded');
  expect(mock.effects('append').map(({ args }) => args.text)).toEqual(['ran since', 'still to run']);
}, 180_000);
