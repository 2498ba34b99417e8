import { spawnSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { hashJson } from '../../src/core/hash.js';
import { eventually, ROOT, runCli, startGateway, until } from '../support/gateway.js';
import { startMock } from '../support/mock-upstream.js';

let mock, gateway, refund;

const at = (...names) => join(gateway.folder, ...names);
const read = (name) => readFileSync(at(name), 'utf8');
const linesOf = (name) => read(name).trimEnd().split('\n');
const predicateOf = (line) => JSON.parse(Buffer.from(JSON.parse(line).payload, 'base64')).predicate;
const call = async (tool, args, more = {}) =>
  (await gateway.agent().submit('pay', tool, args, { wait: 60, ...more })).body;

/** With no COUNTERSIGN_URL, so against the ledger that countersign.yaml names. */
const local = (command) => runCli(command.split(' '), { cwd: gateway.folder });
/** Over REST, which spares the command loading the config and the ledger. */
const remote = (command) => gateway.cli(command.split(' '));
const verdictOf = async (command) => JSON.parse((await local(`receipts verify ${command} --json`)).stdout);

beforeAll(async () => {
  mock = await startMock();
  gateway = await startGateway({
    servers: [mock.server('pay')],
    checkpoints: { every: '200ms', to: 'audit' },
    policies: [
      { id: 'no-moves', match: { tool: 'move' }, effect: 'deny' },
      { id: 'ask', match: { tool: 'put' }, effect: 'pending' },
      { id: 'rest', match: { tool: '*' }, effect: 'allow' },
    ],
  });
  refund = await call('refund', { charge: 'ch_é', amount: 5 }, { idempotency_key: 'k1' });
  await call('move', { from: 'a', to: 'b' });
  await Promise.all([1, 2, 3, 4].map((amount) => call('charge', { amount })));
  expect(await local('keys export --out keys')).toMatchObject({ code: 0 });
  expect(await local('receipts export --out receipts.jsonl')).toMatchObject({ code: 0 });
}, 180_000);
afterAll(() => Promise.all([gateway?.stop(), mock.stop()]));

describe('an export', () => {
  test('verifies, holds refusals too, and is the same over REST', async () => {
    expect(await local('receipts verify receipts.jsonl --key keys')).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('OK: 6 receipts'),
    });
    const [ran, denied] = linesOf('receipts.jsonl').slice(0, 2).map(predicateOf);
    expect(ran).toMatchObject({
      request_id: refund.id,
      sent_sha256: hashJson({ server: 'pay', tool: 'refund', args: mock.effects('refund')[0].args }),
      result_sha256: hashJson(refund.result),
    });
    expect(denied).toMatchObject({
      status: 'denied',
      executed: 'no',
      policy_id: 'no-moves',
      sent_sha256: null,
    });
    expect((await remote('receipts export --out -')).stdout).toBe(read('receipts.jsonl'));
  });

  test('passes the OpenSSL steps in the docs, and fails them once edited', async () => {
    const steps = [
      ...readFileSync(join(ROOT, 'docs/reference/receipts.md'), 'utf8')
        .split('## With OpenSSL alone')[1]
        .matchAll(/```sh\n(.*?)```/gs),
    ];
    const run = () =>
      steps.map(([, script]) =>
        spawnSync('sh', ['-ec', script], { cwd: gateway.folder, encoding: 'utf8' }).stdout.trim(),
      );
    writeFileSync(at('key.pem'), (await gateway.as().get('/v1/keys')).body.items[0].pem);
    expect(run()).toEqual(Array(2).fill('Signature Verified Successfully'));
    expect(JSON.parse(read('payload.json')).subject[0].digest.sha256).toBe(refund.hash);

    const honest = read('receipts.jsonl');
    writeFileSync(
      at('receipts.jsonl'),
      honest.replace('"payload":"eyJ', '"payload":"eyK').replace('\\n6\\n', '\\n5\\n'),
    );
    const failed = run();
    writeFileSync(at('receipts.jsonl'), honest);
    expect(failed).toEqual(Array(2).fill('Signature Verification Failure'));
  });

  test('that is damaged exits 1 and names the line; a missing file exits 2', async () => {
    const lines = linesOf('receipts.jsonl');
    writeFileSync(at('damaged.jsonl'), lines.with(2, lines[2].slice(0, 99)).join('\n'));
    expect(await local('receipts verify --key keys damaged.jsonl')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('(malformed): damaged.jsonl, line 3'),
    });
    expect(await local('receipts verify absent.jsonl --key keys')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('absent.jsonl'),
    });
  });

  test('cannot put control characters on the terminal, under --json either', async () => {
    const forged = { ...JSON.parse(linesOf('receipts.jsonl')[0]), signatures: [{ keyid: '\u009b2J\u202e' }] };
    writeFileSync(at('forged.jsonl'), JSON.stringify(forged));
    const { stdout } = await local('receipts verify forged.jsonl --key keys --json');
    expect(stdout).toMatch(/^[\n -~]+$/);
    expect(JSON.parse(stdout).message).toContain('\u009b2J\u202e');
  });

  test('of one request has its action and proofs, from the ledger as over REST', async () => {
    await call('charge', { amount: 5 });
    const command = `receipts export --request ${refund.id} --checkpoint receipts.jsonl --out`;
    await local(`${command} one.jsonl`);
    expect((await remote(`${command} -`)).stdout).toBe(read('one.jsonl'));
    expect(JSON.parse(linesOf('one.jsonl')[1]).action).toMatchObject({
      args: { charge: 'ch_é' },
      idempotency_key: 'k1',
    });
    expect(await verdictOf('one.jsonl --key keys --checkpoint receipts.jsonl')).toMatchObject({
      ok: true,
      request: { id: refund.id, action_checked: true },
    });
  });

  test('of one request is refused when --checkpoint names something else', async () => {
    expect(await local(`receipts export --request ${refund.id} --checkpoint key.pem --out -`)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('key.pem is neither'),
    });
  });

  test('of an unknown or open request fails, and leaves the older file alone', async () => {
    const open = await call('put', { key: 'k', value: 'v' }, { wait: 0 });
    const before = read('receipts.jsonl');
    for (const [id, words] of [
      ['nothing', /no request/i],
      [open.id, /has not ended/],
    ])
      expect(await local(`receipts export --request ${id} --out receipts.jsonl`)).toMatchObject({
        code: 1,
        stderr: expect.stringMatching(words),
      });
    expect(read('receipts.jsonl')).toBe(before);
  });

  test('extends every published checkpoint, and an older export does not', async () => {
    await call('charge', { amount: 6 });
    const note = (await gateway.as().get('/v1/log/checkpoint')).text;
    await until(() =>
      readdirSync(at('audit')).some((name) => name.endsWith('.txt') && read(`audit/${name}`) === note),
    );
    await remote('receipts export --out now.jsonl');
    expect((await verdictOf('now.jsonl --key keys --checkpoint audit')).ok).toBe(true);
    expect((await verdictOf('receipts.jsonl --key keys --checkpoint audit')).code).toBe('truncated');
  });
});

test.each([
  'update events set type = type',
  'delete from events',
  'update receipts set request_id = request_id',
  'delete from receipts',
])('the database refuses: %s', (statement) =>
  expect(gateway.sql(statement)).rejects.toMatchObject({ message: expect.stringMatching(/append-only/) }),
);

describe('keys', () => {
  test('a rotation takes effect without a restart, and old receipts still verify', async () => {
    const { current } = JSON.parse((await local('keys rotate --json')).stdout);
    expect((await gateway.as().get('/v1/keys')).body.items).toContainEqual(current);
    await call('charge', { amount: 7 });
    await remote('receipts export --out rotated.jsonl');
    expect(JSON.parse(linesOf('rotated.jsonl').at(-2)).signatures[0].keyid).toBe(current.keyid);
    expect((await verdictOf('rotated.jsonl --key key.pem')).code).toBe('unknown_key');
    await remote('keys export --out keys');
    const both = readdirSync(at('keys')).map((name) => `keys/${name}`);
    expect(both).toHaveLength(2);
    expect((await verdictOf(`rotated.jsonl --key ${both.join(' ')} --checkpoint receipts.jsonl`)).ok).toBe(
      true,
    );
  });

  test('a lost key stops the start, and after `keys rotate` the log goes on', async () => {
    const key = join(gateway.state, 'keys', 'receipts.pem');
    expect(statSync(key).mode & 0o777).toBe(0o600);
    await gateway.kill('SIGTERM');
    rmSync(key);
    await expect(gateway.start()).rejects.toThrow(/exit 1.*receipts\.pem is missing.*keys rotate/s);
    expect(existsSync(key)).toBe(false);
    await local('keys rotate');
    await gateway.start({
      config: { ...gateway.config, retention: { payloads: '1s' }, timing: { sweep: '200ms' } },
    });
    await call('charge', { amount: 8 });
    await Promise.all([remote('keys export --out keys'), remote('receipts export --out recovered.jsonl')]);
    expect((await verdictOf('recovered.jsonl --key keys --checkpoint rotated.jsonl')).ok).toBe(true);
  });
});

// The gateway has had `retention` since its last start.
test('retention erases arguments and results, while deduplication and verification go on', async () => {
  await eventually(async () =>
    expect((await gateway.approver().get(`/v1/actions/${refund.id}`)).body).toMatchObject({
      args: null,
      result: null,
    }),
  );
  for (const table of ['requests', 'decisions', 'events'])
    expect(JSON.stringify(await gateway.sql(`select * from ${table}`))).not.toContain('ch_é');
  const again = await call('refund', { charge: 'ch_é', amount: 5 }, { idempotency_key: 'k1' });
  expect(again).toMatchObject({ id: refund.id, status: 'succeeded', duplicate: true });
  expect(mock.effects('refund')).toHaveLength(1);
  await local(`receipts export --request ${refund.id} --out erased.jsonl`);
  expect(await verdictOf('erased.jsonl --key keys')).toMatchObject({
    ok: true,
    request: { hash: refund.hash, action_checked: false },
  });
});
