// Linux only: the peak of the gateway's resident memory comes from /proc.
import { fork } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { freePort } from '../../support/processes.mjs';
import { benchGateway } from '../contenders.mjs';
import { largeText } from '../large-text.mjs';
import { target } from '../measure.mjs';

const here = (file) => join(import.meta.dirname, '..', file);
const AGENTS = ['first', 'second', 'third', 'fourth'];
const HEAPS = { 'the usual heap': [], 'a 512 MB heap': ['--max-old-space-size=512'] };
const RESET_PEAK = '5';

const megabytesOf = (pid, field) =>
  Number(new RegExp(`${field}:\\s*(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1]) / 1024;

/** The n-th call goes over REST or MCP, with a stated length or in chunks. Gives false if it is refused as overloaded. */
async function call(gateway, n, { server, tool, text, bytes = 1 }) {
  const [overMcp, chunked] = [n % 2 === 1, n % 3 === 2];
  const args = { id: randomUUID(), bytes, text: '@' };
  const message = overMcp
    ? { jsonrpc: '2.0', id: 1, method: 'tools/call', params: { name: tool, arguments: args } }
    : { server, tool, args, wait: 60 };
  const [head, tail] = JSON.stringify(message).split('@');
  const outgoing = request(gateway.url + (overMcp ? `/mcp/${server}` : '/v1/actions'), {
    method: 'POST',
    agent: false,
    headers: {
      authorization: `Bearer ${gateway.agentToken(AGENTS[n % AGENTS.length])}`,
      connection: 'keep-alive',
      'content-type': 'application/json',
      ...(!chunked && { 'content-length': head.length + text.length + tail.length }),
    },
  });
  for (const part of [head, text]) outgoing.write(part);
  const body = await json((await once(outgoing.end(tail), 'response'))[0]);
  outgoing.destroy();
  if ((body.code ?? body.error?.data?.code) === 'overloaded') return false;
  if (body.result?.isError || body.result?.content[0].text.length !== bytes)
    throw new Error(`Unexpected answer: ${JSON.stringify(body).slice(0, 500)}`);
  return true;
}

export async function large({ defer, size }) {
  const port = await freePort();
  const httpServer = fork(here('large-upstream.mjs'), [String(port)]);
  defer(() => httpServer.kill());
  await once(httpServer, 'message');
  const config = {
    servers: [
      { name: 'pipe', transport: 'stdio', command: process.execPath, args: [here('large-upstream.mjs')] },
      { name: 'web', transport: 'http', base_url: `http://127.0.0.1:${port}/mcp`, reads: 'direct' },
    ],
    agents: AGENTS.map((name) => ({ name, token: randomUUID() })),
  };
  const megabyte = size(1_000_000, 20_000);
  const [text, none] = [Buffer.from(largeText(15 * megabyte)), Buffer.alloc(0)];
  const serverOf = (n) => (n % 4 < 2 ? 'pipe' : 'web');
  const scenes = {
    'twenty 15 MB calls': Array.from({ length: 20 }, (_, n) => ({
      server: serverOf(n),
      tool: 'write',
      text,
    })),
    "a write's 60 MB result over stdio": [
      { server: 'pipe', tool: 'write', text: none, bytes: 60 * megabyte },
    ],
    "a read's 60 MB result over HTTP": [{ server: 'web', tool: 'read', text: none, bytes: 60 * megabyte }],
    'twelve 15 MB results': Array.from({ length: 12 }, (_, n) => ({
      server: serverOf(n),
      tool: 'read',
      text: none,
      bytes: 15 * megabyte,
    })),
  };

  const [targets, notes] = [[], []];
  for (const [heap, nodeFlags] of Object.entries(HEAPS)) {
    const gateway = await benchGateway(defer, { nodeFlags }, config);
    for (let n = 0; n < 8; n++) await call(gateway, n, { server: serverOf(n), tool: 'write', text: none });
    const watcher = fork(here('watch-health.mjs'), [`${gateway.url}/healthz`]);
    defer(() => watcher.kill());
    const slowestHealth = async () => (watcher.send('slowest'), (await once(watcher, 'message'))[0]);
    await slowestHealth();
    // Once, so that what one scene leaves behind counts against the next.
    const atRest = megabytesOf(gateway.pid, 'VmRSS');

    for (const [scene, calls] of Object.entries(scenes)) {
      writeFileSync(`/proc/${gateway.pid}/clear_refs`, RESET_PEAK);
      const answered = (await Promise.all(calls.map((each, n) => call(gateway, n, each)))).filter(Boolean);
      if (answered.length === 0) throw new Error(`Nobody was answered in ${scene}`);
      const more = megabytesOf(gateway.pid, 'VmHWM') - atRest;
      await gateway.as().get('/healthz');
      targets.push(
        target(`more memory for ${scene}, ${heap} / 500 MB`, {
          value: more,
          baseline: 500,
          unit: 'MB',
          atMost: 1,
        }),
        target(`slowest /healthz meanwhile / 2 s`, {
          value: await slowestHealth(),
          baseline: 2000,
          atMost: 1,
        }),
      );
      if (answered.length < calls.length)
        notes.push(
          `Of ${scene}, with ${heap}, ${answered.length} ran and the rest were refused as overloaded.`,
        );
    }
    watcher.kill();
    await gateway.stop();
  }
  return { targets, notes };
}
