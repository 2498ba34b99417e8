// Records what this release stores, for later releases to open: workflow histories, a ledger, and its receipts.
//   node test/support/record-fixtures.mjs NAME      A released set is never recorded again.
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { historyToJSON } from '@temporalio/common/lib/proto-utils';
import { FIXTURE_RULES, fixtureServer } from './fixture-rules.mjs';
import { startGateway } from './gateway-rig.mjs';
import { startMock } from './mock-rig.mjs';
import { eventually, ROOT } from './processes.mjs';

const [name] = process.argv.slice(2);
const folder = join(ROOT, 'test/fixtures', name);
mkdirSync(folder);
const mock = await startMock();
let receiverStatus = 503;
let attempts = 0;
const receiver = createServer((_request, response) => response.writeHead((attempts++, receiverStatus)).end());
await once(receiver.listen(0, '127.0.0.1'), 'listening');
const url = `http://127.0.0.1:${receiver.address().port}`;
const webhooks = [
  { url, secret: `whsec_${randomBytes(32).toString('base64')}`, events: ['request.pending'] },
];
const gateway = await startGateway({ ...FIXTURE_RULES, servers: [fixtureServer(mock)], webhooks });
try {
  const submit = async (tool, args, status, more) => {
    const { body } = await gateway.agent().submit('pay', tool, args, { wait: 0, ...more });
    await gateway.waitForStatus(body.id, status);
    // Read as the agent, which collects the outcome.
    return (await gateway.agent().get(`/v1/actions/${body.id}`)).body;
  };
  const runs = { allowed: await submit('charge', { amount: 1 }, 'succeeded') };
  await submit('charge', { amount: 2 }, 'succeeded', { idempotency_key: 'order-2' });
  runs.denied = await submit('order', { item: 'x' }, 'denied');
  runs.approved = await submit('refund', { charge: 'approved', amount: 1 }, 'pending');
  await gateway.approver().approve(runs.approved.id);
  await gateway.waitForStatus(runs.approved.id, 'succeeded');
  runs.rejected = await submit('refund', { charge: 'rejected', amount: 1 }, 'pending');
  await gateway.approver().reject(runs.rejected.id, { comment: 'use staging' });
  runs.pending = await submit('refund', { charge: 'pending', amount: 1 }, 'pending');
  runs.expired = await submit('append', { text: 'x' }, 'expired');
  runs.ambiguous = await submit('charge', { amount: 3, fault: 'reset' }, 'ambiguous');
  runs.probed = await submit('put', { key: 'k', value: 'v', fault: 'reset' }, 'succeeded');
  runs.purged = await submit('delete', { key: 'k' }, 'succeeded');
  await eventually(
    async () => (await gateway.approver().get(`/v1/actions/${runs.purged.id}`)).body.undo.state === 'purged',
  );
  const grant = await gateway
    .agent()
    .post('/v1/grants', { name: 'helper', allow: [{ server: 'pay', tool: 'get' }], expires: '36500d' });
  writeFileSync(join(folder, 'grant.token'), `${grant.body.token}\n`);

  const temporal = await gateway.temporal();
  await eventually(() => attempts > 3);
  receiverStatus = 200;
  for await (const { workflowId } of temporal.workflow.list({ query: "WorkflowType = 'webhooks'" }))
    runs.webhooks = { hash: workflowId };
  for (const [kind, { hash }] of Object.entries(runs)) {
    const handle = temporal.workflow.getHandle(hash);
    if (!['pending', 'ambiguous', 'purged'].includes(kind)) await handle.result();
    const json = historyToJSON(await handle.fetchHistory())
      .replace(/"identity": "[^"]*"/g, '"identity": "gateway"')
      .replace(/\d+@[\w.-]+/g, 'gateway');
    writeFileSync(
      join(ROOT, 'test/fixtures/histories', `${name}-${kind}.json`),
      `${JSON.stringify(JSON.parse(json))}\n`,
    );
  }
  await gateway.cli(['receipts', 'export', '--out', join(folder, 'receipts.jsonl')]);
  writeFileSync(join(folder, 'public.pem'), (await gateway.as().get('/v1/keys')).body.items[0].pem);
  await gateway.kill('SIGTERM');
  const copy = join(gateway.folder, 'copy.db');
  await gateway.sql(`vacuum into '${copy}'`);
  writeFileSync(join(folder, 'ledger.db.gz'), gzipSync(readFileSync(copy)));
} finally {
  await gateway.stop();
  await mock.stop();
  receiver.close();
}
