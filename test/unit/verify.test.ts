import { generateKeyPairSync } from 'node:crypto';
import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import {
  ExportVerifier,
  trustKeys,
  verifyCheckpoint,
  verifyExport,
  verifyReceipt,
} from '../../src/receipts/verify.js';
import { newSigner, receiptLog, toLines } from '../support/receipt-log.js';

const signer = newSigner();
const keys = trustKeys([signer.publicKey().pem]);
const IDS = ['a', 'b', 'c', 'b', 'd', 'e', 'f'];
const log = await receiptLog(signer, IDS);
const strangers = await receiptLog(newSigner(), IDS);
const otherLedger = await receiptLog(signer, IDS, 'countersign/other');
const fork = await receiptLog(signer, IDS.with(2, 'x'));
const { entries } = log;

const check = (list, ...notes) =>
  verifyExport(toLines(list), { keys, earlier: notes.map((note) => verifyCheckpoint(note, keys).value) });

function edited(envelope) {
  const payload = Buffer.from(envelope.payload, 'base64').toString().replace('succeeded', 'rejected');
  return { ...envelope, payload: Buffer.from(payload).toString('base64') };
}

describe('an export of the whole log', () => {
  test('passes as it was written, and so does an empty log', async () => {
    expect(check(entries)).toMatchObject({
      ok: true,
      value: { scope: 'log', receipts: 7, checkpoint: { size: 7 } },
    });
    expect(check((await receiptLog(signer, [])).entries)).toMatchObject({ ok: true, value: { receipts: 0 } });
  });

  test.each([
    ['an edited receipt', entries.with(2, edited(entries[2])), 'edited', 3],
    ['a removed first receipt', entries.slice(1), 'removed', 1],
    ['a removed middle receipt', entries.toSpliced(3, 1), 'removed', 4],
    ['a removed last receipt', entries.toSpliced(6, 1), 'removed', 7],
    ['a removal before an edit', entries.with(5, edited(entries[5])).toSpliced(1, 1), 'removed', 2],
    ['swapped receipts', entries.with(1, entries[5]).with(5, entries[1]), 'reordered', 2],
    ['a repeated receipt', entries.toSpliced(4, 0, entries[1]), 'duplicated', 5],
    ["a stranger's receipt", entries.with(2, strangers.entries[2]), 'unknown_key', 3],
    ["another ledger's receipt under the same key", entries.with(2, otherLedger.entries[2]), 'foreign', 3],
    ["another ledger's checkpoint", entries.with(7, otherLedger.entries[7]), 'foreign', 8],
    ["a fork's receipt", entries.with(2, fork.entries[2]), 'root_mismatch', 8],
    ['no checkpoint', entries.slice(0, -1), 'missing_checkpoint', undefined],
    ['an empty file', [], 'missing_checkpoint', undefined],
    ["a stranger's checkpoint", entries.with(7, strangers.entries[7]), 'unknown_key', 8],
    [
      'a cut log with its size edited',
      [...entries.slice(0, 6), { checkpoint: log.checkpoint.replace('\n7\n', '\n6\n') }],
      'bad_checkpoint',
      7,
    ],
    ['a receipt after the checkpoint', [...entries, entries[0]], 'malformed', 9],
    ['a line that is no envelope', entries.with(4, { hello: 1 }), 'malformed', 5],
    ['a line that is no object', entries.with(4, null), 'malformed', 5],
    ['a receipt with no signature', entries.with(0, { ...entries[0], signatures: [] }), 'malformed', 1],
    ['a whole log passed off as one request', entries.with(7, { ...entries[7], proofs: [] }), 'foreign', 2],
  ])('%s', (_name, list, code, line) => {
    const verdict = check(list);
    expect([verdict.ok, verdict.code, verdict.line]).toEqual([false, code, line]);
  });

  test('an earlier checkpoint exposes a log that the key holder cut or rewrote', async () => {
    const earlier = (await receiptLog(signer, IDS.slice(0, 5))).checkpoint;
    const empty = (await receiptLog(signer, [])).checkpoint;
    const cut = await receiptLog(signer, IDS.slice(0, 4));
    expect(check(entries, empty, earlier, log.checkpoint)).toMatchObject({
      ok: true,
      value: { earlier_checkpoints: 3 },
    });
    expect([check(cut.entries).ok, check(fork.entries).ok]).toEqual([true, true]);
    expect(check(cut.entries, earlier).code).toBe('truncated');
    expect(check(fork.entries, fork.checkpoint, earlier).code).toBe('rewritten');
    expect(check(entries, otherLedger.checkpoint).code).toBe('foreign');
  });

  test('a BOM, CRLF, blank lines and any division into pieces change nothing', () => {
    const text = `\uFEFF${toLines(entries).replaceAll('\n', '\r\n\r\n').trimEnd()}`;
    for (const size of [1, 7, 1000]) {
      const verifier = new ExportVerifier({ keys });
      for (let at = 0; at < text.length; at += size) verifier.write(text.slice(at, at + size));
      expect(verifier.end()).toEqual(check(entries));
    }
  });

  test('no change of one character passes, and none throws', () => {
    const text = toLines(entries);
    const change = fc.tuple(fc.nat(text.length - 2), fc.constantFrom(...'Aa0=+-_"{}\\,'));
    fc.assert(
      fc.property(change, ([at, character]) => {
        fc.pre(text[at] !== character);
        expect(verifyExport(text.slice(0, at) + character + text.slice(at + 1), { keys }).ok).toBe(false);
      }),
      { seed: 7, numRuns: 500 },
    );
  });
});

describe('an export of one request', () => {
  test('passes with its action and proofs, or with the action erased', async () => {
    const [first, second, last] = await log.request('b');
    expect(check([first, second, last]).value).toMatchObject({
      scope: 'request',
      receipts: 2,
      request: { id: 'b', action_checked: true },
    });
    expect(check([first, second, { ...last, action: null }]).value.request.action_checked).toBe(false);
  });

  test('each kind of tampering has its code', async () => {
    const [first, second, last] = await log.request('b');
    const swapped = last.proofs.map((proof, at) => ({ ...proof, hashes: last.proofs[1 - at].hashes }));
    const cases = [
      ['action_mismatch', [first, second, { ...last, action: { ...last.action, args: { charge: 'z' } } }]],
      ['action_mismatch', [first, second, { ...last, action: '\ud800' }]],
      ['bad_proof', [first, second, { ...last, proofs: swapped }]],
      ['bad_proof', [first, second, { ...last, proofs: 'none' }]],
      ['bad_proof', [first, second, { ...last, checkpoint: fork.checkpoint }]],
      ['removed', [second, { ...last, proofs: last.proofs.slice(1) }]],
      ['removed', [first, last]],
      ['removed', [{ ...last, proofs: [] }]],
      ['reordered', [second, first, last]],
      ['duplicated', [first, first, second, last]],
      ['edited', [first, edited(second), last]],
      ['foreign', [first, entries[2], second, last]],
    ];
    expect(cases.map(([, list]) => check(list).code)).toEqual(cases.map(([code]) => code));
  });

  test('an earlier checkpoint needs a consistency proof, and is never passed over', async () => {
    const earlier = (await receiptLog(signer, IDS.slice(0, 5))).checkpoint;
    expect(check(await log.request('a', 5), earlier).ok).toBe(true);
    expect(check(await log.request('a'), log.checkpoint).ok).toBe(true);
    expect(check(await log.request('a'), earlier).code).toBe('unlinked');
    expect(check(await fork.request('a', 5), earlier).code).toBe('rewritten');
  });
});

test('one receipt is checked alone, against any of several keys in one text', () => {
  const both = trustKeys([newSigner().publicKey().pem + signer.publicKey().pem]);
  expect(verifyReceipt(entries[2], both)).toMatchObject({
    ok: true,
    value: { predicate: { request_id: 'c' } },
  });
  expect(verifyReceipt(entries[2], trustKeys([])).code).toBe('unknown_key');
});

test('a checkpoint that was saved with a BOM, CRLF and trailing spaces reads like a clean one', () => {
  const saved = `\uFEFF${log.checkpoint.replaceAll('\n', '  \r\n')}`;
  expect(verifyCheckpoint(saved, keys)).toMatchObject({ ok: true, value: { size: 7 } });
});

test("a witness's signature on a checkpoint is passed over", () => {
  const cosigned = log.checkpoint.replace('\n\n', '\n\n— witness.example AAAAAAAA\n');
  expect(verifyCheckpoint(cosigned, keys)).toMatchObject({ ok: true, value: { size: 7 } });
});

test('a key that is not Ed25519, or not a key, is refused', () => {
  const ec = generateKeyPairSync('ec', { namedCurve: 'P-256' }).publicKey.export({
    type: 'spki',
    format: 'pem',
  });
  expect(() => trustKeys([ec])).toThrow('signed with Ed25519');
  expect(() => trustKeys(['hello'])).toThrow('PEM');
});
