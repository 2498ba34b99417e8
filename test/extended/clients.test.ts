// The real Claude Code, Codex and Gemini CLI, each in a throw-away home, with a script in place of the model.
import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { gatedMock } from '../support/gated-mock.js';
import { CLI, tempFolder, until } from '../support/gateway.js';
import { runWith } from '../support/hook-rig.mjs';
import { makeWorkspace } from '../support/shell/workspace-fixture.mjs';
import { CLIENTS, installClients, runClient } from './support/clients.mjs';
import { startModel } from './support/model.mjs';

const folder = tempFolder();
beforeAll(installClients, 600_000);
const rig = gatedMock((mock) => ({
  servers: [mock.server('pay'), { name: 'workspace', transport: 'client', reads: 'direct' }],
  tools: [{ match: { server: 'pay' }, reversible: true }],
}));
afterAll(() => rmSync(folder, { recursive: true, force: true }));

test.each(Object.keys(CLIENTS))(
  '%s runs, waits, is refused and undone, calls a server once, and outlives the gateway',
  async (name) => {
    const { gateway } = rig;
    if (!gateway.running) await gateway.start();
    const client = CLIENTS[name];
    const { repo, home, env: base, state } = makeWorkspace(join(folder, name));
    const env = { ...base, COUNTERSIGN_SNAPSHOTS: process.env.COUNTERSIGN_SNAPSHOTS };
    const cli = (...args) =>
      runWith({ cwd: repo, env }, process.execPath, CLI, ...args, '--config', gateway.configFile);
    client.prepare(home, `${gateway.url}/mcp/pay`);
    expect((await cli('hook', 'install', name)).code).toBe(0);

    const latest = async (query = '') => (await gateway.approver().get(`/v1/actions?${query}`)).body.items[0];
    const vote = (verb, body?) =>
      until(() => latest('status=pending')).then(({ id }) => gateway.approver()[verb](id, body));
    const data = () => readFileSync(join(repo, '../other/data.csv'), 'utf8');
    let finished = false;

    async function* script() {
      expect(yield client.shell('cat notes.md')).toContain('Untracked notes');
      expect(await latest()).toMatchObject({ tool: 'shell', kind: 'read', status: 'succeeded' });

      yield client.write(join(repo, 'new.txt'), 'New\n');
      expect(readFileSync(join(repo, 'new.txt'), 'utf8')).toBe('New\n');
      expect(await latest()).toMatchObject({ args: { path: join(repo, 'new.txt') }, status: 'succeeded' });

      const before = state();
      yield client.shell('git reset --hard; git clean -dx --force; false');
      const { id, status } = await latest();
      expect([status, existsSync(join(repo, '.env'))]).toEqual(['succeeded', false]);
      expect(await cli('undo', id)).toMatchObject({ code: 0 });
      expect(state()).toEqual(before);

      void vote('approve');
      yield client.shell('echo b,2 >> ../other/data.csv');
      expect([data(), (await latest()).approvals.length]).toEqual(['a,1\nb,2\n', 1]);

      void vote('reject', { comment: 'Keep that file' });
      expect(yield client.shell('rm ../other/data.csv')).toContain('Keep that file');
      expect(data()).toBe('a,1\nb,2\n');

      const last = await latest('server=workspace');
      yield client.mcp('charge', { amount: 1, note: name });
      expect([rig.effects(name), (await latest('server=workspace')).id]).toEqual([1, last.id]);
      expect(await latest('status=executing')).toBeUndefined();

      await gateway.kill('SIGTERM');
      expect(yield client.shell('rm notes.md')).toContain('gateway cannot be reached');
      expect(yield client.shell('cat notes.md')).toContain('Untracked notes');
      finished = true;
    }

    const model = await startModel(script());
    const { output } = await runClient(name, model.url, { cwd: repo, env }).finally(model.close);
    if (model.failure) throw model.failure;
    expect(finished || output).toBe(true);
  },
  180_000,
);
