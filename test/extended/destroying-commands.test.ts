// Each `destroys` command that the hook lets through is run in a fixture of its own, and then undone.
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { CLI, startGateway, tempFolder } from '../support/gateway.js';
import { hookCaller, runWith } from '../support/hook-rig.mjs';
import { makeWorkspace, ownCommands, sampleCommands } from '../support/shell/workspace-fixture.mjs';

const folder = tempFolder();
let gateway;
beforeAll(async () => {
  gateway = await startGateway({
    servers: [{ name: 'workspace', transport: 'client' }],
    // So that a command which asks is blocked at once.
    policies: [{ id: 'unasked', match: { if: 'reversible' }, effect: 'allow' }],
  });
});
afterAll(async () => {
  await gateway.stop();
  rmSync(folder, { recursive: true, force: true });
});

const commands = [...ownCommands, ...sampleCommands].flatMap(({ kind, command }) =>
  kind === 'destroys' ? command : [],
);

test.each(commands)('%s', async (command) => {
  const { repo, env: base, state } = makeWorkspace(join(folder, String(commands.indexOf(command))));
  const env = { ...base, COUNTERSIGN_SNAPSHOTS: process.env.COUNTERSIGN_SNAPSHOTS };
  const agent = hookCaller({ repo, env }, ['--state', gateway.state]);
  const before = state();
  const call = await agent.shell(command);
  // Only those that leave the workspace may ask, or asking about everything would pass.
  expect(call.code).toBe(command.includes('..') ? 2 : 0);
  if (call.code === 2) return;
  await runWith({ cwd: repo, env }, 'bash', '-c', command);
  await call.after();
  expect(state()).not.toEqual(before);
  const undone = await runWith(
    { cwd: repo, env },
    process.execPath,
    CLI,
    'undo',
    '--session',
    agent.session,
    '--state',
    gateway.state,
  );
  expect(undone).toMatchObject({ code: 0 });
  expect(state()).toEqual(before);
});

if (sampleCommands.length === 0) test.skip('the shared samples, which this machine lacks', () => {});
