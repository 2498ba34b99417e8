import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { startGateway } from '../../support/gateway-rig.mjs';
import { runWith } from '../../support/hook-rig.mjs';
import { ROOT, tempFolder } from '../../support/processes.mjs';
import { makeWorkspace } from '../../support/shell/workspace-fixture.mjs';
import { interleave, target } from '../measure.mjs';

/** Each figure is whole processes, from start to exit, as `hook install` sets them up, with the gateway's work. */
export async function hook({ defer, size }) {
  const folder = tempFolder();
  defer(() => rmSync(folder, { recursive: true, force: true }));
  const { repo: cwd, env } = makeWorkspace(folder);
  const gateway = await startGateway({
    servers: [{ name: 'workspace', transport: 'client', reads: 'direct' }],
  });
  defer(() => gateway.stop());

  let serial = 0;
  async function send(hook_event_name) {
    const event = {
      hook_event_name,
      cwd,
      session_id: 'bench',
      tool_use_id: `call-${serial}`,
      tool_name: 'Bash',
    };
    const input = JSON.stringify({ ...event, tool_input: { command: 'git status --short | head' } });
    const args = [join(ROOT, 'dist/hook/countersign.cjs'), 'hook', 'claude', '--state', gateway.state];
    const began = performance.now();
    const { code, stderr } = await runWith({ cwd, env, input }, process.execPath, ...args);
    if (code !== 0) throw new Error(stderr);
    return performance.now() - began;
  }
  const call = async () => (serial++, [await send('PreToolUse'), await send('PostToolUse')]);

  const { node, before, both } = await interleave(
    {
      node: () => runWith({ cwd, env }, process.execPath, '-e', '0'),
      before: async () => (await call())[0],
      both: async () => (await call()).reduce((sum, ms) => sum + ms),
    },
    { rounds: size(8, 1), calls: 5 },
  );
  return {
    targets: [target('hook before a read / node -e 0', { value: before.p50, baseline: node.p50, atMost: 3 })],
    notes: [
      `With the second process, which reports the read, the hook takes ${both.p50.toFixed(0)} ms: ${(both.p50 / node.p50).toFixed(1)} times node -e 0.`,
    ],
  };
}
