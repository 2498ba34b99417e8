// The processes of a chaos run, all on 127.0.0.1, and the ways to kill them.
import { generateKeyPairSync } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { startGateway } from '../../support/gateway-rig.mjs';
import { startMock } from '../../support/mock-rig.mjs';
import { startPostgres } from '../../support/postgres.mjs';
import { descendantsOf, signal, until } from '../../support/processes.mjs';
import { startTemporal } from '../../support/temporal.mjs';
import { AGENTS, FAULTS, PROBED_TOOLS, TIMEOUT_MS } from './plan.mjs';

const FAULT_RATE = 0.06;

/** The stories' server. It meets no fault of its own, so that its keys hold what the stories expect. */
const STORE_TOOLS = [
  { match: { server: 'store' }, target: '{{ args.key }}' },
  { match: { server: 'store', tool: 'put', if: 'args.once' }, kind: 'once' },
  {
    match: { server: 'store', tool: 'put', if: 'args.edit' },
    kind: 'once',
    window: 'until_changed',
    context: {
      before: { call: { tool: 'get', args: { key: '{{ args.key }}' } }, optional: true, pin: true },
    },
  },
];

const configFor = (mocks) => ({
  servers: Object.entries(mocks).map(([name, mock]) =>
    // Each node has a folder of its own, and a server in another folder would be another server.
    mock.server(name, { timeout: `${TIMEOUT_MS}ms`, ...(name === 'stdio' && { cwd: mock.dir }) }),
  ),
  agents: [...AGENTS, 'story-bot', 'rotating-bot'].map((name) => ({
    name,
    token: `token-of-${name}-0123456789`,
  })),
  approvers: [{ name: 'dev-1', token: 'token-of-dev-1-0123456789' }],
  approvals: { max_prompts: { count: 1_000_000, per: '1s' } },
  timing: { sweep: '1s', send_by: '2s', heartbeat: '3s', probe: '500ms', late_reply: '10s' },
  policies: [
    { id: 'allow', match: { if: "args.rule == 'allow'" }, effect: 'allow', approvals: { expires: '10m' } },
    { id: 'ask', match: { if: "args.rule == 'ask'" }, effect: 'pending', approvals: { expires: '15s' } },
    { id: 'wait', match: { if: "args.rule == 'wait'" }, effect: 'pending', approvals: { expires: '10m' } },
  ],
  tools: [
    {
      match: { tool: PROBED_TOOLS },
      confirm: {
        call: { tool: 'list_effects', args: { where: { ref: '{{ args.ref }}' } } },
        happened: 'len(result.json) > 0',
        settle: '5s',
      },
    },
    { match: { tool: 'refund' }, effect_key: 'refund:{{ args.charge }}' },
    { match: { tool: 'keyed_charge' }, idempotency_arg: 'idempotency_key' },
    ...STORE_TOOLS,
  ],
});

function writeSigningKey(folder) {
  const file = join(folder, 'receipts.pem');
  const pem = generateKeyPairSync('ed25519').privateKey.export({ type: 'pkcs8', format: 'pem' });
  writeFileSync(file, pem, { mode: 0o600 });
  return file;
}

/** `onStop` is handed the way to end each thing as soon as it has started. */
export async function startWorld({ nodes: count, seed }, onStop) {
  const started = async (starting) => {
    const thing = await starting;
    onStop(() => thing.stop());
    return thing;
  };
  const mocks = {};
  for (const transport of ['http', 'stdio']) {
    mocks[transport] = await started(startMock({ transport, flags: ['--timed'] }));
    mocks[transport].control({ random: { rate: FAULT_RATE, seed, faults: FAULTS[transport] } });
  }
  const store = await started(startMock({ transport: 'http' }));
  const postgres = count > 1 && (await started(startPostgres()));
  const temporal = count > 1 && (await started(startTemporal()));
  const cluster = count > 1 && {
    ledger: await postgres.createDatabase(),
    signing_key: writeSigningKey(mocks.http.dir),
    temporal: { address: temporal.address },
  };
  const config = { ...configFor({ ...mocks, store }), ...cluster };
  const nodes = await Promise.all(Array.from({ length: count }, () => started(startGateway(config))));

  const temporalPid = () => (temporal ? temporal.pid() : nodes[0].temporalServer.pid);
  const ready = (node) =>
    node
      .as()
      .get('/readyz')
      .then(({ status }) => status === 200);

  const kill = {
    gateway: (node) => node.restart({ signal: 'SIGKILL' }),
    postgres: () => postgres.restart(),
    http: () => mocks.http.kill().then(mocks.http.start),
    async stdio() {
      const known = new Set(mocks.stdio.pids());
      const live = () => nodes.flatMap((node) => descendantsOf(node.pid)).find((pid) => known.has(pid));
      const pid = live();
      if (pid) signal(pid, 'SIGKILL');
      return pid !== undefined;
    },
    async temporal() {
      const pid = temporalPid();
      signal(pid, 'SIGKILL');
      await until(() => temporalPid() !== pid);
      for (const node of nodes) await until(() => ready(node));
    },
  };

  return {
    nodes,
    store,
    reload: (changes) => Promise.all(nodes.map((node) => node.reload({ ...node.config, ...changes }))),
    /** The restore of docs/guides/operations.md. Says whether the ledger was refused before `recover`, as it must be. */
    async restore(backup) {
      await Promise.all(nodes.map((node) => node.kill('SIGTERM')));
      await nodes[0].putLedgerBack(backup);
      const refusals = await Promise.allSettled(nodes.map((node) => node.start()));
      await Promise.all(nodes.map((node) => node.kill('SIGTERM')));
      await nodes[0].recover();
      await Promise.all(nodes.map((node) => node.start()));
      return refusals.some(({ status }) => status === 'rejected');
    },
    effects: () => Object.values(mocks).flatMap((mock) => mock.effects()),
    /** Resolves when the victim is back, to the kind of process that was really killed. */
    async strike({ victim, node }) {
      if ((await kill[victim](nodes[node])) !== false) return victim;
      await kill.http();
      return 'http';
    },
  };
}
