import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import { loadConfig } from '../../src/config/load.js';
import { postgresBin, ROOT, startPostgres } from '../support/gateway.js';
import { query } from '../support/postgres.mjs';

const SECRETS = {
  POSTGRES_PASSWORD: 'a'.repeat(48),
  LEDGER_PASSWORD: "b'".repeat(24),
  TEMPORAL_DB_PASSWORD: 'c'.repeat(48),
  AGENT_TOKEN: 'd'.repeat(48),
  APPROVER_TOKEN: 'e'.repeat(48),
};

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

  test('gives the gateway all that its config reads', () => {
    const { environment, volumes } = services().gateway;
    const config = loadConfig({ config: volumes[0].source, env: environment });
    expect(config.warnings).toEqual([]);
    expect(config.agents?.[0]?.token).toBe(SECRETS.AGENT_TOKEN);
    expect(config.temporal.address).toBe(services()['temporal-ui'].environment.TEMPORAL_ADDRESS);
  });
});

(postgresBin ? test : test.skip)(
  "compose's databases keep Temporal out of the ledger (needs PostgreSQL)",
  async () => {
    const postgres = await startPostgres();
    const url = (role: string, database: string) =>
      `postgres://${role}@127.0.0.1:${postgres.port}/${database}`;
    try {
      execFileSync(join(postgresBin!, 'psql'), ['-v', 'ON_ERROR_STOP=1', url('postgres', 'postgres')], {
        input: readFileSync(join(ROOT, 'config/compose/databases.sql')),
        env: { ...process.env, ...SECRETS },
      });
      await query(url('countersign', 'countersign'), 'create table t (n int)');
      await query(url('temporal', 'temporal_visibility'), 'create extension btree_gin');
      await expect(query(url('temporal', 'countersign'), 'select 1')).rejects.toThrow(/permission denied/);
    } finally {
      await postgres.stop();
    }
  },
);
