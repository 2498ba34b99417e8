import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, describe, expect, test } from '@jest/globals';
import { Client, WorkflowNotFoundError } from '@temporalio/client';
import { TestWorkflowEnvironment } from '@temporalio/testing';
import pino from 'pino';
import { configSchema } from '../../src/config/schema.js';
import { connectTemporal, type Temporal } from '../../workers/temporal/connect.js';
import { findTemporalCli } from '../../workers/temporal/find-cli.js';
import { readRecord, stopLeftover } from '../../workers/temporal/ownership.js';
import { eventually, freePort, isAlive, startGateway, tempFolder, withBusyPort } from '../support/gateway.js';
import { startMock } from '../support/mock-upstream.js';
import { startTlsFront } from '../support/tls-front.mjs';

const logger = pino({ level: 'silent' });
const folder = tempFolder();
afterAll(() => rmSync(folder, { recursive: true, force: true }));

const connect = (state: string, temporal = {}, attach = false) =>
  connectTemporal({
    config: configSchema.parse({ state, temporal: { port: 0, ui_port: 0, ...temporal } }),
    logger,
    attach,
  });

async function startsAndFindsARun({ client }: Temporal, workflowId: string) {
  const searchAttributes = { CountersignTool: [workflowId] };
  await client.workflow.start('anything', { workflowId, taskQueue: 'nobody', searchAttributes });
  await eventually(
    async () => (await client.workflow.count(`CountersignTool = '${workflowId}'`)).count === 1,
  );
}

describe('the embedded server', () => {
  const state = join(folder, 'a state folder');
  const database = join(state, 'temporal', 'temporal.db');
  const settings = { namespace: 'mine', retention: '2d' };
  let temporal: Temporal;

  const retentionDays = async () => {
    const { config } = await temporal.connection.workflowService.describeNamespace({ namespace: 'mine' });
    return Number(config?.workflowExecutionRetentionTtl?.seconds) / 86_400;
  };

  beforeAll(async () => {
    // As a first start that was killed while it made its tables leaves it.
    mkdirSync(join(state, 'temporal'), { recursive: true });
    writeFileSync(database, '');
    writeFileSync(`${database}.creating`, '');
    temporal = await connect(state, settings);
  });

  test('has its namespace, retention, search attributes and UI', async () => {
    expect(temporal.searchAttributes).toBe(true);
    await startsAndFindsARun(temporal, 'first');
    expect(await retentionDays()).toBe(2);
    expect((await fetch(`${temporal.uiUrl}/api/v1/namespaces/mine/workflows/first`)).status).toBe(200);
  });

  test('has one owner, and others may attach', async () => {
    await expect(connect(state, settings)).rejects.toThrow(/Another `countersign serve` is already using/);
    const other = await connect(state, settings, true);
    expect((await other.client.workflow.getHandle('first').describe()).status.name).toBe('RUNNING');
    await other.close();
    expect(await temporal.healthy()).toBe(true);
  });

  test('comes back on the same port with its runs after it is killed', async () => {
    const before = readRecord(state)!;
    process.kill(before.pid, 'SIGKILL');
    await eventually(async () => readRecord(state)?.pid !== before.pid && (await temporal.healthy()));
    expect(readRecord(state)?.port).toBe(before.port);
    expect((await temporal.client.workflow.getHandle('first').describe()).status.name).toBe('RUNNING');
  });

  test('comes back empty, and set up again, when its database has been deleted', async () => {
    const { pid } = readRecord(state)!;
    rmSync(join(state, 'temporal'), { recursive: true });
    process.kill(pid, 'SIGKILL');
    await eventually(async () => readRecord(state)?.pid !== pid && (await retentionDays()) === 2);
    await expect(temporal.client.workflow.getHandle('first').describe()).rejects.toThrow(
      WorkflowNotFoundError,
    );
    await startsAndFindsARun(temporal, 'second');
  });

  test("is not taken for another folder's leftover when a stale record names its process", async () => {
    const record = readRecord(state)!;
    expect(await stopLeftover(folder, record)).toBe(false);
    expect(isAlive(record.pid)).toBe(true);
  });

  test('ends with its owner, after which nobody can attach', async () => {
    const { pid } = readRecord(state)!;
    await temporal.close();
    expect(isAlive(pid)).toBe(false);
    await expect(connect(state, settings, true)).rejects.toThrow(/start `countersign serve` first/);
  });

  test('says which setting to change when its port is taken', () =>
    withBusyPort(async (port: number) => {
      await expect(connect(state, { ui_port: port })).rejects.toThrow(
        `Port ${port} is not free for Temporal: stop what uses it, or change temporal.ui_port.`,
      );
    }));

  test('is started again if it dies just after its banner', async () => {
    const [real, wrapper] = [await findTemporalCli(logger), join(folder, 'dies-once')];
    const once = `[ -e "$0.died" ] || { : >"$0.died"; while [ "$1" != --port ]; do shift; done; echo "Server: :$2"; exit 1; }`;
    writeFileSync(wrapper, `#!/bin/sh\n${once}\nexec "${real}" "$@"\n`, { mode: 0o755 });
    process.env.TEMPORAL_CLI = wrapper;
    const second = await connect(state, settings).finally(() => (process.env.TEMPORAL_CLI = real));
    expect([existsSync(`${wrapper}.died`), await second.healthy()]).toEqual([true, true]);
    await second.close();
  });

  test('gives the end of a long error, where Temporal names the cause', async () => {
    const [real, wrapper] = [await findTemporalCli(logger), join(folder, 'complains')];
    const error = `Error: ${'could not build arguments: '.repeat(40)}bind: address already in use`;
    writeFileSync(wrapper, `#!/bin/sh\necho '${error}' >&2\nexit 1\n`, { mode: 0o755 });
    process.env.TEMPORAL_CLI = wrapper;
    const starting = connect(state, settings).finally(() => (process.env.TEMPORAL_CLI = real));
    await expect(starting).rejects.toThrow(/did not start \(….{1,300}address already in use\)/);
  });

  test('keeps a damaged database, and says what to do', async () => {
    for (const suffix of ['-wal', '-shm']) rmSync(database + suffix, { force: true });
    writeFileSync(database, 'not a database'.repeat(100));
    await expect(connect(state)).rejects.toThrow(/did not start \(.*not a database.*move .* away/);
    expect(readFileSync(database, 'utf8')).toMatch(/^not a database/);
    expect(readRecord(state)).toBeUndefined();
  });
});

describe('an existing server', () => {
  const state = join(folder, 'unused');
  const [cert, key] = [join(folder, 'cert.pem'), join(folder, 'key.pem')];
  const tls = { ca: cert, cert, key, server_name: 'temporal.test' };
  let server: TestWorkflowEnvironment;

  beforeAll(async () => {
    const executable = { type: 'existing-path', path: await findTemporalCli(logger) } as const;
    server = await TestWorkflowEnvironment.createLocal({
      server: { executable, extraArgs: ['--namespace', 'locked'] },
    });
    const request = 'req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=temporal.test';
    const extensions = ['subjectAltName=DNS:temporal.test', 'basicConstraints=critical,CA:FALSE'];
    execFileSync(
      'openssl',
      [
        ...request.split(' '),
        ...extensions.flatMap((each) => ['-addext', each]),
        '-keyout',
        key,
        '-out',
        cert,
      ],
      { stdio: 'ignore' },
    );
  });
  afterAll(() => server.teardown());

  test('gets the search attributes, and is left running', async () => {
    const temporal = await connect(state, { address: server.address, ui_url: 'https://ui.example.com/' });
    expect(temporal).toMatchObject({ searchAttributes: true, uiUrl: 'https://ui.example.com' });
    await startsAndFindsARun(temporal, 'outside');
    await temporal.close();
    expect((await server.client.workflow.count()).count).toBe(1);
    expect(existsSync(state)).toBe(false);
  });

  test('that lacks the namespace, or is not there, is named in one sentence', async () => {
    await expect(connect(state, { address: server.address, namespace: 'typo' })).rejects.toThrow(
      /^Temporal at \S+ cannot be used \(Namespace typo is not found\): start it, or correct [^\n]*\.$/,
    );
    await expect(connect(state, { address: `127.0.0.1:${await freePort()}` })).rejects.toThrow(
      /cannot be used \(Connection refused\)/,
    );
  });

  test('is reached over mutual TLS, with the API key', async () => {
    const front = await startTlsFront({ target: server.address, cert, key, apiKey: 'right' });
    const settings = { address: front.address, tls };
    try {
      const temporal = await connect(state, { ...settings, api_key: 'right' });
      await startsAndFindsARun(temporal, 'secured');
      await temporal.close();
      await expect(connect(state, { ...settings, api_key: 'wrong' })).rejects.toThrow(
        /cannot be used \(bad key\)/,
      );
      const untrusted = {
        ...settings,
        api_key: 'right',
        tls: { ...settings.tls, server_name: 'other.test' },
      };
      await expect(connect(state, untrusted)).rejects.toThrow(/cannot be used/);
    } finally {
      front.close();
    }
  });

  test('that will not take the search attributes gets a warning, and runs without them', async () => {
    const front = await startTlsFront({
      target: server.address,
      cert,
      key,
      apiKey: 'right',
      operator: false,
    });
    const mock = await startMock();
    const temporal = { address: front.address, namespace: 'locked', tls, api_key: 'right' };
    const gateway = await startGateway({ temporal, servers: [mock.server('pay')] });
    try {
      expect(gateway.logs()).toMatch(
        /no operator.*add the Keyword search attributes .* to the namespace locked/,
      );
      const { body } = await gateway.agent().submit('pay', 'charge', { amount: 1 }, { wait: 0 });
      await gateway.waitForStatus(body.id, 'pending');
      await gateway.approver().approve(body.id);
      const run = new Client({ connection: server.connection, namespace: 'locked' }).workflow.getHandle(
        body.hash,
      );
      expect(await run.result()).toEqual({ requestId: body.id, status: 'succeeded' });
      expect(mock.effects('charge')).toHaveLength(1);
    } finally {
      await Promise.all([gateway.stop(), mock.stop()]);
      front.close();
    }
  });
});

describe('the Temporal CLI', () => {
  const saved = { ...process.env };
  afterEach(() => void (process.env = { ...saved }));

  test('is taken from TEMPORAL_CLI, else PATH, else the cache', async () => {
    const [named, onPath, cached] = ['named', 'path', 'cache/countersign'].map((place) => {
      mkdirSync(join(folder, place), { recursive: true });
      writeFileSync(join(folder, place, 'temporal'), '', { mode: 0o755 });
      return join(folder, place, 'temporal');
    });
    process.env = {
      TEMPORAL_CLI: named,
      PATH: join(folder, 'path'),
      XDG_CACHE_HOME: join(folder, 'cache'),
      COUNTERSIGN_NO_DOWNLOAD: '1',
    };
    expect(await findTemporalCli(logger)).toBe(named);
    rmSync(named);
    await expect(findTemporalCli(logger)).rejects.toThrow(/TEMPORAL_CLI names .* which is not a program/);
    delete process.env.TEMPORAL_CLI;
    expect(await findTemporalCli(logger)).toBe(onPath);
    rmSync(onPath);
    expect(await findTemporalCli(logger)).toBe(cached);
  });
});
