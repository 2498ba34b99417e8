import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, expect, test } from '@jest/globals';
import { isAlive, until } from '../support/gateway.js';
import { startMock } from '../support/mock-upstream.js';
import {
  cleanUp,
  fakeCaller,
  jsonOf,
  mockedUpstreams,
  onCleanUp,
  ROUTE,
  upstreamsFor,
} from '../support/upstream-rig.js';

afterEach(cleanUp);

const stdio = (command, args = [], extra = {}) => ({
  name: 'mock',
  transport: 'stdio',
  command,
  args,
  ...extra,
});

async function pidsBy(connection) {
  const rig = await mockedUpstreams('stdio', { server: { connection } });
  const routes = [
    { agent: 'a', session: '1' },
    { agent: 'a', session: '2' },
    { agent: 'b', session: '3' },
  ];
  const replies = await Promise.all(routes.map((route) => rig.call('echo', {}, {}, route)));
  return { ...rig, pids: replies.map((reply) => jsonOf(reply).pid) };
}

test.each([
  ['shared', [0, 0, 0]],
  ['per_agent', [0, 0, 2]],
  ['per_session', [0, 1, 2]],
])('connection: %s', async (connection, pattern) => {
  const { pids, upstreams } = await pidsBy(connection);
  expect(pids.map((pid) => pids.indexOf(pid))).toEqual(pattern);
  upstreams.endSession('1');
  if (connection === 'per_session') await until(() => !isAlive(pids[0]));
  expect(pids.slice(1).every(isAlive)).toBe(true);
});

test.each(['stdio', 'http'])(
  "over %s an agent's own credentials are its alone, on shared too",
  async (transport) => {
    const given = (value) =>
      transport === 'http'
        ? { headers: { [value === 'own' ? 'x-key' : 'X-Key']: value } }
        : { env: { MOCK_KEY: value } };
    const { call } = await mockedUpstreams(transport, {
      server: { connection: 'shared', ...given('common') },
      agents: [{ name: 'a', token: 't', servers: { mock: given('own') } }],
    });
    const keyOf = async (agent) => {
      const { headers, env } = jsonOf(await call('echo', {}, {}, { agent }));
      return headers?.['x-key'] ?? env.MOCK_KEY;
    };
    expect([await keyOf('a'), await keyOf('b')]).toEqual(['own', 'common']);
  },
);

test('an idle process is reaped, but not while a write awaits its late reply', async () => {
  const { call, mock, upstreams } = await mockedUpstreams('stdio', { timing: { idle: '100ms' } });
  const write = await call('charge', { amount: 1, fault: { after: 'go' } }, { timeoutMs: 10 });
  const { pid } = jsonOf(await call('echo', {}, {}, { agent: 'other' }));
  await until(() => !isAlive(pid));
  mock.openGate('go');
  expect((await write.late).kind).toBe('result');
  await until(() => !mock.pids().some(isAlive));
  expect(upstreams.states()).toEqual([{ name: 'mock', state: 'idle', connections: 0 }]);
});

test('every page of tools is read once, and again after a change or a restart', async () => {
  const { upstreams, mock, call } = await mockedUpstreams('stdio', {
    flags: ['--extra-tools', '120', '--page-size', '50'],
  });
  const describeGet = async () =>
    (await upstreams.listTools(ROUTE)).find(({ name }) => name === 'get').description;
  const tools = await upstreams.listTools(ROUTE);
  expect(tools.filter(({ name }) => name.startsWith('extra_'))).toHaveLength(120);
  expect(await upstreams.listTools(ROUTE)).toBe(tools);
  expect(mock.notices('tools/list')).toHaveLength(3);
  mock.control({ tools: { get: { description: 'second' } } });
  await call('emit', { method: 'notifications/tools/list_changed' });
  expect(await describeGet()).toBe('second');
  mock.control({ tools: { get: { description: 'third' } } });
  await call('charge', { amount: 1, fault: 'exit' });
  expect(await describeGet()).toBe('third');
});

test('junk on stdout and a flood on stderr do no harm, and reach no log', async () => {
  const { call, logs } = await mockedUpstreams('stdio', {
    flags: ['--noisy'],
    server: { env: { MOCK_KEY: 'sk-very-secret' } },
  });
  for (let amount = 0; amount < 5; amount++)
    expect(jsonOf(await call('charge', { amount }))).toMatchObject({ amount });
  await call('charge', { amount: 1, fault: 'exit' });
  expect(logs.join()).toContain('status 1');
  expect(logs.join()).not.toContain('sk-very-secret');
});

test.each([
  [stdio('no-such-command-here'), /"no-such-command-here" was not found; install it/],
  [stdio('sh', [], { cwd: '/no/such/folder' }), /folder \/no\/such\/folder does not exist/],
  [stdio('sh', ['-c', 'exit 3']), /ended with status 3; run its command by hand/],
  [stdio('sh', [], { env: { KEY: 'a\0b' } }), /could not be started; check/],
  [stdio('sleep', ['60']), /did not finish the MCP handshake within 1s/],
])('a server that will not start is explained: %j', async (server, sentence) => {
  const { upstreams, call } = upstreamsFor({ servers: [server], timing: { handshake: '1s' } });
  await expect(upstreams.listTools(ROUTE)).rejects.toMatchObject({
    code: 'upstream',
    message: expect.stringMatching(sentence),
  });
  expect(upstreams.states()).toMatchObject([{ state: 'down', problem: expect.stringMatching(sentence) }]);
  expect((await call('charge')).kind).toBe('not_sent');
});

test('a header that HTTP does not allow is explained without its value', async () => {
  const { call, logs } = await mockedUpstreams('http', { server: { headers: { 'x-key': 'sk-secret\n' } } });
  expect(await call('echo')).toEqual({ kind: 'not_sent', cause: expect.stringContaining('`headers`') });
  expect(logs.join()).not.toContain('sk-secret');
});

test('a failed start logs the last words without secrets, and is retried only after a pause', async () => {
  const mock = await startMock();
  onCleanUp(mock.stop);
  const script = 'echo $$ >> pids; echo "Rejected: $KEY $0" >&2; exit 1';
  const server = stdio('sh', ['-c', script, '--token=t0ps3cret'], {
    cwd: mock.dir,
    env: { KEY: 'Bearer sk-123' },
  });
  const { call, logs } = upstreamsFor({ servers: [server] });
  for (let count = 0; count < 50; count++) await call('echo');
  expect(mock.pids().length).toBeLessThan(5);
  expect(JSON.parse(logs[0]).stderr).toBe('Rejected: *** ***');
  await until(async () => (await call('echo')) && mock.pids().length > 1);
});

/** The mock behind a wrapper, beside a process that heeds neither the end of its input nor SIGTERM. */
async function wrappedMock() {
  const mock = await startMock();
  onCleanUp(mock.stop);
  const { command, args } = mock.server();
  const script = `(trap '' TERM; exec sleep 600) & echo $! > stubborn; "$@"; true`;
  const family = () => [...mock.pids(), Number(readFileSync(join(mock.dir, 'stubborn'), 'utf8'))];
  return { server: stdio('sh', ['-c', script, 'sh', command, ...args], { cwd: mock.dir }), family, mock };
}

test('close waits for a write in flight, then leaves no descendant', async () => {
  const { server, family, mock } = await wrappedMock();
  const { call, upstreams } = upstreamsFor({ servers: [server] });
  const write = call('charge', { amount: 1, fault: { after: 1500 } });
  await until(() => mock.effects().length);
  expect(family().filter(isAlive)).toHaveLength(2);
  await upstreams.close();
  expect((await write).kind).toBe('result');
  await until(() => !family().some(isAlive));
  expect((await call('echo')).kind).toBe('not_sent');
});

test('no descendant outlives a gateway that is killed', async () => {
  const { server, family } = await wrappedMock();
  const program = `
    import { pino } from 'pino';
    import { configSchema } from './dist/src/config/schema.js';
    import { createUpstreams } from './dist/src/upstream/upstreams.js';
    const config = configSchema.parse({ servers: [${JSON.stringify(server)}] });
    await createUpstreams({ config: () => config, logger: pino() }).describe(${JSON.stringify(ROUTE)});
    console.log('up');`;
  const gateway = spawn(process.execPath, ['--input-type=module', '-e', program]);
  onCleanUp(() => gateway.kill('SIGKILL'));
  await once(gateway.stdout, 'data');
  expect(family().filter(isAlive)).toHaveLength(2);
  gateway.kill('SIGKILL');
  await until(() => !family().some(isAlive));
});

test('reconfigure replaces a changed connection, lets its write finish, and keeps its subscribers', async () => {
  const { call, mock, change, upstreams } = await mockedUpstreams('stdio');
  const listener = fakeCaller();
  upstreams.listen(ROUTE, listener);
  await upstreams.request(ROUTE, 'resources/subscribe', { uri: 'mock://a' });
  change({ servers: [mock.server('mock', { timeout: '9m' })] });
  const write = call('charge', { amount: 1, fault: { after: 'go' } });
  await until(() => mock.effects().length);
  expect(mock.pids()).toHaveLength(1);
  change({ servers: [mock.server('mock', { env: { MOCK_KEY: 'new' } })] });
  expect(jsonOf(await call('echo')).env).toEqual({ MOCK_KEY: 'new' });
  mock.openGate('go');
  expect((await write).kind).toBe('result');
  await until(() => !isAlive(mock.pids()[0]));
  await call('emit', { method: 'notifications/resources/updated', params: { uri: 'mock://a' } });
  expect(listener.heard.at(-1).params).toEqual({ uri: 'mock://a' });
  expect(mock.notices('resources/subscribe')).toHaveLength(2);
});
