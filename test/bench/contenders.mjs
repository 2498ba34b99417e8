// What the suites compare. Each takes `defer`, which is given the way to stop it, and checks every answer.
import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { bundleWorkflowCode, DefaultLogger, Worker } from '@temporalio/worker';
import pino from 'pino';
import { openConnection } from '../../dist/workers/temporal/sdk.js';
import { UntimedWorker } from '../../dist/workers/temporal/untimed-worker.js';
import { mcpClient } from '../support/gateway-clients.mjs';
import { startGateway } from '../support/gateway-rig.mjs';
import { descendantsOf, eventually, freePort, ROOT, signal } from '../support/processes.mjs';
import { startTemporal } from '../support/temporal.mjs';

const here = (file) => join(import.meta.dirname, file);
export const UPSTREAM = { command: process.execPath, args: [here('noop-upstream.mjs')] };

const OPEN_RUNS_OF_WRITES = "ExecutionStatus = 'Running' and CountersignTool = 'write'";

const GATEWAY_CONFIG = {
  servers: [
    { name: 'noop', transport: 'stdio', ...UPSTREAM, reads: 'direct' },
    { name: 'fast', transport: 'stdio', ...UPSTREAM, reads: 'fast' },
  ],
  agents: [{ name: 'ci-bot', token: randomUUID() }],
  approvals: { expires: '24h', max_prompts: { count: 100_000, per: '10m' } },
  policies: [
    { id: 'ask', match: { tool: 'guarded_write' }, effect: 'pending' },
    { id: 'allow', match: { tool: '*' }, effect: 'allow' },
  ],
};

async function callTool(client, name, id = randomUUID()) {
  const result = await client.callTool({ name, arguments: { id } });
  if (result.isError) throw new Error(`${name} failed: ${JSON.stringify(result)}`);
  return result;
}

/** A gateway as users run it: SQLite and the embedded Temporal, both syncing every commit. */
export async function benchGateway(defer, options, settings) {
  const gateway = await startGateway({ ...GATEWAY_CONFIG, ...settings }, options);
  defer(() => {
    // Its warnings explain a failed suite, and may put a figure in doubt.
    for (const warning of gateway.logs().match(/^\{"level":[4-6]0.*/gm) ?? []) console.error(warning);
    return gateway.stop();
  });
  return gateway;
}

/** The calls of one MCP client of a gateway. */
export async function gatewayCalls(gateway, caller) {
  const client = await gateway.mcp('noop', caller);
  const expecting = (duplicate, name, id) => async () => {
    const request = (await callTool(client, name, id))._meta['countersign/request'];
    if (request.status !== 'succeeded' || request.duplicate !== duplicate) {
      throw new Error(`Unexpected answer: ${JSON.stringify(request)}`);
    }
  };
  // A write is answered before its run has closed.
  const { workflow } = await gateway.temporal();
  const finished = () => eventually(async () => (await workflow.count(OPEN_RUNS_OF_WRITES)).count === 0);
  const repeated = randomUUID();
  await callTool(client, 'write', repeated);
  return {
    write: Object.assign(expecting(false, 'write'), { finished }),
    read: expecting(false, 'read'),
    largeRead: expecting(false, 'large_read'),
    duplicate: expecting(true, 'write', repeated),
  };
}

/** A read under `reads: fast`. A turn is over when its last read has a receipt, and so all before it. */
export async function fastRead(gateway) {
  const client = await gateway.mcp('fast');
  let request;
  async function read() {
    request = (await callTool(client, 'read'))._meta['countersign/request'];
    if (request.status !== 'succeeded') throw new Error(`Unexpected answer: ${JSON.stringify(request)}`);
  }
  async function finished() {
    const { status } = await gateway.agent().get(`/v1/actions/${request.id}/receipts`);
    if (status !== 200) throw new Error(`Request ${request.id} has no receipt.`);
  }
  return Object.assign(read, { finished });
}

/** Submits a write that needs approval, and returns it once a person has been asked. */
export async function pendingWrite(gateway) {
  const { body } = await gateway.agent().submit('noop', 'guarded_write', { id: randomUUID() }, { wait: 0 });
  return gateway.waitForStatus(body.id, 'pending', { everyMs: 20 });
}

export async function directCall(defer) {
  const client = new Client({ name: 'bench', version: '1.0.0' });
  await client.connect(new StdioClientTransport(UPSTREAM));
  defer(() => client.close());
  return () => callTool(client, 'write');
}

/** Temporal's floor: start eagerly and await a workflow that does nothing, on a server tuned as the gateway's. */
export async function emptyWorkflow(defer, { timed = true } = {}) {
  const server = await startTemporal();
  defer(server.stop);
  const { connection, client } = await openConnection(server.address, {}, pino({ level: 'error' }));
  defer(() => connection.close());
  const workflowsPath = here('empty-workflow.js');
  const workflowBundle = await bundleWorkflowCode({ workflowsPath, logger: new DefaultLogger('ERROR') });
  const worker = await (timed ? Worker : UntimedWorker).create({
    connection,
    taskQueue: 'floor',
    workflowBundle,
  });
  const running = worker.run();
  defer(() => (worker.shutdown(), running));
  return () =>
    client.workflow.execute('empty', {
      taskQueue: 'floor',
      workflowId: randomUUID(),
      requestEagerStart: true,
    });
}

const PEERS = {
  'mcp-proxy': (port) => [
    join(ROOT, 'node_modules/mcp-proxy/dist/bin/mcp-proxy.mjs'),
    ...[
      '--host',
      '127.0.0.1',
      '--port',
      port,
      '--server',
      'stream',
      '--',
      UPSTREAM.command,
      ...UPSTREAM.args,
    ],
  ],
  supergateway: (port) => [
    ...['--import', here('loopback-only.mjs'), join(ROOT, 'node_modules/supergateway/dist/index.js')],
    ...['--stdio', [UPSTREAM.command, ...UPSTREAM.args].map((word) => JSON.stringify(word)).join(' ')],
    ...['--outputTransport', 'streamableHttp', '--stateful', '--port', port, '--logLevel', 'none'],
  ],
};

/** A read through a plain proxy, which records nothing. */
export async function peerRead(defer, peer) {
  const port = String(await freePort());
  const { pid } = spawn(process.execPath, PEERS[peer](port), { stdio: ['pipe', 'ignore', 'ignore'] });
  defer(() => [pid, ...descendantsOf(pid)].forEach((each) => signal(each, 'SIGKILL')));
  const client = await eventually(() => mcpClient(`http://127.0.0.1:${port}/mcp`));
  defer(() => client.close());
  return () => callTool(client, 'read');
}
