import { execFile } from 'node:child_process';
import { generateKeyPairSync, randomBytes, randomUUID, verify } from 'node:crypto';
import { closeSync, mkdtempSync, openSync, rmSync, writeFileSync, writeSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { signedBytes } from '../../dist/src/receipts/format.js';
import { leafHash } from '../../dist/src/receipts/merkle.js';
import { RunningTree } from '../../dist/src/receipts/proofs.js';
import { createSigner } from '../../dist/src/receipts/signer.js';

const CLI = join(import.meta.dirname, '../../dist/src/cli/main.js');
const ORIGIN = `countersign/${randomUUID()}`;
// Loaded into the command, which then reports what it used.
const REPORT_USAGE =
  'data:text/javascript,process.on("exit",()=>console.error(JSON.stringify(process.resourceUsage())))';

const someHash = () => randomBytes(32).toString('hex');

function approvedWrite(index) {
  const at = new Date().toISOString();
  return {
    ...{ request_id: randomUUID(), status: 'succeeded', executed: 'yes', reason: null },
    ...{ agent: 'ci-bot', grants: [], env: 'prod', server: 'pay', tool: 'refund', origin: { type: 'call' } },
    ...{ mode: 'enforce', decision: 'pending', policy_id: 'refunds', config_sha256: someHash() },
    risk: { mode: 'review', score: 50, reasons: ['large amount'] },
    approvals: [{ by: 'dev-2', channel: 'api', vote: 'approve', at, proof_of_person: true }],
    ...{ pins: { balance: someHash() }, sent_sha256: someHash(), result_sha256: someHash() },
    ...{ created_at: at, sent_at: at, ended_at: at, log: ORIGIN, log_index: index },
  };
}

/** Writes an export, and times `crypto.verify` alone on each of its signatures. */
function writeExport(path, count, { privateKey, publicKey }) {
  const signer = createSigner(() => privateKey);
  const tree = new RunningTree();
  const file = openSync(path, 'w');
  let bareMs = 0;
  for (let index = 0; index < count; index++) {
    const envelope = signer.signReceipt(someHash(), approvedWrite(index));
    const payload = Buffer.from(envelope.payload, 'base64');
    tree.append(leafHash(payload));
    writeSync(file, `${JSON.stringify(envelope)}\n`);

    const [bytes, signature] = [signedBytes(payload), Buffer.from(envelope.signatures[0].sig, 'base64')];
    const start = performance.now();
    if (!verify(null, bytes, publicKey, signature)) throw new Error('A fresh signature did not verify.');
    bareMs += performance.now() - start;
  }
  const checkpoint = signer.signCheckpoint({ origin: ORIGIN, size: count, root: tree.root() });
  writeSync(file, `${JSON.stringify({ checkpoint })}\n`);
  closeSync(file);
  return bareMs;
}

/** Times the whole `receipts verify` command, start-up included, against the bare Ed25519 checks. */
export async function measureVerify(receipts = 100_000) {
  const folder = mkdtempSync(join(tmpdir(), 'countersign-verify-'));
  try {
    const pair = generateKeyPairSync('ed25519');
    const [file, key] = [join(folder, 'receipts.jsonl'), join(folder, 'key.pem')];
    writeFileSync(key, pair.publicKey.export({ type: 'spki', format: 'pem' }));
    const bareMs = writeExport(file, receipts, pair);

    const start = performance.now();
    const command = ['--import', REPORT_USAGE, CLI, 'receipts', 'verify', file, '--key', key, '--json'];
    const { stdout, stderr } = await promisify(execFile)(process.execPath, command);
    const verifyMs = performance.now() - start;
    if (JSON.parse(stdout).receipts !== receipts) throw new Error(`Not all were verified: ${stdout}`);
    return { receipts, bareMs, verifyMs, ratio: verifyMs / bareMs, peakMb: JSON.parse(stderr).maxRSS / 1024 };
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

if (process.argv[1] === import.meta.filename)
  console.log(await measureVerify(Number(process.argv[2] ?? 100_000)));
