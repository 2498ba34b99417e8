import { signInCredential } from '../core/binding.js';
import { sha256 } from '../core/hash.js';
import { newToken } from '../core/ids.js';
import { ok, refuse, type Result } from '../core/result.js';
import type { Parts } from '../engine/parts.js';
import { approverIn, type Claims } from '../identity/claims.js';
import type { SignInKey } from '../ledger/authority/sign-ins.js';
import type { Approver } from './gate.js';

const CODE_MS = 5 * 60_000;
const TERMINAL_PREFIX = 'csl';
const ENDED = refuse('unauthenticated', 'This sign-in has ended. Sign in again.');

/** The claims are kept, not what they gave, so that a change to `oidc` applies to people who are signed in. */
interface Vouched {
  issuer: string;
  claims: Claims;
  at: number;
}

type Place = 'dashboard' | 'terminal';

export const isTerminalToken = (token: string): boolean => token.startsWith(`${TERMINAL_PREFIX}_`);

export type SignIns = ReturnType<typeof createSignIns>;

/** Approvers' sign-ins, kept in the ledger so that one begins and ends on every node at once. */
export function createSignIns({ ledger, rules }: Pick<Parts, 'ledger' | 'rules'>) {
  const keyOf = (purpose: SignInKey['purpose'], secret: string) => ({ purpose, tokenSha256: sha256(secret) });
  const vouchedNow = (claims: Claims): Vouched => ({
    issuer: rules().config.oidc?.issuer ?? '',
    claims,
    at: Date.now(),
  });

  function approverOf(vouched: Vouched | undefined): Result<Approver & { endsAt: number }> {
    const { oidc } = rules().config;
    if (!vouched || vouched.issuer !== oidc?.issuer) return ENDED;
    const person = approverIn(vouched.claims, oidc);
    if (!person.ok) return person;
    const { issuer } = oidc;
    const endsAt = vouched.at + (oidc.approvers?.session ?? 0);
    if (Date.now() >= endsAt) return ENDED;
    return ok({ type: 'approver', ...person.value, issuer, credential: signInCredential(oidc), endsAt });
  }

  async function open(place: Place, secret: string, vouched: Vouched) {
    const who = approverOf(vouched);
    if (who.ok) await ledger.keepSignIn(keyOf(place, secret), vouched, who.value.endsAt);
    return who;
  }

  return {
    /** For someone whom the provider has just signed in. From now on, `secret` stands for them. */
    openDashboard: (secret: string, claims: Claims) => open('dashboard', secret, vouchedNow(claims)),

    /** A code that only the terminal which knows the text behind `challenge` can spend. */
    async codeForTerminal(claims: Claims, challenge: string): Promise<Result<string>> {
      const vouched = vouchedNow(claims);
      const who = approverOf(vouched);
      if (!who.ok) return who;
      const code = newToken('csc');
      await ledger.keepSignIn(keyOf('code', `${code} ${challenge}`), vouched, Date.now() + CODE_MS);
      return ok(code);
    },

    async openTerminal(
      code: string,
      verifier: string,
    ): Promise<Result<{ token: string; who: Approver & { endsAt: number } }>> {
      const key = keyOf('code', `${code} ${sha256(verifier)}`);
      // Anyone may ask, so a made-up code must cost no write.
      const vouched = (await ledger.findSignIn(key, Date.now())) && (await ledger.takeSignIn(key));
      if (!vouched)
        return refuse('unauthenticated', 'That code is not for this terminal, was used, or has expired.');
      const token = newToken(TERMINAL_PREFIX);
      const who = await open('terminal', token, vouched as Vouched);
      return who.ok ? ok({ token, who: who.value }) : who;
    },

    async find(place: Place, secret: string): Promise<Result<Approver>> {
      const who = approverOf(
        (await ledger.findSignIn(keyOf(place, secret), Date.now())) as Vouched | undefined,
      );
      return who.ok ? who : ENDED;
    },

    async end(place: Place, secret: string): Promise<void> {
      const key = keyOf(place, secret);
      if (await ledger.findSignIn(key, Date.now())) await ledger.takeSignIn(key);
    },

    /** A sign-in with a static token is not stored, so its end is. */
    noteSignedOut: (cookie: string, until: number) =>
      ledger.keepSignIn(keyOf('signed_out', cookie), {}, until),
    isSignedOut: async (cookie: string) =>
      (await ledger.findSignIn(keyOf('signed_out', cookie), Date.now())) !== undefined,
  };
}
