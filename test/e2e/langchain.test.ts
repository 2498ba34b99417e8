import { afterEach, expect, test } from '@jest/globals';
import { Command, interrupt, MemorySaver } from '@langchain/langgraph';
import { createAgent, FakeToolCallingModel } from 'langchain';
import { type GatedTools, gatedTools, type GatedToolsOptions } from '../../src/sdk/langchain.js';
import { gatedMock, member } from '../support/gated-mock.js';

const rig = gatedMock({
  agents: [member('ci-bot')],
  approvers: [member('dev-1')],
  approvals: { hold: '100ms' },
});

const INPUT = { messages: [{ role: 'user', content: 'Place the order.' }] };

let gated: GatedTools | undefined;
afterEach(() => gated?.close());

/** A real agent loop, whose model makes these calls, one a turn, and then stops. */
async function agentFor(
  calls: [string, object][],
  options: Partial<GatedToolsOptions>,
  checkpointer?: MemorySaver,
) {
  gated = await gatedTools({ url: rig.gateway.url, token: rig.gateway.agentToken(), ...options });
  const turns = calls.map(([name, args], turn) => [{ name, args, id: `call-${turn}` }]);
  const model = new FakeToolCallingModel({ toolCalls: [...turns, []] });
  return createAgent({ model, tools: gated.tools, checkpointer });
}

const toolAnswers = ({ messages }) =>
  messages.filter(({ type }) => type === 'tool').map(({ status, text }) => ({ status, text }));

async function decide(id: string, vote: 'approve' | 'reject', comment?: string) {
  await rig.gateway.waitForStatus(id, 'pending');
  await rig.gateway.approver()[vote](id, { comment });
}

test('an awaited call gives the model its result, and the retry runs nothing', async () => {
  const order = { item: 'book', note: 'awaited' };
  const agent = await agentFor(
    [
      ['list_keys', {}],
      ['order', order],
      ['order', order],
    ],
    {
      server: 'pay',
      onWaiting: ({ id, tool }) => tool === 'order' && decide(id, 'approve'),
    },
  );
  const [read, first, retry] = toolAnswers(await agent.invoke(INPUT));
  expect(read.text).toBe('[]');
  expect(JSON.parse(first.text)).toMatchObject({ item: 'book' });
  expect(retry.text).toMatch(/nothing was sent/i);
  expect(rig.effects('awaited')).toBe(1);
});

test('a rejection reaches the model with its reason, under the names of /mcp', async () => {
  const agent = await agentFor([['pay__order', { item: 'pen', note: 'rejected' }]], {
    onWaiting: ({ id }) => decide(id, 'reject', 'use staging'),
  });
  expect(toolAnswers(await agent.invoke(INPUT))).toEqual([
    { status: 'error', text: expect.stringContaining('use staging') },
  ]);
  expect(rig.effects('rejected')).toBe(0);
});

test('a surfaced call tells the model how to collect it', async () => {
  const agent = await agentFor([['order', { item: 'ink', note: 'surfaced' }]], {
    server: 'pay',
    waiting: 'surface',
  });
  const [answer] = toolAnswers(await agent.invoke(INPUT));
  const [{ id }] = (await rig.gateway.agent().get('/v1/actions?limit=1')).body.items;
  expect(answer.text).toContain(id);
  expect(answer.text).toContain('countersign_status');
  expect(rig.effects('surfaced')).toBe(0);
});

test('a graph interrupted on a waiting call resumes with its result', async () => {
  const agent = await agentFor(
    [['order', { item: 'map', note: 'interrupted' }]],
    { server: 'pay', onWaiting: ({ id }) => interrupt({ id }) },
    new MemorySaver(),
  );
  const thread = { configurable: { thread_id: 'one' } };
  const paused: any = await agent.invoke(INPUT, thread);
  const { id } = paused.__interrupt__[0].value;
  await decide(id, 'approve');
  await rig.gateway.waitForStatus(id, 'succeeded');
  const [answer] = toolAnswers(await agent.invoke(new Command({ resume: true }), thread));
  expect(JSON.parse(answer.text)).toMatchObject({ item: 'map' });
  expect(rig.effects('interrupted')).toBe(1);
});
