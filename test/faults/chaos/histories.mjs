// What Temporal did meanwhile for a slow request, so that its wait can be traced.
import { tsToMs } from '@temporalio/common';

function lineOf(event) {
  const { activityType, attempt, identity, failure, lastFailure } = event[event.attributes];
  const type = event.attributes.replace('EventAttributes', '');
  const notes = [
    activityType?.name,
    attempt > 1 && `attempt ${attempt}`,
    identity,
    (failure ?? lastFailure)?.message,
  ];
  return [type, ...notes].filter(Boolean).join(', ');
}

/** The events of every run of its action, each with its time since the request was made. */
async function readHistory({ workflow }, { hash, created_at }) {
  const events = [];
  for await (const { runId } of workflow.list({ query: `WorkflowId = '${hash}'` }))
    events.push(...(await workflow.getHandle(hash, runId).fetchHistory()).events);
  return events
    .map((event) => ({ ms: tsToMs(event.eventTime) - Date.parse(created_at), event: lineOf(event) }))
    .filter(({ ms }) => ms > -1000)
    .sort((a, b) => a.ms - b.ms);
}

export async function addHistories(gateway, times) {
  const temporal = await gateway.temporal();
  for (const time of times) time.history ??= await readHistory(temporal, time);
}
