import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import {
  eventually,
  freePort,
  type Gateway,
  isAlive,
  runCli,
  startGateway,
  tempFolder,
  withBusyPort,
} from '../support/gateway.js';
import { type Mock, startMock } from '../support/mock-upstream.js';
import { descendantsOf } from '../support/processes.mjs';

const ONE_SENTENCE = /^[^\n]+\.\n$/;

describe('serve refuses to start, in one sentence,', () => {
  const cwd = tempFolder();
  afterAll(() => rmSync(cwd, { recursive: true, force: true }));

  function serve(yaml: string, args: string[], env = {}) {
    writeFileSync(join(cwd, 'countersign.yaml'), `temporal: { port: 0, ui_port: 0 }\n${yaml}`);
    return runCli(['serve', ...args], { cwd, env: { LOG_LEVEL: 'error', ...env } });
  }

  test('on a busy port', () =>
    withBusyPort(async (port: number) => {
      const { code, stderr } = await serve('', ['--port', String(port)]);
      expect(code).toBe(1);
      expect(stderr).toMatch(ONE_SENTENCE);
      expect(stderr).toMatch(new RegExp(`${port}.*--port`));
    }));

  test('without the Temporal CLI', async () => {
    const { code, stderr } = await serve('', ['--port', '0'], {
      TEMPORAL_CLI: '',
      PATH: cwd,
      XDG_CACHE_HOME: cwd,
    });
    expect(code).toBe(1);
    expect(stderr).toMatch(ONE_SENTENCE);
    expect(stderr).toMatch(/The Temporal CLI was not found: install it/);
  });

  test('on a wrong config', async () => {
    const { code, stderr } = await serve('polices: []\n', ['--port', '0']);
    expect(code).toBe(2);
    expect(stderr).toMatch(/countersign\.yaml:2.*polices.*policies/);
  });
});

describe('a running gateway', () => {
  let mock: Mock;
  let gateway: Gateway;

  beforeAll(async () => {
    mock = await startMock();
    const policies = [
      { id: 'ask', match: { tool: 'refund' }, effect: 'pending' },
      { id: 'allow', match: { tool: '*' }, effect: 'allow' },
    ];
    const servers = [mock.server('pay'), { name: 'broken', command: 'no-such-program' }];
    gateway = await startGateway({ servers, policies }, { detached: true });
  });
  afterAll(async () => {
    await gateway?.stop();
    await mock.stop();
  });

  test('names an upstream that will not start, and serves the others', async () => {
    await eventually(() => expect(gateway.logs()).toMatch(/broken.*no-such-program/));
    const refused = await gateway.agent().submit('broken', 'anything', {}, { wait: 30 });
    expect(refused.text).toContain('no-such-program');
    const { body } = await gateway.agent().submit('pay', 'charge', { amount: 1 }, { wait: 30 });
    expect(body.status).toBe('succeeded');
  });

  test('keeps a second serve out of its state folder, and is not disturbed by it', async () => {
    const { pid } = gateway.temporalServer;
    const second = await runCli(['serve', '--config', gateway.configFile, '--port', '0'], {
      env: { LOG_LEVEL: 'error' },
    });
    expect(second.code).toBe(1);
    expect(second.stderr).toMatch(/^Another `countersign serve` is already using/);
    expect(isAlive(pid)).toBe(true);
    expect((await runCli(['list'], { cwd: gateway.folder })).code).toBe(0);
  });

  test('takes on a worker, which answers health checks', async () => {
    const port = await freePort();
    const worker = gateway.spawnWorker({ args: ['--health-port', String(port)] });
    const health = await eventually(() => fetch(`http://127.0.0.1:${port}/readyz`));
    expect(await health.json()).toEqual({
      ready: true,
      ledger: true,
      temporal: true,
      worker: true,
      mode: 'enforce',
      observing: [],
      enforcing: expect.any(Array),
      paused: false,
    });
    worker.child.kill('SIGTERM');
    expect((await worker.exited).code).toBe(0);
    expect(isAlive(gateway.temporalServer.pid)).toBe(true);
  });

  test('after SIGKILL, ends the Temporal server left behind before it opens that database again', async () => {
    const { body } = await gateway.agent().submit('pay', 'refund', { charge: 'c1', amount: 5 }, { wait: 0 });
    await gateway.waitForStatus(body.id, 'pending');
    const leftover = gateway.temporalServer;
    // Frozen, so that it cannot end on its own when its output closes.
    process.kill(leftover.pid, 'SIGSTOP');
    await gateway.kill('SIGKILL');
    expect(isAlive(leftover.pid)).toBe(true);

    await gateway.start();
    expect(isAlive(leftover.pid)).toBe(false);
    expect(gateway.temporalServer.port).toBe(leftover.port);
    await gateway.approver().approve(body.id);
    await gateway.waitForStatus(body.id, 'succeeded');
    expect(mock.effects('refund')).toHaveLength(1);
  });

  test.each([
    ['SIGTERM', () => process.kill(gateway.pid, 'SIGTERM')],
    ['Ctrl-C', () => process.kill(-gateway.pid, 'SIGINT')],
  ])('on %s, lets a sent write finish and leaves no process', async (text, interrupt) => {
    if (!gateway.running) await gateway.start();
    const gate = text.replace('-', '');
    mock.failNext({ after: gate });
    const answer = gateway.agent().submit('pay', 'append', { text }, { wait: 60 });
    await eventually(() => mock.effects('append', { text }).length === 1);
    const children = descendantsOf(gateway.pid);

    interrupt();
    await eventually(() =>
      gateway
        .as()
        .get('/readyz')
        .then(
          ({ status }) => status !== 200,
          () => true,
        ),
    );
    mock.openGate(gate);

    const { body } = await answer;
    expect((await gateway.exited).code).toBe(0);
    expect(await gateway.sql(`select status from requests where id = '${body.id}'`)).toEqual([
      { status: 'succeeded' },
    ]);
    expect(mock.effects('append', { text })).toHaveLength(1);
    expect(children.length).toBeGreaterThanOrEqual(2);
    expect(children.filter(isAlive)).toEqual([]);
  });
});

test('a server that is still starting is not called broken when a reload or a stop cuts it short', async () => {
  const slow = (name: string) => ({
    name,
    command: process.execPath,
    args: ['-e', 'process.stdin.resume()'],
  });
  const timing = { handshake: '5m' };
  const gateway = await startGateway({ timing, servers: [slow('dropped'), slow('kept')] });
  try {
    await gateway.reload({ timing, servers: [slow('kept')] });
    await gateway.restart();
    await gateway.kill('SIGTERM');
    expect(gateway.logs()).not.toContain('is not available');
  } finally {
    await gateway.stop();
  }
});
