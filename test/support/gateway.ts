/**
 * The rig for tests that run the real program. Build first, and share one gateway among the tests of a file:
 *
 *   const gateway = await startGateway({ servers, policies });     // afterAll(() => gateway.stop())
 *   const { body } = await gateway.agent().submit('files', 'write_file', args, { wait: 0 });
 *   await gateway.waitForStatus(body.id, 'pending');
 *   await gateway.approver().approve(body.id);
 *   const client = await gateway.mcp('files');
 *
 * The logic is in .mjs files, which the benchmark and the chaos run import without a compiler.
 */
export { Gateway, startGateway } from './gateway-rig.mjs';
export { ledgerIsPostgres, postgresBin, startPostgres } from './postgres.mjs';
export {
  CLI,
  eventually,
  freePort,
  isAlive,
  ROOT,
  runCli,
  spawnCli,
  tempFolder,
  until,
  withBusyPort,
} from './processes.mjs';
export { startTemporal } from './temporal.mjs';
