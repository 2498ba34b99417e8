import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterEach, describe, expect, test } from '@jest/globals';
import { until } from '../support/gateway.js';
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

const ELICIT = { method: 'elicitation/create', params: { message: 'Sure?' } };
const LOG = { method: 'notifications/message', params: { level: 'info', data: 'private' } };
const UPDATED = { method: 'notifications/resources/updated', params: { uri: 'mock://a' } };
const CHANGED = { method: 'notifications/prompts/list_changed', outside: true };
const willing = () => fakeCaller({ elicitation: {} }, () => ({ action: 'accept' }));

describe.each(['stdio', 'http'])('over %s', (transport) => {
  test('a question goes to the caller, and is declined for one that has gone or cannot answer', async () => {
    const { call } = await mockedUpstreams(transport);
    const answers = [];
    const ask = async (caller, question = ELICIT) =>
      jsonOf(await call('ask', question, { caller, onAnswer: (...told) => answers.push(told) }));
    expect(await ask(willing())).toEqual({ result: { action: 'accept' } });
    expect(answers).toEqual([['elicitation/create', { action: 'accept' }]]);
    const gone = willing();
    gone.leave();
    for (const caller of [gone, fakeCaller(), undefined])
      expect(await ask(caller)).toEqual({ result: { action: 'decline' } });
    expect(await ask(willing(), { method: 'sampling/createMessage' })).toMatchObject({ error: { code: -1 } });
    expect(await ask(fakeCaller({ roots: {} }), { method: 'roots/list' })).toMatchObject({
      error: { code: -32601 },
    });
  });

  test("on a shared connection, nothing about one agent's call reaches another", async () => {
    const { call, upstreams, mock } = await mockedUpstreams(transport, { server: { connection: 'shared' } });
    const [mine, theirs, theirListener] = [willing(), willing(), willing()];
    upstreams.listen({ ...ROUTE, agent: 'other' }, theirListener);
    const held = call('echo', { fault: { after: 'go' } }, { caller: theirs }, { agent: 'other' });
    await until(() => mock.calls().length);
    const { result } = jsonOf(await call('ask', ELICIT, { caller: mine }));
    expect(result.action).toBe(transport === 'http' ? 'accept' : 'decline');
    await call('emit', { method: 'notifications/progress', params: { progress: 1 } }, { caller: mine });
    expect(mine.heard).toEqual([{ method: 'notifications/progress', params: { progress: 1 } }]);
    await call('emit', LOG, { caller: mine });
    await call('emit', { ...LOG, outside: true }, { caller: mine });
    await call('emit', { ...UPDATED, outside: true });
    await call('emit', CHANGED);
    await until(() => theirListener.heard.length);
    mock.openGate('go');
    await held;
    expect([...theirs.heard, ...theirs.asked, ...theirListener.asked]).toEqual([]);
    expect(theirListener.heard).toEqual([{ method: CHANGED.method }]);
  });

  test('subscriptions are counted by listener, and renewed after a crash with no call to prompt it', async () => {
    const { call, upstreams, mock } = await mockedUpstreams(transport);
    const [first, second, bystander] = ['1', '2', '3'].map((session) => {
      const listener = fakeCaller();
      upstreams.listen({ ...ROUTE, session }, listener);
      return { listener, send: (method) => upstreams.request({ ...ROUTE, session }, method, UPDATED.params) };
    });
    const updates = ({ listener }) => listener.heard.filter(({ method }) => method === UPDATED.method).length;
    await first.send('resources/subscribe');
    await second.send('resources/subscribe');
    await first.send('resources/unsubscribe');
    await call('charge', { amount: 1, fault: 'exit' });
    await until(async () => (await mock.start()) ?? mock.notices('resources/subscribe').length === 3);
    await call('emit', { ...UPDATED, outside: true });
    await until(() => updates(second));
    expect([first, bystander].map(updates)).toEqual([0, 0]);
    expect(mock.notices('resources/unsubscribe')).toEqual([]);
    upstreams.endSession('2');
    await until(() => mock.notices('resources/unsubscribe').length === 1);
  });
});

test('a question about a cancelled read does not reach the next caller on a shared process', async () => {
  const { call, mock } = await mockedUpstreams('stdio', { server: { connection: 'shared' } });
  const [mine, theirs] = [willing(), willing()];
  const read = call(
    'ask_then_write',
    { ...ELICIT, fault: { before: 'ask' } },
    { caller: mine, harmless: true },
  );
  await until(() => mock.calls().length);
  mine.leave();
  await read;
  const held = call('echo', { fault: { after: 300, before: 'ask' } }, { caller: theirs }, { agent: 'other' });
  await until(() => mock.calls().length === 2);
  mock.openGate('ask');
  await held;
  expect(theirs.asked).toEqual([]);
});

test.each([false, true])(
  'with roots: %s, the real filesystem server keeps or takes folders',
  async (roots) => {
    const [configured, wanted] = ['a', 'b'].map((name) =>
      realpathSync(mkdtempSync(join(tmpdir(), `roots-${name}`))),
    );
    onCleanUp(() => [configured, wanted].forEach((folder) => rmSync(folder, { recursive: true })));
    const args = ['node_modules/@modelcontextprotocol/server-filesystem/dist/index.js', configured];
    const { call, upstreams } = upstreamsFor({
      servers: [{ name: 'mock', transport: 'stdio', command: process.execPath, args, roots }],
    });
    const caller = fakeCaller({ roots: {} }, () => ({ roots: [{ uri: pathToFileURL(wanted).href }] }));
    const folders = async (options?) =>
      (await call('list_allowed_directories', {}, options)).result.content[0].text;
    expect(await folders()).toContain(configured);
    expect(await folders()).toContain(configured);
    upstreams.listen(ROUTE, caller);
    upstreams.notify(ROUTE, 'notifications/roots/list_changed');
    await folders({ caller });
    await until(async () => (await folders({ caller })).includes(roots ? wanted : configured));
    expect(caller.asked.length > 0).toBe(roots);
  },
);

describe('a question from a process with several calls in flight', () => {
  const session = {};
  const of = (client, caller = willing()) => Object.assign(caller, { client });

  test.each([
    ['one session', session, 'accept'],
    ['two sessions', {}, 'decline'],
  ])('from %s', async (_name, other, action) => {
    const { call, mock } = await mockedUpstreams('stdio');
    const held = call('echo', { fault: { after: 'go' } }, { caller: of(other) });
    await until(() => mock.calls().length);
    expect(jsonOf(await call('ask', ELICIT, { caller: of(session) }))).toEqual({ result: { action } });
    mock.openGate('go');
    await held;
  });

  test('moves on when the call that carried it ends, and its answer is noted once', async () => {
    const { call, mock } = await mockedUpstreams('stdio');
    const answers = [];
    const onAnswer = (_method, answer) => answers.push(answer);
    const silent = fakeCaller(
      { elicitation: {} },
      (_method, _params, signal) => new Promise((_, reject) => signal.addEventListener('abort', reject)),
    );
    const asking = call('ask', { ...ELICIT, fault: { before: 'ask' } }, { caller: of(session), onAnswer });
    await until(() => mock.calls().length);
    const held = call('echo', { fault: { after: 'go' } }, { caller: of(session, silent) });
    await until(() => mock.calls().length === 2);
    mock.openGate('ask');
    await until(() => silent.asked.length);
    mock.openGate('go');
    await held;
    expect(jsonOf(await asking)).toEqual({ result: { action: 'accept' } });
    expect(answers).toEqual([{ action: 'accept' }]);
  });
});
