// An MCP server for tests. It removes no duplicates and appends every effect to a file.
// mock-upstream.ts starts it and reads its files; mock-tools.mjs lists its tools.
//
//   node mock-upstream.mjs --dir DIR            stdio
//   node mock-upstream.mjs --dir DIR --http     Streamable HTTP on 127.0.0.1; prints its URL
//     --port N   --name SERVER_NAME   --sse (answer in event streams)   --page-size N   --extra-tools N
//     --noisy (junk on stdout, a flood and its environment on stderr)   --mute (never ends the handshake)
//     --timed (adds `at`, in epoch milliseconds, to what is recorded)
//
// In DIR, shared by every process that is given it, and kept across restarts:
//   effects.jsonl  {tool, args, pid} for each effect; the tools' state is rebuilt from it
//   calls.jsonl    the same for each tools/call that arrived, reads included
//   notices.jsonl  {method, params, pid} for each other message that arrived
//   pids           the id of each process that started
//   control.json   read at each request: {faults: {TOOL: FAULT}, tools: {TOOL: fields to merge, or null},
//                  random: {rate, seed, faults: [FAULT]}}, where `random` strikes writes only
//   next/*.json    {tool?, fault}: used by one call of that tool, or else of any write
//   gates/NAME     opens the gate NAME
//
// The resource mock://called names the tools that this very process has been asked to run.
//
// A FAULT comes from a call's `fault` argument, else next/, else control.json. It is a kind, or an object:
//   before  milliseconds, or a gate's name, to wait for before the effect
//   commit  false: no effect
//   after   milliseconds, or a gate's name, to wait for after the effect (a late reply)
//   kind    what happens in place of the reply: stall, exit, reset, cut, empty_sse, bad_json, wrong_id,
//           redirect, status (with `status`), rpc_error (with `code`), is_error (with `text`).
//           Over stdio, those that only HTTP has end the process.
import { randomUUID } from 'node:crypto';
import { appendFileSync, existsSync, mkdirSync, readdirSync, readFileSync, unlinkSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { text as readText } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { createTools, failure } from './mock-tools.mjs';

const { values: flags } = parseArgs({
  options: {
    dir: { type: 'string' },
    http: { type: 'boolean' },
    port: { type: 'string', default: '0' },
    name: { type: 'string', default: 'mock-upstream' },
    sse: { type: 'boolean' },
    'page-size': { type: 'string', default: '1000' },
    'extra-tools': { type: 'string', default: '0' },
    noisy: { type: 'boolean' },
    timed: { type: 'boolean' },
    mute: { type: 'boolean' },
  },
});
const at = (...names) => join(flags.dir, ...names);
for (const folder of ['next', 'gates']) mkdirSync(at(folder), { recursive: true });
appendFileSync(at('pids'), `${process.pid}\n`);

const record = (file, entry) =>
  appendFileSync(
    at(file),
    `${JSON.stringify({ ...entry, pid: process.pid, at: flags.timed && Date.now() })}\n`,
  );
const readJson = (file) => JSON.parse(readFileSync(file, 'utf8'));
const control = () => (existsSync(at('control.json')) ? readJson(at('control.json')) : {});
const tools = createTools(at('effects.jsonl'), Number(flags['extra-tools']));
const encode = (message) => JSON.stringify({ jsonrpc: '2.0', ...message }).replace(/"raw:([-\d.e]+)"/g, '$1');

function takeNextFault(tool, writes) {
  for (const file of readdirSync(at('next')).sort()) {
    try {
      const next = readJson(at('next', file));
      if (next.tool ? next.tool !== tool : !writes) continue;
      unlinkSync(at('next', file));
      return next.fault;
    } catch {
      // Another process took it first.
    }
  }
}

let randomState;
function randomFault({ rate, seed, faults }) {
  randomState ??= seed + readFileSync(at('pids'), 'utf8').split('\n').length * 7919;
  const draw = () => (randomState = (Math.imul(randomState, 1664525) + 1013904223) >>> 0) / 2 ** 32;
  return draw() < rate ? faults[Math.floor(draw() * faults.length)] : undefined;
}

function faultFor(tool, args, writes) {
  const { faults, random } = control();
  const fault =
    args.fault ?? takeNextFault(tool, writes) ?? faults?.[tool] ?? (writes && random && randomFault(random));
  return typeof fault === 'string' ? { kind: fault } : fault || {};
}

async function wait(what) {
  if (typeof what === 'number') await sleep(what);
  else while (!existsSync(at('gates', what))) await sleep(10);
}

const questions = new Map();
function ask(peer, method, params) {
  const id = randomUUID();
  peer.send({ id, method, params });
  return new Promise((resolve) => questions.set(id, resolve));
}

const called = [];
async function callTool({ id, params }, peer) {
  const { name, arguments: args = {}, _meta: meta } = params;
  called.push(name);
  record('calls.jsonl', { tool: name, args });
  const tool = tools.get(name);
  if (!tool) return peer.end({ id, error: { code: -32602, message: `Unknown tool: ${name}` } });
  const fault = faultFor(name, args, !tool.definition.annotations?.readOnlyHint);
  if (fault.before) await wait(fault.before);
  const commit = () => record('effects.jsonl', { tool: name, args });
  const context = { ...peer, meta, commit, ask: (method, question) => ask(peer, method, question) };
  const result = fault.commit === false ? failure('Nothing was done') : await tool.run(args, context);
  if (fault.after) await wait(fault.after);
  if (!fault.kind) peer.end({ id, result });
  else if (fault.kind === 'is_error') peer.end({ id, result: failure(fault.text ?? 'It went wrong') });
  else if (fault.kind === 'wrong_id') peer.end({ id: 'another', result });
  else if (fault.kind === 'bad_json') peer.endText(encode({ id, result }).slice(0, -3));
  else if (fault.kind === 'exit') process.exit(1);
  else if (fault.kind === 'rpc_error')
    peer.end({ id, error: { code: fault.code ?? -32603, message: 'Scripted error' } });
  else if (fault.kind !== 'stall') peer.break(fault);
}

function listTools(cursor = '0') {
  const changes = control().tools ?? {};
  const all = [...tools.values()]
    .filter(({ definition }) => changes[definition.name] !== null)
    .map(({ definition }) => ({ ...definition, ...changes[definition.name] }));
  const end = Number(cursor) + Number(flags['page-size']);
  return { tools: all.slice(Number(cursor), end), ...(end < all.length && { nextCursor: String(end) }) };
}

const METHODS = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    serverInfo: { name: flags.name, version: '1.0.0' },
    capabilities: { tools: { listChanged: true }, resources: { subscribe: true }, logging: {} },
  }),
  'tools/list': ({ cursor }) => listTools(cursor),
  'resources/list': () => ({ resources: [{ uri: `mock://${flags.name}/note`, name: 'note' }] }),
  'resources/templates/list': () => ({ resourceTemplates: [] }),
  'resources/read': ({ uri }) => ({
    contents: [{ uri, text: uri === 'mock://called' ? called.join() : `Read from ${flags.name}` }],
  }),
  'resources/subscribe': () => ({}),
  'resources/unsubscribe': () => ({}),
  'logging/setLevel': () => ({}),
  ping: () => ({}),
};

function receive(message, peer) {
  const { id, method, params = {} } = message;
  if (method === 'tools/call') return void callTool(message, peer);
  if (!method) return questions.get(id)?.(message);
  record('notices.jsonl', { method, params });
  if (id === undefined || flags.mute) return;
  if (METHODS[method]) peer.end({ id, result: METHODS[method](params) });
  else peer.end({ id, error: { code: -32601, message: 'Method not found' } });
}

function serveStdio() {
  const endText = (line) => {
    if (flags.noisy) {
      process.stdout.write('Listening...\n{"level":"info"}\nnull\n\n');
      process.stderr.write(`${JSON.stringify(process.env)}\n`.repeat(2000));
    }
    process.stdout.write(`${line}\n`);
  };
  const send = (message) => endText(encode(message));
  const peer = { send, broadcast: send, end: send, endText, break: () => process.exit(1) };
  createInterface({ input: process.stdin })
    .on('line', (raw) => receive(JSON.parse(raw), { ...peer, raw }))
    .on('close', () => process.exit(0));
}

const event = (json) => `event: message\ndata: ${json}\n\n`;
const openStream = (response) =>
  response.headersSent || response.writeHead(200, { 'content-type': 'text/event-stream' }).flushHeaders();

function httpPeer(request, response, session) {
  const endText = (json) => {
    if (flags.sse) openStream(response);
    if (response.headersSent) response.end(event(json));
    else response.writeHead(200, { 'content-type': 'application/json' }).end(json);
  };
  return {
    headers: request.headers,
    endText,
    end: (message) => endText(encode(message)),
    broadcast: (message) => session.stream?.write(event(encode(message))),
    send(message) {
      openStream(response);
      response.write(event(encode(message)));
    },
    break({ kind, status = 502 }) {
      if (kind === 'reset') return request.socket.resetAndDestroy();
      if (kind === 'status') return response.writeHead(status).end('Scripted status');
      if (kind === 'redirect') return response.writeHead(307, { location: request.url }).end();
      openStream(response);
      if (kind === 'empty_sse') response.end();
      else response.write('event: message\ndata: {"jsonrpc":', () => request.socket.destroy());
    },
  };
}

function serveHttp() {
  const sessions = new Map();
  const server = createServer(async (request, response) => {
    const raw = await readText(request).catch(() => undefined);
    if (raw === undefined) return;
    const message = raw ? JSON.parse(raw) : {};
    let id = request.headers['mcp-session-id'];
    if (message.method === 'initialize') {
      sessions.set((id = randomUUID()), {});
      response.setHeader('mcp-session-id', id);
    }
    const session = sessions.get(id);
    if (!session) return response.writeHead(id ? 404 : 400).end();
    if (request.method === 'GET') return openStream((session.stream = response));
    if (request.method === 'DELETE') {
      sessions.delete(id);
      session.stream?.end();
      return response.end();
    }
    if (!message.method || message.id === undefined) response.writeHead(202).end();
    receive(message, { ...httpPeer(request, response, session), raw });
  });
  server.listen(Number(flags.port), '127.0.0.1', () =>
    console.log(`http://127.0.0.1:${server.address().port}/mcp`),
  );
  // A test that dies must not leave this process behind.
  const parent = process.ppid;
  setInterval(() => process.ppid === parent || process.exit(0), 1000);
}

if (flags.http) serveHttp();
else serveStdio();
