import { execFile, execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, existsSync, readdirSync, rmSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { promisify } from 'node:util';
import { eventually, freePort, tempFolder } from './processes.mjs';

const DEBIAN = '/usr/lib/postgresql';

/** The folder of PostgreSQL's server programs: POSTGRES_BIN, PATH, or where Debian keeps them. */
export const postgresBin = [
  process.env.POSTGRES_BIN,
  ...(process.env.PATH ?? '').split(delimiter),
  ...(existsSync(DEBIAN) ? readdirSync(DEBIAN).map((version) => join(DEBIAN, version, 'bin')) : []),
].find((folder) => folder && ['initdb', 'postgres', 'psql'].every((name) => existsSync(join(folder, name))));

/** Set by COUNTERSIGN_TEST_LEDGER=postgres: every gateway of the rig then has a PostgreSQL ledger. */
export const ledgerIsPostgres = process.env.COUNTERSIGN_TEST_LEDGER === 'postgres';

// PostgreSQL refuses to run as root.
function unprivileged() {
  if (process.getuid?.() !== 0) return {};
  const id = (flag) => Number(execFileSync('id', [flag, 'nobody'], { encoding: 'utf8' }));
  return { uid: id('-u'), gid: id('-g') };
}

export async function query(url, text, values) {
  const { default: pg } = await import('pg');
  const client = new pg.Client(url);
  client.on('error', () => {});
  await client.connect();
  try {
    return (await client.query(text, values)).rows;
  } finally {
    await client.end();
  }
}

/** A real server of its own, with durability on, in a temporary folder. */
export async function startPostgres() {
  if (!postgresBin) throw new Error('PostgreSQL is not installed: put initdb on PATH, or set POSTGRES_BIN.');
  const folder = tempFolder();
  const user = unprivileged();
  if (user.uid !== undefined) chownSync(folder, user.uid, user.gid);
  const options = { ...user, cwd: folder };
  const initdb = ['-D', 'data', '-U', 'postgres', '-A', 'trust', '-E', 'UTF8', '--no-locale', '--no-sync'];
  await promisify(execFile)(join(postgresBin, 'initdb'), initdb, options);

  const port = await freePort();
  const urlOf = (database) => `postgres://postgres@127.0.0.1:${port}/${database}`;
  let server;
  let databases = 0;
  const stopAtExit = () => server?.kill('SIGQUIT');
  process.once('exit', stopAtExit);

  async function up() {
    const args = ['-D', 'data', '-h', '127.0.0.1', '-p', String(port), '-k', '', '-N', '300'];
    server = spawn(join(postgresBin, 'postgres'), args, { ...options, stdio: 'ignore' });
    await eventually(() => query(urlOf('postgres'), 'select 1'));
  }

  /** SIGQUIT is PostgreSQL's immediate stop: no checkpoint, and crash recovery at the next start. */
  async function down() {
    if (server.kill('SIGQUIT')) await once(server, 'exit');
  }

  await up();
  return {
    port,
    pid: () => server.pid,
    /** The `uid` and `gid` that it runs under, if they are not ours. */
    user,
    up,
    down,
    restart: () => down().then(up),
    /** Returns the URL of a new, empty database. */
    async createDatabase() {
      const name = `ledger_${++databases}`;
      await query(urlOf('postgres'), `create database ${name}`);
      return urlOf(name);
    },
    async stop() {
      await down();
      process.off('exit', stopAtExit);
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
