import { createHmac, randomBytes, timingSafeEqual } from 'node:crypto';
import type { Config } from '../../config/schema.js';
import { sha256 } from '../../core/hash.js';

export const SESSION_MS = 7 * 86_400_000;
const LINK_MS = 30 * 60_000;

/**
 * A sign-in has two halves. Browsers send a cookie to every port of a host, so a page that an agent serves on
 * localhost receives it. `proof` stays in the dashboard's own origin, and cannot be worked out from the cookie.
 */
interface Session {
  cookie: string;
  proof: string;
}

const sameText = (a: string, b: string): boolean =>
  timingSafeEqual(Buffer.from(sha256(a)), Buffer.from(sha256(b)));

/** Signed with the approver's own token: any node can check a sign-in, and a new token ends it. */
export function createSessions(config: () => Config) {
  const links = new Map<string, { name: string; token: string; expiresMs: number }>();

  const tokenOf = (name: string) => config().approvers?.find((approver) => approver.name === name)?.token;

  function seal(claim: string, token: string): Session {
    const mac = (half: string) =>
      createHmac('sha256', token).update(`countersign dashboard ${half} ${claim}`).digest('base64url');
    return { cookie: `${claim}.${mac('cookie')}`, proof: mac('proof') };
  }

  function forgetExpired(entries: Map<string, { expiresMs: number }>): void {
    for (const [key, { expiresMs }] of entries) if (expiresMs <= Date.now()) entries.delete(key);
  }

  return {
    /** Undefined for an approver who has no token. */
    open(name: string): Session | undefined {
      const token = tokenOf(name);
      if (token === undefined) return undefined;
      const nonce = randomBytes(16).toString('base64url');
      return seal(`${Buffer.from(name).toString('base64url')}.${Date.now() + SESSION_MS}.${nonce}`, token);
    },

    /** Whose cookie this is, and whether `proof` is its other half. */
    read(cookie: string, proof: string): { name: string; proven: boolean } | undefined {
      const [encodedName = '', expiresMs, nonce] = cookie.split('.');
      const name = Buffer.from(encodedName, 'base64url').toString();
      const token = tokenOf(name);
      if (token === undefined || !(Date.now() < Number(expiresMs))) return undefined;
      const expected = seal(`${encodedName}.${expiresMs}.${nonce}`, token);
      return sameText(cookie, expected.cookie)
        ? { name, proven: sameText(proof, expected.proof) }
        : undefined;
    },

    /** The secret of a one-time link. Only this process knows it, which is what makes it single-use. */
    mintLink(name: string): string | undefined {
      const token = tokenOf(name);
      if (token === undefined) return undefined;
      forgetExpired(links);
      const secret = randomBytes(24).toString('base64url');
      links.set(sha256(secret), { name, token, expiresMs: Date.now() + LINK_MS });
      return secret;
    },

    spendLink(secret: string): string | undefined {
      forgetExpired(links);
      const link = links.get(sha256(secret));
      links.delete(sha256(secret));
      return link && tokenOf(link.name) === link.token ? link.name : undefined;
    },
  };
}
