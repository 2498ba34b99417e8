import { createCipheriv, createDecipheriv, hkdfSync, randomBytes } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Config } from '../../config/schema.js';
import { prepareStateFolder } from '../../config/state-folder.js';
import { Fault, messageOf } from '../../core/result.js';
import { createKeyFile } from '../../receipts/keyring.js';

const CIPHER = 'aes-256-gcm';
const KEY_BYTES = 32;
const NONCE_BYTES = 12;
const TAG_BYTES = 16;

export type KeyPlace = Pick<Config, 'state' | 'secrets_key'>;

/** A key that the config names is never made: nodes that each made their own could not read each other's tokens. */
export function openSecretsKey({ state, secrets_key }: KeyPlace): Buffer {
  const path = secrets_key ?? join(state, 'keys', 'secrets.key');
  const remedy = 'Restore it, or fill it with the output of `openssl rand -base64 32` and sign in again.';
  if (secrets_key === undefined && !existsSync(path)) {
    prepareStateFolder(state);
    createKeyFile(path, `${randomBytes(KEY_BYTES).toString('base64')}\n`);
  }
  let text: string;
  try {
    text = readFileSync(path, 'utf8').trim();
  } catch (cause) {
    throw new Fault('keys', `The secrets key cannot be read (${messageOf(cause)}). ${remedy}`, { cause });
  }
  if (text.length < KEY_BYTES || /[^!-~]/.test(text))
    throw new Fault('keys', `The secrets key ${path} is not one line of 32 or more characters. ${remedy}`);
  return Buffer.from(hkdfSync('sha256', text, '', 'countersign secrets', KEY_BYTES));
}

/** The name is authenticated too, so a value copied into another's row does not decrypt. */
export function encrypt(key: Buffer, name: string, text: string): string {
  const nonce = randomBytes(NONCE_BYTES);
  const cipher = createCipheriv(CIPHER, key, nonce).setAAD(Buffer.from(name));
  const body = Buffer.concat([cipher.update(text), cipher.final()]);
  return Buffer.concat([nonce, cipher.getAuthTag(), body]).toString('base64');
}

export function decrypt(key: Buffer, name: string, encrypted: string): string | undefined {
  const bytes = Buffer.from(encrypted, 'base64');
  try {
    const cipher = createDecipheriv(CIPHER, key, bytes.subarray(0, NONCE_BYTES), { authTagLength: TAG_BYTES })
      .setAAD(Buffer.from(name))
      .setAuthTag(bytes.subarray(NONCE_BYTES, NONCE_BYTES + TAG_BYTES));
    return Buffer.concat([cipher.update(bytes.subarray(NONCE_BYTES + TAG_BYTES)), cipher.final()]).toString();
  } catch {
    return undefined;
  }
}
