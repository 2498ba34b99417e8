import { generateKeyPairSync } from 'node:crypto';
import { mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach, beforeEach, expect, test } from '@jest/globals';
import { openKeyring, rotateKey } from '../../src/receipts/keyring.js';

let stateDir;
let path;
beforeEach(() => {
  stateDir = mkdtempSync(join(tmpdir(), 'keyring-'));
  path = join(stateDir, 'keys', 'receipts.pem');
});
afterEach(() => rmSync(stateDir, { recursive: true }));

const open = (options = {}) => openKeyring({ stateDir, ledgerHasKeys: false, ...options });
const keysFault = (text) => expect.objectContaining({ code: 'keys', message: expect.stringContaining(text) });

test('the first start makes a private key file, and the next start uses it', () => {
  const { keyid } = open().publicKey();
  expect(statSync(path).mode & 0o777).toBe(0o600);
  expect(readdirSync(join(stateDir, 'keys'))).toEqual(['receipts.pem']);
  expect(open({ ledgerHasKeys: true }).publicKey().keyid).toBe(keyid);
});

test('no key is made beside a signed ledger, or at a configured path', () => {
  expect(() => open({ ledgerHasKeys: true })).toThrow(keysFault('keys rotate'));
  expect(() => open({ signingKey: join(stateDir, 'typo.pem') })).toThrow(keysFault('does not exist'));
  expect(readdirSync(stateDir)).toEqual([]);
});

test.each([
  [
    generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey.export({ type: 'pkcs8', format: 'pem' }),
    'is ec, not Ed25519',
  ],
  [generateKeyPairSync('ed25519').publicKey.export({ type: 'spki', format: 'pem' }), 'PEM private key'],
  ['', 'PEM private key'],
])('a file that is no signing key is refused, and never replaced (%#)', (text, problem) => {
  const signingKey = join(stateDir, 'other.pem');
  writeFileSync(signingKey, text);
  expect(() => open({ signingKey })).toThrow(keysFault(problem));
  expect(() => rotateKey({ stateDir, signingKey })).toThrow(keysFault(problem));
  expect(readFileSync(signingKey, 'utf8')).toBe(text);
});

test('a running signer follows a rotation, but not within one turn', async () => {
  const signer = open();
  const before = signer.publicKey();
  const { previous, current } = rotateKey({ stateDir });
  expect([previous, signer.publicKey()]).toEqual([before, before]);
  await Promise.resolve();
  expect(current.keyid).not.toBe(before.keyid);
  expect(signer.publicKey()).toEqual(current);
  expect(statSync(path).mode & 0o777).toBe(0o600);
});

test('a running signer outlives the loss of its file, and a rotation replaces the lost key', async () => {
  const signer = open();
  const pem = readFileSync(path, 'utf8');
  const before = open().publicKey();
  writeFileSync(path, pem.slice(0, 40));
  expect(signer.publicKey()).toEqual(before);
  rmSync(path);
  const { previous, current } = rotateKey({ stateDir });
  await Promise.resolve();
  expect([previous, signer.publicKey()]).toEqual([null, current]);
});
