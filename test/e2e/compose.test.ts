import { execFile, spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { parse } from 'yaml';
import { loadConfig } from '../../src/config/load.js';
import { findTemporalCli } from '../../workers/temporal/find-cli.js';
import {
  eventually,
  type Gateway,
  postgresBin,
  ROOT,
  startGateway,
  startPostgres,
  startTemporal,
} from '../support/gateway.js';
import { query } from '../support/postgres.mjs';

const SECRETS = {
  POSTGRES_PASSWORD: 'a'.repeat(48),
  LEDGER_PASSWORD: "b'".repeat(24),
  TEMPORAL_DB_PASSWORD: 'c'.repeat(48),
  AGENT_TOKEN: 'd'.repeat(48),
  APPROVER_TOKEN: 'e'.repeat(48),
};

const run = promisify(execFile);

const compose = (secrets: object) =>
  spawnSync('docker-compose', ['--env-file', '/dev/null', 'config', '--format', 'json'], {
    cwd: ROOT,
    encoding: 'utf8',
    env: { PATH: process.env.PATH, ...secrets },
  });

const valid = compose(SECRETS);

(valid.error ? describe.skip : describe)('docker-compose.yml (needs docker-compose)', () => {
  const services = (): Record<string, any> => JSON.parse(valid.stdout).services;

  test('is valid, with pinned images, health checks, existing files and loopback ports', () => {
    expect(valid).toMatchObject({ status: 0, stderr: '' });
    const all = Object.values(services());
    const lasting = Object.keys(services()).filter((name) => services()[name].restart);
    expect(lasting.sort()).toEqual(['gateway', 'postgres', 'temporal', 'temporal-ui', 'worker']);
    for (const name of lasting) expect(services()[name].healthcheck.test[0]).toBe('CMD');
    for (const { image } of all.filter(({ build }) => !build)) expect(image).toMatch(/:\d+\.\d+/);
    expect(all.flatMap(({ ports = [] }) => ports.map((port: any) => port.host_ip))).toEqual([
      '127.0.0.1',
      '127.0.0.1',
    ]);
    const mounted = all.flatMap(({ volumes = [] }) => volumes).filter(({ type }) => type === 'bind');
    expect(mounted.map(({ source }) => source).filter((file) => !existsSync(file))).toEqual([]);
  });

  test.each(Object.keys(SECRETS))('has no default for %s', (name) => {
    const { status, stderr } = compose({ ...SECRETS, [name]: undefined });
    expect(status).not.toBe(0);
    expect(stderr).toContain(name);
  });

  test.each(['gateway', 'worker'])('gives the %s a folder that holds its config and nothing else', (name) => {
    const binds = services()[name].volumes.filter(({ type }) => type === 'bind');
    expect(binds).toMatchObject([{ target: '/etc/countersign', read_only: true }]);
    expect(readdirSync(binds[0].source)).toEqual(['countersign.yaml']);
  });

  test('gives the gateway all that its config reads', () => {
    const { environment, volumes } = services().gateway;
    const config = loadConfig({ config: join(volumes[0].source, 'countersign.yaml'), env: environment });
    expect(config.warnings).toEqual([]);
    expect(config.agents?.[0]?.token).toBe(SECRETS.AGENT_TOKEN);
    expect(config.temporal.address).toBe(services()['temporal-ui'].environment.TEMPORAL_ADDRESS);
  });
});

(postgresBin ? describe : describe.skip)('the same parts as plain processes (needs PostgreSQL)', () => {
  const file = (name: string) => join(ROOT, 'config/compose-services', name);
  const url = (role: string, database: string) => `postgres://${role}@127.0.0.1:${postgres.port}/${database}`;
  let postgres: Awaited<ReturnType<typeof startPostgres>>;
  let temporal: Awaited<ReturnType<typeof startTemporal>>;
  let gateway: Gateway;

  beforeAll(async () => {
    postgres = await startPostgres();
    temporal = await startTemporal();
    const TEMPORAL_ADDRESS = temporal.address;
    const PATH = [postgresBin, dirname(await findTemporalCli(console)), process.env.PATH].join(delimiter);
    const env = { ...process.env, ...SECRETS, TEMPORAL_ADDRESS, PATH };
    await run('psql', ['-v', 'ON_ERROR_STOP=1', '-f', file('databases.sql'), url('postgres', 'postgres')], {
      env,
    });
    await run('sh', [file('set-up-temporal.sh'), 'namespace'], { env });
  });
  afterAll(async () => {
    await gateway?.stop();
    await Promise.all([postgres?.stop(), temporal?.stop()]);
  });

  test("Temporal's role can set up its own databases, and cannot reach the ledger", async () => {
    await query(url('temporal', 'temporal_visibility'), 'create extension btree_gin');
    await expect(query(url('temporal', 'countersign'), 'select 1')).rejects.toThrow(/permission denied/);
  });

  test('a gateway and a worker on its config write an approved file', async () => {
    const onThisMachine = (folder: string) =>
      parse(
        readFileSync(join(ROOT, 'config/compose/countersign.yaml'), 'utf8')
          .replace('0.0.0.0', '127.0.0.1')
          .replace('postgres:5432', `127.0.0.1:${postgres.port}`)
          .replace('temporal:7233', temporal.address)
          .replace('/var/lib/countersign', 'state')
          .replace('/srv/files', mkdirSync(join(folder, 'files'), { recursive: true })!)
          .replace('/app/', ROOT),
      );
    gateway = await startGateway(onThisMachine, { env: SECRETS });
    const worker = gateway.spawnWorker();
    await eventually(() => expect(worker.output.both).toContain('The worker is ready'));

    const write = { path: join(gateway.folder, 'files', '.env'), content: 'hello' };
    const { body } = await gateway.as(SECRETS.AGENT_TOKEN).submit('files', 'write_file', write, { wait: 0 });
    const approver = gateway.as(SECRETS.APPROVER_TOKEN);
    await eventually(async () => (await approver.approve(body.id)).status === 200);
    const ended = await approver.get(`/v1/actions/${body.id}?wait=60`);
    expect(ended.body).toMatchObject({ status: 'succeeded', agent: 'ci-bot', approvals: [{ by: 'admin' }] });
    expect(readFileSync(write.path, 'utf8')).toBe('hello');
  }, 180_000);
});
