import { afterEach, expect, test } from '@jest/globals';
import { createSessions } from '../../src/gateway/mcp/sessions.js';

const scopeOf = (name: string): any => ({ agent: { type: 'agent', name, env: 'dev', grants: [] } });
const idOf = (session): string => session.subscriber.scope.session;
const nodes: any[] = [];

function startNode() {
  const ended: string[] = [];
  const parts: any = {
    upstreams: { endSession: (id) => ended.push(id) },
    config: () => ({ servers: [], timing: { idle: 60_000 } }),
  };
  const subscribers: any = { open: (scope) => ({ scope }), close: () => {} };
  const node = { ...createSessions(parts, subscribers), ended };
  nodes.push(node);
  return node;
}

afterEach(() => nodes.splice(0).forEach((node) => node.close()));

test("an agent's 1,001st session replaces its own longest silent one, and nobody else's", () => {
  const node = startNode();
  node.open(scopeOf('other-bot'), {});
  const ids = Array.from({ length: 1000 }, () => idOf(node.open(scopeOf('ci-bot'), {})));
  expect(node.ended).toEqual([]);
  node.open(scopeOf('ci-bot'), {});
  expect(node.ended).toEqual([ids[0]]);
});

test('another node serves a session, and knows what its client can do', () => {
  const capabilities = { roots: { listChanged: true }, elicitation: { form: {} } };
  const id = idOf(startNode().open(scopeOf('ci-bot'), capabilities));
  expect(startNode().find(scopeOf('ci-bot'), id)).toMatchObject({ capabilities });
  expect(startNode().find(scopeOf('other-bot'), id)).toBeUndefined();
});
