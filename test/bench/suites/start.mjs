import { rmSync } from 'node:fs';
import pino from 'pino';
import { findTemporalCli } from '../../../dist/workers/temporal/find-cli.js';
import { launchServer } from '../../../dist/workers/temporal/launch.js';
import { freePort, tempFolder } from '../../support/processes.mjs';
import { benchGateway } from '../contenders.mjs';
import { interleave, target } from '../measure.mjs';

export async function start({ defer, size }) {
  const logger = pino({ level: 'silent' });
  const [cli, state] = [await findTemporalCli(logger), tempFolder()];
  defer(() => rmSync(state, { recursive: true, force: true }));
  const gateway = await benchGateway(defer);
  await gateway.kill('SIGTERM');

  async function temporalAlone() {
    const ports = { port: await freePort(), uiPort: await freePort() };
    const began = performance.now();
    const server = launchServer({ cli, state, namespace: 'default', logger, ...ports });
    await server.ready;
    const ms = performance.now() - began;
    server.kill();
    await server.exited;
    return ms;
  }

  async function serve() {
    const began = performance.now();
    await gateway.start();
    const ms = performance.now() - began;
    await gateway.kill('SIGTERM');
    return ms;
  }

  const { temporal, ours } = await interleave(
    { temporal: temporalAlone, ours: serve },
    { rounds: size(7, 1), calls: 1 },
  );
  return {
    targets: [
      target("warm start of serve / Temporal's own", { value: ours.p50, baseline: temporal.p50, atMost: 2 }),
    ],
  };
}
