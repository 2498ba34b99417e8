import { hashJson, sha256 } from './hash.js';

/** Stands for the token that an agent or an approver holds. The agent `local` holds none. */
export const credentialOf = (party: { name: string; token?: string }): string => sha256(party.token ?? '');

/** Ties a grant or a permit to the token that it was made with. Its id keeps two of them from looking alike. */
export const bindingOf = (id: string, credential: string): string => hashJson([id, credential]);

/** A row of ledger format 1 or 2 has no binding until a gateway has started on it. */
export const isBoundTo = (id: string, binding: string | null, credential: string): boolean =>
  binding === null || binding === bindingOf(id, credential);

/** Stands for every token of one identity provider. No static token holds a space, so none gives the same. */
export const providerCredential = (issuer: string): string => sha256(`oidc ${issuer}`);

/** Stands for every approver's sign-in. It changes with each rule that says who is an approver, and with which roles. */
export const signInCredential = (oidc: {
  issuer: string;
  user: string;
  approvers?: { roles?: string; if?: string };
}): string =>
  providerCredential(JSON.stringify([oidc.issuer, oidc.user, oidc.approvers?.roles, oidc.approvers?.if]));
