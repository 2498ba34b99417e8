// `sslmode` as psql reads it. On its own, the driver takes every mode but `disable` for `verify-full`.
import { once } from 'node:events';
import { connect } from 'node:net';
import pg from 'pg';

const SSL_REQUEST = Buffer.from([0, 0, 0, 8, 4, 210, 22, 47]);
const NO_TLS = 'N';
const REJECTED_BY_HBA = '28000';
const ASK_MS_MAX = 5000;

/** The URL as the driver must be given it, and for `prefer` and `allow` the one to fall back on. */
export function urlsFor(url: string, variables = process.env): [first: string, second?: string] {
  const given = new URLSearchParams(url.split('?')[1]);
  const mode = given.get('sslmode') ?? (given.has('ssl') ? undefined : variables.PGSSLMODE);
  // Of two parameters with one name, the driver takes the last.
  const plus = (parameters: string) => `${url}${url.includes('?') ? '&' : '?'}${parameters}`;
  const encrypted = plus('uselibpqcompat=true&sslmode=require');
  const plain = plus('sslmode=disable');
  if (given.get('sslrootcert') === 'system') return [plus('sslrootcert=&sslmode=verify-full')];
  if (mode === 'require') return [encrypted];
  if (mode === 'prefer') return [encrypted, plain];
  if (mode === 'allow') return [plain, encrypted];
  if (mode !== 'verify-ca') return [url];
  return [plus(given.has('sslrootcert') ? 'uselibpqcompat=true&sslmode=verify-ca' : 'sslmode=verify-full')];
}

/** The driver's error for this has no code, so the server is asked. */
async function offersNoTls({ host, port }: pg.Client): Promise<boolean> {
  const socket = host.startsWith('/') ? connect(`${host}/.s.PGSQL.${port}`) : connect(port, host);
  try {
    socket.write(SSL_REQUEST);
    return String(await once(socket, 'data', { signal: AbortSignal.timeout(ASK_MS_MAX) })) === NO_TLS;
  } catch {
    return false;
  } finally {
    socket.destroy();
  }
}

/** Whether the server refuses this choice of TLS or none. An outage must never be what turns TLS off. */
export async function refusesChoice(url: string, error: unknown): Promise<boolean> {
  if (error instanceof pg.DatabaseError) return error.code === REJECTED_BY_HBA;
  const client = new pg.Client(url);
  return Boolean(client.ssl) && offersNoTls(client);
}
