// Before a tool runs: submit it, wait for the decision, and claim it.
import type { RequestView } from '../core/views.js';
import { reportCall } from './after.js';
import { remember } from './calls.js';
import { callOf, type ClientName, type HookEvent } from './clients.js';
import { examine, type Examined, snapshotsFor } from './context.js';
import { type Gateway, Refused, Unreachable } from './gateway.js';

/** Kept back from the wait, for a new snapshot and the claim. */
const AFTER_WAIT_MS = 10_000;
const FRESH_MS = 2000;
const ATTEMPTS_MAX = 8;

export interface Asking {
  client: ClientName;
  event: HookEvent;
  cwd: string;
  server: string;
  gateway: Gateway;
  deadline: number;
}

const NO_DETOUR = 'Do not try to get the same effect another way';

function explain({ id, status, reason, url, approvals }: RequestView): string {
  const why = reason ? ` Reason: ${reason.replace(/\.$/, '')}.` : '';
  if (status === 'pending')
    return `This call is waiting for a person's approval, and has NOT run.${why}\nTell the user that they can decide it at ${url} or with \`countersign approve ${id}\`. Then send exactly the same command again, which collects the approval. Do not reword it, and do not approve it yourself.`;
  if (status === 'rejected')
    return `This call was rejected by ${approvals.at(-1)?.by ?? 'a person'} and did NOT run.${why}\n${NO_DETOUR}: follow the reason, or ask the user. Request id: ${id}`;
  if (status === 'denied')
    return `This call was denied and did NOT run.${why}\n${NO_DETOUR}. Request id: ${id}`;
  return `This call did NOT run: request ${id} is ${status}.${why}\nIf it is still wanted, send exactly the same command again.`;
}

const explainAbsence = ({ message }: Unreachable) =>
  `This call did NOT run, because the gateway cannot be reached (${message}). Until it is back, only reads run. Ask the user to run \`countersign serve --background\`, then send the same command again.`;

/** Gives nothing to let the tool run, or else why it is blocked. */
export async function beforeTool({
  client,
  event,
  cwd,
  server,
  gateway,
  deadline,
}: Asking): Promise<string | undefined> {
  const call = callOf(client, event, cwd);
  if (
    call.tool.startsWith('mcp_') &&
    (await import('./own-tools.js')).isGatewayTool(client, event, cwd, gateway)
  )
    return undefined;
  // Codex hands a shell command that is only a patch on to its patch tool, and then reports only that.
  if (event.parent_tool_use_id !== undefined && call.tool === 'edit')
    await reportCall({ ...event, tool_use_id: event.parent_tool_use_id }, gateway);
  const session = event.session_id;
  const look = () => examine(call, cwd, server, gateway);

  async function letThrough(
    { id }: RequestView,
    { snapshot, background, reach }: Examined,
  ): Promise<string | undefined> {
    if (snapshot) {
      const goesOn =
        background ||
        event.tool_name === 'Monitor' ||
        [event.tool_input?.run_in_background, event.tool_input?.is_background].includes(true);
      const begun = await (
        await snapshotsFor(gateway)
      ).begin({
        request: id,
        session,
        before: snapshot.id,
        background: goesOn,
        beyond: reach !== 'workspace',
      });
      if (!begun.ok) {
        await gateway.post(`/${id}/report`, { executed: 'no' });
        return `This call did NOT run. ${begun.message}`;
      }
    }
    try {
      remember(event, id, snapshot ? 'snapshot' : 'plain');
    } catch (error) {
      // On a full disk the agent must still be able to look.
      if (reach !== 'read') throw error;
    }
    return undefined;
  }

  let examined = await look();
  let refusal = '';
  for (let attempt = 0; attempt < ATTEMPTS_MAX; attempt++) {
    try {
      const began = Date.now();
      const request = await gateway.submit(
        { server, ...call, session, context: examined.context },
        deadline - AFTER_WAIT_MS,
      );
      if (request.status !== 'approved') return explain(request);
      // The user may have edited files or made commits meanwhile.
      if (request.approvals.length > 0 || Date.now() - began > FRESH_MS) examined = await look();
      await gateway.post(`/${request.id}/claim`, { context: examined.context });
      return await letThrough(request, examined);
    } catch (error) {
      if (error instanceof Unreachable)
        return examined.reach === 'read' && !error.wasHeld ? undefined : explainAbsence(error);
      if (!(error instanceof Refused)) throw error;
      refusal = error.message;
      if (error.code === 'paused')
        refusal =
          'A person has paused all writes. Tell the user, and send it again once they have resumed them.';
      if (error.code === 'unauthenticated')
        refusal += " Ask the user to put an agent's token in COUNTERSIGN_TOKEN.";
      // A twin took the claim, or what was approved has changed: then this is a new request.
      if (error.code !== 'already_claimed' && error.code !== 'not_claimable') break;
    }
  }
  return `This call did NOT run. ${refusal}`;
}
