// What the gateway says at the end of a chaos run, read as an auditor would: through its API and its export.
import { createReadStream, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { APPROVER } from './client.mjs';
import { PROBED_TOOLS } from './plan.mjs';

/** What is still missing after this long with no progress counts against the gateway. */
const STANDSTILL_MS = 120_000;

const UNFINISHED = [
  ...['received', 'pending', 'approved', 'executing'].map((status) => `status=${status}`),
  ...PROBED_TOOLS.map((tool) => `unknown=true&tool=${tool}`),
];

/** Waits until `countLeft` gives 0, or has stopped falling. */
export async function untilNoneLeft(countLeft) {
  for (let least = Infinity, movedAt; ; await sleep(500)) {
    const left = await countLeft();
    if (left < least) [least, movedAt] = [left, Date.now()];
    if (left === 0 || Date.now() - movedAt > STANDSTILL_MS) return;
  }
}

export const settleDown = ({ ask }) =>
  untilNoneLeft(async () => {
    let left = 0;
    for (const query of UNFINISHED)
      left += (await ask(APPROVER, `/v1/actions?${query}&limit=500`)).items.length;
    return left;
  });

const only = (names) => (object) => Object.fromEntries(names.map((name) => [name, object[name]]));
const slimRequest = only([
  ...['id', 'hash', 'server', 'tool', 'args', 'status', 'executed', 'executor', 'reason', 'approvals'],
  ...['created_at', 'expires_at', 'sent_at', 'ended_at'],
]);
const slimReceipt = only(['request_id', 'status', 'executed', 'ended_at']);

export async function readRequests({ ask }) {
  const requests = [];
  for (let cursor = ''; cursor !== null;) {
    const page = await ask(APPROVER, `/v1/actions?limit=500${cursor && `&cursor=${cursor}`}`);
    requests.push(...page.items.map(slimRequest));
    cursor = page.next;
  }
  return requests;
}

/** Gives the exported log's predicates, and whether it verifies offline. */
export async function readLog(gateway) {
  const { body } = await gateway.as().get('/v1/keys');
  for (const [index, { pem }] of body.items.entries())
    writeFileSync(join(gateway.folder, `${index}.pem`), pem);
  const keys = body.items.flatMap((_, index) => ['--key', `${index}.pem`]);
  const exported = await gateway.cli(['receipts', 'export', '--out', 'log.jsonl']);
  if (exported.code !== 0) throw new Error(`The log was not exported: ${exported.stderr}`);
  const verifying = gateway.cli(['receipts', 'verify', 'log.jsonl', ...keys]);
  const receipts = [];
  for await (const line of createInterface(createReadStream(join(gateway.folder, 'log.jsonl')))) {
    const { payload } = JSON.parse(line);
    const predicate = payload && JSON.parse(Buffer.from(payload, 'base64')).predicate;
    if (predicate?.request_id) receipts.push(slimReceipt(predicate));
  }
  return { receipts, verified: (await verifying).code === 0 };
}

export const readEvents = async ({ ask }, id) => (await ask(APPROVER, `/v1/actions/${id}/events`)).items;
