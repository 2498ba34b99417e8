import { chownSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { Kysely, sql } from 'kysely';
import { postgresDialect } from '../../src/ledger/database/postgres.js';
import { postgresBin, startGateway, startPostgres, tempFolder } from '../support/gateway.js';
import { oddServer } from '../support/odd-server.js';
import { query } from '../support/postgres.mjs';
import { makeCertificate } from '../support/proxy.js';

(postgresBin ? describe : describe.skip)('sslmode, on a real PostgreSQL', () => {
  let postgres, url, data, certFile;
  beforeAll(async () => {
    postgres = await startPostgres();
    url = await postgres.createDatabase();
    [{ data_directory: data }] = await query(url, 'show data_directory');
  });
  afterAll(() => postgres?.stop());

  async function connection(parameters) {
    let db;
    try {
      db = new Kysely({ dialect: postgresDialect(`${url}?${parameters}`).kysely });
      const { rows } = await sql`select ssl from pg_stat_ssl where pid = pg_backend_pid()`.execute(db);
      return rows[0].ssl ? 'encrypted' : 'plain';
    } catch {
      return 'refused';
    } finally {
      await db?.destroy();
    }
  }

  const modes = async () => {
    const found = {};
    for (const mode of ['disable', 'allow', 'prefer', 'require', 'verify-ca', 'verify-full'])
      (found[await connection(`sslmode=${mode}`)] ??= []).push(mode);
    return found;
  };

  async function effectsOfAWrite(mode) {
    const server = await oddServer().start();
    const gateway = await startGateway({
      ledger: `${await postgres.createDatabase()}?sslmode=${mode}`,
      servers: [server.config('odd')],
      policies: [{ id: 'all', match: {}, effect: 'allow' }],
    });
    try {
      expect((await gateway.agent().submit('odd', 'write', {}, { wait: 60 })).body.status).toBe('succeeded');
      expect(gateway.logs()).not.toMatch(/SECURITY WARNING|lost a connection/);
      return server.effects.length;
    } finally {
      await gateway.stop();
      server.stop();
    }
  }

  test('with no TLS, `prefer` opens and `require` does not', async () => {
    expect(await modes()).toEqual({
      plain: ['disable', 'allow', 'prefer'],
      refused: ['require', 'verify-ca', 'verify-full'],
    });
    expect(await effectsOfAWrite('prefer')).toBe(1);
  });

  test('with a self-signed certificate, `require` opens and `verify-full` does not', async () => {
    const made = makeCertificate(data, 'server', ['db.test']);
    certFile = made.certFile;
    const { uid, gid } = statSync(data);
    for (const file of [made.certFile, made.keyFile]) chownSync(file, uid, gid);
    await query(url, 'alter system set ssl = on');
    await postgres.restart();
    expect(await modes()).toEqual({
      plain: ['disable', 'allow'],
      encrypted: ['prefer', 'require'],
      refused: ['verify-ca', 'verify-full'],
    });
    expect(await effectsOfAWrite('require')).toBe(1);
  });

  test('`sslrootcert` is checked, and the host name only by `verify-full`', async () => {
    const folder = tempFolder();
    const other = makeCertificate(folder, 'other.test').certFile;
    expect(await connection(`sslmode=verify-ca&sslrootcert=${certFile}`)).toBe('encrypted');
    expect(await connection(`sslmode=verify-full&sslrootcert=${certFile}`)).toBe('refused');
    expect(await connection(`sslmode=require&sslrootcert=${other}`)).toBe('refused');
    expect(await connection('sslrootcert=system')).toBe('refused');
    rmSync(folder, { recursive: true });
  });

  test('where pg_hba.conf demands TLS, `allow` turns to it', async () => {
    await postgres.down();
    writeFileSync(join(data, 'pg_hba.conf'), 'host postgres all all trust\nhostssl all all all trust\n');
    await postgres.up();
    expect([await connection('sslmode=allow'), await connection('sslmode=disable')]).toEqual([
      'encrypted',
      'refused',
    ]);
  });
});
