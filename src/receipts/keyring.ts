import {
  createPrivateKey,
  createPublicKey,
  generateKeyPairSync,
  type KeyObject,
  randomUUID,
} from 'node:crypto';
import {
  chownSync,
  closeSync,
  existsSync,
  fsyncSync,
  linkSync,
  mkdirSync,
  openSync,
  readFileSync,
  realpathSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import type { Signer } from '../core/receipt.js';
import { Fault, messageOf } from '../core/result.js';
import type { PublicKeyView } from '../core/views.js';
import { describeKey } from './format.js';
import { createSigner } from './signer.js';

interface KeyPlace {
  stateDir: string;
  /** The config's `signing_key`. */
  signingKey?: string | undefined;
}

const keyPath = ({ stateDir, signingKey }: KeyPlace): string =>
  signingKey ?? join(stateDir, 'keys', 'receipts.pem');

function readKey(path: string): KeyObject {
  const remedy =
    'Restore the key, or move this file away and run `countersign keys rotate` to make a new one.';
  let key: KeyObject;
  try {
    key = createPrivateKey(readFileSync(path));
  } catch (cause) {
    const problem = `cannot be read as an unencrypted PEM private key (${messageOf(cause)})`;
    throw new Fault('keys', `The signing key ${path} ${problem}. ${remedy}`, { cause });
  }
  if (key.asymmetricKeyType === 'ed25519') return key;
  throw new Fault('keys', `The signing key ${path} is ${key.asymmetricKeyType}, not Ed25519. ${remedy}`);
}

function syncToDisk(path: string): void {
  const descriptor = openSync(path, 'r');
  try {
    fsyncSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
}

/** The key is whole and on disk before `install` gives it its name, so no reader or crash sees half of one. */
function writeKey(path: string, text: string | Buffer, install: (draft: string, path: string) => void): void {
  const draft = `${path}.${randomUUID()}.tmp`;
  try {
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    try {
      writeFileSync(draft, text, { mode: 0o600, flag: 'wx', flush: true });
      install(draft, path);
    } finally {
      rmSync(draft, { force: true });
    }
    if (process.platform !== 'win32') syncToDisk(dirname(path));
  } catch (cause) {
    throw new Fault('keys', `Cannot write the key ${path}: ${messageOf(cause)}`, { cause });
  }
}

/** A link never replaces a file, so of two processes that start together one wins and both use its key. */
function installUnlessPresent(draft: string, path: string): void {
  try {
    linkSync(draft, path);
  } catch (error) {
    if (!existsSync(path)) throw error;
  }
}

const newSigningKey = () =>
  generateKeyPairSync('ed25519').privateKey.export({ type: 'pkcs8', format: 'pem' });

export const createKeyFile = (path: string, text: string | Buffer): void =>
  writeKey(path, text, installUnlessPresent);

/** A rotation under sudo must leave a key that the gateway's own user can still read. */
function replaceKeepingOwner(draft: string, path: string): void {
  if (process.getuid?.() === 0) {
    const { uid, gid } = statSync(existsSync(path) ? path : dirname(path));
    chownSync(draft, uid, gid);
  }
  renameSync(draft, path);
}

function versionOf(path: string): string {
  const { ino, ctimeMs, size } = statSync(path);
  return `${ino}/${ctimeMs}/${size}`;
}

/** Follows the file. The key never changes within one synchronous turn, so `publicKey()` names the key just used. */
function followKey(path: string): () => KeyObject {
  let version = versionOf(path);
  let key = readKey(path);
  let checked = false;
  return () => {
    if (checked) return key;
    checked = true;
    queueMicrotask(() => (checked = false));
    try {
      const latest = versionOf(path);
      if (latest !== version) [key, version] = [readKey(path), latest];
    } catch {
      // A file that is lost or half copied must not cost a sent call its receipt. The next start reports it.
    }
    return key;
  };
}

export function openKeyring(options: KeyPlace & { ledgerHasKeys: boolean }): Signer {
  const path = keyPath(options);
  if (!existsSync(path)) {
    if (options.ledgerHasKeys)
      throw new Fault(
        'keys',
        `The signing key ${path} is missing, but the ledger has been signed before. Restore the file, or ` +
          'point `signing_key` at it. If it is lost, run `countersign keys rotate`: old receipts still verify.',
      );
    if (options.signingKey !== undefined)
      throw new Fault(
        'keys',
        `\`signing_key\` names ${path}, which does not exist. Correct the path, or run ` +
          '`countersign keys rotate` to make a key there.',
      );
    createKeyFile(path, newSigningKey());
  }
  return createSigner(followKey(path));
}

interface Rotation {
  path: string;
  current: PublicKeyView;
  /** Null if there was no key to replace. */
  previous: PublicKeyView | null;
}

/** Replaces the private key. A file that is not a signing key is left alone: it may be something else's. */
export function rotateKey(place: KeyPlace): Rotation {
  const path = keyPath(place);
  const publicHalf = () => describeKey(createPublicKey(readKey(path)));
  const previous = existsSync(path) ? publicHalf() : null;
  writeKey(previous ? realpathSync(path) : path, newSigningKey(), replaceKeepingOwner);
  return { path, current: publicHalf(), previous };
}
