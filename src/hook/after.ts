// After a tool has run, and at the end of the agent's turn.
import type { DiskChanges } from '../core/disk-changes.js';
import { callsOfSession, forget, type OpenCall, takeCall, tidy } from './calls.js';
import type { HookEvent } from './clients.js';
import { type Gateway, Unreachable } from './gateway.js';

const snapshotsFor = async (gateway: Gateway) => (await import('./context.js')).snapshotsFor(gateway);

/** The tool's output is not sent: it is large, and may hold anything. */
async function tellGateway(call: OpenCall, gateway: Gateway): Promise<void> {
  try {
    await gateway.post(`/${call.request}/report`, { executed: 'yes' });
  } catch (error) {
    // It is tried again at the end of the turn.
    if (error instanceof Unreachable) return;
  }
  forget(call);
}

/** A command that failed has run too. */
export async function reportCall(
  event: HookEvent,
  gateway: Gateway,
): Promise<{ request: string; changes: DiskChanges } | undefined> {
  const call = takeCall(event);
  if (!call) return undefined;
  const finished =
    call.stage === 'snapshot' ? await (await snapshotsFor(gateway)).finish(call.request) : undefined;
  await tellGateway(call, gateway);
  return finished?.ok ? { request: call.request, changes: finished.value } : undefined;
}

/** Gives a note for the model where a command has removed or overwritten something. */
export async function afterTool(event: HookEvent, gateway: Gateway): Promise<string | undefined> {
  const step = await reportCall(event, gateway);
  if (!step || event.tool_name === 'apply_patch' || event.tool_input?.command === undefined) return undefined;
  const { removed, changed, git } = step.changes;
  const dropped = git.filter(({ change }) => change === 'removed');
  const said = Object.entries({
    'files removed': removed,
    'files changed': changed,
    'git refs removed': dropped,
  })
    .filter(([, { length }]) => length > 0)
    .map(([what, { length }]) => `${what}: ${length}`);
  if (said.length === 0) return undefined;
  return `Countersign took a snapshot before this command (${said.join(', ')}). If that was a mistake, the user can run \`countersign undo ${step.request}\`.`;
}

/** A call that the client refused or cut short never reports. Its step ends here, before the user's own edits begin. */
export async function endTurn(event: HookEvent, gateway: Gateway): Promise<void> {
  for (const call of callsOfSession(event)) {
    if (call.stage === 'ran') await tellGateway(call, gateway);
    if (call.stage === 'snapshot')
      await (await snapshotsFor(gateway)).finish(call.request, { unreported: true });
  }
  if (tidy()) await (await snapshotsFor(gateway)).prune();
}
