import { isObject, type JsonObject } from '../core/json.js';
import type { ToolDefinition } from '../core/upstream.js';
import type { Connection, Request } from './connection.js';
import { withoutHopMeta } from './stateless.js';
import { lost, saysNeverRan, type WireReply } from './wire.js';

export const offersTasks = ({ tasks }: JsonObject): boolean => isObject(tasks);

export const needsTask = (tool: ToolDefinition | undefined): boolean =>
  isObject(tool?.execution) && tool.execution.taskSupport === 'required';

function collected(reply: WireReply): WireReply {
  if (reply.kind === 'result') return { kind: 'result', result: withoutHopMeta(reply.result) };
  if (reply.kind === 'lost' && reply.late) return { ...reply, late: reply.late.then(collected) };
  // The task has started, so nothing can now show that it never ran.
  return saysNeverRan(reply) ? lost('it started a task, whose result could not be fetched') : reply;
}

/** Starts a tool as a task and waits for its result, so that caller and receipt see one plain call. */
export async function exchangeAsTask(connection: Connection, call: Request, ttl: number): Promise<WireReply> {
  const deadline = Date.now() + call.timeoutMs;

  async function collect(started: WireReply): Promise<WireReply> {
    if (started.kind !== 'result' || !isObject(started.result.task)) return started;
    const reply = await connection.exchange({
      ...call,
      method: 'tasks/result',
      params: { taskId: started.result.task.taskId },
      meta: undefined,
      sendBy: undefined,
      // A task that was announced after the deadline gets the time anew: its result is a late reply.
      timeoutMs: deadline > Date.now() ? deadline - Date.now() : call.timeoutMs,
    });
    return collected(reply);
  }

  const started = await connection.exchange({ ...call, params: { ...call.params, task: { ttl } } });
  if (started.kind !== 'lost' || !started.late) return collect(started);
  const late = started.late
    .then(collect)
    .then((reply) => (reply.kind === 'lost' && reply.late) || reply)
    .catch(() => lost('the gateway failed while handling it'));
  return { ...started, late };
}
