// A real disk that fills: a small tmpfs, mounted where only this test's processes see it.
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, mkdirSync, openSync, rmSync, writeFileSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { stringify } from 'yaml';
import { restClient } from '../support/gateway-clients.mjs';
import { eventually, spawnCli, tempFolder, until } from '../support/gateway.js';
import { startMock } from '../support/mock-upstream.js';

const canMount = spawnSync('unshare', ['-rm', 'mount', '-t', 'tmpfs', 'tmpfs', '/mnt']).status === 0;

(canMount ? describe : describe.skip)('on a full disk (needs user namespaces)', () => {
  let cwd, disk, holder, mock, serving;

  beforeAll(async () => {
    cwd = tempFolder();
    disk = join(cwd, 'disk');
    mkdirSync(disk);
    holder = spawn('unshare', [
      '-rm',
      'sh',
      '-c',
      'mount -t tmpfs -o size=32m tmpfs "$0" && echo && exec cat',
      disk,
    ]);
    await once(holder.stdout, 'data');
    mock = await startMock({ transport: 'http' });
    const config = {
      state: 'disk/state',
      temporal: { port: 0, ui_port: 0 },
      servers: [mock.server('pay')],
      policies: [{ id: 'all', match: {}, effect: 'allow' }],
    };
    writeFileSync(join(cwd, 'countersign.yaml'), stringify(config));
  }, 60_000);

  afterAll(async () => {
    serving?.child.kill('SIGTERM');
    await serving?.exited;
    holder?.stdin.end();
    await mock?.stop();
    rmSync(cwd, { recursive: true });
  }, 60_000);

  const filler = () => `/proc/${holder.pid}/root${disk}/filler`;
  const start = (...args: string[]) =>
    spawnCli([...args, '--config', join(cwd, 'countersign.yaml')], {
      under: ['nsenter', '-t', String(holder.pid), '-U', '-m', '--preserve-credentials'],
    });

  function fill() {
    const descriptor = openSync(filler(), 'a');
    expect(() => {
      for (;;) writeSync(descriptor, Buffer.alloc(2 ** 16));
    }).toThrow('ENOSPC');
    closeSync(descriptor);
  }

  async function expectNoStart() {
    const { code, stderr } = await start('serve', '--port', '0').exited;
    expect({ code, stderr }).toEqual({ code: 1, stderr: expect.stringMatching(/^The disk .* is full.*\n$/) });
    expect(spawnSync('ps', ['-A', '-ww', '-o', 'command='], { encoding: 'utf8' }).stdout).not.toContain(
      `--db-filename ${disk}`,
    );
  }

  test('a first start says so in one line, and leaves no Temporal server', async () => {
    fill();
    await expectNoStart();
    rmSync(filler());
  }, 60_000);

  test('a gateway whose log cannot be written goes on', async () => {
    const under = ['sh', '-c', 'exec "$@" 2>/dev/full', 'sh'];
    writeFileSync(join(cwd, 'logless.yaml'), 'temporal: { port: 0, ui_port: 0 }');
    serving = spawnCli(['serve', '--port', '0', '--config', 'logless.yaml'], { cwd, under });
    await until(() => serving.output.stdout.includes('is ready') || !serving.running());
    serving.child.kill('SIGTERM');
    expect(await serving.exited).toMatchObject({ code: 0, stdout: expect.stringContaining('is ready') });
  }, 120_000);

  test('a running gateway is not ready and sends nothing, until there is room again', async () => {
    serving = start('serve', '--port', '0');
    const url = await until(() => /ready at (\S+)/.exec(serving.output.stdout)?.[1]);
    const client = restClient(() => url);
    const charge = () => client.submit('pay', 'charge', { amount: 1, note: 'x'.repeat(500_000) });
    fill();
    expect(await client.get('/readyz')).toMatchObject({
      status: 503,
      body: { ledger: false, problem: expect.stringContaining('disk is full') },
    });
    expect(await start('doctor').exited).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/FAILED +ledger.*is full/),
    });
    expect((await charge()).status).toBe(503);
    expect(serving.output.stderr).toContain('database or disk is full');
    expect(mock.effects('charge')).toHaveLength(0);

    rmSync(filler());
    await eventually(async () => (await client.get('/readyz')).status === 200);
    expect((await charge()).body.status).toBe('succeeded');
    expect(mock.effects('charge')).toHaveLength(1);
  }, 180_000);
});
