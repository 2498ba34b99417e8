import {
  closeSync,
  cpSync,
  openSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  truncateSync,
  writeFileSync,
  writeSync,
} from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import Database from 'better-sqlite3';
import { pino } from 'pino';
import { openLedger } from '../../src/ledger/ledger.js';
import { startCheckpointPublisher } from '../../src/receipts/publisher.js';
import { emptyLedger, putLedgerBack } from '../support/backups.mjs';
import { eventually, ledgerIsPostgres, tempFolder } from '../support/gateway.js';
import { eligible, MINUTE, OUTCOMES, signer, startLedgers } from '../support/ledger-rig.js';
import { query } from '../support/postgres.mjs';

let ledgers;
const elsewhere = tempFolder();
beforeAll(async () => void (ledgers = await startLedgers()), 60_000);
afterAll(async () => {
  await ledgers.stop();
  rmSync(elsewhere, { recursive: true });
});

async function witnessed(settings?) {
  const rig = await ledgers.fresh(settings);
  await rig.ledger.keepWitness();
  await rig.run({ n: 'first' });
  return rig;
}

async function approved(rig, args) {
  const { record } = await rig.submit(args);
  return rig.judge(record);
}

async function runSql(place: string, text: string) {
  if (ledgerIsPostgres) await query(place, text);
  else new Database(place).exec(text).close();
}

const recover = ({ ledger }) => ledger.recover({ by: 'operator', probeAfterMs: 1000 });
const witnessOf = ({ config: { state } }) =>
  join(
    state,
    readdirSync(state).find((name) => /^witness.*json$/.test(name)),
  );

describe('at a start', () => {
  test('a ledger that has lost only a claim is refused, until it is recovered', async () => {
    const rig = await witnessed();
    const record = await approved(rig, { n: 1 });
    const backup = await rig.copy();
    await rig.claim(record);
    const restored = await rig.putBack(backup);
    await expect(restored.ledger.keepWitness()).rejects.toThrow(/behind its witness.*countersign recover/);

    await recover(restored);
    await restored.ledger.keepWitness();
    expect(await restored.claim(record)).toMatchObject({ won: false, record: { status: 'ambiguous' } });
    expect(await restored.submit({ n: 1 })).toMatchObject({ how: 'unknown' });
  });

  test('one that has gone another way is refused, however far it has come', async () => {
    const rig = await witnessed();
    const backup = await rig.copy();
    await rig.run({ n: 1 });
    const forked = await rig.putBack(backup);
    for (const n of [2, 3]) await forked.run({ n });
    await expect(forked.ledger.keepWitness()).rejects.toThrow('behind its witness');
  });

  test('an emptied ledger is refused at every start, and recovers as a new log', async () => {
    const rig = await witnessed();
    let emptied = await rig.restart(() => emptyLedger(rig.place));
    for (let starts = 0; starts < 2; starts++, emptied = await emptied.restart())
      await expect(emptied.ledger.keepWitness()).rejects.toThrow('not the ledger that its witness');
    const { fork } = await recover(emptied);
    expect(fork).toMatchObject({
      missing: { from: null },
      lost: { log: `countersign/${rig.ledger.id}`, size: 1 },
    });
    await emptied.ledger.keepWitness();
  });

  test('a second restore of a backup from after a recovery is noticed too', async () => {
    const rig = await witnessed();
    await recover(rig);
    const backup = await rig.copy();
    await rig.run({ n: 1 });
    await expect((await rig.putBack(backup)).ledger.keepWitness()).rejects.toThrow('behind its witness');
  });

  test("one recovery answers for another node's witness", async () => {
    const rig = await witnessed();
    const backup = await rig.copy();
    await rig.run({ n: 1 });
    const restored = await rig.putBack(backup);
    const othersWitness = readFileSync(witnessOf(rig));
    await recover(restored);
    writeFileSync(witnessOf(rig), othersWitness);
    await expect(restored.ledger.keepWitness()).resolves.toBeUndefined();
  });

  test('a backup under a new address is compared, and a new ledger there is not', async () => {
    const rig = await witnessed();
    const backup = await rig.copy();
    await rig.run({ n: 1 });
    await rig.restart();
    const other = await ledgers.fresh();
    const config = { state: rig.config.state, ledger: other.place };
    const start = async () => {
      const ledger = await openLedger({ config, signer });
      await ledger.keepWitness().finally(() => ledger.close());
    };
    await start();
    await other.putBack(backup);
    await expect(start()).rejects.toThrow('behind its witness');
  });

  test('a witness that cannot be read is no proof, and one that an editor saved is', async () => {
    const rig = await witnessed();
    const resave = (edit) => () => writeFileSync(witnessOf(rig), edit(readFileSync(witnessOf(rig), 'utf8')));
    const saved = await rig.restart(resave((text) => `\uFEFF${text.replaceAll('\n', '\r\n')}`));
    await saved.ledger.keepWitness();
    const cut = await saved.restart(resave((text) => text.slice(0, 20)));
    await expect(cut.ledger.keepWitness()).rejects.toThrow('cannot be read');
    await recover(cut);
    await cut.ledger.keepWitness();
  });

  test('checkpoints notice a restore that brought its witness along, and each fork only once', async () => {
    const to = join(elsewhere, 'checkpoints');
    const publish = ({ ledger }) =>
      startCheckpointPublisher({
        to,
        every: MINUTE,
        checkpoint: () => ledger.log.checkpoint(),
        logger: pino(),
      }).close();
    const stranger = await witnessed();
    for (const n of [1, 2, 3, 4, 5]) await stranger.run({ n });
    await publish(stranger);

    let rig = await witnessed({ checkpoints: { to } });
    for (const round of [1, 2]) {
      await publish(rig);
      const backup = await rig.copy();
      for (const n of [1, 2, 3]) await rig.run({ round, n }).then(() => publish(rig));
      rig = await rig.putBack(backup);
      rmSync(witnessOf(rig));
      await expect(rig.ledger.keepWitness()).rejects.toThrow('behind the checkpoint');
      await recover(rig);
      await rig.ledger.keepWitness();
    }
  });
});

test('recovery signs "did not run" for nothing that was open, and ends what could act again', async () => {
  const rig = await witnessed();
  const { record: received } = await rig.submit({ n: 1 });
  const pending = await rig.judge((await rig.submit({ n: 2 })).record, {
    decision: 'pending',
    effectKey: 'charge-7',
  });
  const { record: executing } = await rig.claim(await approved(rig, { n: 3 }));
  const { record: read } = await rig.submit({ n: 4 }, { kind: 'read' });
  const { record: deleted } = await rig.claim(await approved(rig, { n: 5 }));
  const call = { server: 'pay', tool: 'x', args: {} };
  const ended = { undo: call, afterwards: call };
  await rig.ledger.recordReply(deleted, { outcome: OUTCOMES.succeeded, ended, undoWithinMs: MINUTE }, 0);
  const { record: permitted } = await rig.submit({ n: 6 }, { key: 'first' });
  await rig.judge(permitted, { decision: 'deny' });
  await rig.ledger.issuePermit(
    { agent: 'ci-bot', identity: permitted.identity, by: 'dev-1', expiresMs: 999 * MINUTE },
    eligible,
  );
  const backup = await rig.copy();
  await rig.ledger.setPaused(true, 'dev-2');

  const restored = await rig.putBack(backup);
  restored.clock.now += 120 * MINUTE;
  await recover(restored);
  const { ledger } = restored;
  for (const { id } of [received, pending, executing])
    expect(await ledger.loadRecord(id)).toMatchObject({ status: 'ambiguous', executed: 'unknown' });
  expect(await ledger.loadRecord(read.id)).toMatchObject({ status: 'failed', executed: 'unknown' });
  expect((await ledger.loadRecord(deleted.id)).reversal).toMatchObject({ purgeAt: null });
  expect(await ledger.backlogOf()).toMatchObject({ pending: 0, unknown: 3, paused_by: 'dev-2' });
  await ledger.setPaused(false, 'dev-2');
  expect(await restored.run({ n: 'reworded' }, { effectKey: 'charge-7' })).toMatchObject({
    status: 'denied',
  });
  expect(
    await restored.judge((await restored.submit({ n: 6 })).record, { decision: 'pending' }),
  ).toMatchObject({ status: 'pending' });
});

describe('while it runs', () => {
  test('the witness follows without a stop', async () => {
    const rig = await witnessed();
    await eventually(() => expect(JSON.parse(readFileSync(witnessOf(rig), 'utf8')).size).toBe(1));
  });

  test('a restore stops the very next claim, and the next start', async () => {
    const rig = await witnessed();
    const record = await approved(rig, { n: 1 });
    const backup = await rig.copy();
    await rig.claim(record);
    await putLedgerBack(rig.place, backup);
    await expect(rig.claim(record)).rejects.toThrow('Nothing more is sent');
    expect(await rig.ledger.problem()).toMatch(/while it was in use/);
    await expect((await rig.restart()).ledger.keepWitness()).rejects.toThrow('behind its witness');
  });

  const mishaps = {
    'the folder is deleted': ({ config }) => rmSync(config.state, { recursive: true }),
    'the folder is swapped for a copy': ({ config: { state } }) => {
      renameSync(state, join(elsewhere, 'moved'));
      cpSync(join(elsewhere, 'moved'), state, { recursive: true });
    },
    ...(!ledgerIsPostgres && {
      'the file is deleted': ({ place }) => rmSync(place),
      'the file is cut to nothing': ({ place }) => truncateSync(place),
      'its -wal file is deleted': ({ place }) => rmSync(`${place}-wal`),
    }),
  };

  test.each(Object.keys(mishaps))('nothing is claimed once %s, and a reply is still heard', async (name) => {
    const rig = await witnessed();
    const [sent, waiting] = [await approved(rig, { n: 1 }), await approved(rig, { n: 2 })];
    await rig.claim(sent);
    expect(await rig.ledger.problem()).toBeUndefined();
    mishaps[name](rig);
    await expect(rig.claim(waiting)).rejects.toThrow('Nothing more is sent');
    await expect(rig.submit({ n: 3 })).rejects.toThrow('Nothing more is sent');
    expect(await rig.reply(sent, OUTCOMES.succeeded)).toMatchObject({ status: 'succeeded' });
    expect(await rig.ledger.problem()).not.toContain(rig.config.state);
  });
});

test('a ledger that can be read but not written is a problem, for as long as that lasts', async () => {
  const rig = await witnessed();
  const [refuse, allow] = ledgerIsPostgres
    ? [
        'create trigger refusing before update or insert on meta execute function refuse_change()',
        'drop trigger refusing on meta',
      ]
    : [
        "create trigger refusing before insert on meta begin select raise(abort, 'meta is append-only'); end",
        'drop trigger refusing',
      ];
  await runSql(rig.place, refuse);
  expect(await rig.ledger.problem()).toBe('The ledger cannot be written: meta is append-only.');
  await runSql(rig.place, allow);
  expect(await rig.ledger.problem()).toBeUndefined();
});

(ledgerIsPostgres ? describe.skip : describe)('a SQLite file with a page overwritten', () => {
  function damage(file: string) {
    const descriptor = openSync(file, 'r+');
    writeSync(descriptor, Buffer.alloc(4096, 0xab), 0, 4096, statSync(file).size - 4096);
    closeSync(descriptor);
  }

  test('is refused at the start', async () => {
    const rig = await witnessed();
    const damaged = await rig.restart(() => damage(rig.place));
    await expect(damaged.ledger.keepWitness()).rejects.toThrow('The ledger is damaged');
  });

  test('is noticed by a process that has the page in its cache', async () => {
    const rig = await (await witnessed()).restart();
    await rig.ledger.keepWitness();
    damage(rig.place);
    await eventually(async () => expect(await rig.ledger.problem()).toContain('The ledger is damaged'));
    await expect(rig.submit({ n: 1 })).rejects.toThrow('damaged');
  });
});
