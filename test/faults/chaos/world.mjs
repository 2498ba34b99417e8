// The processes of a chaos run, all on 127.0.0.1.
import { randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { startFlakyProxy } from '../../support/flaky-proxy.mjs';
import { startGateway } from '../../support/gateway-rig.mjs';
import { startMock } from '../../support/mock-rig.mjs';
import { ledgerIsPostgres, startPostgres } from '../../support/postgres.mjs';
import { CLI, eventually } from '../../support/processes.mjs';
import { startTemporal } from '../../support/temporal.mjs';
import { startAccount } from './account.mjs';
import { oldConfig, presentConfig } from './config.mjs';
import { UPSTREAM_FAULTS } from './plan.mjs';
import { startReceiver } from './receiver.mjs';
import { buildRelease } from './release.mjs';
import { writeSigningKey } from '../../support/signing-key.mjs';

const FAULT_RATE = 0.06;
const START_MS_MAX = 180_000;
const NODE_FLAGS = ['--import', new URL('preload.mjs', import.meta.url).href, '--max-semi-space-size=64'];

// Here and in NODE_FLAGS, memory is traded for less collecting of garbage, since CPU bounds the run.
process.env.GOGC ??= '400';

function writeKeys(folder) {
  const keys = { signing: writeSigningKey(folder), secrets: join(folder, 'secrets.key') };
  writeFileSync(keys.secrets, randomBytes(32).toString('base64'), { mode: 0o600 });
  return keys;
}

const portOf = (address) => Number(/:(\d+)(\/|$)/.exec(address)[1]);

/** `onStop` is handed the way to end each thing as soon as it has started. */
export async function startWorld({ nodes: count, seed, upgrades }, onStop) {
  const started = async (starting) => {
    const thing = await starting;
    onStop(() => thing.stop());
    return thing;
  };
  const [http, stdio, store, account, receiver, postgres, temporal, oldCli] = await Promise.all([
    started(startMock({ transport: 'http', flags: ['--timed'] })),
    started(startMock({ transport: 'stdio', flags: ['--timed'] })),
    started(startMock({ transport: 'http' })),
    started(startAccount()),
    started(startReceiver()),
    (count > 1 || ledgerIsPostgres) && started(startPostgres()),
    count > 1 && started(startTemporal()),
    upgrades && buildRelease(),
  ]);
  for (const [transport, mock] of Object.entries({ http, stdio }))
    mock.control({ random: { rate: FAULT_RATE, seed, faults: UPSTREAM_FAULTS[transport] } });
  const proxies = {
    http: await started(startFlakyProxy(portOf(http.url))),
    postgres: postgres && (await started(startFlakyProxy(postgres.port))),
    temporal: temporal && (await started(startFlakyProxy(portOf(temporal.address)))),
  };
  const ledger = postgres && (await postgres.createDatabase());
  const keys = writeKeys(http.dir);

  /** Only the last node goes through the proxies, so a partition leaves the others working. */
  function oldConfigOf(index) {
    const route = (name, address) => (index === count - 1 ? proxies[name].urlOf(address) : address);
    return {
      ...oldConfig({ http, stdio }, proxies.http),
      ...(postgres && { ledger: route('postgres', ledger), signing_key: keys.signing }),
      ...(temporal && { temporal: { address: route('temporal', temporal.address) } }),
    };
  }
  const presentConfigOf = (index) => ({
    ...presentConfig(oldConfigOf(index), { store, account, receiver }),
    secrets_key: keys.secrets,
  });

  // The rig reads these at each start.
  const options = { nodeFlags: NODE_FLAGS, cli: oldCli || CLI };
  const nodes = await Promise.all(
    Array.from({ length: count }, (_, index) =>
      started(startGateway((upgrades ? oldConfigOf : presentConfigOf)(index), options)),
    ),
  );
  const stopNodes = () => Promise.all(nodes.map((node) => node.kill('SIGTERM')));

  /** As a supervisor would: a start may fail while something else is down. */
  const revive = (node, config) =>
    eventually(() => node.restart({ signal: 'SIGKILL', config }), { timeoutMs: START_MS_MAX, everyMs: 1000 });

  /** Gives the error of a node that refuses to start, or nothing if it starts. */
  async function refusalOf(node, overrides) {
    const refusal = await node.start(overrides).catch(({ message }) => message);
    await node.kill('SIGTERM');
    return refusal;
  }

  return {
    nodes,
    http,
    stdio,
    store,
    account,
    receiver,
    postgres,
    proxies,
    revive,
    /** Nodes that a load balancer would pass over. */
    away: new Set(),
    temporalPid: () => (temporal ? temporal.pid() : nodes[0].temporalServer.pid),
    temporalPort: () => (temporal ? portOf(temporal.address) : nodes[0].temporalServer.port),
    effects: () => [...http.effects(), ...stdio.effects(), ...account.effects],
    reload: (changes) => Promise.all(nodes.map((node) => node.reload({ ...node.config, ...changes }))),

    /** The restore of docs/guides/operations.md. Says whether the ledger was refused before `recover`, as it must be. */
    async restore(backup) {
      await stopNodes();
      await nodes[0].putLedgerBack(backup);
      const refusals = await Promise.all(nodes.map((node) => refusalOf(node)));
      await nodes[0].recover();
      await Promise.all(nodes.map((node) => revive(node)));
      return refusals.some(Boolean);
    },

    /** The upgrade of docs/guides/upgrading.md. Gives its time, and whether old and new nodes refused to share the ledger. */
    async upgrade() {
      await nodes[0].copyLedger();
      options.cli = CLI;
      // An operator who replaces one node at a time must be stopped, since a running node does not notice a migration.
      await nodes[0].kill('SIGTERM');
      const tooEarly = count > 1 && (await refusalOf(nodes[0], { config: presentConfigOf(0) }));
      await stopNodes();
      const at = Date.now();
      await revive(nodes[0], presentConfigOf(0));
      if (count === 1) await nodes[0].kill('SIGTERM');
      const refusal = await refusalOf(nodes.at(-1), { cli: oldCli, config: oldConfigOf(count - 1) });
      await Promise.all(nodes.map((node, index) => node.running || revive(node, presentConfigOf(index))));
      return {
        at,
        refused: /from a newer Countersign/.test(refusal) && (count === 1 || /still running/.test(tooEarly)),
      };
    },
  };
}
