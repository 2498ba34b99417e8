import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import pino from 'pino';
import { tempFolder } from './processes.mjs';

/**
 * A Temporal server, tuned as the embedded one, for nodes that share a ledger. Workflow ids are action hashes, so
 * two ledgers must never share it.
 */
export async function startTemporal() {
  const { startEmbedded } = await import('../../dist/workers/temporal/embedded.js');
  const state = tempFolder();
  const config = { state, temporal: { namespace: 'default', port: 0, ui_port: 0 } };
  const server = await startEmbedded({ config, logger: pino({ level: 'silent' }) });
  return {
    address: `127.0.0.1:${server.port}`,
    /** It changes, since a server that dies is started again. */
    pid: () => JSON.parse(readFileSync(join(state, 'temporal.json'), 'utf8')).pid,
    async stop() {
      await server.stop();
      rmSync(state, { recursive: true, force: true });
    },
  };
}
