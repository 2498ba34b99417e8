import { generateKeyPairSync } from 'node:crypto';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { hashJson } from '../../src/core/hash.js';
import { hashTargets, newRequest } from '../../src/core/new-request.js';
import { openLedger } from '../../src/ledger/ledger.js';
import { createSigner } from '../../src/receipts/signer.js';
import { copyLedger, putLedgerBack } from './backups.mjs';
import { ledgerIsPostgres, startPostgres, tempFolder } from './gateway.js';
import { query } from './postgres.mjs';

export const MINUTE = 60_000;
export const SEND_BY_MS = 5000;

const { privateKey } = generateKeyPairSync('ed25519');
export const signer = createSigner(() => privateKey);

export const eligible = {
  rolesOf: (name) => (name.startsWith('dev-') ? [] : undefined),
  ownerOf: () => undefined,
  mayVote: () => true,
};

export const OUTCOMES = {
  succeeded: { status: 'succeeded', executed: 'yes', reason: null },
  notSent: { status: 'failed', executed: 'no', reason: 'No connection' },
  error: { status: 'failed', executed: 'unknown', reason: 'The tool reported an error' },
  lost: { status: 'ambiguous', executed: 'unknown', reason: 'Timeout' },
};

/** Real ledgers on a clock that the test moves, in SQLite or, under the suite's switch, in PostgreSQL. */
export async function startLedgers() {
  const postgres = ledgerIsPostgres ? await startPostgres() : undefined;
  const open = [];

  async function fresh(settings = {}, realClock?: () => number) {
    const config = { state: tempFolder(), ledger: await postgres?.createDatabase(), ...settings };
    return openRig(config, { now: Date.now(), real: realClock });
  }

  async function openRig(config, clock) {
    const { state } = config;
    const place = config.ledger ?? join(state, 'ledger.db');
    // No two transactions share a millisecond, as with a real clock and a real disk.
    const reopen = () => openLedger({ config, signer, clock: clock.real ?? (() => ++clock.now) });
    const ledger = await reopen();
    let closed;
    const close = () => (closed ??= ledger.close());
    open.push(() => close().then(() => rmSync(state, { recursive: true, force: true, maxRetries: 3 })));

    /** Closes the ledger, does `meanwhile`, and gives a new rig on what is there then. */
    async function restart(meanwhile?: () => unknown) {
      await close();
      await meanwhile?.();
      return openRig(config, clock);
    }
    const copy = () => copyLedger(place, state);
    const putBack = (backup: string) => restart(() => putLedgerBack(place, backup));
    async function sql(text: string) {
      if (postgres) return query(place, text);
      new Database(place).exec(text).close();
    }
    return { ledger, clock, config, place, sql, reopen, restart, copy, putBack, ...stepsOn(ledger, clock) };
  }

  const closeAll = () => Promise.all(open.splice(0).map((close) => close()));
  return { fresh, closeAll, stop: () => closeAll().then(() => postgres?.stop()) };
}

/** The ledger's side of each step, with what policy would have said given as options. */
export function stepsOn(ledger, clock) {
  const profiles = new Map();

  async function submit(args, options = {}) {
    const {
      agent = 'ci-bot',
      kind = 'once',
      window = 'forever',
      targets = [],
      key,
      repeats,
      byApprover,
    } = options;
    const profile = { kind, window, targets, redact: [] };
    const repeated = repeats && (await ledger.loadRecord(repeats));
    const record = newRequest({ agent, env: 'dev', server: 'pay', tool: 'refund', args }, profile, {
      origin: repeats ? { type: 'repeat', of: repeats } : { type: 'call' },
      repeatsAction: repeated && (repeated.repeatsAction ?? repeated.hash),
      grants: [],
      callerKey: key,
      observed: options.observed ?? false,
      askedBy: repeats && (byApprover ? 'dev-1' : agent),
      byApprover,
      now: clock.now,
      expiresMs: 60 * MINUTE,
    });
    profiles.set(record.id, { ...profile, targets: hashTargets('pay', targets) });
    const admitted = await ledger.admit({
      record,
      sent: { args },
      openMax: options.openMax ?? 1000,
    });
    return admitted.ok ? admitted.value : admitted;
  }

  function judge(
    record,
    {
      decision = 'allow',
      effectKey,
      charges = [],
      quorum = 1,
      expiresMs = 10 * MINUTE,
      summary = 'Refund',
    } = {},
  ) {
    const rule = {
      roles: [],
      quorum,
      notOwner: false,
      channels: ['api'],
      expiresMs,
      holdMs: 0,
      rememberMs: 30 * MINUTE,
    };
    const risk = { mode: 'safe', score: 0, reasons: [] };
    const verdict = {
      decision,
      policyId: 'test',
      risk,
      reversible: false,
      rule,
      configSha256: '',
      pins: {},
      frozen: {},
      sentSha256: hashJson(record.hash),
      effectKey,
      probed: false,
    };
    const halt = decision === 'deny' ? { status: 'denied', reason: 'Policy' } : undefined;
    const judged = { context: {}, watches: [], plan: { charges } };
    const assessment = {
      profile: profiles.get(record.id),
      verdict,
      matched: 'none',
      reason: null,
      summary,
      judged,
      halt,
    };
    return ledger.recordVerdict(record, assessment, {
      eligible,
      slack: false,
      promptsMax: { count: 1000, per: MINUTE },
    });
  }

  const vote = (record, choice = 'approve', by = 'dev-1') =>
    ledger.recordVote(record, { by, channel: 'api', vote: choice }, eligible);
  const claim = (record, charges = []) =>
    ledger.claim(record, { sendWithinMs: SEND_BY_MS, charges, mask: (text) => text });
  const reply = (record, outcome) =>
    ledger.recordReply(record, { outcome, ended: { result: { content: [] } } }, 1000);

  /** A call from its arrival to its reply. */
  async function run(args, { outcome = OUTCOMES.succeeded, ...options } = {}) {
    const { record } = await submit(args, options);
    const judged = await judge(record, options);
    if (judged.status === 'pending') await vote(record);
    const claimed = await claim(record, options.charges);
    return claimed.won ? reply(record, outcome) : claimed.record;
  }

  return { submit, judge, vote, claim, reply, run };
}
