import { expect, test } from '@jest/globals';
import { createGatherer } from '../../src/gateway/mcp/gather.js';
import { createSubscribers } from '../../src/gateway/mcp/subscribers.js';
import { exchangeOf } from '../../src/gateway/mcp/methods.js';
import { fakeCaller } from '../support/upstream-rig.js';

const CHANGED = 'notifications/tools/list_changed';
const LOG = 'notifications/message';
const GRANT = { id: 'g1', allow: [{ server: 'files', tool: 'read_file' }] };

test.each([
  ['an agent hears logs and offers roots', [], [LOG, CHANGED], {}],
  ["a grant, on its agent's connection, does neither", [GRANT], [CHANGED], undefined],
])('%s', (_name, grants, heard, roots) => {
  let listener;
  const config = { servers: [{ name: 'files' }] };
  const parts = {
    gate: { onToolsAccepted: () => () => undefined },
    config: () => config,
    upstreams: { listen: (_route, given) => (listener = given) },
  };
  const subscribers = createSubscribers(parts, createGatherer(parts));
  const scope = { agent: { name: 'ci-bot', grants } };
  const client = fakeCaller({ roots: {}, elicitation: {} });
  subscribers.attach(subscribers.open(scope), client);
  listener.notify(LOG, { level: 'info', data: "about the agent's own call" });
  listener.notify(CHANGED);
  client.leave();
  expect(client.heard.map(({ method }) => method)).toEqual(heard);
  for (const { capabilities } of [
    listener,
    exchangeOf(scope, { id: 1, method: 'tools/call' }, client).caller,
  ])
    expect(capabilities).toEqual({ roots, elicitation: {} });
});
