// What the claims of a verified token make of its holder, by the expressions under `oidc`.
import type { OidcConfig } from '../config/identity-schema.js';
import type { JsonObject } from '../core/json.js';
import { ok, refuse, type Result } from '../core/result.js';
import { evaluate, readsOf, surelyHolds } from '../expr/index.js';

export type Claims = JsonObject;

const USABLE_NAME = /^[^\p{Cc}\p{Cs}]{1,200}$/u;

/** Also where the expression changes the address, as `lower(claims.email)` does. */
function comesFromEmail(name: string, { email, ...others }: Claims, source: string): boolean {
  const without = evaluate(source, { claims: others });
  return name === email || !without.ok || without.value !== name;
}

function nameIn(claims: Claims, source: string, key: string): Result<string> {
  const found = evaluate(source, { claims });
  if (!found.ok || typeof found.value !== 'string' || !USABLE_NAME.test(found.value)) {
    const held = Object.keys(claims).sort().join(', ');
    return refuse(
      'forbidden',
      `The token gives no name for ${key}, which is \`${source}\`. Its claims are ${held}.`,
    );
  }
  // At many providers people type their own address, so anyone could take another's name.
  const unverified = String(claims.email_verified) === 'false' && comesFromEmail(found.value, claims, source);
  return unverified && found.value !== claims.sub
    ? refuse('forbidden', 'The identity provider has not verified this email address.')
    : ok(found.value);
}

export const userIn = (claims: Claims, oidc: OidcConfig): Result<string> =>
  nameIn(claims, oidc.user, 'oidc.user');

const meets = (claims: Claims, condition?: string): boolean =>
  condition === undefined || surelyHolds(condition, { claims });

export function agentIn(claims: Claims, oidc: OidcConfig): Result<{ name: string; user: string }> {
  if (!oidc.agents) return refuse('unauthenticated', 'This gateway takes no access tokens.');
  const user = userIn(claims, oidc);
  if (!user.ok) return user;
  if (!meets(claims, oidc.agents.if))
    return refuse('forbidden', `The claims of ${user.value} do not meet oidc.agents.if.`);
  const name = nameIn(claims, oidc.agents.name, 'oidc.agents.name');
  return name.ok ? ok({ name: name.value, user: user.value }) : name;
}

/** A provider leaves the claim out for someone in no group, and some give a single role as text. */
function rolesIn(claims: Claims, source: string | undefined): string[] {
  const found = source === undefined ? undefined : evaluate(source, { claims });
  return found?.ok ? [found.value].flat().filter((role) => typeof role === 'string') : [];
}

export function approverIn(claims: Claims, oidc: OidcConfig): Result<{ name: string; roles: string[] }> {
  if (!oidc.approvers)
    return refuse(
      'forbidden',
      'Nobody signs in to this gateway as an approver: its config has no oidc.approvers.',
    );
  const user = userIn(claims, oidc);
  if (!user.ok) return user;
  return meets(claims, oidc.approvers.if)
    ? ok({ name: user.value, roles: rolesIn(claims, oidc.approvers.roles) })
    : refuse('forbidden', `${user.value} is not an approver: their claims do not meet oidc.approvers.if.`);
}

/** Whether a sign-in's expressions read a claim that is not there. */
export const lacksClaims = (claims: Claims, { user, approvers }: OidcConfig): boolean =>
  [user, approvers?.roles, approvers?.if].some((source) =>
    [...readsOf(source ?? '')].some(
      (read) => read.startsWith('claims.') && !(read.slice('claims.'.length) in claims),
    ),
  );
